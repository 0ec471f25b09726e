"""Keeps freed memory from piling up in the process."""

import ctypes
import gc

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def share_one_heap() -> None:
    """Have all threads that start later allocate from one heap.

    glibc gives each its own, and what one thread has freed is then of no use to the others.
    """
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):  # Only glibc has it.
        set_option(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Collect garbage, and have glibc give its free memory back.

    Each update frees arrays a little shorter than those it makes, and glibc keeps the holes.
    """
    gc.collect()  # Quick, since all that the start has made is frozen.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)
