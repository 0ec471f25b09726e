"""Where `plot -o` and `report -o` write: to stdout, a new file, or an earlier one of their own."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from tsmon.output.console import say
from tsmon.settings import UsageError
from tsmon.storage.atomic import write_atomically
from tsmon.text.numbers import size

STDOUT = "-"
# tsmon's mark lies within so many bytes of the start or the end of a file.
_END_BYTES = 1024


def ending_of(name: str) -> str:
    """Return the ending of a file's name in lower case, such as `.svg`."""
    return Path(name).suffix.lower()


def require_writable(name: str, kind: str, is_earlier: Callable[[bytes], bool]) -> None:
    """Raise UsageError unless a file is new, empty, or an earlier one of this kind.

    `is_earlier` tells the last from the first and last bytes of the file.
    """
    if name == STDOUT:
        return
    if not os.path.exists(name):
        if not os.path.isdir(os.path.dirname(name) or "."):
            raise UsageError(f"{name}: its folder does not exist")
        return
    if not os.path.isfile(name):  # Renaming a file over a device or a pipe would destroy that.
        raise UsageError(f"{name}: not a plain file; give the name of a new one")
    with open(name, "rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(len(head), os.path.getsize(name) - _END_BYTES))
        ends = head + file.read(_END_BYTES)
    if ends and not is_earlier(ends):
        raise UsageError(
            f"{name}: exists and is not a tsmon {kind}, so it is not overwritten; remove it, or "
            "give another name"
        )


def deliver(name: str, content: bytes, summary: str) -> None:
    """Write a whole file and say so, or write its content to stdout. Raises UsageError."""
    if name == STDOUT:
        sys.stdout.buffer.write(content)
        return
    try:
        write_atomically(Path(os.path.realpath(name)), content)
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    say(f"wrote {name}: {summary}, {size(len(content))}")
