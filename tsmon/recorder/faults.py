"""Keeps the recorder's own faults from reaching the job, and warns of each kind once."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from .secrets import mask_secrets

_said: set[str] = set()


def warn(what: str, why: str) -> None:
    """Print a warning on the job's stderr, unless one about `what` was printed before."""
    if what not in _said:
        _said.add(what)
        with contextlib.suppress(Exception):  # stderr may be closed, or on the same full disk.
            warning = f"\ntsmon: {what}: {mask_secrets(why)}. Training goes on."
            print(warning, file=sys.stderr, flush=True)


@contextlib.contextmanager
def guarded(what: str = "the recorder has failed") -> Iterator[None]:
    """Turn any exception in the block into a warning."""
    try:
        yield
    except Exception as error:
        warn(what, f"{type(error).__name__}: {error}")
