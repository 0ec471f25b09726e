"""The arithmetic of a curve: its range without outliers, its smoothing, and its reduction to columns of dots."""

import numpy as np
from numpy.typing import NDArray

from tsmon.health.stats import noise
from tsmon.model.history import Floats, Ints, Mask

Dots = NDArray[np.bool_]
"""Indexed by row from the bottom, then by column."""

_SAMPLE = 4000
_BINS = 600


def value_range(values: Floats, clip: bool) -> tuple[float, float]:
    """Of finite values. With `clip`, those far outside the bulk are left out, so that they cannot flatten it."""
    low, high = float(values.min()), float(values.max())
    if not clip or len(values) < 10:
        return low, high
    ordered = np.sort(values[:: len(values) // _SAMPLE + 1])
    tail = max(1, len(ordered) // 25)
    bottom, top = float(ordered[tail]), float(ordered[-1 - tail])
    reach = 2.5 * (top - bottom)
    if reach == 0 or (bottom - reach <= low and high <= top + reach):
        return low, high
    kept = values[(values >= bottom - reach) & (values <= top + reach)]
    return float(kept.min()), float(kept.max())


def is_noisy(heights: Floats) -> bool:
    """Whether a curve, in shares of the chart's height, jitters enough to hide its trend."""
    middle = len(heights) // 2
    return len(heights) >= 50 and noise(heights[max(0, middle - _SAMPLE) : middle + _SAMPLE]) > 0.02


def smooth(x: Floats, y: Floats, reach: float) -> tuple[Floats, Floats]:
    """A weighted straight line fitted around each point. Unlike a moving average, it does not lag at the ends."""
    if (size := len(y) // _BINS) > 1:
        starts = np.arange(0, len(y) - size + 1, size)
        counts = np.diff(starts, append=len(y))
        ends = x[[0, -1]]
        x, y = np.add.reduceat(x, starts) / counts, np.add.reduceat(y, starts) / counts
        x[[0, -1]] = ends
    half = min(max(round(reach * len(y)), round(75 * reach)), (len(y) - 1) // 2)
    offsets = np.arange(-half, half + 1.0)
    weights = (1 - (offsets / (half + 1)) ** 2) ** 2
    s0, s1, s2 = (np.correlate(np.ones(len(y)), weights * offsets**power, "same") for power in range(3))
    t0, t1 = (np.correlate(y, weights * offsets**power, "same") for power in range(2))
    return x, (s2 * t0 - s1 * t1) / (s0 * s2 - s1 * s1)


def envelope(columns: Ints, rows: Ints, shape: tuple[int, int]) -> Dots:
    """For each column, the dots from its lowest point to its highest, so that no spike is lost."""
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    low, high = np.full(shape[1], shape[0]), np.full(shape[1], -1)
    np.minimum.at(low, columns[starts], np.minimum.reduceat(rows, starts))
    np.maximum.at(high, columns[starts], np.maximum.reduceat(rows, starts))
    levels = np.arange(shape[0])[:, None]
    return (levels >= low) & (levels <= high)


def corners(columns: Ints, rows: Ints, joined: Mask) -> Ints:
    """The points that a line must pass through: each column's first and last, without those inside a level run."""
    edge = (np.diff(columns, prepend=-1) != 0) | (np.diff(columns, append=-1) != 0)
    picks = np.flatnonzero(edge)
    level = (np.diff(rows[picks], prepend=-1) == 0) & (np.diff(rows[picks], append=-1) == 0)
    return np.compress(~(level & joined[picks] & np.append(joined[picks][1:], False)), picks)
