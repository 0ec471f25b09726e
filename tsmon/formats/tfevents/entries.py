"""Puts the Trainer's log entries together again from the scalars that it writes one by one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tsmon import limits
from tsmon.formats.entries import check_count, pop_epochs
from tsmon.model.history import EMPTY, Column, Floats, History, Ints, Precision, concatenate

NO_KEY = -1
# Joining the parts copies all entries, so it waits until there are more than this.
_MOST_PARTS = 8
# Keys that the Trainer adds to an entry after its epoch.
_AFTER_EPOCH = ("num_input_tokens_seen", "train_runtime", "train_tokens_per_second")


class Scalars(NamedTuple):
    steps: Ints
    times: Floats
    keys: Ints
    """Numbers that `Entries.key` gave."""
    values: Floats

    def part(self, start: int, end: int | None = None) -> "Scalars":
        span = slice(start, end)
        return Scalars(self.steps[span], self.times[span], self.keys[span], self.values[span])

    def followed_by(self, later: "Scalars") -> "Scalars":
        return Scalars(*(np.concatenate(pair) for pair in zip(self, later, strict=True)))


class Entries:
    """Collects scalars into entries, and entries into one history for each attempt."""

    def __init__(self) -> None:
        self._keys: dict[str, int] = {}
        self._closed: list[History] = []
        self._parts: list[History] = []
        # The last entry, which may have more to come.
        self._open = Scalars(EMPTY.steps, EMPTY.times, EMPTY.steps, EMPTY.times)

    def key(self, name: str) -> int:
        """Return the number of a metric's name.

        A new name gets NO_KEY once there are so many that `histories` refuses the file.
        """
        if len(self._keys) > limits.METRICS + 1:
            return self._keys.get(name, NO_KEY)
        return self._keys.setdefault(name, len(self._keys))

    def add(self, new: Scalars) -> None:
        """Group new scalars into entries, and begin a new history at each restart.

        The last entry stays open, since more of its scalars may follow.
        """
        if not len(new.steps):
            return
        scalars = self._open.followed_by(new)
        starts = self._entry_starts(scalars)
        done = 0
        for entry in self._restarts(scalars, starts):
            last_part = self._history(scalars, starts[done : entry + 1])
            self._closed.append(concatenate([*self._parts, last_part]))
            self._parts, done = [], entry
        self._parts.append(self._history(scalars, starts[done:]))
        self._open = scalars.part(starts[-1])

    def _restarts(self, scalars: Scalars, starts: Ints) -> Iterator[int]:
        """Yield the entries with which `train()` was called again: a training entry's step goes
        back.
        """
        steps, loss = scalars.steps[starts], self._keys.get("loss", NO_KEY)
        for entry in (np.flatnonzero(steps[1:] < steps[:-1]) + 1).tolist():
            keys_before = scalars.keys[starts[entry - 1] : starts[entry]]
            if loss in keys_before and scalars.keys[starts[entry]] in keys_before:
                yield entry

    def histories(self) -> list[History]:
        """Return a history for each call of `train()`."""
        check_count(len(self._keys.keys() - {"epoch"}))
        if len(self._parts) > _MOST_PARTS:
            self._parts = [concatenate(self._parts)]
        last = self._history(self._open, np.array([0, len(self._open.steps)]))
        return [*self._closed, concatenate([*self._parts, last])]

    def _entry_starts(self, scalars: Scalars) -> Ints:
        """Return where each entry begins: at a new step, or within one where its keys say so."""
        edges = np.flatnonzero(np.diff(scalars.steps, prepend=-1, append=-1))
        starts, names = [edges[:-1]], list(self._keys)
        for keys, steps in _by_their_keys(scalars.keys, edges).items():
            starts += [edges[steps] + cut for cut in _cuts([names[key] for key in keys])]
        return np.sort(np.concatenate(starts))

    def _history(self, scalars: Scalars, edges: Ints) -> History:
        """Return the entries that begin at these edges. The last edge ends the last entry."""
        if edges[0] == edges[-1]:
            return EMPTY
        size, names = len(edges) - 1, list(self._keys)
        part = scalars.part(edges[0], edges[-1])
        rows = np.repeat(np.arange(size, dtype=np.int32), np.diff(edges))
        order = np.argsort(part.keys.astype(np.uint16), kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(part.keys[order])) + 1)
        columns = {
            names[part.keys[group[0]]]: Column(rows[group], part.values[group]) for group in groups
        }
        epochs = pop_epochs(columns, size)
        steps, times = scalars.steps[edges[:-1]], scalars.times[edges[1:] - 1]
        return History.of(steps, epochs, times, Precision.FLOAT32, columns)


def _by_their_keys(keys: Ints, edges: Ints) -> dict[tuple[int, ...], list[int]]:
    """Return, for each sequence of keys, the indexes of the steps that have it."""
    sizes = np.diff(edges)
    # Most steps have the keys of the one before, so only the others need a look.
    keys_a_step_ago = keys[np.arange(len(keys)) - np.repeat(sizes, sizes)]
    has_other_keys = np.logical_or.reduceat(keys != keys_a_step_ago, edges[:-1])
    has_another_size = np.diff(sizes, prepend=0) != 0
    changes = np.flatnonzero(has_other_keys | has_another_size).tolist()
    found: dict[tuple[int, ...], list[int]] = {}
    for first, end in pairwise([*changes, len(sizes)]):
        step_keys = keys[edges[first] : edges[first + 1]]
        found.setdefault(tuple(step_keys.tolist()), []).extend(range(first, end))
    return found


def _cuts(names: Sequence[str]) -> Iterator[int]:
    """Yield the places among one step's keys at which another entry begins."""
    entry: dict[str, int] = {}
    for place, name in enumerate(names):
        if entry and _begins_another(name, place, entry):
            entry = {}
            yield place
        entry[name] = place


def _begins_another(name: str, place: int, entry: dict[str, int]) -> bool:
    """Return whether a key begins a new entry. `entry` has the keys so far, with their places."""
    if name in entry:
        return True
    if name == "train_runtime" and "num_input_tokens_seen" not in entry:  # The summary's first key.
        return True
    if "epoch" not in entry or len(entry) == 1:
        return False
    # The epoch closes an entry, but for a few keys that are added after it.
    is_added = name in _AFTER_EPOCH and place - entry["epoch"] <= len(_AFTER_EPOCH)
    return not is_added
