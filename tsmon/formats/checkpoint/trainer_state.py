"""Reads `trainer_state.json`. If it continues a state read before, only its new end is parsed."""

import json
import math
import os
import re
import zlib
from typing import Any, BinaryIO, NamedTuple

import jiter

from tsmon import limits
from tsmon.formats.checkpoint.reformatted_state import Document, read_reformatted, state_entries
from tsmon.formats.entries import combine, to_history, to_number, to_step
from tsmon.formats.placeholders import reject_placeholders
from tsmon.model.evidence import Conclusion
from tsmon.model.history import History, Precision
from tsmon.model.recording import STATE, Recording
from tsmon.storage.errors import FormatError, check_size

# The JSON parser holds the interpreter lock for a whole call, so a piece must take only a few
# milliseconds.
_PIECE = 256 * 1024
# A piece costs an array for each metric, so with more than these it grows to hold a dozen entries.
_METRICS_A_PIECE = 500
# Thousands of small arrays would leave their memory with the allocator once they are joined.
_JOINED_AT_ONCE = 100
# The Trainer indents by two. A JSON string holds no raw newline, so these mark real boundaries.
_LIST_START = b'\n  "log_history": [\n'
_ENTRY_END = b"\n    }"
_LIST_END = b"\n  ]"
_DOCUMENT_END = b"\n}"

_END_BYTES = 8 * 1024
_FIRST_ENTRIES, _LAST_ENTRIES = 8, 12
_FLAT_OBJECT = re.compile(rb"\{[^{}]*\}")
_CHECKPOINT = re.compile(r"checkpoint-(\d{1,15})[/\\]?$")
_INTERVALS = ("logging_steps", "eval_steps", "save_steps")


class Prefix(NamedTuple):
    """The length and checksum of a state's entries, which the run's next state starts with."""

    length: int = 0
    checksum: int = 0

    def followed_by(self, text: bytes) -> "Prefix":
        return Prefix(self.length + len(text), zlib.crc32(text, self.checksum))


class TrainerState(NamedTuple):
    """A parsed `trainer_state.json`."""

    recording: Recording
    prefix: Prefix | None = None
    cut: str | None = None
    """Set if the file breaks off. The history then holds the entries that are whole."""

    @property
    def history(self) -> History:
        return self.recording.history

    @property
    def step(self) -> int:
        return self.recording.last_step


class StateEnds(NamedTuple):
    """A few entries from each end of a state, which are enough to tell whose it is."""

    first: History
    last: History


def read_state(file: BinaryIO, earlier: TrainerState | None = None) -> TrainerState:
    """Parse a state. If its entries begin with those of `earlier`, these are not parsed again."""
    size = file.seek(0, os.SEEK_END)
    check_size(size, limits.STATE_BYTES)
    file.seek(0)
    start = file.read(_PIECE)
    reject_placeholders(start)
    try:
        if state := _read_native(file, start, earlier):
            return state
        what = "the file is not laid out as the Trainer's, and"
        check_size(size, limits.REFORMATTED_STATE_BYTES, what)
        file.seek(0)
        return _to_state(read_reformatted(file.read(limits.REFORMATTED_STATE_BYTES)))
    except RecursionError:
        raise FormatError(f"nested deeper than the limit of {limits.NESTING} levels") from None


def sample_state(file: BinaryIO) -> StateEnds:
    """Return the first and last few entries of a state, read without parsing the rest."""
    first = _FLAT_OBJECT.findall(file.read(_END_BYTES))
    file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
    last = _FLAT_OBJECT.findall(file.read(_END_BYTES))
    return StateEnds(_history_of(first[:_FIRST_ENTRIES]), _history_of(last[-_LAST_ENTRIES:]))


def _history_of(objects: list[bytes]) -> History:
    """Return the history of some JSON objects, without those that are damaged or lack a step."""
    entries = []
    for text in objects:
        try:
            entry = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if "step" in entry:
            entries.append(entry)
    return to_history(entries, Precision.FULL)


def _to_state(document: Document, prefix: Prefix | None = None) -> TrainerState:
    """Return what tsmon uses of a parsed trainer_state.json: its history, progress and ending."""
    fields = document.fields
    epoch = to_number(fields.get("epoch"))
    intervals = {name: to_step(fields.get(name)) for name in _INTERVALS}
    # The step of a cut file is that of entries which it has lost.
    position = None if document.cut else to_step(fields.get("global_step"))
    recording = Recording(
        STATE,
        document.history,
        reported_step=position or 0,
        epoch=epoch if epoch is not None and math.isfinite(epoch) else None,
        max_steps=to_step(fields.get("max_steps")) or None,
        best_metric=to_number(fields.get("best_metric")),
        arguments={name: steps for name, steps in intervals.items() if steps},
        best_step=_best_step(fields),
        is_trial=fields.get("is_hyper_param_search") is True,
        ending=Conclusion(_is_out_of_patience(fields)) if _was_told_to_stop(fields) else None,
    )
    return TrainerState(recording, prefix, document.cut)


def _was_told_to_stop(fields: dict[str, Any]) -> bool:
    match fields.get("stateful_callbacks"):
        case {"TrainerControl": {"args": {"should_training_stop": True}}}:
            return True
    return False


def _is_out_of_patience(fields: dict[str, Any]) -> bool:
    """Return whether a state's early stopping callback has used up its patience."""
    match fields["stateful_callbacks"].get("EarlyStoppingCallback"):
        case {
            "args": {"early_stopping_patience": int(patience)},
            "attributes": {"early_stopping_patience_counter": int(waited)},
        }:
            return waited >= patience
    return False


def _best_step(fields: dict[str, Any]) -> int | None:
    named = _CHECKPOINT.search(str(fields.get("best_model_checkpoint")))
    return int(named[1]) if named else None


def _read_native(file: BinaryIO, start: bytes, earlier: TrainerState | None) -> TrainerState | None:
    """Stream a file in the Trainer's own layout. None if it has another, or is damaged."""
    head, found, _ = start.partition(_LIST_START)
    if not found:
        return None
    entries = _NativeEntries(file, len(head) + len(_LIST_START))
    if earlier:
        entries.skip(earlier)
    try:
        rest = entries.read() + file.read(limits.RECORD_BYTES)
        last_fields, closing, _ = rest.partition(_DOCUMENT_END)
        if not closing:
            fields = json.loads(head + b'"log_history": []}')
            cut = f"cut off at byte {entries.end + len(rest)}"
            return _to_state(Document(entries.history(), fields, cut))
        fields = json.loads(head + _LIST_START + last_fields + closing)
    except ValueError:
        return None
    if fields.pop("log_history"):  # Entries that are laid out in some other way.
        return None
    return _to_state(Document(entries.history(), fields), entries.prefix)


class _NativeEntries:
    """Parses the items of `log_history` piece by piece, from an offset of a file."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        self.prefix = Prefix()
        self._file = file
        self._offset = offset
        self._joined: list[History] = []
        self._parts: list[History] = []
        self._last_step = 0
        self._piece_size = _PIECE

    @property
    def end(self) -> int:
        """The offset after the last entry that was read."""
        return self._offset + self.prefix.length

    def skip(self, earlier: TrainerState) -> None:
        """Take over another state's entries, if this file begins with them."""
        if earlier.prefix is None:
            return
        self._file.seek(self._offset)
        prefix = Prefix()
        while piece := self._file.read(min(earlier.prefix.length - prefix.length, _PIECE)):
            prefix = prefix.followed_by(piece)
        if prefix == earlier.prefix:
            self.prefix = prefix
            self._add(earlier.history)

    def read(self) -> bytes:
        """Parse up to the end of the list, and give the bytes that were read beyond it."""
        self._file.seek(self.end)
        rest = b""
        while piece := self._file.read(self._piece_size):
            rest += piece
            # One byte is sought far faster than several, and entries rarely hold a bracket.
            list_end = rest.find(_LIST_END) if b"]" in rest else -1
            last_entry = rest.rfind(_ENTRY_END, 0, list_end if list_end >= 0 else None)
            if last_entry >= 0:
                whole = last_entry + len(_ENTRY_END)
                self._parse(rest[:whole])
                rest = rest[whole:]
            check_size(len(rest), limits.RECORD_BYTES, "one entry")
            if list_end >= 0:
                break
        return rest

    def history(self) -> History:
        return combine([*self._joined, *self._parts])

    def _parse(self, text: bytes) -> None:
        # Twice as fast as the standard parser, and unlike the other fast ones it reads NaN.
        entries = jiter.from_json(b"[%b]" % text.removeprefix(b","), cache_mode="keys")
        self._add(state_entries(entries, self._last_step))
        self.prefix = self.prefix.followed_by(text)

    def _add(self, part: History) -> None:
        """Keep a parsed piece of the history, and join the pieces once there are many."""
        self._parts.append(part)
        self._last_step = part.last_step
        self._piece_size = _PIECE * (1 + len(part) // _METRICS_A_PIECE)
        if len(self._parts) == _JOINED_AT_ONCE:
            self._joined.append(combine(self._parts))
            self._parts = []
