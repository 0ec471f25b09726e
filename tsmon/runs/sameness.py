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


def are_copies(one: Recording, other: Recording) -> bool:
    """For two of one kind: as `cp`, `tee`, `tail` or a logger's own capture make them."""
    if one.origin.path == other.origin.path or one.began_at != other.began_at:
        return False
    if not (one.history.size and other.history.size):
        return one.began_at is not None or _stand_alike(one, other)
    if not agree(one.history, other.history) or rates_differ(one.history, other.history):
        return False
    same_times = _clocks_are_equal(one.clock, other.clock)
    if same_times is None:
        same_times = runtimes_are_equal(one.history, other.history)
    if same_times is not None:
        return same_times
    # With no times to go by, only one that is both shorter and later is taken for a rerun.
    shorter, longer = sorted((one, other), key=lambda recording: recording.history.last_step)
    ends_alike = shorter.history.last_step == longer.history.last_step
    return ends_alike or shorter.written_at < longer.written_at


def show_one_start(finer: Recording, coarser: Recording) -> bool:
    """For two of different kinds, such as tfevents and a console log."""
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


def began_after(one: Recording, other: Recording) -> bool:
    began_at = one.started_about
    return began_at is not None and began_at > other.written_at + ALIKE_SECONDS


def _stand_alike(one: Recording, other: Recording) -> bool:
    """For logs that have only a bar so far. Every start stands at step 0 for a while."""
    return one.reported_step == other.reported_step > 0 and one.max_steps == other.max_steps


def _clocks_are_equal(one: Clock, other: Clock) -> bool | None:
    """None if they share no step."""
    _, mine, theirs = np.intersect1d(one.steps, other.steps, return_indices=True)
    if not len(mine):
        return None
    if not np.array_equal(one.seconds[mine], other.seconds[theirs]):
        return False
    # On a steady GPU a rerun takes the same whole seconds for a while, but not at the same speed.
    if len(one.speeds) and len(other.speeds):
        return np.array_equal(one.speeds[mine], other.speeds[theirs])
    return True


def _keep_pace(one: Clock, other: Clock) -> bool:
    """Whether two clocks stay a fixed time apart. With fewer than two shared steps, they do."""
    _, mine, theirs = np.intersect1d(one.steps, other.steps, return_indices=True)
    apart: Floats = one.seconds[mine] - other.seconds[theirs]
    return not len(apart) or bool(np.ptp(apart) <= _CLOCK_ERROR_SECONDS)
