"""Turns log entries, given as dicts, into the columns of a History."""

import re
import struct
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tsmon import limits
from tsmon.model.history import (
    EMPTY,
    Column,
    Floats,
    History,
    Ints,
    Precision,
    Rows,
    concatenate,
    unknown_times,
)
from tsmon.storage.errors import FormatError

Entry = Mapping[str, Any]
MAX_STEP = 2**53
# TRL logs null for these where every value was NaN. Others, with no `reward_std`, mean "unused".
_NULL_MEANS_NAN = ("kl", "reward")

_TENSOR = re.compile(r"(?:torch\.)?tensor\(\[?([^,()\[\]]+)\]?[,)]|np\.\w+\(([^()]+)\)")
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII
)


def to_number(value: object) -> float | None:
    """Return the number in `0.5`, `"0.5"`, `"nan"` or `"tensor(0.5, device='cuda:0')"`, or None."""
    if isinstance(value, str):
        text = value.strip()
        if wrapped := _TENSOR.match(value):
            text = (wrapped[1] or wrapped[2]).strip()
        return float(text) if _NUMBER.fullmatch(text) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def to_step(value: object) -> int | None:
    """Return a value as a step, or None if it is no number that a step can be."""
    step = to_number(value)
    return int(step) if step is not None and 0 <= step < MAX_STEP else None


def to_history(entries: Sequence[Entry], precision: Precision, previous_step: int = 0) -> History:
    """Return a history in which every number of the entries is a point of its metric."""
    if not entries:
        return EMPTY
    size, columns = len(entries), _columns(entries)
    steps = _filled_in(_spread(columns.pop("step", None), size), previous_step)
    epochs = pop_epochs(columns, size)
    return History.of(steps, epochs, unknown_times(size), precision, columns)


def _filled_in(steps: Floats, previous_step: int) -> Ints:
    """Return the steps, with that of the entry before for each entry that has none."""
    known = (steps >= 0) & (steps < MAX_STEP)
    if not known.all():
        last_known = np.maximum.accumulate(np.where(known, np.arange(len(steps)), -1))
        steps = np.where(last_known >= 0, steps[last_known], previous_step)
    return steps.astype(np.int64)


def pop_epochs(columns: dict[str, Column], size: int) -> Floats:
    """Remove the epoch from the metrics, and return it for each entry, or NaN if it has none."""
    epochs = _spread(columns.pop("epoch", None), size)
    epochs[~np.isfinite(epochs)] = np.nan
    return epochs


def combine(parts: Sequence[History]) -> History:
    """Concatenate what was read of one file, within the limit on metrics."""
    check_count(len({name for part in parts for name in part}))
    return concatenate(parts)


def check_count(metrics: int) -> None:
    """Raise FormatError if there are more metrics than the limit."""
    if metrics > limits.METRICS:
        raise FormatError(f"more than the limit of {limits.METRICS} metrics")


def _columns(entries: Sequence[Entry]) -> dict[str, Column]:
    """Return one column for each key that has numbers."""
    pieces: dict[str, list[Column]] = {}
    for name, column in _by_shape(entries):
        pieces.setdefault(name, []).append(column)
        check_count(len(pieces) - 2)  # The step and the epoch are no metrics.
    columns = {}
    for name, found in pieces.items():
        if len(found) == 1:
            columns[name] = found[0]
        else:
            rows = np.concatenate([column.rows for column in found])
            order = np.argsort(rows, kind="stable")
            columns[name] = Column(
                rows[order], np.concatenate([column.values for column in found])[order]
            )
    return columns


def _by_shape(entries: Sequence[Entry]) -> Iterator[tuple[str, Column]]:
    """Yield the columns of the entries, taking together all that have the same number of keys.

    Entries come in a few shapes, such as training and evaluation, and each becomes one matrix.
    """
    lengths = np.frombuffer(array("q", map(len, entries)), dtype=np.int64)
    for length in np.flatnonzero(np.bincount(lengths)):
        rows = np.flatnonzero(lengths == length).astype(np.int32)
        group = entries
        if len(rows) < len(entries):
            group = [entries[row] for row in rows.tolist()]
        # The number of keys nearly always tells the shape, and is far cheaper than their names.
        yield from _as_matrix(group, rows) or _by_keys(group, rows)


def _by_keys(entries: Sequence[Entry], rows: Rows) -> Iterator[tuple[str, Column]]:
    """Yield the columns of the entries, taking together all that have the same keys."""
    shapes: dict[tuple[str, ...], list[int]] = {}
    for index, entry in enumerate(entries):
        shapes.setdefault(tuple(entry), []).append(index)
    for members in shapes.values():
        group = [entries[index] for index in members]
        yield from _as_matrix(group, rows[members]) or _one_by_one(group, rows[members])


def _as_matrix(group: Sequence[Entry], rows: Rows) -> list[tuple[str, Column]] | None:
    """Return the columns of entries that all have the same keys and plain numbers, else None."""
    keys = list(group[0])
    if len(keys) < 2:
        return None
    try:
        flat = list(chain.from_iterable(map(itemgetter(*keys), group)))
        values = np.frombuffer(struct.pack(f"{len(flat)}d", *flat))
    except (KeyError, struct.error, OverflowError):
        return None
    # True and False are packed as 1 and 0, but are no numbers.
    suspects = np.flatnonzero((values == 0) | (values == 1)).tolist()
    if any(type(flat[index]) is bool for index in suspects):
        return None
    return [
        (key, Column(rows, values[index :: len(keys)].copy())) for index, key in enumerate(keys)
    ]


def _one_by_one(group: Sequence[Entry], rows: Rows) -> Iterator[tuple[str, Column]]:
    """Yield the columns of entries that may hold nested dicts, or numbers in strings."""
    points: dict[str, dict[int, float]] = {}
    for row, entry in zip(rows.tolist(), group, strict=True):
        for name, value in _flatten(entry, "", 0):
            points.setdefault(name, {})[row] = value
    for name, found in points.items():
        yield name, Column(np.array(list(found), dtype=np.int32), np.array(list(found.values())))


def _flatten(entry: Entry, prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    """Yield each number of an entry with its name. Nested names are joined with `/`."""
    if depth > limits.NESTING:
        raise FormatError(f"an entry is nested deeper than the limit of {limits.NESTING} levels")
    for key, value in entry.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}/", depth + 1)
        elif (found := to_number(value)) is not None:
            yield prefix + key, found
        elif value is None and prefix + key in _NULL_MEANS_NAN and "reward_std" in entry:
            yield key, np.nan


def _spread(column: Column | None, size: int) -> Floats:
    """Return a column's value for each entry, with NaN where it has none."""
    values = np.full(size, np.nan)
    if column is not None:
        values[column.rows] = column.values
    return values
