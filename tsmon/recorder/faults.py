"""No fault of the recorder may reach the job. Each kind is said once."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

_said: set[str] = set()


def warn(what: str, why: object) -> None:
    if what not in _said:
        _said.add(what)
        with contextlib.suppress(Exception):  # stderr may be closed, or on the same full disk.
            print(f"\ntsmon: {what}: {why}. Training goes on.", file=sys.stderr, flush=True)


@contextlib.contextmanager
def guarded(what: str = "the recorder has failed") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(what, f"{type(error).__name__}: {error}")
