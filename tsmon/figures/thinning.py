"""Chooses the points of a long curve to keep, so that no spike and no gap is lost."""

import numpy as np

from tsmon.model.history import Floats, Ints, Mask


def extremes(groups: Ints, values: Floats) -> Ints:
    """Return the indexes of a curve's ends, and of each group's lowest, highest and first NaN.

    `groups` has a number for each value, and never falls. An infinite value counts as NaN.
    """
    if not len(values):
        return groups
    values = np.where(np.isfinite(values), values, np.nan)
    starts = np.append(0, np.flatnonzero(np.diff(groups)) + 1)
    lengths = np.diff(starts, append=len(values))
    is_lowest = values == np.repeat(np.fmin.reduceat(values, starts), lengths)
    is_highest = values == np.repeat(np.fmax.reduceat(values, starts), lengths)
    kept = [_firsts(groups, mask) for mask in (is_lowest, is_highest, np.isnan(values))]
    return np.unique(np.concatenate([[0, len(values) - 1], *kept]))


def _firsts(groups: Ints, wanted: Mask) -> Ints:
    """Return the index of the first wanted value of each group that has one."""
    indexes = np.flatnonzero(wanted)
    return indexes[np.unique(groups[indexes], return_index=True)[1]]
