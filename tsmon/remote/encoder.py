"""Writes a value as its difference from the one sent before. `decoder.py` has the format."""

from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsmon.remote import schema
from tsmon.remote.decoder import NOTHING, SAME, Message

# So much of the end of a text is sought in its next version.
_ANCHOR_BYTES = 256


class Encoder:
    def __init__(self) -> None:
        self._sent: object = NOTHING

    def encode(self, value: object) -> Message | None:
        """Return the message that turns the last value into this one, or None if they agree."""
        writing = _Writing()
        tree = writing.node(value, self._sent)
        self._sent = value
        return None if tree is SAME else Message(tree, b"".join(writing.blobs))


class _Writing:
    """Builds the tree and the bytes of one message."""

    def __init__(self) -> None:
        self.blobs: list[bytes] = []
        self._numbers: dict[int, int] = {}
        """The number of each record and array so far, by its `id`: a run holds some many times."""

    def node(self, value: Any, old: Any) -> Any:
        """Return the node for a value, given the one that was in its place before."""
        if value is old:
            return SAME
        if isinstance(value, np.ndarray) or schema.is_record(type(value)):
            return self._shared(value, old)
        if isinstance(value, Mapping):
            return self._mapping(value, old)
        if isinstance(value, tuple | list | frozenset):
            return self._sequence(value, old)
        if type(value) is type(old) and value == old:
            return SAME
        if isinstance(value, bytes):
            return self._bytes(value, old if isinstance(old, bytes) else b"")
        return _leaf(value)

    def _shared(self, value: Any, old: Any) -> Any:
        """Return the node for a record or an array, or a reference if it is already written."""
        if id(value) in self._numbers:
            return ["again", self._numbers[id(value)]]
        write = self._array if isinstance(value, np.ndarray) else self._record
        node = write(value, old)
        if node is not SAME:
            self._numbers[id(value)] = len(self._numbers)
        return node

    def _record(self, value: Any, old: Any) -> Any:
        """Return the node for a record: the fields that differ from `old`, or SAME."""
        known = schema.classes().values()
        # A probe may define its own evidence, which then crosses as plain `Evidence`.
        kind = next(kind for kind in type(value).__mro__ if kind in known)
        if type(old) is not type(value):
            old = NOTHING
        changes = {}
        for name in schema.field_names(kind):
            node = self.node(getattr(value, name), getattr(old, name, NOTHING))
            if node is not SAME:
                changes[name] = node
        if old is NOTHING:
            return ["record", schema.name_of(kind), changes]
        return ["changed", changes] if changes else SAME

    def _array(self, value: NDArray[Any], old: Any) -> Any:
        """Return the node for an array, and queue the bytes that it does not share with `old`."""
        is_alike = isinstance(old, np.ndarray) and old.dtype == value.dtype
        kept = _common_start(old, value) if is_alike else 0
        if is_alike and kept == value.size and old.shape == value.shape:
            return SAME
        self.blobs.append(value.ravel()[kept:].tobytes())
        return ["array", value.dtype.str, list(value.shape), kept]

    def _bytes(self, value: bytes, old: bytes) -> Any:
        """Return the node for bytes, without their start if the old ones ended with it.

        Such bytes are the end of a log, which slides as the log grows.
        """
        anchor = old[-_ANCHOR_BYTES:]
        found_at = value.find(anchor)
        kept = found_at + len(anchor)
        if found_at < 0 or not old.endswith(value[:kept]):
            kept = 0
        self.blobs.append(value[kept:])
        return ["bytes", kept, len(value) - kept]

    def _mapping(self, value: Mapping[Any, Any], old: Any) -> Any:
        """Return the node for a mapping: only its changes, if it has the keys of `old`."""
        if not isinstance(old, Mapping):
            old = {}
        elif list(value) == list(old):
            changes = self._changes(list(value.values()), list(old.values()))
            return ["items", changes] if changes else SAME
        pairs = [
            [self.node(key, NOTHING), self.node(item, old.get(key, NOTHING))]
            for key, item in value.items()
        ]
        return ["mapping", pairs]

    def _sequence(self, value: Any, old: Any) -> Any:
        """Return the node for a sequence, with each item relative to its match in `old`."""
        items = list(value)
        is_alike = type(old) is type(value) and not isinstance(value, frozenset)
        olds = list(old) if is_alike else []
        partners = _partners(items, olds)
        if is_alike and partners == list(range(len(olds))):
            changes = self._changes(items, olds)
            return ["items", changes] if changes else SAME
        pairs = [
            [index, self.node(item, NOTHING if index is None else olds[index])]
            for item, index in zip(items, partners, strict=True)
        ]
        return [type(value).__name__, pairs]

    def _changes(self, items: Sequence[Any], olds: Sequence[Any]) -> list[Any]:
        nodes = enumerate(map(self.node, items, olds))
        return [[index, node] for index, node in nodes if node is not SAME]


def _leaf(value: Any) -> Any:
    """Return the node for a value that holds no others, such as an enum, a path or a number."""
    if isinstance(value, Enum):
        return ["member", schema.name_of(type(value)), value.name]
    if isinstance(value, PurePath):
        return ["path", str(value)]
    return value.item() if isinstance(value, np.generic) else value


def _common_start(old: NDArray[Any], new: NDArray[Any]) -> int:
    """Count the first items that two arrays share. Bits are compared, since NaN equals nothing."""
    size, bits = min(old.size, new.size), f"u{new.itemsize}"
    differs = old.ravel()[:size].view(bits) != new.ravel()[:size].view(bits)
    return int(differs.argmax()) if differs.any() else size


def _partners(items: Sequence[Any], olds: Sequence[Any]) -> list[int | None]:
    """Return the old index of each item, or None for a new one. Runs change places."""
    places: dict[object, list[int]] = {}
    for index, old in reversed(list(enumerate(olds))):
        places.setdefault(_identity(old), []).append(index)
    free = (places.get(_identity(item)) for item in items)
    return [indexes.pop() if indexes else None for indexes in free]


def _identity(item: Any) -> object:
    """Return what an item keeps from one version to the next: its type and its first field."""
    first = item
    while names := schema.field_names(type(first)):
        first = getattr(first, names[0])
    return type(item), first if isinstance(first, str | PurePath) else None
