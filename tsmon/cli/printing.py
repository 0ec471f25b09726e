"""Copes with output that cannot be written, as on a full disk or to a closed pipe."""

import contextlib
import os
import sys
from collections.abc import Iterator

from tsmon.output.console import say


def discard_output() -> None:
    """Point stdout at /dev/null, or what is still in its buffer would fail again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say_if_possible(message: str) -> None:
    """Print a message on stderr, unless that cannot be written."""
    with contextlib.suppress(OSError):
        say(message)


class Printing:
    """Decides whether a failure to print ends a follower."""

    def __init__(self, *, is_dispensable: bool) -> None:
        """With `is_dispensable`, the follower has more to do than print, and goes on."""
        self._is_dispensable = is_dispensable
        self._has_failed = False

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Enclose some printing."""
        try:
            yield
        except OSError as error:
            if not self._is_dispensable:
                raise
            if not self._has_failed:
                say_if_possible(f"cannot write the output: {error.strerror}; alerts are still sent")
            self._has_failed = True

    def close(self) -> None:
        """Drop what could not be written, so that it does not change the exit status."""
        if self._has_failed:
            discard_output()
