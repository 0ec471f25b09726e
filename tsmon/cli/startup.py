"""What makes the start quicker."""

import contextlib
import gc
import os
from collections.abc import Iterator
from importlib import import_module


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For large imports, which make many objects and no garbage.

    Not searching them for garbage saves 3% of the CPU time of `check`, and 7% of the app's start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next collection would search them all the same.
        gc.enable()


def import_numpy_without_threads() -> None:
    """OpenBLAS would start a thread for each core, which tsmon never uses."""
    if "OPENBLAS_NUM_THREADS" in os.environ:
        return
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with collector_paused():
        import_module("numpy")
    del os.environ["OPENBLAS_NUM_THREADS"]  # An --exec command must not inherit it.
