"""The arithmetic of a curve: its range without outliers, its smoothing, and its reduction to columns of dots."""

from typing import NamedTuple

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
    s0, s1, s2 = (
        np.correlate(np.ones(len(y)), weights * offsets**power, "same") for power in range(3)
    )
    t0, t1 = (np.correlate(y, weights * offsets**power, "same") for power in range(2))
    return x, (s2 * t0 - s1 * t1) / (s0 * s2 - s1 * s1)


class Columns(NamedTuple):
    """A curve's points, reduced to the columns of dots that hold any. No spike is lost."""

    places: Ints
    low: Ints
    high: Ints
    first: Ints
    last: Ints
    joined: Mask
    """Whether a line leads to each from the one before."""


def to_columns(places: Ints, rows: Ints, x: Floats, gaps: Floats) -> Columns:
    """`gaps` are the positions of values that are not finite, where the line breaks."""
    starts = np.append(0, np.flatnonzero(places[1:] != places[:-1]) + 1)
    ends = np.append(starts[1:], len(places)) - 1
    joined = np.append(
        False, np.searchsorted(gaps, x[ends[:-1]]) == np.searchsorted(gaps, x[starts[1:]])
    )
    low, high = np.minimum.reduceat(rows, starts), np.maximum.reduceat(rows, starts)
    return Columns(places[starts], low, high, rows[starts], rows[ends], joined)


def filled(columns: Columns, shape: tuple[int, int]) -> Dots:
    """Each column from its lowest point to its highest, and halfway to a neighbour that it touches."""
    touches = (columns.joined & (np.diff(columns.places, prepend=0) == 1))[1:]
    before, after = columns.last[:-1], columns.first[1:]
    half = np.where(touches, np.trunc((after - before) / 2).astype(np.int64), 0)
    entry, leaving = (
        np.append(columns.first[:1], after - half),
        np.append(before + half, columns.last[-1:]),
    )
    low, high = np.full(shape[1], shape[0]), np.full(shape[1], -1)
    low[columns.places] = np.minimum(columns.low, np.minimum(entry, leaving))
    high[columns.places] = np.maximum(columns.high, np.maximum(entry, leaving))
    levels = np.arange(shape[0])[:, None]
    return (levels >= low) & (levels <= high)


def segments(columns: Columns) -> tuple[Ints, Ints, Mask]:
    """The ends of the lines between columns that lie apart, each with whether a line leads to it."""
    ends = np.flatnonzero(columns.joined & (np.diff(columns.places, prepend=0) > 1))
    places = np.stack((columns.places[ends - 1], columns.places[ends]), axis=1).ravel()
    rows = np.stack((columns.last[ends - 1], columns.first[ends]), axis=1).ravel()
    joined = np.arange(len(places)) % 2 == 1
    needed = joined | (np.diff(places, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)
    return places[needed], rows[needed], joined[needed]
