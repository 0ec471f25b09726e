"""The few measurements that the rules share. All are robust to outliers and take finite values."""

from typing import NamedTuple

import numpy as np

from tsmon.model.history import Floats, Ints, Mask, Series

SETTLING_STEPS = 20
"""The fp16 loss scaler starts at 2^16 and halves at each skipped step, so it has settled by then."""
SUBSTANTIAL_LOSS = 0.02
"""Runs that converge reach the log's 0.0 from below 0.01; broken ones drop to it from 0.03 or more."""


class Stretch(NamedTuple):
    """Consecutive points of a series."""

    series: Series
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def first_step(self) -> int:
        return int(self.series.steps[self.start])

    @property
    def last_step(self) -> int:
        return int(self.series.steps[self.end - 1])

    @property
    def ongoing(self) -> bool:
        return self.end == len(self.series)

    @property
    def where(self) -> tuple[str, int, int]:
        """The first fields of a Sign."""
        return self.series.name, self.first_step, self.last_step

    @property
    def when(self) -> str:
        if self.ongoing:
            return f"since step {self.first_step}"
        return (
            f"at step {self.first_step}"
            if self.length == 1
            else f"from step {self.first_step} to {self.last_step}"
        )

    def lasts(self, entries: int, *, or_steps: int, after: int = -1) -> bool:
        """Whether it has enough entries beyond a step. One can stand for 500 steps, so half as many may do."""
        steps = self.series.steps[self.start : self.end]
        steps = steps[np.searchsorted(steps, after, "right") :]
        return len(steps) >= entries or (
            len(steps) >= (entries + 1) // 2 and steps[-1] - steps[0] >= or_steps
        )


def runs_of(mask: Mask) -> tuple[Ints, Ints]:
    """The starts and ends of the runs of True."""
    padded = np.concatenate(([False], mask, [False]))
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def stretches(series: Series, mask: Mask, least: int = 1) -> list[Stretch]:
    """The stretches where a mask holds, the latest first. Of very many, only the latest and the longest."""
    if not mask.any():
        return []
    starts, ends = runs_of(mask)
    picks = {len(starts) - 1, *np.argsort(starts - ends, kind="stable")[:20].tolist()}
    found = (
        Stretch(series, int(starts[index]), int(ends[index]))
        for index in sorted(picks, reverse=True)
    )
    return [stretch for stretch in found if stretch.length >= least]


def median(values: Floats) -> float:
    """Unlike `np.median`, this is quick on short arrays and imports nothing. NaN if there are no values."""
    if not len(values):
        return float("nan")
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)


def noise(values: Floats) -> float:
    """The standard deviation around the trend, from successive differences."""
    differences = np.diff(values)
    return 1.05 * median(np.abs(differences - median(differences))) if len(differences) > 1 else 0.0


def block_medians(values: Floats, size: int) -> Floats:
    """The median of each whole block."""
    ordered = np.sort(values[: len(values) // size * size].reshape(-1, size), axis=1)
    medians: Floats = ordered[:, (size - 1) // 2] / 2 + ordered[:, size // 2] / 2
    return medians


def block_size(count: int) -> int:
    """Large enough to outvote a spike where the points allow, and small enough to tell early in a long run."""
    return max(1 if count < 12 else 3 if count < 40 else 5, count // 100)


def clearly_falls(values: Floats) -> bool:
    """Whether the end is a tenth below the start, beyond what the noise allows."""
    if (part := len(values) // 3) == 0:
        return False
    start, end = median(values[:part]), median(values[-part:])
    return bool(start - end > max(0.1 * abs(start), 4 * noise(values) / np.sqrt(part)))


def at_steps(series: Series | None, steps: Ints, missing: float) -> Floats:
    """A series' values at some steps."""
    if series is None:
        return np.full(len(steps), missing)
    index = np.minimum(np.searchsorted(series.steps, steps), len(series) - 1)
    return np.where(series.steps[index] == steps, series.values[index], missing)


def between(series: Series | None, first_step: int, last_step: int) -> Floats:
    """A series' finite values over a range of steps."""
    if series is None:
        return np.zeros(0)
    finite = series.finite
    return finite.values[
        np.searchsorted(finite.steps, first_step) : np.searchsorted(
            finite.steps, last_step, "right"
        )
    ]


def once_per_step(series: Series) -> Series:
    """Without evaluations that were repeated at one step."""
    return series.where(np.append(np.diff(series.steps) != 0, True)[: len(series)])
