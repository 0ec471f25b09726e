"""Whether two histories record the same training."""

import numpy as np

from tsmon.model.history import Floats, History, Mask, Series, Source

# Histories that part never meet again, so a few points at each end of what they share tell as much as all.
_POINTS = 12
_WITNESSES = ("loss", "reward", "objective/scores", "eval_loss")


def agree(one: History, other: History) -> bool | None:
    """None if they share no point."""
    name = witness(one, other)
    if name is None:
        return None
    mine, theirs = one[name], other[name]
    start, end = np.searchsorted(theirs.steps, (mine.steps[0], mine.steps[-1] + 1)).tolist()
    picks = (
        np.arange(start, end)
        if end - start < 2 * _POINTS
        else np.r_[start : start + _POINTS, end - _POINTS : end]
    )
    steps, values = theirs.steps[picks], theirs.values[picks]
    first, after = np.searchsorted(mine.steps, steps), np.searchsorted(mine.steps, steps, "right")
    shared = after > first
    if not shared.any():
        return None
    rounded = max(one.sources[-1], other.sources[-1]) > Source.EVENTS
    if alike(mine.values[first[shared]], values[shared], rounded).all():
        return True
    # A step can have several entries.
    entries = zip(first[shared], after[shared], values[shared, None], strict=True)
    return all(alike(mine.values[low:high], value, rounded).any() for low, high, value in entries)


def witness(one: History, other: History) -> str | None:
    """The metric to compare two histories by."""
    names = (*_WITNESSES, *(name for name in one if "loss" in name))
    return next((name for name in names if name in one.columns and name in other.columns), None)


def alike(one: Floats, other: Floats, rounded: bool = True) -> Mask:
    """Equal to float32, or if `rounded` to the four digits or four decimals of a console line."""
    relative, absolute = (6e-4, 6e-5) if rounded else (1e-6, 1e-37)
    with np.errstate(all="ignore"):
        near = np.abs(one - other) <= np.maximum(
            relative * np.minimum(np.abs(one), np.abs(other)), absolute
        )
    found: Mask = near | (one == other) | (np.isnan(one) & np.isnan(other))
    return found


def locate(reference: Series, values: Floats) -> int | None:
    """The index at which a reference has these first values, for a log that does not know its steps."""
    starts = np.flatnonzero(alike(reference.values, values[:1]))
    for offset in range(1, min(len(values), _POINTS)):
        inside = starts + offset < len(reference)
        fits = alike(
            reference.values[np.minimum(starts + offset, len(reference) - 1)],
            values[offset : offset + 1],
        )
        # One equal value at the very end of a long run can be chance.
        starts = starts[np.where(inside, fits, (starts == 0) | (len(reference) - starts > 2))]
    return int(starts[0]) if len(starts) else None
