"""A run's log as numpy columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.int32]


class Source(IntEnum):
    """Where an entry was read, the most precise first."""

    STATE = 0
    EVENTS = 1
    JSONL = 2
    CONSOLE = 3
    INFERRED = 4

    @property
    def label(self) -> str:
        return (
            "state file",
            "tfevents",
            "JSONL log",
            "console log",
            "console log (steps inferred)",
        )[self]


class Column(NamedTuple):
    """The values of one metric, and the entries that hold them."""

    rows: Rows
    values: Floats


@dataclass(frozen=True, eq=False)
class Series:
    """One metric's points, in the order they were logged."""

    name: str
    rows: Rows
    steps: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def where(self, keep: Mask) -> Series:
        if keep.all():
            return self
        return Series(self.name, self.rows[keep], self.steps[keep], self.values[keep])

    @property
    def finite(self) -> Series:
        return self if self._finite is None else self._finite

    @cached_property
    def _finite(self) -> Series | None:
        """None for the series itself, which would keep its arrays alive until a full garbage collection."""
        return None if (finite := self.where(np.isfinite(self.values))) is self else finite

    @property
    def last(self) -> float:
        return float(self.values[-1])


@dataclass(frozen=True, eq=False)
class History(Mapping[str, Series]):
    """A table of log entries, read as a mapping from metric names to series.

    `epochs` and `times` (Unix seconds) are NaN where unknown. The arrays are never written to, so histories
    share them, and threads share histories.
    """

    steps: Ints
    epochs: Floats
    times: Floats
    sources: NDArray[np.uint8]
    columns: Mapping[str, Column]

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, name: str) -> Series:
        if name not in self._series:
            rows, values = self.columns[name]
            steps = (
                self.steps[rows[0] : rows[-1] + 1]
                if rows[-1] - rows[0] + 1 == len(rows)
                else self.steps[rows]
            )
            steps.flags.writeable = values.flags.writeable = False
            self._series[name] = Series(name, rows, steps, values)
        return self._series[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def _series(self) -> dict[str, Series]:
        return {}

    @property
    def size(self) -> int:
        """The number of entries."""
        return len(self.steps)

    @property
    def last_step(self) -> int:
        return int(self.steps[-1]) if self.size else 0

    @property
    def guessed(self) -> Mask:
        """Which entries have a step that was inferred."""
        found: Mask = self.sources == Source.INFERRED
        return found

    def has_few_digits(self, row: int) -> bool:
        """Whether an entry's values were rounded to the four digits of a console line."""
        return bool(self.sources[row] >= Source.CONSOLE)

    @cached_property
    def highest_step(self) -> int:
        return int(self.steps.max(initial=0))

    def holds(self, *names: str) -> Mask:
        """Which entries have any of these metrics."""
        found = np.zeros(self.size, dtype=np.bool_)
        for name in names:
            if name in self.columns:
                found[self.columns[name].rows] = True
        return found

    @cached_property
    def summaries(self) -> Mask:
        """Which entries are the summary that ends a call of `train()`."""
        totals = self.holds("train_loss")
        if totals.sum() > 1:  # Some scripts log a `train_loss` of their own at every step.
            totals &= self.holds("train_runtime")
        return totals | (self.holds("train_samples_per_second") & ~self.holds("loss", "eval_loss"))

    @cached_property
    def trend(self) -> Mask:
        """Which entries belong on a curve: not a summary, nor an evaluation (of a reloaded model) after one."""
        keep = np.ones(self.size, dtype=np.bool_)
        for row in np.flatnonzero(self.summaries):
            while row < self.size and keep[row]:
                keep[row] = False
                row += 1
                if row < self.size and self.steps[row] != self.steps[row - 1]:
                    break
        return keep

    def take(self, rows: Ints) -> History:
        """The history of these entries, in this order."""
        moved = np.full(self.size, -1, dtype=np.int32)
        moved[rows] = np.arange(len(rows), dtype=np.int32)
        columns = {}
        for name, column in self.columns.items():
            targets = moved[column.rows]
            kept = np.flatnonzero(targets >= 0)
            if len(kept):
                kept = kept[np.argsort(targets[kept], kind="stable")]
                columns[name] = Column(targets[kept], column.values[kept])
        return History(
            self.steps[rows], self.epochs[rows], self.times[rows], self.sources[rows], columns
        )

    def before(self, step: int) -> History:
        """The entries logged below a step."""
        keep = self.steps < step
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def with_steps(self, steps: Ints, source: Source) -> History:
        return replace(self, steps=steps, sources=np.full(self.size, source, dtype=np.uint8))


EMPTY = History(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0, np.uint8), {})


def unknown_times(size: int) -> Floats:
    """NaN for each entry, in no memory."""
    return np.broadcast_to(np.nan, size)


def concatenate(parts: Sequence[History]) -> History:
    """One history with the entries of each part in turn."""
    parts = [part for part in parts if part.size]
    if len(parts) < 2:
        return parts[0] if parts else EMPTY
    pieces: dict[str, list[tuple[int, Column]]] = {}
    size = 0
    for part in parts:
        for name, column in part.columns.items():
            pieces.setdefault(name, []).append((size, column))
        size += part.size
    every_row = np.arange(size, dtype=np.int32)
    columns = {}
    for name, found in pieces.items():
        values = np.concatenate([column.values for _, column in found])
        dense = len(values) == size
        rows = (
            every_row
            if dense
            else np.concatenate([column.rows + np.int32(start) for start, column in found])
        )
        columns[name] = Column(rows, values)
    timed = any(part.times.strides[0] for part in parts)
    return History(
        np.concatenate([part.steps for part in parts]),
        np.concatenate([part.epochs for part in parts]),
        np.concatenate([part.times for part in parts]) if timed else unknown_times(size),
        np.concatenate([part.sources for part in parts]),
        columns,
    )
