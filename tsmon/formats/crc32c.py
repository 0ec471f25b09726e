"""The checksum of tfevents records. The standard library has only the other CRC-32."""

import struct
from collections.abc import Sequence
from functools import cache

import numpy as np

_MASK = 0xA282EAD8
_ALL_ONES = 0xFFFFFFFF
# With fewer records of one length than this, numpy's calls cost more than they save.
_MANY = 32


@cache
def _table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ (0x82F63B78 if value & 1 else 0) for value in table]
    return table


def masked_crc32c(data: bytes) -> bytes:
    table, crc = _table(), _ALL_ONES
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= _ALL_ONES
    return struct.pack("<I", (crc >> 15 | crc << 17) + _MASK & _ALL_ONES)


def intact(data: bytes, starts: Sequence[int], lengths: Sequence[int]) -> list[bool]:
    """Whether each payload is followed by its checksum. Those of one length are checked side by side."""
    octets, all_starts, all_lengths = np.frombuffer(data, np.uint8), np.array(starts), np.array(lengths)
    sound = np.zeros(len(starts), dtype=np.bool_)
    for length in set(lengths):
        members = np.flatnonzero(all_lengths == length)
        at = all_starts[members]
        if len(members) < _MANY:
            sound[members] = [
                masked_crc32c(data[n : n + length]) == data[n + length : n + length + 4] for n in at.tolist()
            ]
            continue
        table, crc = np.array(_table(), dtype=np.uint32), np.full(len(members), _ALL_ONES, dtype=np.uint32)
        for offset in range(length):
            crc = table[(crc ^ octets[at + offset]) & 0xFF] ^ crc >> 8
        stored = octets[at[:, None] + length + np.arange(4)].view("<u4")[:, 0]
        sound[members] = (~crc >> 15 | ~crc << 17) + np.uint32(_MASK) == stored
    return [bool(flag) for flag in sound.tolist()]
