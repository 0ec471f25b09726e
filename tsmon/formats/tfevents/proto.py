"""Decodes the few protobuf fields of an Event that the Trainer writes."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.formats.tfevents.records import at_each_byte, intact
from tsmon.model.history import Floats, Ints

# Protobuf's wire types, and the sizes of the fixed ones.
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MORE = 0x80
_LONGEST_VARINT = 10
# The numbers of the fields, in Event, Summary, Summary.Value and TensorProto.
_WALL_TIME, _STEP, _SUMMARY = 1, 2, 5
_VALUE = 1
_TAG, _SIMPLE_VALUE, _TENSOR = 1, 2, 8
_DTYPE, _CONTENT, _STRING_VALUE = 1, 4, 8
_STRING = 7
# For the types float and double: the field that holds the number, and its layout.
_NUMBER_TYPES: dict[object, tuple[int, str]] = {1: (5, "<f"), 2: (6, "<d")}
_LATEST_TIME = 1e11

# A plain scalar is a field key and the time, a key and the step, a summary up to its tag's end,
# and a key and a float.
_TIME_KEY, _STEP_KEY, _VALUE_KEY = 0x09, 0x10, 0x15
_STEP_AT = 10
_STEP_BYTES = 7
_SUMMARY_BYTES = 6
_VALUE_BYTES = 5
# Up to this length, each size in the summary takes one byte.
_SHORTEST_PLAIN, _LONGEST_PLAIN = 22, 127


class Events(NamedTuple):
    times: Floats
    """One for each record; NaN for a damaged one."""
    steps: Ints
    """One for each record."""
    owners: Ints
    """For each scalar its record, in the order of the file."""
    tags: Ints
    """For each scalar its place in `tag_names`."""
    values: Floats
    tag_names: list[bytes]
    texts: list[tuple[bytes, bytes]]
    """Each with its tag."""


class _Event(NamedTuple):
    time: float
    step: int
    contents: list[tuple[bytes, float | bytes | None]]
    """Each with its tag."""


def decode(data: bytes, starts: Ints, lengths: Ints) -> Events:
    """Return the events in some payloads. Most are plain scalars, which numpy reads at once."""
    is_intact = intact(data, starts, lengths)
    fitting = np.flatnonzero(is_intact & (lengths >= _SHORTEST_PLAIN) & (lengths <= _LONGEST_PLAIN))
    plain = _plain_scalars(data, starts[fitting], lengths[fitting])
    owners = fitting[plain.owners]
    times, steps = np.full(len(starts), np.nan), np.zeros(len(starts), np.int64)
    times[owners] = plain.times[plain.owners]
    steps[owners] = plain.steps[plain.owners]

    others = np.flatnonzero(is_intact & np.isnan(times)).tolist()
    payloads = {at: data[starts[at] : starts[at] + lengths[at]] for at in others}
    return _with_others(plain._replace(times=times, steps=steps, owners=owners), payloads)


def _with_others(events: Events, payloads: dict[int, bytes]) -> Events:
    """Return the events together with the records that need the general decoder."""
    owners, tags, values = [], [], []
    for record, payload in payloads.items():
        try:
            event = _event(payload)
        except (IndexError, ValueError, TypeError, struct.error):
            continue
        events.times[record], events.steps[record] = event.time, event.step
        for tag, content in event.contents:
            if isinstance(content, float):
                owners.append(record)
                tags.append(len(events.tag_names))
                values.append(content)
                events.tag_names.append(tag)
            elif content is not None:
                events.texts.append((tag, content))
    if not owners:
        return events
    all_owners = np.append(events.owners, owners)
    order = np.argsort(all_owners, kind="stable")
    return events._replace(
        owners=all_owners[order],
        tags=np.append(events.tags, tags)[order],
        values=np.append(events.values, values)[order],
    )


def _plain_scalars(data: bytes, starts: Ints, lengths: Ints) -> Events:
    """Decode at once all records that hold one float and nothing else.

    The times and steps mean something only for the records that turn out to own a scalar.
    """
    octets = np.frombuffer(data, np.uint8)
    times = at_each_byte(data, "<f8")[starts + 1].astype(np.float64)
    steps, summaries = _varints(data, starts + _STEP_AT)
    ends = starts + lengths - _VALUE_BYTES
    is_plain = (octets[starts] == _TIME_KEY) & (octets[starts + _STEP_AT - 1] == _STEP_KEY)
    is_plain &= (octets[ends] == _VALUE_KEY) & (octets[summaries - 1] < _MORE)
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        owners = np.flatnonzero(is_plain & (times >= 0) & (times < _LATEST_TIME))
        values = at_each_byte(data, "<f4")[ends[owners] + 1].astype(np.float64)
    tags, tag_names = _tags(data, summaries[owners], ends[owners] - summaries[owners])
    kept = tags >= 0
    return Events(times, steps, owners[kept], tags[kept], values[kept], tag_names, [])


def _varints(data: bytes, starts: Ints) -> tuple[Ints, Ints]:
    """Return the varints at some offsets, and the offsets after them."""
    octets = np.frombuffer(data, np.uint8)
    numbers, ends = np.zeros(len(starts), np.int64), starts.copy()
    goes_on = np.ones(len(starts), np.bool_)
    for place in range(_STEP_BYTES):
        digits = np.where(goes_on, octets[starts + place], 0).astype(np.int64)
        numbers |= (digits & ~_MORE) << 7 * place
        ends[goes_on] += 1
        goes_on = digits >= _MORE
        if not goes_on.any():
            break
    return numbers, ends


def _tags(data: bytes, starts: Ints, lengths: Ints) -> tuple[Ints, list[bytes]]:
    """Return each summary's index in a list of tags, and that list.

    The index is -1 unless the summary holds one float and nothing else.
    """
    tags = np.full(len(starts), -1)
    tag_names: list[bytes] = []
    for length in np.flatnonzero(np.bincount(lengths[lengths >= _SUMMARY_BYTES])).tolist():
        size, members = length - _SUMMARY_BYTES, np.flatnonzero(lengths == length)
        # The field keys and sizes of the summary, of its one value, and of that value's tag.
        opening = bytes((0x2A, size + 9, 0x0A, size + 7, 0x0A, size))
        heads, kinds = np.unique(
            at_each_byte(data, f"V{length}")[starts[members]], return_inverse=True
        )
        places = np.full(len(heads), -1)
        for kind, head in enumerate(heads.tolist()):
            if head.startswith(opening):
                places[kind] = len(tag_names)
                tag_names.append(head[_SUMMARY_BYTES:])
        tags[members] = places[kinds]
    return tags, tag_names


def _event(payload: bytes) -> _Event:
    """Decode any one event. Raises ValueError or the like if it is damaged."""
    event = dict(_fields(payload))
    (time,) = struct.unpack("<d", _bytes(event.get(_WALL_TIME, bytes(8))))
    step = event.get(_STEP, 0)
    if not 0 <= time < _LATEST_TIME or isinstance(step, bytes) or step >= MAX_STEP:
        raise ValueError
    summary = _fields(_bytes(event.get(_SUMMARY, b"")))
    return _Event(time, step, [_value(_bytes(data)) for field, data in summary if field == _VALUE])


def _value(data: bytes) -> tuple[bytes, float | bytes | None]:
    """Return the tag of a summary's value, and its number or text."""
    value = dict(_fields(data))
    tag = _bytes(value.get(_TAG, b""))
    if _SIMPLE_VALUE in value:
        return tag, struct.unpack("<f", _bytes(value[_SIMPLE_VALUE]))[0]
    return tag, _tensor(_bytes(value.get(_TENSOR, b"")))


def _bytes(value: int | bytes) -> bytes:
    """Return a field's value if it is bytes, and raise ValueError for a number."""
    if isinstance(value, int):
        raise ValueError
    return value


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yield the number and the raw value of each field of a protobuf message."""
    position = 0
    while position < len(data):
        key, position = _varint(data, position)
        field, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            value, position = _varint(data, position)
            yield field, value
            continue
        if wire_type == _SIZED:
            length, position = _varint(data, position)
        else:
            length = _FIXED_BYTES.get(wire_type, len(data))
        if position + length > len(data):
            raise ValueError
        yield field, data[position : position + length]
        position += length


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the varint at a position, and the position after it."""
    value = 0
    for place in range(_LONGEST_VARINT):
        digit = data[position + place]
        value |= (digit & ~_MORE) << 7 * place
        if digit < _MORE:
            return value, position + place + 1
    raise ValueError


def _tensor(data: bytes) -> float | bytes | None:
    """Return the one number or text in a TensorProto, or None for any other tensor."""
    tensor = dict(_fields(data))
    kind = tensor.get(_DTYPE)
    if kind == _STRING:
        return _bytes(tensor.get(_STRING_VALUE, b""))
    if kind not in _NUMBER_TYPES:
        return None
    field, layout = _NUMBER_TYPES[kind]
    raw = _bytes(tensor.get(_CONTENT) or tensor.get(field, b""))
    return float(struct.unpack(layout, raw)[0]) if len(raw) == struct.calcsize(layout) else None
