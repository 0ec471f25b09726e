"""`trainer_state.json`, parsed in pieces, and only its new tail when it continues a state that was read before."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import jiter

from tsmon import foreground, limits
from tsmon.formats.entries import combine, to_history, to_number, to_step
from tsmon.model.history import History, Source
from tsmon.storage.files import FormatError, check_size, open_regular, reject_stand_ins

# The JSON parser holds the interpreter lock for a whole call, so a piece must take only a few milliseconds.
_PIECE = 256 * 1024
_JOINED_AT_ONCE = 100
_SAMPLE = 8 * 1024
# The Trainer indents by two. A raw newline cannot occur inside a JSON string, so these mark real boundaries.
_LIST_START = b'\n  "log_history": [\n'
_ENTRY_END = b"\n    }"
_LIST_END = b"\n  ]"
_DOCUMENT_END = b"\n}"

_FLAT_OBJECT = re.compile(rb"\{[^{}]*\}")
_TABLE_BARS = re.compile(r"^[ \t]*\|(.*?)[ \t|]*\r?$", re.MULTILINE)
_TABLE_RULE = re.compile(r"^[ \t|:]*--[ \t|:-]*$", re.MULTILINE)
_DOCUMENT_START = re.compile(r'^[ \t]*\{\s*"', re.MULTILINE)
_HISTORY_START = re.compile(r'"log_history"\s*:\s*\[\s*')
_SEPARATOR = re.compile(r"\s*,?\s*")


class Prefix(NamedTuple):
    """The text of a state's entries, which the next state of the same run starts with."""

    length: int
    checksum: int


class TrainerState(NamedTuple):
    history: History
    fields: dict[str, Any]
    """Everything outside `log_history`."""
    prefix: Prefix | None = None
    cut: str | None = None
    """Set if the file breaks off. The history then holds the entries that are whole."""

    @property
    def step(self) -> int:
        return max(
            0 if self.cut else to_step(self.fields.get("global_step")) or 0, self.history.last_step
        )

    @property
    def max_steps(self) -> int | None:
        return to_step(self.fields.get("max_steps")) or None

    @property
    def best_metric(self) -> float | None:
        return to_number(self.fields.get("best_metric"))

    @property
    def told_to_stop(self) -> bool:
        value: Any = self.fields
        for key in ("stateful_callbacks", "TrainerControl", "args", "should_training_stop"):
            value = value.get(key) if isinstance(value, dict) else None
        return value is True


def read_state(path: Path, earlier: TrainerState | None = None) -> TrainerState:
    """Read a state. If its entries begin with those of `earlier`, only the rest are parsed."""
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        check_size(size, limits.STATE_BYTES)
        start = file.read(_PIECE)
        reject_stand_ins(start)
        try:
            if (state := _read_native(file, start, earlier)) is not None:
                return state
            check_size(
                size,
                limits.REFORMATTED_STATE_BYTES,
                "the file is not laid out as the Trainer's, and",
            )
            file.seek(0)
            return _read_reformatted(file.read(limits.REFORMATTED_STATE_BYTES))
        except RecursionError:
            raise FormatError(f"nested deeper than the limit of {limits.NESTING} levels") from None


def sample_state(path: Path) -> tuple[History, History]:
    """The first and the last few entries: enough to tell whose state this is, without parsing it."""
    with open_regular(path) as file:
        first = file.read(_SAMPLE)
        file.seek(max(0, os.fstat(file.fileno()).st_size - _SAMPLE))
        last = file.read(_SAMPLE)
    return _sample(_FLAT_OBJECT.findall(first)[:8]), _sample(_FLAT_OBJECT.findall(last)[-12:])


def _sample(objects: list[bytes]) -> History:
    entries = []
    for text in objects:
        try:
            entry = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if "step" in entry:
            entries.append(entry)
    return to_history(entries, Source.STATE)


def _read_native(file: BinaryIO, start: bytes, earlier: TrainerState | None) -> TrainerState | None:
    """Stream a file in the Trainer's own layout. None if it has another, or is damaged."""
    before, found, _ = start.partition(_LIST_START)
    if not found:
        return None
    offset = len(before) + len(found)
    parts: list[History] = []
    length = checksum = joined = 0
    file.seek(offset)
    if (
        earlier
        and earlier.prefix
        and _checksum(file, earlier.prefix.length) == earlier.prefix.checksum
    ):
        parts, (length, checksum) = [earlier.history], earlier.prefix
    else:
        file.seek(offset)
    try:
        rest = b""
        while piece := file.read(_PIECE):
            foreground.give_way()
            rest += piece
            list_end = rest.find(_LIST_END) if b"]" in rest else -1
            end = rest.rfind(_ENTRY_END, 0, list_end if list_end >= 0 else None)
            if end >= 0:
                text, rest = rest[: end + len(_ENTRY_END)], rest[end + len(_ENTRY_END) :]
                # Twice as fast as the standard parser, and unlike the other fast ones it reads NaN.
                entries = jiter.from_json(b"[%b]" % text.removeprefix(b","), cache_mode="keys")
                parts.append(_history(entries, parts[-1].last_step if parts else 0))
                # Thousands of small arrays would leave their memory with the allocator once they are joined.
                if len(parts) - joined == _JOINED_AT_ONCE:
                    parts[joined:], joined = [combine(parts[joined:])], joined + 1
                length, checksum = length + len(text), zlib.crc32(text, checksum)
            check_size(len(rest), limits.RECORD_BYTES, "one entry")
            if list_end >= 0:
                break
        rest += file.read(limits.RECORD_BYTES)
        last_fields, closing, _ = rest.partition(_DOCUMENT_END)
        if not closing:
            fields = json.loads(before + b'"log_history": []}')
            return TrainerState(
                combine(parts), fields, cut=f"cut off at byte {offset + length + len(rest)}"
            )
        fields = json.loads(before + found + last_fields + closing)
    except ValueError:
        return None
    return (
        None
        if fields.pop("log_history")
        else TrainerState(combine(parts), fields, Prefix(length, checksum))
    )


def _checksum(file: BinaryIO, length: int) -> int | None:
    checksum = 0
    while length and (piece := file.read(min(length, _PIECE))):
        checksum, length = zlib.crc32(piece, checksum), length - len(piece)
    return None if length else checksum


def _read_reformatted(data: bytes) -> TrainerState:
    """Read a state that an editor, a formatter or a web page has had its hands on."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.lstrip().startswith(("{", "[")):
        text = _TABLE_RULE.sub("", _TABLE_BARS.sub(r"\1", text)).replace("\xa0", " ")
    opening = _DOCUMENT_START.search(text)
    text = text[opening.start() if opening else 0 :].strip()
    found = _HISTORY_START.search(text)
    if found is None:
        if text.startswith("{") and not text.endswith("}"):
            raise FormatError(f"cut off at byte {len(data)}")
        is_json = text.startswith(("{", "["))
        raise FormatError(
            "JSON, but not a Trainer state: it has no `log_history` list" if is_json else "not JSON"
        )
    parts: list[History] = []
    position = found.end()
    for entries, position in _batches(text, found.end()):  # noqa: B007 (the last position is needed below)
        parts.append(_history(entries, parts[-1].last_step if parts else 0))
    decoder = json.JSONDecoder()
    try:
        fields, _ = decoder.raw_decode(text[: found.end()] + text[position:])
    except ValueError:
        try:
            fields, _ = decoder.raw_decode(text[: found.end()] + "]}")
        except ValueError:
            raise FormatError("damaged JSON before its `log_history`") from None
        damaged = '"step"' in text[position:].partition("}")[2]
        where = f"damaged JSON on line {text.count(chr(10), 0, position) + 1}" if damaged else None
        return TrainerState(
            combine(parts), _own(fields), cut=where or f"cut off at byte {len(data)}"
        )
    return TrainerState(combine(parts), _own(fields))


def _own(fields: object) -> dict[str, Any]:
    if not isinstance(fields, dict) or fields.pop("log_history", None) is None:
        raise FormatError("JSON, but not a Trainer state: `log_history` is not at its top level")
    return fields


def _batches(text: str, position: int) -> Iterator[tuple[list[Any], int]]:
    """The whole entries of a list, some at a time, each batch with the position after it."""
    decode = json.JSONDecoder().raw_decode
    batch: list[Any] = []
    while True:
        try:
            entry, end = decode(text, position)
        except ValueError:
            yield batch, position
            return
        check_size(end - position, limits.RECORD_BYTES, "one entry")
        batch.append(entry)
        position = separator.end() if (separator := _SEPARATOR.match(text, end)) else end
        if len(batch) == 2000:
            yield batch, position
            batch = []


def _history(entries: list[Any], previous_step: int) -> History:
    if set(map(type, entries)) != {dict}:
        entries = [entry for entry in entries if type(entry) is dict]
    return to_history(entries, Source.STATE, previous_step)
