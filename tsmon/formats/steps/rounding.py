"""Counts the spacings between entries from their epochs or a straight learning-rate schedule.

Both move evenly with the step, but are printed rounded. More than one spacing lies between two
entries where lines were lost.
"""

from typing import NamedTuple

import numpy as np

from tsmon.model.history import Floats, Ints

# Transformers 4 prints an epoch to two places, 5 any number to four digits, LLaMA-Factory a rate
# to five.
_PLACES = 2
_DIGITS = (4, 5)
_FLOAT_ERROR = 1e-9
_SAMPLED = 200
# A gap can be counted if rounding moves it by less than this share of a spacing.
_READABLE_SHARE = 0.4
# Steps that the fp16 scaler skips hold the schedule back by a little.
_STRAIGHT_SHARE = 0.1
# The start of a cosine falls by 1, 3, 5, 7 units, which must not pass for lost lines.
_LEAST_SINGLE_SHARE = 0.4
_LARGEST_GAP = 1e6
# Three points can lie on a line by chance.
_LEAST_FOR_A_LINE = 4


class Rounded(NamedTuple):
    """Values as they were printed, with their rounding errors."""

    values: Floats
    errors: Floats
    """How far rounding can have moved each."""

    def part(self, rows: slice | Ints) -> "Rounded":
        return Rounded(self.values[rows], self.errors[rows])


class Slope(NamedTuple):
    """A straight stretch of the schedule."""

    first: int
    last: int
    """Its rows."""
    gaps: Ints
    unit: float
    """How far the rate moves in one spacing."""
    unit_error: float


def rounded_epochs(epochs: Floats) -> Rounded:
    """Return the epochs with the errors of the rounding that they seem to be printed with."""
    sample = _sample(epochs)
    if np.array_equal(sample, sample.round(_PLACES)):
        return Rounded(epochs, np.full(len(epochs), 0.5 * 10.0**-_PLACES + _FLOAT_ERROR))
    return rounded_rates(epochs)


def rounded_rates(values: Floats) -> Rounded:
    """Return the values with the errors of the significant digits that they seem to have."""
    sample = _sample(values)
    for digits in _DIGITS:
        in_last_digits = sample / _last_digit(sample, digits)
        if (np.abs(in_last_digits - in_last_digits.round()) < 10**digits * _FLOAT_ERROR).all():
            return Rounded(values, (0.5 + 10**digits * _FLOAT_ERROR) * _last_digit(values, digits))
    return Rounded(values, _FLOAT_ERROR * np.abs(values))


def gaps_by_epoch(epochs: Rounded) -> Floats | None:
    """Return the gaps between entries in spacings, or None if the epochs are too coarse to tell."""
    moves = np.diff(epochs.values)
    if not len(moves) or not (moves >= 0).all():
        return None
    # The first entry may be step 1, and the last one the end of training.
    unit = _usual_move(moves[1:-1] if len(moves) > 2 else moves[[np.argmax(moves)]])
    if not 2 * epochs.errors.max() < _READABLE_SHARE * unit or moves.max() > _LARGEST_GAP * unit:
        return None
    return moves / unit


def warmup(rates: Rounded) -> Slope | None:
    """Return the straight rise with which the learning rate begins, if there is one."""
    rises = np.diff(rates.values) > 0
    # The entry with the highest rate can be past the top already.
    last = len(rises) if rises.all() else int(np.argmin(rises)) - 1
    # The first entry may be step 1, which is less than a spacing before the next.
    return _slope(rates, 1 if last > 1 else 0, last)


def decay(rates: Rounded) -> Slope | None:
    """Return the straight fall with which the learning rate ends, if there is one."""
    falls = np.diff(rates.values) < 0
    top = 0 if falls.all() else len(falls) - int(np.argmin(falls[::-1]))
    # Two points are always on a line, and the highest may be of the warm-up.
    return _slope(rates, top + 1, len(falls)) if len(falls) - top > 2 else None


def lie_on_a_line(rates: Rounded, steps: Ints) -> bool:
    """Return whether a rate that is not constant is a straight function of some rising steps."""
    values, errors = rates
    if len(values) < _LEAST_FOR_A_LINE or values[0] == values[-1]:
        return False
    on_the_line = np.interp(steps, steps[[0, -1]], values[[0, -1]])
    return bool((np.abs(values - on_the_line) <= 2 * errors.max()).all())


def _slope(rates: Rounded, first: int, last: int) -> Slope | None:
    """Return the slope of the rates between two rows, or None unless they lie on a line."""
    if last <= first:
        return None
    values, errors = rates.part(slice(first, last + 1))
    moves = np.abs(np.diff(values))
    usual = _usual_move(moves)
    if not 2 * errors.max() < _READABLE_SHARE * usual or not moves.max() < _LARGEST_GAP * usual:
        return None
    gaps = np.maximum(1, np.rint(moves / usual)).astype(np.int64)
    unit = moves.sum() / gaps.sum()
    off_the_line = np.abs(np.cumsum(moves - gaps * unit))
    is_straight = off_the_line.max() <= _STRAIGHT_SHARE * unit + 2 * errors.max()
    if not is_straight or (gaps == 1).mean() < _LEAST_SINGLE_SHARE:
        return None
    return Slope(first, last, gaps, unit, (errors[0] + errors[-1]) / gaps.sum())


def _usual_move(moves: Floats) -> float:
    """Return how far a value moves in one spacing, given moves of one spacing or more."""
    sample = np.sort(moves[:: len(moves) // _SAMPLED + 1])
    short = sample[len(sample) // 4]
    return float(moves[moves <= 1.6 * short].mean())


def _sample(values: Floats) -> Floats:
    """Return a few hundred of the values that are finite and not 0."""
    sample = values[:: len(values) // _SAMPLED + 1]
    return np.extract(np.isfinite(sample) & (sample != 0), sample)


def _last_digit(values: Floats, digits: int) -> Floats:
    """Return for each value what the last of so many significant digits is worth."""
    worth: Floats = 10.0 ** (np.floor(np.log10(np.abs(values))) - digits + 1)
    return worth
