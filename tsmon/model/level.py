"""A training metric's level: the mean of as many recent entries as its noise calls for.

An evaluation measures the model, so its best value means something. A training loss or reward is
one noisy batch, so its last value and its best value are both luck.
"""

import math
import re
from dataclasses import replace

import numpy as np

from tsmon.model.history import Floats, Ints, Series
from tsmon.model.metrics import Meaning, Role

# A level averages entries until its standard error is this share of its size.
PRECISION = 0.01
# It averages at most one in this many of the entries so far, so that it stays recent.
ENTRIES_PER_AVERAGED = 5
# Noise and trend are measured on the later half of the entries, and on at most this many.
_MOST_MEASURED = 2000
# The standard deviation of normal noise, over the mean size of its second differences.
_DEVIATIONS_PER_BEND = math.sqrt(math.pi / 12)
# Values above this are summed apart, since a running sum that holds one loses the small ones.
_HUGE = 1e6
_EXACT_ROLES = (Role.LR, Role.COUNTER, Role.TIMING)
# Scripts that evaluate by themselves log under these names.
_VALIDATION = re.compile(r"(?:val|valid|validation|dev)[_/]")


def is_judged_by_level(meaning: Meaning) -> bool:
    """Return whether a metric is measured on training batches, and so is judged by its level."""
    is_evaluation = meaning.is_eval or _VALIDATION.match(meaning.base)
    return not is_evaluation and meaning.role not in _EXACT_ROLES


def level(series: Series) -> float:
    """Return the level at the last entry of a series, which must have one.

    If that entry is NaN or infinite it is returned as it is, since no mean should hide that.
    """
    if not math.isfinite(series.last):
        return series.last
    values = series.finite.values
    recent = values[-window(values) :]
    return series.last + float((recent / len(recent) - series.last / len(recent)).sum())


def levels(series: Series) -> Series:
    """Return the level at each finite entry of a series.

    Early entries have few before them, so their levels are as noisy as they are.
    """
    finite = series.finite
    longest = window(finite.values)
    if longest == 1:
        return finite
    ends = np.arange(1, len(finite) + 1)
    counts = np.clip(ends // ENTRIES_PER_AVERAGED, 1, longest)
    shares = finite.values / len(finite)  # So that no sum overflows.
    huge = np.where(np.abs(finite.values) > _HUGE, shares, 0.0)
    sums = _sums_before(shares - huge, counts)
    if huge.any():
        sums += _sums_before(huge, counts)
    return replace(finite, values=sums / counts * len(finite))


def window(values: Floats) -> int:
    """Return how many of these finite values the level at their end averages.

    That is 1 for a smooth curve. A curve that moves gets no more values than it takes to move by
    its noise, since a longer mean would lag by more than it steadies.
    """
    longest = len(values) // ENTRIES_PER_AVERAGED
    if longest <= 1:
        return 1
    recent = values[-min(len(values) // 2, _MOST_MEASURED) :]
    if recent.min() == recent.max():
        return 1
    recent = recent / np.abs(recent).max()
    # By the mean and not the median, which is 0 for a reward that most batches do not earn.
    noise = _DEVIATIONS_PER_BEND * float(np.abs(np.diff(recent, 2)).mean())
    for_precision = (noise / (PRECISION * float(np.abs(recent).mean()))) ** 2
    half = len(recent) // 2
    slope = abs(float(recent[-half:].mean() - recent[:half].mean())) / (len(recent) - half)
    without_lag = noise / slope if slope else math.inf
    return max(1, round(min(longest, for_precision, without_lag)))


def _sums_before(values: Floats, counts: Ints) -> Floats:
    """Return, for each value, the sum of the `counts` values that end with it."""
    totals = np.concatenate(([0.0], np.cumsum(values)))
    sums: Floats = totals[1:] - totals[np.arange(1, len(totals)) - counts]
    return sums
