"""Whether two histories have the same losses, and whether two recordings show the same attempt.

Equal losses are not enough for the second: a rerun with the same seed has them too, and so has a
resume. Their times differ, though.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tsmon.model.history import EMPTY, Floats, History, Ints, Mask, Precision, Series
from tsmon.model.recording import ALIKE_SECONDS, Clock, Recording

# Histories that part never meet again, so a few points at each end of what they share tell as much
# as all.
_POINTS = 12
_IDENTIFYING_METRICS = ("loss", "reward", "objective/scores", "eval_loss")
# The relative and the absolute error: of four digits or four decimals, and of a float32.
_ROUNDED_ERRORS = 6e-4, 6e-5
_FLOAT32_ERRORS = 1e-6, 1e-37
# ms-swift rounds a rate to eight places.
_RATE_ERRORS = 2e-3, 1e-8
# Fewer equal values at the very end of a long run can be chance.
_LEAST_OVERLAP = 3
# A bar's clock shows whole seconds, and is drawn a moment before or after the entry is written.
_CLOCK_ERROR_SECONDS = 1.5


def agree(reference: History, history: History, metric: str | None = None) -> bool | None:
    """Return whether two histories have the same values, or None if they share no step.

    They are compared by `metric`, or else by a loss that both have.
    """
    name = metric or _shared_metric(reference, history)
    if name is None:
        return None
    known, checked = reference[name], history[name]
    picks = _ends_of_overlap(checked.steps, known.steps)
    steps, values = checked.steps[picks], checked.values[picks]
    low_rows, high_rows = (
        np.searchsorted(known.steps, steps),
        np.searchsorted(known.steps, steps, "right"),
    )
    shared = high_rows > low_rows
    if not shared.any():
        return None
    rounded = max(reference.precisions[-1], history.precisions[-1]) > Precision.FLOAT32
    if alike(known.values[low_rows[shared]], values[shared], rounded=rounded).all():
        return True
    # A step can have several entries.
    entries = zip(low_rows[shared], high_rows[shared], values[shared, None], strict=True)
    return all(
        alike(known.values[low:high], value, rounded=rounded).any() for low, high, value in entries
    )


def rates_differ(reference: History, history: History) -> bool:
    """Return whether two histories have different learning rates at a shared step.

    The runs of a sweep with one seed begin with like losses, but seldom with the same rate.
    """
    if "learning_rate" not in reference or "learning_rate" not in history:
        return False
    known, checked = reference["learning_rate"], history["learning_rate"]
    picks = _ends_of_overlap(checked.steps, known.steps)
    rows = np.searchsorted(known.steps, checked.steps[picks])
    shared = known.steps[rows] == checked.steps[picks]
    relative, absolute = _RATE_ERRORS
    apart = np.abs(known.values[rows] - checked.values[picks])
    return bool((shared & (apart > relative * np.abs(known.values[rows]) + absolute)).any())


def runtimes_are_equal(first: History, second: History) -> bool | None:
    """Return whether their evaluations took the same times, or None if they share none."""
    timed = (name for name in first.keys() & second.keys() if name.endswith("_runtime"))
    verdicts = {agree(first, second, name) for name in timed} - {None}
    return all(verdicts) if verdicts else None


def alike(first: Floats, second: Floats, *, rounded: bool = True) -> Mask:
    """Return where two arrays are equal as float32, or with `rounded` as on a console line."""
    relative, absolute = _ROUNDED_ERRORS if rounded else _FLOAT32_ERRORS
    with np.errstate(all="ignore"):
        room = np.maximum(relative * np.minimum(np.abs(first), np.abs(second)), absolute)
        near = np.abs(first - second) <= room
    found: Mask = near | (first == second) | (np.isnan(first) & np.isnan(second))
    return found


def alike_range(value: float) -> tuple[float, float]:
    """Return the lowest and the highest value that are `alike` with a given one."""
    relative, absolute = _ROUNDED_ERRORS
    room = max(relative * abs(value), absolute) if np.isfinite(value) else 0
    return value - room, value + room


def aligned(recording: Recording, *references: History) -> Recording:
    """Return a recording with its guessed steps taken from a history that it repeats or follows."""
    history = recording.history
    for reference in references if history.has_guessed_steps else ():
        name = _shared_metric(reference, history)
        start = _locate(reference[name], history[name].values) if name else None
        if name and start is not None:
            steps = _continued(reference[name].steps, start, len(history[name]))
        elif name and not recording.reported_step and _follows(reference, history, name):
            known = reference[name].steps
            steps = _continued(known, len(known) - 1, len(history[name]) + 1)[1:]
        else:
            continue
        from tsmon.formats.steps.infer import place_others  # Deferred: only a console needs it.

        placed = place_others(history, history.holds(name), steps)
        return replace(recording, history=history.with_steps(placed, guessed=True))
    return recording


def _follows(reference: History, history: History, metric: str) -> bool:
    """Return whether a history's epochs go on from another's last entry, at the same spacing.

    That is all that shows of a resume under `srun`, which holds the bar back.
    """
    known = reference.epochs[reference.holds(metric)][-2:]
    epochs = history.epochs[history.holds(metric)][:_POINTS]
    spacing = np.diff(known, prepend=0)[-1]
    expected = known[-1] + spacing * np.arange(1, len(epochs) + 1)
    return bool((np.abs(epochs - expected) < spacing / 2).all())


def last_spacing(steps: Ints) -> int:
    """Return the distance between the last two steps, or between 0 and the only one."""
    return int(np.diff(steps[-2:], prepend=0)[-1])


def identifying_metrics(history: History) -> Iterator[str]:
    """Yield the metrics by which a history can be recognised, the best first."""
    names = (*_IDENTIFYING_METRICS, *(name for name in history if "loss" in name))
    return (name for name in names if name in history.columns)


def _shared_metric(first: History, second: History) -> str | None:
    """Return the best metric by which to compare two histories, if they share one."""
    return next((name for name in identifying_metrics(first) if name in second.columns), None)


def _ends_of_overlap(steps: Ints, others: Ints) -> Ints:
    """Return the indexes of the first and last few steps within the range of `others`."""
    start, end = np.searchsorted(steps, (others[0], others[-1] + 1)).tolist()
    if end - start < 2 * _POINTS:
        return np.arange(start, end)
    return np.concatenate((np.arange(start, start + _POINTS), np.arange(end - _POINTS, end)))


def _locate(reference: Series, values: Floats) -> int | None:
    """Return the index from which a series has these first values, if it has them."""
    size = len(reference)
    starts = np.flatnonzero(alike(reference.values, values[:1]))
    for offset in range(1, min(len(values), _POINTS)):
        following = reference.values[np.minimum(starts + offset, size - 1)]
        fits = alike(following, values[offset : offset + 1])
        overlaps_enough = (starts == 0) | (size - starts >= _LEAST_OVERLAP)
        starts = starts[np.where(starts + offset < size, fits, overlaps_enough)]
    return int(starts[0]) if len(starts) else None


def _continued(steps: Ints, start: int, count: int) -> Ints:
    """Return `count` steps from an index on, going on at the last spacing if too few are left."""
    known = steps[start : start + count]
    spacing = max(1, last_spacing(steps))
    return np.append(known, known[-1] + spacing * np.arange(1, count - len(known) + 1))


def are_copies(first: Recording, second: Recording) -> bool:
    """Return whether two recordings of one kind show the same attempt.

    `cp`, `tee`, `tail` and a logger's own capture make such copies.
    """
    if first.origin.path == second.origin.path or first.began_at != second.began_at:
        return False
    if not (first.history.size and second.history.size):
        return first.began_at is not None or _stand_alike(first, second)
    same_times = _clocks_are_equal(first.clock, second.clock)
    if same_times is False:  # Asked first, since the many logs of one seed differ in nothing else.
        return False
    if not agree(first.history, second.history) or rates_differ(first.history, second.history):
        return False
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
    in_first, in_second = _shared_ticks(first, second)
    if not len(in_first):
        return None
    if (first.seconds[in_first] != second.seconds[in_second]).any():
        return False
    # On a steady GPU a rerun takes the same whole seconds for a while, but not at the same speed.
    if len(first.speeds) and len(second.speeds):
        return np.array_equal(first.speeds[in_first], second.speeds[in_second])
    return True


def _shared_ticks(first: Clock, second: Clock) -> tuple[Ints, Ints]:
    """Return where each of two clocks first has the steps that both have."""
    if not second:
        return EMPTY.steps, EMPTY.steps
    in_second = second.steps.searchsorted(first.steps)
    is_shared = second.steps.take(in_second, mode="clip") == first.steps
    return first.steps.searchsorted(first.steps[is_shared]), in_second[is_shared]


def _keep_pace(first: Clock, second: Clock) -> bool:
    """Return whether two clocks stay a fixed time apart. With under two shared steps they do."""
    in_first, in_second = _shared_ticks(first, second)
    apart: Floats = first.seconds[in_first] - second.seconds[in_second]
    return not len(apart) or bool(np.ptp(apart) <= _CLOCK_ERROR_SECONDS)
