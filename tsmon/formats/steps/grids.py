"""The ways in which some entries can lie on the multiples of one spacing, such as `logging_steps`.

Evidence narrows them down. If one is left, the steps are known.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.model.evidence.job import DEFAULT_LOGGING_STEPS
from tsmon.model.history import Floats, Ints, Mask

# Above any real `logging_steps`, and few enough to try them all at once.
_WIDEST_SPACING = 10_000
_FLOAT_ERROR = 1e-6
# No step up to the widest spacing has more divisors.
_MOST_ALIKE = 64

Bound = float | Floats
"""One step for all spacings, or one for each."""


@dataclass(frozen=True, eq=False)
class Grids:
    """The spacings that are still possible, each with the steps that the first entry can be at."""

    offsets: Ints
    """For each entry, how many spacings it lies after the first."""
    spacings: Floats
    lowest: Floats
    highest: Floats
    """For each spacing, which multiples of it the first entry can be. 0 stands for step 1, which
    `logging_first_step` adds."""

    @classmethod
    def up_to(cls, last_step: float, offsets: Ints) -> Grids:
        """Return all grids on which no entry lies beyond a step."""
        last_step = min(last_step, MAX_STEP)
        widest = min(_WIDEST_SPACING, last_step // max(1, offsets[-1]))
        spacings = np.arange(1.0, widest + 1)
        highest = last_step // spacings - offsets[-1]
        return cls(offsets, spacings, (spacings == 1).astype(np.float64), highest).pruned()

    def __bool__(self) -> bool:
        return bool((self.lowest <= self.highest).any())

    @property
    def is_one(self) -> bool:
        """Whether all the grids that are left give the same steps, so that those are known."""
        if not 0 < len(self.spacings) <= _MOST_ALIKE or (self.lowest != self.highest).any():
            return False
        ends = np.maximum(1, (self.lowest + self.offsets[[0, -1], None]) * self.spacings)
        return bool((ends == ends[:, :1]).all())

    def within(self, row: int, low: Bound, high: Bound) -> Grids:
        """Return the grids on which the step of the entry in `row` is from `low` to `high`."""
        lowest = np.ceil((low - _FLOAT_ERROR) / self.spacings) - self.offsets[row]
        highest = np.floor((high + _FLOAT_ERROR) / self.spacings) - self.offsets[row]
        if not self.offsets[row]:
            lowest = np.where(low <= 1 + _FLOAT_ERROR, 0, lowest)
            highest = np.where(high >= 1 - _FLOAT_ERROR, highest, -1)
        return replace(
            self, lowest=np.fmax(self.lowest, lowest), highest=np.fmin(self.highest, highest)
        )

    def where(self, keep: Mask) -> Grids:
        return Grids(self.offsets, self.spacings[keep], self.lowest[keep], self.highest[keep])

    def pruned(self) -> Grids:
        """Return the grids without the spacings for which no first step is left."""
        is_left = self.lowest <= self.highest
        return self if is_left.all() else self.where(is_left)

    def likeliest(self) -> Ints:
        """Return the steps on the grid with the roundest spacing."""
        spacing = roundest(self.spacings.astype(np.int64).tolist())
        index = np.searchsorted(self.spacings, spacing)
        first = int(self.lowest[index] + self.highest[index] + 1) // 2
        return np.maximum(1, (first + self.offsets) * spacing)


def roundest(spacings: Sequence[int]) -> int:
    """Return the spacing that a person would most likely type, of some in rising order.

    That is the Trainer's default, else 100 before 250 before 120.
    """
    if DEFAULT_LOGGING_STEPS in spacings:
        return DEFAULT_LOGGING_STEPS
    lowest, highest = spacings[0], spacings[-1]
    for power in range(len(str(highest)), 0, -1):
        for unit in (10**power, 10**power // 2, 10**power // 4):
            for candidate in range(highest // unit * unit, lowest - 1, -unit):
                if candidate in spacings:
                    return candidate
    return highest
