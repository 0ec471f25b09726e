"""Whether two recordings are of one start of training.

Equal losses are not enough: a rerun with the same seed has them too, and so has a resume. Their
times differ, though.
"""

import numpy as np

from tsmon.model.history import Floats
from tsmon.model.recording import ALIKE_SECONDS, Clock, Recording
from tsmon.runs.agreement import agree, rates_differ, runtimes_are_equal

# A bar's clock shows whole seconds, and is drawn a moment before or after the entry is written.
_CLOCK_ERROR_SECONDS = 1.5


def are_copies(first: Recording, second: Recording) -> bool:
    """Return whether two recordings of one kind show the same attempt.

    `cp`, `tee`, `tail` and a logger's own capture make such copies.
    """
    if first.origin.path == second.origin.path or first.began_at != second.began_at:
        return False
    if not (first.history.size and second.history.size):
        return first.began_at is not None or _stand_alike(first, second)
    if not agree(first.history, second.history) or rates_differ(first.history, second.history):
        return False
    same_times = _clocks_are_equal(first.clock, second.clock)
    if same_times is None:
        same_times = runtimes_are_equal(first.history, second.history)
    if same_times is not None:
        return same_times
    # With no times to go by, only one that is both shorter and later is taken for a rerun.
    shorter, longer = sorted((first, second), key=lambda recording: recording.history.last_step)
    ends_alike = shorter.history.last_step == longer.history.last_step
    return ends_alike or shorter.written_at < longer.written_at


def show_same_attempt(finer: Recording, coarser: Recording) -> bool:
    """Return whether two recordings of different kinds show the same attempt.

    `finer` is the more precise one, such as an event file beside a console log.
    """
    if began_after(finer, coarser):
        return False
    verdict = agree(finer.history, coarser.history)
    began_at = coarser.started_about
    ran_together = began_at is not None and began_at <= finer.written_at + ALIKE_SECONDS
    if verdict is None:
        # One of them may hold its entries back, as a buffered console does.
        return ran_together and None in (finer.first_trained_step, coarser.first_trained_step)
    if not verdict:
        return False
    if ran_together or finer.history.last_step == coarser.history.last_step:
        return True
    # The coarser one was written later, so it is a late copy, a rerun or a resume.
    if finer.first_trained_step != coarser.first_trained_step:
        return False
    return coarser.last_step >= finer.last_step or _keep_pace(finer.clock, coarser.clock)


def began_after(later: Recording, earlier: Recording) -> bool:
    """Return whether a recording began only after another was last written to."""
    began_at = later.started_about
    return began_at is not None and began_at > earlier.written_at + ALIKE_SECONDS


def _stand_alike(first: Recording, second: Recording) -> bool:
    """Return whether two logs that hold only a bar stand at the same step beyond 0."""
    return first.reported_step == second.reported_step > 0 and first.max_steps == second.max_steps


def _clocks_are_equal(first: Clock, second: Clock) -> bool | None:
    """Return whether two bars show the same times, or None if they share no step."""
    _, in_first, in_second = np.intersect1d(first.steps, second.steps, return_indices=True)
    if not len(in_first):
        return None
    if not np.array_equal(first.seconds[in_first], second.seconds[in_second]):
        return False
    # On a steady GPU a rerun takes the same whole seconds for a while, but not at the same speed.
    if len(first.speeds) and len(second.speeds):
        return np.array_equal(first.speeds[in_first], second.speeds[in_second])
    return True


def _keep_pace(first: Clock, second: Clock) -> bool:
    """Return whether two clocks stay a fixed time apart. With under two shared steps they do."""
    _, in_first, in_second = np.intersect1d(first.steps, second.steps, return_indices=True)
    apart: Floats = first.seconds[in_first] - second.seconds[in_second]
    return not len(apart) or bool(np.ptp(apart) <= _CLOCK_ERROR_SECONDS)
