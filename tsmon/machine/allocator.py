"""Gives freed memory back to the system."""

import ctypes
import gc


def release_free_memory() -> None:
    """Collect garbage, and have glibc give its free memory back.

    Each update frees arrays a little shorter than those it makes, and glibc keeps the holes.
    """
    gc.collect()  # Quick, since all that the start has made is frozen.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)
