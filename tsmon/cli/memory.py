"""Keeps the process's memory close to its data, without making a key wait for that."""

import contextlib
import gc
import threading
import time

_START_SECONDS = 3
_ROUND_SECONDS = 10
_SAMPLE_SECONDS = 0.5
_BUSY_SHARE = 0.2
_IDLE_SHARE = 0.01
_PATIENCE_SECONDS = 30
_NEVER = 1 << 30


def keep_tidy() -> None:
    """Take over the garbage collector. Starting up makes many objects and no garbage, so it rests at first."""
    gc.disable()
    threading.Thread(target=_run, name="tsmon-memory", daemon=True).start()


def _run() -> None:
    time.sleep(_START_SECONDS)
    # A full collection stops all threads for as long as it takes to visit every object. So the modules are left out of
    # it, and it is put off to a quiet moment. The young generations are collected as usual.
    gc.freeze()
    young, middle, usual = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    gc.enable()
    while True:
        before = time.process_time()
        time.sleep(_ROUND_SECONDS)
        if gc.get_count()[2] > usual:
            _await_quiet()
            gc.collect()
        if time.process_time() - before > _IDLE_SHARE * _ROUND_SECONDS:
            _return_free_pages()


def _await_quiet() -> None:
    for _ in range(int(_PATIENCE_SECONDS / _SAMPLE_SECONDS)):
        before = time.process_time()
        time.sleep(_SAMPLE_SECONDS)
        if time.process_time() - before < _BUSY_SHARE * _SAMPLE_SECONDS:
            return


def _return_free_pages() -> None:
    """Each update frees arrays a little shorter than those it makes, and glibc would keep the holes."""
    import ctypes

    with contextlib.suppress(OSError, AttributeError):  # Another C library.
        ctypes.CDLL(None).malloc_trim(0)
