"""The checksum of tfevents records."""

import struct

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

CHECKSUM_BYTES = 4
# Any bytes, followed by their plain checksum, have this checksum.
RESIDUE = 0x48674BC7
# After bytes whose checksum is RESIDUE, these twelve bring it back to that of no bytes at all.
RESET = bytes.fromhex("a7386321 00000000 00000000")
_MASK = 0xA282EAD8
_32_BITS = 0xFFFFFFFF


def masked_crc32c(data: bytes) -> bytes:
    """TensorFlow rotates a checksum and adds a constant, since payloads can hold checksums too."""
    crc = int(crc32c(data))
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _MASK) & _32_BITS)


def unmasked(checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
    rotated = checksums - np.uint32(_MASK)
    return (rotated << 15 | rotated >> 17).astype(np.uint32)
