"""TensorBoard event files: a decoder for the few protobuf fields that the Trainer writes."""

import json
import re
import struct
from collections.abc import Iterator
from functools import lru_cache

from tsmon import limits
from tsmon.formats.arguments import model_arguments, training_arguments
from tsmon.formats.crc32c import intact, masked_crc32c
from tsmon.formats.entries import MAX_STEP, combine, to_history, to_step
from tsmon.formats.log_parser import Attempt, EntryLog, Parser
from tsmon.model.curves import Argument
from tsmon.model.history import History, Source

_NAME = re.compile(r"tfevents\.(\d{1,11})\.(.+)\.(\d{1,9})\.\d+$")
_FLOAT, _DOUBLE, _STRING = 1, 2, 7
_HEADER = struct.Struct("<QI")
_FOOTER_BYTES = 4
# The wall time, the step, a summary up to its tag's end, and a float.
_PLAIN_SCALAR = re.compile(rb"\x09(.{8})\x10([\x80-\xff]{0,6}[\x00-\x7f])(\x2a.{5,115})\x15(.{4})", re.DOTALL)
_TIME_AND_VALUE = struct.Struct("<df")
# Tags that the Trainer adds to an entry after its epoch.
_AFTER_EPOCH = ("num_input_tokens_seen", "train_runtime", "train_tokens_per_second")
_TEXTS = {"args/text_summary": training_arguments, "model_config/text_summary": model_arguments}


class EventsParser(Parser):
    description = "TensorBoard event file with a Trainer's scalars"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._rest = b""
        self._offset = 0
        self._lost = False
        self._began_at: float | None = None
        self._arguments: dict[str, Argument] = {}
        self._closed: list[History] = []
        self._log = EntryLog(Source.EVENTS)
        # A log call writes one record for each scalar, so the last entry may have more to come.
        self._entry: dict[str, float] = {}
        self._time = 0.0
        self._recognised = False

    def feed(self, data: bytes) -> None:
        if self._lost:
            return
        data, start = self._rest + data, 0
        starts, lengths = [], []
        while len(data) - start >= _HEADER.size:
            length, checksum = _HEADER.unpack_from(data, start)
            if checksum != _length_checksum(length) or length > limits.RECORD_BYTES:
                self._lost = True  # Without its length, nothing after this record can be found.
                break
            if (end := start + _HEADER.size + length + _FOOTER_BYTES) > len(data):
                break
            starts.append(start + _HEADER.size)
            lengths.append(length)
            start = end
        for at, size, sound in zip(starts, lengths, intact(data, starts, lengths), strict=True):
            try:
                if not sound:
                    raise ValueError
                self._event(data[at : at + size])
            except (IndexError, ValueError, TypeError, struct.error):
                self.report(f"a damaged record at byte {self._offset + at - _HEADER.size} was skipped")
        self._rest, self._offset = b"" if self._lost else data[start:], self._offset + start
        if self._lost:
            too_long = f"a record larger than the limit of {limits.RECORD_BYTES // limits.MIB} MiB"
            what = too_long if checksum == _length_checksum(length) else "a damaged record"
            self.report(f"{what} at byte {self._offset}; only what came before it is shown")

    def attempts(self) -> list[Attempt]:
        if not self._recognised:
            return []
        last = to_history([self._entry] if self._entry else [], Source.EVENTS, times=[self._time])
        named = _NAME.search(self.name)
        output_dir = self._arguments.get("output_dir")
        return [
            Attempt(
                Source.EVENTS,
                history,
                clock=(history.steps, history.times),
                began_at=float(history.times[0]) if index and history.size else self._began_at,
                max_steps=to_step(self._arguments.get("max_steps")) or None,
                arguments=dict(self._arguments),
                process=(named[2], int(named[3])) if named else None,
                output_dirs=(str(output_dir),) if output_dir else (),
            )
            for index, history in enumerate([*self._closed, combine([self._log.history(), last])])
        ]

    def _event(self, payload: bytes) -> None:
        tag: bytes | None
        if plain := _PLAIN_SCALAR.fullmatch(payload):  # Nearly every record, so it skips the general decoder.
            tag, (time, number) = _plain_tag(plain[3]), _TIME_AND_VALUE.unpack(plain[1] + plain[4])
            if tag is not None and 0 <= time < 1e11 and self._began_at is not None:
                self._scalar(tag, number, _step(plain[2]), time)
                return
        event = dict(_fields(payload))
        time = struct.unpack("<d", _bytes(event.get(1, bytes(8))))[0]
        step = int(event.get(2, 0))
        if not 0 <= time < 1e11 or step >= MAX_STEP:
            raise ValueError
        self._began_at = time if self._began_at is None else self._began_at
        for field, summary in _fields(_bytes(event.get(5, b""))):
            if field != 1:
                continue
            value = dict(_fields(_bytes(summary)))
            tag = _bytes(value.get(1, b""))
            content = struct.unpack("<f", _bytes(value[2]))[0] if 2 in value else _tensor(_bytes(value.get(8, b"")))
            if isinstance(content, float):
                self._scalar(tag, content, step, time)
            elif content is not None and (convert := _TEXTS.get(tag.decode(errors="replace"))):
                self._recognised = True
                try:
                    fields = json.loads(content)
                except (ValueError, RecursionError):
                    continue
                self._arguments |= convert(fields) if isinstance(fields, dict) else {}

    def _scalar(self, tag: bytes, value: float, step: int, time: float) -> None:
        name, from_trainer = _metric_name(tag)
        if name == "step":
            return
        self._recognised |= from_trainer
        entry = self._entry
        follows_epoch = "epoch" in entry and len(entry) > 2 and not (name in _AFTER_EPOCH and "epoch" in [*entry][-3:])
        summary_begins = name == "train_runtime" and "num_input_tokens_seen" not in entry
        if entry and (entry["step"] != step or name in entry or follows_epoch or summary_begins):
            self._log.add(entry, self._time)
            if step < entry["step"] and name in entry and "loss" in entry:  # `train()` was called again.
                self._closed.append(self._log.history())
                self._log = EntryLog(Source.EVENTS)
            entry = self._entry = {}
        entry["step"], entry[name], self._time = step, value, time


@lru_cache(maxsize=limits.METRICS)
def _metric_name(tag: bytes) -> tuple[str, bool]:
    """Undo the Trainer's renaming of a key, and tell whether the tag has its form."""
    text = tag.decode(errors="replace")
    split, slash, name = text.partition("/")
    if not slash or split not in ("train", "eval", "test"):
        return text, False
    return name if split == "train" else f"{split}_{name}", True


@lru_cache(maxsize=limits.METRICS)
def _plain_tag(head: bytes) -> bytes | None:
    """The tag, if these bytes open a summary of one float and nothing else."""
    size = len(head) - 6
    return head[6:] if head[:6] == bytes((0x2A, size + 9, 0x0A, size + 7, 0x0A, size)) else None


@lru_cache(maxsize=16)
def _step(varint: bytes) -> int:
    return _varint(varint, 0)[0]


def _bytes(value: int | bytes) -> bytes:
    if isinstance(value, int):
        raise ValueError
    return value


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The numbers and raw values of a protobuf message's fields."""
    position = 0
    while position < len(data):
        key, position = _varint(data, position)
        if key & 7 == 0:
            value, position = _varint(data, position)
            yield key >> 3, value
            continue
        length, position = _varint(data, position) if key & 7 == 2 else ({1: 8, 5: 4}.get(key & 7, len(data)), position)
        if position + length > len(data):
            raise ValueError
        yield key >> 3, data[position : position + length]
        position += length


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = data[position]
    if value < 0x80:
        return value, position + 1
    value = 0
    for index in range(10):
        value |= (data[position + index] & 0x7F) << 7 * index
        if data[position + index] < 0x80:
            return value, position + index + 1
    raise ValueError


def _tensor(data: bytes) -> float | bytes | None:
    """The one number or text in a TensorProto."""
    tensor = dict(_fields(data))
    kind = tensor.get(1)
    if kind == _STRING:
        return _bytes(tensor.get(8, b""))
    if kind not in (_FLOAT, _DOUBLE):
        return None
    layout, field = ("<f", 5) if kind == _FLOAT else ("<d", 6)
    raw = _bytes(tensor.get(4) or tensor.get(field, b""))
    return float(struct.unpack(layout, raw)[0]) if len(raw) == struct.calcsize(layout) else None


@lru_cache(maxsize=1024)
def _length_checksum(length: int) -> int:
    return int.from_bytes(masked_crc32c(struct.pack("<Q", length)), "little")
