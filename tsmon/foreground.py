"""Lets a key go first. All threads share one interpreter lock, so those that read and judge step aside for it."""

import threading
import time

# Counted from the first key that is not yet answered, so that a held key cannot stop the reading.
LONGEST_SECONDS = 0.15

_free = threading.Event()
_free.set()
_until = 0.0


def claim() -> None:
    """A key or a click has come."""
    global _until
    if _free.is_set():
        _until = time.monotonic() + LONGEST_SECONDS
        _free.clear()


def release() -> None:
    """The screen shows its answer."""
    _free.set()


def give_way() -> None:
    """Called by background work between its pieces."""
    _free.wait(max(0.0, _until - time.monotonic()))
