"""Splits a tfevents file into records: a length, its checksum, a payload and its checksum."""

import struct
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from tsmon import limits
from tsmon.model.history import Ints, Mask

HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_FRAME_BYTES = HEADER.size + _CHECKSUM_BYTES
# Scalars are shorter than this, so only records of such lengths are sought side by side.
_SHORT = 256
_CHECKSUM_OFFSET = 0xA282EAD8
_32_BITS = 0xFFFFFFFF

_Checksum = TypeVar("_Checksum", int, Ints)


class Records(NamedTuple):
    starts: Ints
    """Of the payloads."""
    lengths: Ints
    end: int
    """The offset after the last whole record."""
    fault: str | None
    """What stands at `end`, if it is no cut record. Nothing after a bad length can be found."""


def split(data: bytes) -> Records:
    """Return the whole records at the start of some data."""
    headers: list[Ints] = [np.zeros(0, np.int64)]
    chains: _Chains | None = None
    at, fault = 0, None
    while len(data) - at >= HEADER.size:
        length, checksum = HEADER.unpack_from(data, at)
        if checksum != _length_checksum(length):
            fault = "a damaged record"
        elif length > limits.RECORD_BYTES:
            fault = f"a record larger than the limit of {limits.RECORD_BYTES // limits.MIB} MiB"
        if fault or at + _FRAME_BYTES + length > len(data):
            break
        if length < _SHORT:
            chains = chains or _Chains(data, at)
            found, at = chains.follow(at)
        else:
            found, at = np.array([at]), at + _FRAME_BYTES + length
        headers.append(found)
    offsets = np.concatenate(headers)
    return Records(offsets + HEADER.size, np.diff(offsets, append=at) - _FRAME_BYTES, at, fault)


def intact(data: bytes, starts: Ints, lengths: Ints) -> Mask:
    """Return for each payload whether its checksum follows it."""
    checksums = np.zeros(len(starts), np.int64)  # That of an empty payload.
    # numpy cuts out all payloads of one length at once, which halves the time.
    for length in set(lengths.tolist()) - {0}:
        members = np.flatnonzero(lengths == length)
        payloads = at_each_byte(data, f"V{length}")[starts[members]].tolist()
        checksums[members] = np.fromiter(map(crc32c, payloads), np.int64, len(members))
    is_intact: Mask = at_each_byte(data, "<u4")[starts + lengths] == _as_stored(checksums)
    return is_intact


def masked_crc32c(data: bytes) -> bytes:
    """Return the checksum of some bytes as a record holds it."""
    return struct.pack("<I", _as_stored(int(crc32c(data))))


def _as_stored(checksum: _Checksum) -> _Checksum:
    """Rotate a checksum and add a constant, as TensorFlow does since payloads can hold one too."""
    return ((checksum >> 15 | checksum << 17) + _CHECKSUM_OFFSET) & _32_BITS


def at_each_byte(data: bytes, layout: str) -> NDArray[Any]:
    """Return a view with the value of a numpy type that would be read at each offset."""
    return np.ndarray(max(0, len(data) - np.dtype(layout).itemsize + 1), layout, data, strides=1)


class _Chains:
    """Finds at once every place that looks like a whole short record.

    Payloads may hold such places too, so a place counts only when a true record leads to it.
    """

    def __init__(self, data: bytes, start: int) -> None:
        """Find every whole short record from `start` on, and where no other follows one."""
        octets, words = np.frombuffer(data, np.uint8), at_each_byte(data, "<u8")
        # All but the first of a short length's eight bytes are 0. Testing two finds them soonest.
        count = len(data) - HEADER.size + 1 - start
        second_bytes, last_bytes = octets[start + 1 :][:count], octets[start + 7 :][:count]
        offsets = start + np.flatnonzero((second_bytes | last_bytes) == 0)
        offsets = offsets[words[offsets] < _SHORT]
        lengths = words[offsets].astype(np.int64)
        ends = offsets + _FRAME_BYTES + lengths
        checksums = at_each_byte(data, "<u4")[offsets + HEADER.size - _CHECKSUM_BYTES]
        whole = (checksums == _short_checksums()[lengths]) & (ends <= len(data))
        self._offsets, self._ends = offsets[whole], ends[whole]
        self._breaks = np.flatnonzero(self._ends != np.append(self._offsets[1:], -1))

    def follow(self, at: int) -> tuple[Ints, int]:
        """Return the offsets of a record and of those that follow it with no gap, and their end."""
        first = self._offsets.searchsorted(at)
        last = self._breaks[self._breaks.searchsorted(first)]
        return self._offsets[first : last + 1], int(self._ends[last])


@lru_cache(maxsize=1024)
def _length_checksum(length: int) -> int:
    return int.from_bytes(masked_crc32c(struct.pack("<Q", length)), "little")


@cache
def _short_checksums() -> Ints:
    return np.array([_length_checksum(length) for length in range(_SHORT)])
