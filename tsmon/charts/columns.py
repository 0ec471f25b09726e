"""A curve of any length, reduced to the columns of dots that it passes through.

Neighbouring columns are filled in directly. Only those that lie apart need a line between them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsmon.model.history import Floats, Ints, Mask

Dots = NDArray[np.bool_]
"""Indexed by row from the bottom, then by column."""


class DotColumns(NamedTuple):
    """For each column that holds points: the rows of its lowest, highest, first and last one."""

    places: Ints
    low: Ints
    high: Ints
    first: Ints
    last: Ints
    joined: Mask
    """Whether a line leads to each column from the one before."""


class Segments(NamedTuple):
    """The ends of straight lines, in dots."""

    places: Ints
    rows: Ints
    joined: Mask
    """Whether a line leads to each end from the one before."""


def to_columns(places: Ints, rows: Ints, x: Floats, gaps: Floats) -> DotColumns:
    """Reduce points to their columns of dots.

    Each point has a column in `places`, a row and an x. `gaps` are the x at which the line breaks.
    """
    starts = np.append(0, np.flatnonzero(places[1:] != places[:-1]) + 1)
    ends = np.append(starts[1:], len(places)) - 1
    # Two points are joined if as many gaps come before the one as before the other.
    joined = np.zeros(len(starts), dtype=np.bool_)
    joined[1:] = np.searchsorted(gaps, x[ends[:-1]]) == np.searchsorted(gaps, x[starts[1:]])
    return DotColumns(
        places=places[starts],
        low=np.minimum.reduceat(rows, starts),
        high=np.maximum.reduceat(rows, starts),
        first=rows[starts],
        last=rows[ends],
        joined=joined,
    )


def filled(columns: DotColumns, width: int, height: int) -> Dots:
    """Return dots that fill each column from its lowest point to its highest.

    No spike is lost that way.
    """
    # Columns that touch each reach halfway to the other, which keeps the line unbroken.
    touches = columns.joined[1:] & (np.diff(columns.places) == 1)
    before, after = columns.last[:-1], columns.first[1:]
    half_rise = np.where(touches, np.trunc((after - before) / 2).astype(np.int64), 0)
    enters_at = np.append(columns.first[:1], after - half_rise)
    leaves_at = np.append(before + half_rise, columns.last[-1:])

    # A column with no point has its low above its high, and stays empty.
    low, high = np.full(width, height), np.full(width, -1)
    low[columns.places] = np.minimum(columns.low, np.minimum(enters_at, leaves_at))
    high[columns.places] = np.maximum(columns.high, np.maximum(enters_at, leaves_at))
    rows = np.arange(height)[:, None]
    return (rows >= low) & (rows <= high)


def segments(columns: DotColumns) -> Segments:
    """Return the lines that join columns which lie apart."""
    ends = np.flatnonzero(columns.joined & (np.diff(columns.places, prepend=0) > 1))
    starts = ends - 1
    places = _interleaved(columns.places[starts], columns.places[ends])
    rows = _interleaved(columns.last[starts], columns.first[ends])
    is_end = np.arange(len(places)) % 2 == 1
    # A line that starts where the last one ended needs no dot of its own to start from.
    has_moved = (np.diff(places, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)
    needed = is_end | has_moved
    return Segments(places[needed], rows[needed], is_end[needed])


def _interleaved(first: Ints, second: Ints) -> Ints:
    return np.stack((first, second), axis=1).ravel()
