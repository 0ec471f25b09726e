"""Measurements of an array of finite values."""

import math
from typing import NamedTuple

import numpy as np

from tsmon.model.history import Floats, Ints, Mask

# Half of all differences between two normal draws are within 1 / 1.05 standard deviations.
DEVIATIONS_PER_DIFFERENCE = 1.05

# A block of 3 outvotes one spike and a block of 5 outvotes two, but a short run has no logs to
# spare. A long run's blocks grow with it, which averages out more of its noise.
SMALL_BLOCK = 3
SMALL_BLOCK_FROM_LOGS = 12
USUAL_BLOCK = 5
USUAL_BLOCK_FROM_LOGS = 40
BLOCKS_IN_A_LONG_RUN = 100

# A clear fall overrules a logged rate or norm of 0, so it must be both large and beyond chance.
CLEAR_FALL = 0.1
CLEAR_FALL_STANDARD_ERRORS = 4


def median(values: Floats) -> float:
    """Return the median, or NaN if there are no values.

    On short arrays this is far quicker than `np.median`.
    """
    if not len(values):
        return math.nan
    middle = len(values) // 2
    parted = np.partition(values, middle)
    upper = parted[middle]
    lower = upper if len(values) % 2 else parted[:middle].max()
    return float(lower / 2 + upper / 2)  # Halved first, so that the sum cannot overflow.


def noise(values: Floats) -> float:
    """Return the standard deviation around the trend, from the differences between values."""
    differences = np.diff(values)
    if len(differences) <= 1:
        return 0.0
    return DEVIATIONS_PER_DIFFERENCE * median(np.abs(differences - median(differences)))


def scatter(values: Floats) -> float:
    """Return the standard deviation around the trend, with rare values given their full weight.

    `noise` goes by medians, and so is 0 for a reward that most batches do not earn.
    """
    return math.sqrt(float((np.diff(values) ** 2).mean()) / 2) if len(values) > 1 else 0.0


def block_size(logs: int) -> int:
    """Return the number of logs in a block, for a series of this length."""
    if logs < SMALL_BLOCK_FROM_LOGS:
        return 1
    if logs < USUAL_BLOCK_FROM_LOGS:
        return SMALL_BLOCK
    return max(USUAL_BLOCK, logs // BLOCKS_IN_A_LONG_RUN)


def block_medians(values: Floats, size: int) -> Floats:
    """Return the median of each whole block."""
    in_whole_blocks = len(values) // size * size
    ordered = np.sort(values[:in_whole_blocks].reshape(-1, size), axis=1)
    medians: Floats = ordered[:, (size - 1) // 2] / 2 + ordered[:, size // 2] / 2
    return medians


def highest_held(values: Floats, count: int) -> float:
    """Return the highest level that `count` values in a row all reach. There must be that many."""
    windows = len(values) - count + 1
    shifted = [values[shift : shift + windows] for shift in range(count)]
    return float(np.minimum.reduce(shifted).max())


def clearly_falls(values: Floats) -> bool:
    """Return whether the last third is well below the first."""
    third = len(values) // 3
    if third == 0:
        return False
    start, end = median(values[:third]), median(values[-third:])
    by_chance = CLEAR_FALL_STANDARD_ERRORS * noise(values) / math.sqrt(third)
    return start - end > max(CLEAR_FALL * abs(start), by_chance)


class Change(NamedTuple):
    """The change from the mean of some values to that of later ones."""

    before: float
    after: float
    error: float
    """The standard error of the difference."""

    @classmethod
    def between(cls, earlier: Floats, later: Floats) -> "Change":
        """Return the change from some values to later ones. Neither may be empty."""
        error = np.sqrt(earlier.var() / len(earlier) + later.var() / len(later))
        return cls(float(earlier.mean()), float(later.mean()), float(error))

    @classmethod
    def cautiously(cls, earlier: Floats, later: Floats) -> "Change":
        """Return the change with its error taken from whichever side scatters more.

        A few logs of a sparse reward can all be 0, and would seem to be known exactly.
        """
        error = max(earlier.std(), later.std()) * math.sqrt(1 / len(earlier) + 1 / len(later))
        return cls(float(earlier.mean()), float(later.mean()), float(error))

    @property
    def rise(self) -> float:
        return self.after - self.before


def runs_of(mask: Mask) -> tuple[Ints, Ints]:
    """Return the starts and the ends of the runs of True. An end is one past its run."""
    padded = np.concatenate(([False], mask, [False]))
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def turning_point(has_turned: Mask) -> int:
    """Return the index that best parts the False values before it from the True ones after."""
    trues_less_falses = np.append(0, np.cumsum(np.where(has_turned, 1, -1)))
    return min(int(np.argmin(trues_less_falses)), len(has_turned) - 1)


def after_last(mask: Mask) -> int:
    """Return the index after the last True, or 0 if there is none."""
    found = np.flatnonzero(mask)
    return int(found[-1]) + 1 if len(found) else 0
