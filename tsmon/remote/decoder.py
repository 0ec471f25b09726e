"""Rebuilds a value from its difference to the one before, and checks it as it would a file.

A message is a JSON tree, and the bytes of its arrays in the order in which the tree names them.
Null, truths, numbers and texts stand for themselves. Any other node is a list:

    []                              the old value, which is the one in this place before
    ["record", class, fields]       a dataclass or named tuple of `tsmon.model`
    ["changed", fields]             the old record, with these fields changed
    ["again", n]                    the nth record or array that this message has completed
    ["array", dtype, shape, kept]   the first items of the old array, and then new ones
    ["bytes", kept, added]          the last bytes of the old ones, and then new ones
    ["items", [[place, node]]]      the old sequence or mapping, with these items changed
    ["tuple", [[old place, node]]]  also "list" and "frozenset"
    ["mapping", [[key, node]]]
    ["member", enumeration, name]
    ["path", text]
"""

import math
import re
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tsmon import limits
from tsmon.remote import schema
from tsmon.storage.errors import FormatError, check_size

MESSAGE_BYTES = 2048 * limits.MIB
"""The most that a message may hold, or make of old arrays. A state file has the same limit."""
SAME: list[Any] = []
NOTHING = object()
"""The old value of a place that is new."""

_SEQUENCES = {"tuple": tuple, "list": list, "frozenset": frozenset}
# As `dtype.str` spells a plain number. numpy would parse any other text as a small language.
_NUMERIC = re.compile(r"[<>|][biuf][1248]")
_LARGEST_INTEGER = 2**63
# All that a wrong node can raise.
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class Message(NamedTuple):
    tree: Any
    blob: bytes = b""


class Decoder:
    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._received: object = NOTHING

    def decode(self, message: Message) -> Any:
        """Return the next value, whose unchanged parts are the old objects. Raises FormatError."""
        try:
            value = _Reading(message.blob).value(message.tree, self._received)
        except _MISFITS as error:
            raise FormatError(f"a message does not fit ({type(error).__name__})") from None
        if not isinstance(value, self._kind):
            raise FormatError(f"a message holds no {self._kind.__name__}")
        self._received = value
        return value


class _Reading:
    """Reads the tree and the bytes of one message. It has a method for each form of node."""

    def __init__(self, blob: bytes) -> None:
        self._blob = memoryview(blob)
        self._completed: list[object] = []
        self._made_bytes = 0

    def value(self, node: Any, old: Any) -> Any:
        """Return the value that a node encodes. An empty list means `old`, unchanged."""
        if not isinstance(node, list):
            is_huge = isinstance(node, int) and abs(node) >= _LARGEST_INTEGER
            return float(node) if is_huge else node
        if not node:
            return old
        form, *parts = node
        if form in _SEQUENCES:
            return _SEQUENCES[form](self._sequence(old, *parts))
        return _FORMS[form](self, old, *parts)

    def _record(self, old: Any, name: str, fields: dict[str, Any]) -> object:
        """Return a new record of a named class. The message must give exactly its fields."""
        kind = schema.classes()[name]
        if fields.keys() != set(schema.field_names(kind)) or issubclass(kind, Enum):
            raise FormatError(f"{name} has other fields")
        return self._built(kind, NOTHING, fields)

    def _changed(self, old: Any, fields: dict[str, Any]) -> object:
        return self._built(schema.classes()[schema.name_of(type(old))], old, fields)

    def _built(self, kind: type, old: Any, changes: dict[str, Any]) -> object:
        """Return a record made of `old` and its changed fields, after checking their types."""
        fields = {name: getattr(old, name, NOTHING) for name in schema.field_names(kind)}
        for name, node in changes.items():
            fields[name] = self.value(node, fields[name])
            if not schema.fits(fields[name], schema.annotations(kind)[name]):
                raise FormatError(f"{kind.__name__}.{name} is of the wrong type")
        record = kind(**fields)
        if not schema.is_sound(record):
            raise FormatError(f"the arrays of a {kind.__name__} do not fit together")
        self._completed.append(record)
        return record

    def _again(self, old: Any, number: int) -> object:
        return self._completed[number]

    def _array(self, old: Any, code: str, shape: list[int], kept: int) -> object:
        """Return an array of the first `kept` items of `old`, and the message's next bytes."""
        size = math.prod(map(int, shape))
        if not _NUMERIC.fullmatch(code) or not 0 <= kept <= size:
            raise ValueError
        dtype = np.dtype(code)
        if kept and old.dtype != dtype:
            raise TypeError
        self._count(size * dtype.itemsize)
        added = np.frombuffer(self._take((size - kept) * dtype.itemsize), dtype)
        start = old.ravel()[:kept] if kept else added[:0]
        array = np.concatenate((start, added)).reshape(shape)
        self._completed.append(array)
        return array

    def _bytes(self, old: Any, kept: int, added: int) -> object:
        """Return the last `kept` bytes of `old`, and then `added` bytes of the message."""
        start = old[-kept:] if kept else b""
        self._count(len(start))
        return start + bytes(self._take(added))

    def _items(self, old: Any, changes: list[Any]) -> object:
        """Return a copy of a mapping or a sequence, with the items at some places changed."""
        items = list(old.values() if isinstance(old, Mapping) else old)
        self._count(len(items))
        for place, node in changes:
            items[place] = self.value(node, items[place])
        if isinstance(old, Mapping):
            return dict(zip(old, items, strict=True))
        return _SEQUENCES[type(old).__name__](items)

    def _sequence(self, old: Any, pairs: list[Any]) -> list[Any]:
        return [self.value(node, NOTHING if at is None else old[at]) for at, node in pairs]

    def _mapping(self, old: Any, pairs: list[Any]) -> object:
        """Return a dict of the pairs, with each value relative to that of its key in `old`."""
        olds = old if isinstance(old, Mapping) else {}
        keyed = ((self.value(key, NOTHING), node) for key, node in pairs)
        return {key: self.value(node, olds.get(key, NOTHING)) for key, node in keyed}

    def _member(self, old: Any, name: str, member: str) -> object:
        """Return the member of an enum, by the names of both."""
        kind = schema.classes()[name]
        if not issubclass(kind, Enum):
            raise ValueError
        return kind[member]

    def _path(self, old: Any, text: str) -> object:
        return Path(text)

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._blob):
            raise FormatError("a message is cut short")
        taken, self._blob = self._blob[:size], self._blob[size:]
        return taken

    def _count(self, size: int) -> None:
        """Add to the size of what this message has made, and refuse it past the limit."""
        self._made_bytes += size
        check_size(self._made_bytes, MESSAGE_BYTES, "a message")


_FORMS: dict[str, Any] = {
    "record": _Reading._record,
    "changed": _Reading._changed,
    "again": _Reading._again,
    "array": _Reading._array,
    "bytes": _Reading._bytes,
    "items": _Reading._items,
    "mapping": _Reading._mapping,
    "member": _Reading._member,
    "path": _Reading._path,
}
