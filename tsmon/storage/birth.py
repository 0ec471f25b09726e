"""When a folder was made. Linux tells that through `statx`, which Python's `os` lacks."""

import ctypes
import os
import struct
from functools import cache
from pathlib import Path

_CURRENT_FOLDER = -100  # AT_FDCWD
_BIRTH_TIME = 0x800  # STATX_BTIME
# Of `struct statx`: the mask of the fields that were filled in, and the seconds of the birth.
_STATX = struct.Struct("I76xq168x")


def born_at(path: Path) -> int | None:
    """Return the Unix second in which a path was made, or None if the system does not tell."""
    statx = getattr(_libc(), "statx", None)
    answer = ctypes.create_string_buffer(_STATX.size)
    if statx is None or statx(_CURRENT_FOLDER, os.fsencode(path), 0, _BIRTH_TIME, answer):
        return None
    filled, seconds = _STATX.unpack(answer.raw)
    return int(seconds) if filled & _BIRTH_TIME else None


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
