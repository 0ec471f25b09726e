"""A run's log as numpy columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tsmon.model.metrics import EVAL_PREFIXES

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.int32]
_Number = TypeVar("_Number", np.int64, np.float64)


class Precision(IntEnum):
    """How exactly an entry's values were written down, the most exact first."""

    FULL = 0
    FLOAT32 = 1
    DECIMALS = 2
    """Rounded by the training framework, to four decimals or more."""
    DIGITS = 3
    """Rounded for a console line, to four digits or four decimals."""


class Column(NamedTuple):
    """The values of one metric, and the entries that hold them."""

    rows: Rows
    values: Floats

    @property
    def picks(self) -> slice | Rows:
        """The rows, as a slice if they have no gaps: that is far quicker, and copies nothing."""
        first, last = int(self.rows[0]), int(self.rows[-1])
        return slice(first, last + 1) if last - first + 1 == len(self.rows) else self.rows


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
        """Return the series of the points that a mask keeps."""
        if keep.all():
            return self
        return Series(self.name, self.rows[keep], self.steps[keep], self.values[keep])

    @property
    def finite(self) -> Series:
        """The series without its NaN and infinite values."""
        return self if self._finite is None else self._finite

    @cached_property
    def _finite(self) -> Series | None:
        """The finite points, or None if that is all: a cycle would keep the arrays in memory."""
        finite = self.where(np.isfinite(self.values))
        return None if finite is self else finite

    @property
    def last(self) -> float:
        return float(self.values[-1])

    def begins_with(self, start: Series) -> bool:
        """Return whether this series has all points of another at its start."""
        count = len(start)
        # By their bits, so that NaN equals NaN.
        opening, known = self.values[:count].view(np.int64), start.values.view(np.int64)
        return np.array_equal(opening, known) and np.array_equal(self.steps[:count], start.steps)


@dataclass(frozen=True, eq=False)
class History(Mapping[str, Series]):
    """A table of log entries, read as a mapping from metric names to series.

    The arrays are never written to, so histories share them, and threads share histories.
    """

    steps: Ints
    epochs: Floats
    """The epoch of each entry, or NaN where unknown."""
    times: Floats
    """The Unix time of each entry, or NaN where unknown."""
    precisions: NDArray[np.uint8]
    guessed: Mask
    """Which entries have a step that was inferred."""
    columns: Mapping[str, Column]

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @classmethod
    def of(
        cls,
        steps: Ints,
        epochs: Floats,
        times: Floats,
        precision: Precision,
        columns: Mapping[str, Column],
    ) -> History:
        """Make a history of entries that have one precision and no inferred step."""
        precisions = np.full(len(steps), precision, dtype=np.uint8)
        return cls(steps, epochs, times, precisions, np.zeros(len(steps), np.bool_), columns)

    def __getitem__(self, name: str) -> Series:
        """Return a metric's series, which is read-only and made only once."""
        if name not in self._series:
            rows, values = column = self.columns[name]
            steps = self.steps[column.picks]
            steps.flags.writeable = values.flags.writeable = False
            self._series[name] = Series(name, rows, steps, values)
        return self._series[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns  # A Mapping's own way makes the series, or raises.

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
    def may_have_times(self) -> bool:
        return bool(self.times.strides[0])  # Those of `unknown_times` have no stride.

    @cached_property
    def highest_step(self) -> int:
        return int(self.steps.max(initial=0))

    @cached_property
    def training_entries(self) -> Mask:
        """Which entries are neither an evaluation nor a summary."""
        names = [name for name in self if not name.startswith(EVAL_PREFIXES)]
        return self.holds(*names) & ~self.summaries

    @cached_property
    def first_trained_step(self) -> int | None:
        """The step of the first training entry, or None if there is none."""
        trained = self.training_entries
        return int(self.steps[trained.argmax()]) if trained.any() else None

    @property
    def ends_in_a_guess(self) -> bool:
        return bool(self.size and self.guessed[-1])

    @property
    def ends_in_an_evaluation(self) -> bool:
        return bool(self.size) and not (self.training_entries[-1] or self.summaries[-1])

    @cached_property
    def has_guessed_steps(self) -> bool:
        """Whether a training entry's step is inferred; with none of those, any entry's.

        An evaluation's inferred step is never far off.
        """
        if not self.guessed.any():
            return False
        trained = self.training_entries
        return bool(self.guessed[trained].any() or not trained.any())

    def has_the_entries_of(self, other: History) -> bool:
        """Return whether two histories have the same entries. `==` only compares identity."""
        if self is other:
            return True
        if self.size != other.size or self.keys() != other.keys():
            return False
        pairs = zip(self._arrays(), other._arrays(), strict=True)
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)

    def _arrays(self) -> list[NDArray[Any]]:
        values = [self.columns[name].values for name in sorted(self)]
        return [self.steps, self.times, self.precisions, self.guessed, *values]

    def has_few_digits(self, row: int) -> bool:
        """Return whether an entry's values were rounded to the four digits of a console line."""
        return bool(self.precisions[row] == Precision.DIGITS)

    def holds(self, *names: str) -> Mask:
        """Return which entries have any of these metrics."""
        found = np.zeros(self.size, dtype=np.bool_)
        last_rows = None
        for column in (self.columns[name] for name in names if name in self.columns):
            # The metrics of one kind of entry have equal rows, and comparing is quicker.
            if last_rows is None or not np.array_equal(column.rows, last_rows):
                found[column.picks], last_rows = True, column.rows
        return found

    @cached_property
    def summaries(self) -> Mask:
        """Which entries are the summary that ends a call of `train()`."""
        totals = self.holds("train_loss")
        # Some scripts log a `train_loss` of their own at every step.
        if np.count_nonzero(totals) > 1:
            totals &= self.holds("train_runtime")
        speeds = self.holds("train_samples_per_second")
        if speeds.any():
            speeds &= ~self.holds("loss", "eval_loss")
        return totals | speeds

    @cached_property
    def trend(self) -> Mask:
        """Which entries belong on a curve.

        A summary does not, nor what follows it at its step: that evaluates a reloaded model.
        """
        keep = np.ones(self.size, dtype=np.bool_)
        for summary in np.flatnonzero(self.summaries):
            row = summary
            while row < self.size and keep[row] and self.steps[row] == self.steps[summary]:
                keep[row] = False
                row += 1
        return keep

    def take(self, rows: Ints) -> History:
        """Return the history of these entries, in this order."""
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
            self.steps[rows],
            self.epochs[rows],
            self.times[rows],
            self.precisions[rows],
            self.guessed[rows],
            columns,
        )

    def where(self, keep: Mask) -> History:
        """Return the history of the entries that a mask keeps."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def before(self, step: int) -> History:
        """Return the history of the entries below a step."""
        return self.where(self.steps < step)

    def with_steps(self, steps: Ints, *, guessed: bool | Mask) -> History:
        """Return this history with other steps, and with which of them are inferred."""
        return replace(self, steps=steps, guessed=np.full(self.size, guessed))


EMPTY = History.of(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), Precision.FULL, {})


def unknown_times(size: int) -> Floats:
    """Return so many NaNs, in an array that takes no memory."""
    return np.broadcast_to(np.nan, size)


def highest_so_far(values: NDArray[_Number]) -> NDArray[_Number]:
    """Return the running maximum. Steps and times nearly always rise, and are then not copied."""
    rise = (values[1:] >= values[:-1]).all()
    return values if rise else np.maximum.accumulate(values)


def concatenate(parts: Sequence[History]) -> History:
    """Return one history with the entries of each part in turn."""
    parts = [part for part in parts if part.size]
    if len(parts) < 2:
        return parts[0] if parts else EMPTY
    steps = np.concatenate([part.steps for part in parts])
    times = unknown_times(len(steps))
    if any(part.may_have_times for part in parts):
        times = np.concatenate([part.times for part in parts])
    return History(
        steps,
        np.concatenate([part.epochs for part in parts]),
        times,
        np.concatenate([part.precisions for part in parts]),
        np.concatenate([part.guessed for part in parts]),
        _joined_columns(parts),
    )


def _joined_columns(parts: Sequence[History]) -> dict[str, Column]:
    """Return each metric's column across histories that follow one another."""
    pieces: dict[str, list[tuple[int, Column]]] = {}
    size = 0
    for part in parts:
        for name, column in part.columns.items():
            pieces.setdefault(name, []).append((size, column))
        size += part.size
    every_row = np.arange(size, dtype=np.int32)  # Shared by the metrics that every entry has.
    columns = {}
    for name, found in pieces.items():
        values = np.concatenate([column.values for _, column in found])
        rows = every_row
        if len(values) < size:
            rows = np.concatenate([column.rows + np.int32(start) for start, column in found])
        columns[name] = Column(rows, values)
    return columns
