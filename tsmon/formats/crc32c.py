"""The checksum of tfevents records."""

import struct
from typing import TypeVar

import numpy as np
from google_crc32c import value as crc32c

from tsmon.model.history import Ints, Mask

CHECKSUM_BYTES = 4
_MASK = 0xA282EAD8
_32_BITS = 0xFFFFFFFF
_Checksums = TypeVar("_Checksums", int, Ints)


def masked_crc32c(data: bytes) -> bytes:
    return struct.pack("<I", _masked(int(crc32c(data))))


def intact(data: bytes, starts: Ints, lengths: Ints) -> Mask:
    """Whether each payload is followed by its checksum."""
    ends = starts + lengths
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    computed = np.array([crc32c(data[start:end]) for start, end in spans], dtype=np.int64)
    octets = np.frombuffer(data, np.uint8)[ends[:, None] + np.arange(CHECKSUM_BYTES)]
    sound: Mask = _masked(computed) == octets.view("<u4")[:, 0]
    return sound


def _masked(crc: _Checksums) -> _Checksums:
    """TensorFlow rotates a checksum and adds a constant, since payloads can hold checksums too."""
    return ((crc >> 15 | crc << 17) + _MASK) & _32_BITS
