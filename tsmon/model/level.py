"""A training metric's level: the mean of as many recent entries as its noise calls for.

An evaluation measures the model, so its best value means something. A training loss or reward is
one noisy batch, so its last value and its best value are both luck.
"""

import math
import re

import numpy as np

from tsmon.model.history import Floats, Series
from tsmon.model.metrics import Meaning, Role, is_a_reward

# A level averages entries until its standard error is this share of its size.
PRECISION = 0.01
# It averages at most one in this many of the entries so far, so that it stays recent.
ENTRIES_PER_AVERAGED = 5
# Noise and trend are measured on the later half of the entries, and on at most this many.
_MOST_MEASURED = 2000
# The standard deviation of normal noise, over the mean size of its second differences.
_DEVIATIONS_PER_BEND = math.sqrt(math.pi / 12)
# A spike lies further from the middle half of the values than this many times that half's height.
_SPIKE_DISTANCE = 5
# Among fewer values, none can be called a spike.
_LEAST_WITH_SPIKES = 20
# So many far values in a row, at the end, are where the curve has gone.
_LASTING = 3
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
    Spikes count only in part, but the rare high values of a reward are all that it earns.
    """
    if not math.isfinite(series.last):
        return series.last
    values = series.finite.values
    if not is_a_reward(series.name):
        values = _with_spikes_held(values)
    recent = values[-window(values) :]
    last = float(recent[-1])
    return last + float((recent / len(recent) - last / len(recent)).sum())


def window(values: Floats) -> int:
    """Return how many of these finite values the level at their end averages.

    That is 1 for a smooth curve. A curve that moves gets no more values than it takes to move by
    its noise, since a longer mean would lag by more than it steadies.
    """
    longest = len(values) // ENTRIES_PER_AVERAGED
    if longest <= 1:
        return 1
    recent = _measured(values)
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


def _measured(values: Floats) -> Floats:
    return values[-min(len(values) // 2, _MOST_MEASURED) :]


def _with_spikes_held(values: Floats) -> Floats:
    """Return finite values with each spike cut down, so that it cannot lift a mean off the curve.

    A jump that has lasted until the end is no spike. Beside a flat bulk, no value is one.
    """
    if len(values) < _LEAST_WITH_SPIKES:
        return values
    ordered = np.sort(_measured(values))
    quarter = len(ordered) // 4
    low, high = float(ordered[quarter]), float(ordered[-1 - quarter])
    distance = _SPIKE_DISTANCE * (high - low)
    low, high = low - distance, high + distance
    if distance == 0 or (low <= ordered[0] and ordered[-1] <= high):
        return values
    held = np.clip(values, low, high)
    has_jumped = (held[-_LASTING:] != values[-_LASTING:]).all()
    return values if has_jumped else held
