"""The checksum of tfevents records. The standard library has only the other CRC-32."""

import struct
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tsmon.model.history import Ints, Mask

_MASK = 0xA282EAD8
_ALL_ONES = 0xFFFFFFFF
# With fewer records of one length than this, numpy's calls cost more than they save.
_MANY = 16
_LONGEST = 128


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


def intact(data: bytes, starts: Ints, lengths: Ints) -> Mask:
    """Whether each payload is followed by its checksum. Those of one length are checked side by side."""
    octets = np.frombuffer(data, np.uint8)
    sound = np.zeros(len(starts), dtype=np.bool_)
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length)
        at = starts[members]
        if len(members) < _MANY or not 4 <= length <= _LONGEST:
            sound[members] = [
                masked_crc32c(data[n : n + length]) == data[n + length : n + length + 4]
                for n in at.tolist()
            ]
            continue
        rows = sliding_window_view(octets, length + 4)[at]
        rows[:, :4] ^= 0xFF  # The same as starting from all ones.
        places = rows[:, :length].T + 256 * np.arange(length)[::-1, None]
        crc = ~np.bitwise_xor.reduce(_effects().take(places))
        sound[members] = (crc >> 15 | crc << 17) + np.uint32(_MASK) == rows[:, length:].copy().view(
            "<u4"
        )[:, 0]
    return sound


@cache
def _effects() -> NDArray[np.uint32]:
    """A CRC is the XOR of what each byte gives alone. Row n holds that for each byte with n more after it."""
    rows = [np.array(_table(), dtype=np.uint32)]
    while len(rows) < _LONGEST:
        rows.append(rows[0][rows[-1] & 0xFF] ^ rows[-1] >> 8)
    return np.array(rows)
