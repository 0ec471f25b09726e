"""What makes the start quicker."""

import contextlib
import gc
import os
from collections.abc import Iterator
from importlib import import_module


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector for a large import, which makes many objects and no garbage.

    That saves 3% of the CPU time of `check`, and 7% of the app's start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next collection would search them all the same.
        gc.enable()


def import_numpy_without_threads() -> None:
    """Import numpy so that OpenBLAS starts no thread for each core. tsmon never uses them."""
    if "OPENBLAS_NUM_THREADS" in os.environ:
        return
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with collector_paused():
        import_module("numpy")
    del os.environ["OPENBLAS_NUM_THREADS"]  # An --exec command must not inherit it.
