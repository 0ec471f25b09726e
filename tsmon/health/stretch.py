"""Parts of a series: the stretches in which something holds, and the values at some steps."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsmon.health.stats import after_last, block_medians, block_size, runs_of
from tsmon.model.history import Floats, Ints, Mask, Series
from tsmon.model.level import window

# A long run can have thousands of lone zeros or NaNs, and a rule looks at each stretch in Python.
MOST_STRETCHES = 20


class Duration(NamedTuple):
    """How long a condition must hold.

    One log can stand for 500 steps, so half as many logs are enough if they span `or_steps`.
    """

    logs: int
    or_steps: int

    @property
    def sparse_logs(self) -> int:
        return math.ceil(self.logs / 2)

    def __str__(self) -> str:
        return f"{self.logs} logs in a row, or {self.sparse_logs} that span {self.or_steps} steps"


class Stretch(NamedTuple):
    """The points of a series from the index `start` up to, but without, the index `end`."""

    series: Series
    start: int
    end: int

    @classmethod
    def to_the_end(cls, series: Series, start: int = 0) -> Stretch:
        """Return the stretch from an index to the latest log."""
        return cls(series, start, len(series))

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def values(self) -> Floats:
        return self.series.values[self.start : self.end]

    @property
    def first_step(self) -> int:
        return int(self.series.steps[self.start])

    @property
    def last_step(self) -> int:
        return int(self.series.steps[self.end - 1])

    @property
    def span(self) -> int:
        """The steps from its first point to its last."""
        return self.last_step - self.first_step

    @property
    def ongoing(self) -> bool:
        """Whether it reaches the latest log."""
        return self.end == len(self.series)

    @property
    def level(self) -> float:
        """The series' level at the end of this stretch, averaged over no log before its start."""
        count = min(self.length, window(self.series.values[: self.end]))
        return float((self.values[-count:] / count).sum())

    @property
    def is_or_was(self) -> str:
        return "is" if self.ongoing else "was"

    @property
    def when(self) -> str:
        """Words for its steps, such as "since step 40"."""
        if self.ongoing:
            return f"since step {self.first_step}"
        if self.length == 1:
            return f"at step {self.first_step}"
        return f"from step {self.first_step} to {self.last_step}"

    def lasts(self, duration: Duration, *, after: int = -1) -> bool:
        """Return whether the stretch is long enough, counting only the logs after a step."""
        if self.length < duration.sparse_logs:
            return False
        steps = self.series.steps[self.start : self.end]
        steps = steps[np.searchsorted(steps, after, "right") :]
        if len(steps) >= duration.logs:
            return True
        return len(steps) >= duration.sparse_logs and steps[-1] - steps[0] >= duration.or_steps


class Levels(NamedTuple):
    """A series of finite values, cut into blocks of equal size, with the median of each."""

    series: Series
    size: int
    medians: Floats

    @classmethod
    def of(cls, series: Series) -> Levels:
        size = block_size(len(series))
        return cls(series, size, block_medians(series.values, size))

    @property
    def means(self) -> Floats:
        """The mean of each block. For a sparse reward it says more than the median."""
        blocks = self.series.values[: len(self.medians) * self.size].reshape(-1, self.size)
        means: Floats = blocks.mean(axis=1)
        return means

    def final(self, holds: Mask) -> Stretch:
        """Return the last blocks in which something holds.

        It is empty unless the very last does.
        """
        if not len(holds) or not holds[-1]:
            return Stretch.to_the_end(self.series, len(self.series))
        return Stretch.to_the_end(self.series, after_last(~holds) * self.size)

    def ends_with(self, holds: Mask, blocks: int) -> bool:
        """Return whether something holds in each of the last so many blocks."""
        return len(holds) >= blocks and bool(holds[-blocks:].all())


def stretches(series: Series, mask: Mask) -> list[Stretch]:
    """Return the stretches in which a mask holds, the latest first.

    Of very many, only the latest and the longest are returned.
    """
    if not mask.any():
        return []
    starts, ends = runs_of(mask)
    longest = np.argsort(starts - ends, kind="stable")[:MOST_STRETCHES]
    latest = len(starts) - 1
    picks = sorted({latest, *longest.tolist()}, reverse=True)
    return [Stretch(series, int(starts[pick]), int(ends[pick])) for pick in picks]


def unchanged_end(series: Series) -> Stretch:
    """Return the points at the end of a series that all equal its last one."""
    return Stretch.to_the_end(series, after_last(series.values != series.values[-1:]))


def at_steps(series: Series | None, steps: Ints, missing: float) -> Floats:
    """Return a series' values at some steps, with `missing` where it has none."""
    if series is None:
        return np.full(len(steps), missing)
    index = np.minimum(np.searchsorted(series.steps, steps), len(series) - 1)
    return np.where(series.steps[index] == steps, series.values[index], missing)


def step_before(series: Series, step: int) -> int:
    """Return the step of a series' last log before a step, or 0 if there is none."""
    index = int(np.searchsorted(series.steps, step))
    return int(series.steps[index - 1]) if index else 0


def between(series: Series | None, first_step: int, last_step: int) -> Floats:
    """Return a series' finite values from one step to another, both included."""
    if series is None:
        return np.zeros(0)
    finite = series.finite
    start = np.searchsorted(finite.steps, first_step)
    end = np.searchsorted(finite.steps, last_step, "right")
    return finite.values[start:end]
