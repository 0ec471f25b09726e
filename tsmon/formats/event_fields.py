"""A decoder for the few protobuf fields of an Event that the Trainer writes."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.formats.crc32c import intact
from tsmon.formats.entries import MAX_STEP
from tsmon.formats.records import at_each_byte
from tsmon.model.history import Floats, Ints

_FLOAT, _DOUBLE, _STRING = 1, 2, 7
_LATEST_TIME = 1e11
# A plain scalar is 0x09 and the time, 0x10 and the step, a summary up to its tag's end, then 0x15 and a float.
_STEP_AT = 10
_STEP_BYTES = 7
_SUMMARY_BYTES = 6
_VALUE_BYTES = 5
_PLAIN_LENGTHS = (22, 127)


class Events(NamedTuple):
    times: Floats
    """One for each record; NaN for a damaged one."""
    steps: Ints
    """One for each record."""
    owners: Ints
    """For each scalar its record, in the order of the file."""
    tags: Ints
    """For each scalar its place in `spellings`."""
    values: Floats
    spellings: list[bytes]
    texts: list[tuple[bytes, bytes]]
    """Each with its tag."""


def decode(data: bytes, starts: Ints, lengths: Ints) -> Events:
    """The events in these payloads. Nearly all are plain scalars, which are decoded side by side."""
    sound = intact(data, starts, lengths)
    times, steps = np.full(len(starts), np.nan), np.zeros(len(starts), np.int64)
    fitting = np.flatnonzero(
        sound & (lengths >= _PLAIN_LENGTHS[0]) & (lengths <= _PLAIN_LENGTHS[1])
    )
    plain = _plain_scalars(data, starts[fitting], lengths[fitting])
    owners = fitting[plain.owners]
    times[owners], steps[owners], sound[owners] = (
        plain.times[plain.owners],
        plain.steps[plain.owners],
        False,
    )

    spellings, texts = plain.spellings, []
    others: list[tuple[int, int, float]] = []
    for record in np.flatnonzero(sound).tolist():
        try:
            times[record], steps[record], contents = _event(
                data[starts[record] : starts[record] + lengths[record]]
            )
        except (IndexError, ValueError, TypeError, struct.error):
            continue
        for tag, content in contents:
            if isinstance(content, float):
                others.append((record, len(spellings), content))
                spellings.append(tag)
            elif content is not None:
                texts.append((tag, content))
    tags, values = plain.tags, plain.values
    if others:
        both = [
            np.append(*pair)
            for pair in zip((owners, tags, values), zip(*others, strict=True), strict=True)
        ]
        order = np.argsort(both[0], kind="stable")
        owners, tags, values = (column[order] for column in both)
    return Events(times, steps, owners, tags, values, spellings, texts)


def _plain_scalars(data: bytes, starts: Ints, lengths: Ints) -> Events:
    """The times and steps mean something only for the records that turn out to own a scalar."""
    octets = np.frombuffer(data, np.uint8)
    times = at_each_byte(data, "<f8")[starts + 1].astype(np.float64)
    steps, summaries = np.zeros(len(starts), np.int64), starts + _STEP_AT
    goes_on = np.ones(len(starts), np.bool_)
    for place in range(_STEP_BYTES):
        digits = octets[starts + _STEP_AT + place].astype(np.int64) * goes_on
        steps |= (digits & 0x7F) << 7 * place
        summaries += goes_on
        if not (goes_on := digits >= 0x80).any():
            break
    ends = starts + lengths - _VALUE_BYTES
    marked = (
        (octets[starts] == 0x09) & (octets[starts + _STEP_AT - 1] == 0x10) & (octets[ends] == 0x15)
    )
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        owners = np.flatnonzero(marked & ~goes_on & (times >= 0) & (times < _LATEST_TIME))
        values = at_each_byte(data, "<f4")[ends[owners] + 1].astype(np.float64)
    tags, spellings = _tags(data, summaries[owners], ends[owners] - summaries[owners])
    kept = tags >= 0
    return Events(times, steps, owners[kept], tags[kept], values[kept], spellings, [])


def _tags(data: bytes, starts: Ints, lengths: Ints) -> tuple[Ints, list[bytes]]:
    """Each summary's place in a list of tags, or -1 unless it holds one float and nothing else."""
    tags = np.full(len(starts), -1)
    spellings: list[bytes] = []
    for length in np.unique(lengths[lengths >= _SUMMARY_BYTES]).tolist():
        size, members = length - _SUMMARY_BYTES, np.flatnonzero(lengths == length)
        opening = bytes((0x2A, size + 9, 0x0A, size + 7, 0x0A, size))
        heads, kinds = np.unique(
            at_each_byte(data, f"V{length}")[starts[members]], return_inverse=True
        )
        places = np.full(len(heads), -1)
        for kind, head in enumerate(heads.tolist()):
            if head.startswith(opening):
                places[kind] = len(spellings)
                spellings.append(head[_SUMMARY_BYTES:])
        tags[members] = places[kinds]
    return tags, spellings


def _event(payload: bytes) -> tuple[float, int, list[tuple[bytes, float | bytes | None]]]:
    event = dict(_fields(payload))
    time = struct.unpack("<d", _bytes(event.get(1, bytes(8))))[0]
    step = event.get(2, 0)
    if not 0 <= time < _LATEST_TIME or isinstance(step, bytes) or step >= MAX_STEP:
        raise ValueError
    contents = []
    for field, summary in _fields(_bytes(event.get(5, b""))):
        if field == 1:
            value = dict(_fields(_bytes(summary)))
            content = (
                struct.unpack("<f", _bytes(value[2]))[0]
                if 2 in value
                else _tensor(_bytes(value.get(8, b"")))
            )
            contents.append((_bytes(value.get(1, b"")), content))
    return time, step, contents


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
        length, position = (
            _varint(data, position)
            if key & 7 == 2
            else ({1: 8, 5: 4}.get(key & 7, len(data)), position)
        )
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
