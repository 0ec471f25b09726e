"""The Trainer's log entries, put together again from the scalars that it writes one by one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tsmon import limits
from tsmon.formats.entries import check_count, pop_epochs
from tsmon.model.history import EMPTY, Column, Floats, History, Ints, Source, concatenate

# Keys that the Trainer adds to an entry after its epoch.
_AFTER_EPOCH = ("num_input_tokens_seen", "train_runtime", "train_tokens_per_second")


class Scalars(NamedTuple):
    steps: Ints
    times: Floats
    keys: Ints
    """Numbers that `Entries.key` gave."""
    values: Floats

    def part(self, start: int, end: int | None = None) -> "Scalars":
        return Scalars(
            self.steps[start:end],
            self.times[start:end],
            self.keys[start:end],
            self.values[start:end],
        )


class Entries:
    def __init__(self) -> None:
        self._keys: dict[str, int] = {}
        self._closed: list[History] = []
        self._parts: list[History] = []
        # The last entry, which may have more to come.
        self._open = Scalars(EMPTY.steps, EMPTY.times, EMPTY.steps, EMPTY.times)

    def key(self, name: str) -> int:
        """Gives -1 for a new name once there are so many that `histories` refuses the file."""
        if len(self._keys) > limits.METRICS + 1:
            return self._keys.get(name, -1)
        return self._keys.setdefault(name, len(self._keys))

    def add(self, new: Scalars) -> None:
        if not len(new.steps):
            return
        scalars = Scalars(*(np.concatenate(pair) for pair in zip(self._open, new, strict=True)))
        starts, loss = self._starts(scalars), self._keys.get("loss", -1)
        steps, done = scalars.steps[starts], 0
        for entry in (np.flatnonzero(steps[1:] < steps[:-1]) + 1).tolist():
            before = scalars.keys[starts[entry - 1] : starts[entry]]
            if (
                scalars.keys[starts[entry]] in before and loss in before
            ):  # `train()` was called again.
                self._closed.append(
                    concatenate([*self._parts, self._history(scalars, starts[done : entry + 1])])
                )
                self._parts, done = [], entry
        self._parts.append(self._history(scalars, starts[done:]))
        self._open = scalars.part(starts[-1])

    def histories(self) -> list[History]:
        """One for each call of `train()`."""
        check_count(len(self._keys) - ("epoch" in self._keys))
        self._parts = [concatenate(self._parts)]
        last = self._history(self._open, np.array([0, len(self._open.steps)]))
        return [*self._closed, concatenate([*self._parts, last])]

    def _starts(self, scalars: Scalars) -> Ints:
        """Where each entry begins: at each new step, and within one where its keys say so."""
        edges = [0, *(np.flatnonzero(np.diff(scalars.steps)) + 1).tolist(), len(scalars.steps)]
        packed, names = scalars.keys.astype(np.uint16).tobytes(), list(self._keys)
        shapes = [packed[2 * start : 2 * end] for start, end in pairwise(edges)]
        cuts = {
            shape: list(_cuts([names[key] for key in memoryview(shape).cast("H")]))
            for shape in set(shapes)
        }
        inner = [
            start + cut for start, shape in zip(edges, shapes, strict=False) for cut in cuts[shape]
        ]
        return np.sort(np.array(edges[:-1] + inner))

    def _history(self, scalars: Scalars, edges: Ints) -> History:
        """The entries between these edges."""
        if edges[0] == edges[-1]:
            return EMPTY
        size, names, own = len(edges) - 1, list(self._keys), scalars.part(edges[0], edges[-1])
        rows = np.repeat(np.arange(size, dtype=np.int32), np.diff(edges))
        order = np.argsort(own.keys.astype(np.uint16), kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(own.keys[order])) + 1)
        columns = {
            names[own.keys[group[0]]]: Column(rows[group], own.values[group]) for group in groups
        }
        epochs = pop_epochs(columns, size)
        sources = np.full(size, Source.EVENTS, dtype=np.uint8)
        return History(
            scalars.steps[edges[:-1]], epochs, scalars.times[edges[1:] - 1], sources, columns
        )


def _cuts(names: Sequence[str]) -> Iterator[int]:
    """The places at which another entry of the same step begins."""
    entry: dict[str, int] = {}
    for place, name in enumerate(names):
        trails = name in _AFTER_EPOCH and place - entry.get("epoch", 0) <= 3
        follows_epoch = "epoch" in entry and len(entry) > 1 and not trails
        summary_begins = name == "train_runtime" and "num_input_tokens_seen" not in entry
        if entry and (name in entry or follows_epoch or summary_begins):
            entry = {}
            yield place
        entry[name] = place
