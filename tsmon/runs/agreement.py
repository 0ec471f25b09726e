"""Whether two histories record the same training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tsmon.formats.steps.infer import place_others
from tsmon.model.history import Floats, History, Ints, Mask, Precision, Series
from tsmon.model.recording import Recording

# Histories that part never meet again, so a few points at each end of what they share tell as much
# as all.
_POINTS = 12
_WITNESSES = ("loss", "reward", "objective/scores", "eval_loss")
# The relative and the absolute error: of four digits or four decimals, and of a float32.
_ROUNDED_ERRORS = 6e-4, 6e-5
_FLOAT32_ERRORS = 1e-6, 1e-37
# ms-swift rounds a rate to eight places.
_RATE_ERRORS = 2e-3, 1e-8
# Fewer equal values at the very end of a long run can be chance.
_LEAST_OVERLAP = 3


def agree(one: History, other: History, metric: str | None = None) -> bool | None:
    """By a metric that both have, or else by their loss. None if they share no point."""
    name = metric or _witness(one, other)
    if name is None:
        return None
    mine, theirs = one[name], other[name]
    picks = _ends_of_overlap(theirs.steps, mine.steps)
    steps, values = theirs.steps[picks], theirs.values[picks]
    first, after = np.searchsorted(mine.steps, steps), np.searchsorted(mine.steps, steps, "right")
    shared = after > first
    if not shared.any():
        return None
    rounded = max(one.precisions[-1], other.precisions[-1]) > Precision.FLOAT32
    if alike(mine.values[first[shared]], values[shared], rounded=rounded).all():
        return True
    # A step can have several entries.
    entries = zip(first[shared], after[shared], values[shared, None], strict=True)
    return all(
        alike(mine.values[low:high], value, rounded=rounded).any() for low, high, value in entries
    )


def rates_differ(one: History, other: History) -> bool:
    """The runs of a sweep with one seed begin with like losses, but seldom with the same rate."""
    if "learning_rate" not in one or "learning_rate" not in other:
        return False
    mine, theirs = one["learning_rate"], other["learning_rate"]
    picks = _ends_of_overlap(theirs.steps, mine.steps)
    rows = np.searchsorted(mine.steps, theirs.steps[picks])
    shared = mine.steps[rows] == theirs.steps[picks]
    relative, absolute = _RATE_ERRORS
    apart = np.abs(mine.values[rows] - theirs.values[picks])
    return bool((shared & (apart > relative * np.abs(mine.values[rows]) + absolute)).any())


def runtimes_are_equal(first: History, second: History) -> bool | None:
    """Returns whether their evaluations took the same times, or None if they share none."""
    timed = (name for name in first.keys() & second.keys() if name.endswith("_runtime"))
    verdicts = {agree(first, second, name) for name in timed} - {None}
    return all(verdicts) if verdicts else None


def alike(one: Floats, other: Floats, *, rounded: bool = True) -> Mask:
    """Equal as float32, or if `rounded` as on a console line."""
    relative, absolute = _ROUNDED_ERRORS if rounded else _FLOAT32_ERRORS
    with np.errstate(all="ignore"):
        room = np.maximum(relative * np.minimum(np.abs(one), np.abs(other)), absolute)
        near = np.abs(one - other) <= room
    found: Mask = near | (one == other) | (np.isnan(one) & np.isnan(other))
    return found


def alike_range(value: float) -> tuple[float, float]:
    """The lowest and the highest value that can be `alike` with one."""
    relative, absolute = _ROUNDED_ERRORS
    room = max(relative * abs(value), absolute) if np.isfinite(value) else 0
    return value - room, value + room


def aligned(recording: Recording, *references: History) -> Recording:
    """If its steps were guessed, with those of the first reference that has its losses."""
    history = recording.history
    for reference in references if history.has_guessed_steps else ():
        name = _witness(reference, history)
        start = _locate(reference[name], history[name].values) if name else None
        if name and start is not None:
            steps = _continued(reference[name].steps, start, len(history[name]))
            placed = place_others(history, history.holds(name), steps)
            return replace(recording, history=history.with_steps(placed, guessed=True))
    return recording


def last_spacing(steps: Ints) -> int:
    """Returns the distance between the last two steps, or between 0 and the only one."""
    return int(np.diff(steps[-2:], prepend=0)[-1])


def witnesses(history: History) -> Iterator[str]:
    """The metrics to know a history by, the best first."""
    names = (*_WITNESSES, *(name for name in history if "loss" in name))
    return (name for name in names if name in history.columns)


def _witness(one: History, other: History) -> str | None:
    return next((name for name in witnesses(one) if name in other.columns), None)


def _ends_of_overlap(steps: Ints, others: Ints) -> Ints:
    """The indexes of the first and the last few steps that lie in the range of the others."""
    start, end = np.searchsorted(steps, (others[0], others[-1] + 1)).tolist()
    if end - start < 2 * _POINTS:
        return np.arange(start, end)
    return np.concatenate((np.arange(start, start + _POINTS), np.arange(end - _POINTS, end)))


def _locate(reference: Series, values: Floats) -> int | None:
    """The index at which a reference has these first values."""
    size = len(reference)
    starts = np.flatnonzero(alike(reference.values, values[:1]))
    for offset in range(1, min(len(values), _POINTS)):
        following = reference.values[np.minimum(starts + offset, size - 1)]
        fits = alike(following, values[offset : offset + 1])
        overlaps_enough = (starts == 0) | (size - starts >= _LEAST_OVERLAP)
        starts = starts[np.where(starts + offset < size, fits, overlaps_enough)]
    return int(starts[0]) if len(starts) else None


def _continued(steps: Ints, start: int, count: int) -> Ints:
    """So many steps from an index on, going on at the last spacing where there are too few."""
    known = steps[start : start + count]
    spacing = max(1, last_spacing(steps))
    return np.append(known, known[-1] + spacing * np.arange(1, count - len(known) + 1))
