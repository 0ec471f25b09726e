"""Lines to a stream: in colour on a terminal, and in ASCII where the encoding has no more."""

import locale
import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from tsmon.text.lines import Line, line
from tsmon.text.safe import to_ascii

# The terminal's own sixteen colours, which suit its background.
_CODES = {
    "bold": "1",
    "dim": "2",
    "faint": "2",
    "error": "31",
    "warning": "33",
    "note": "34",
    "good": "32",
}
_CODES |= {"accent": "36"} | {
    f"series{n}": code for n, code in enumerate(("36", "33", "35", "32", "34", "31", "39", "95"))
}


def is_unicode(stream: TextIO) -> bool:
    """Under `LC_ALL=C` Python still writes UTF-8, but a terminal is then not expected to show it."""
    encodings = [stream.encoding or "", *([locale.getencoding()] if stream.isatty() else [])]
    return all(encoding.lower().startswith("utf") for encoding in encodings)


def terminal_width() -> int | None:
    """None if the output goes to a file or a pipe, where nothing should be cut."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def write(lines: Iterable[Line], stream: TextIO | None = None, ascii_only: bool = False) -> None:
    stream = stream or sys.stdout
    coloured = (
        stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    ascii_only |= not is_unicode(stream)
    for spans in lines:
        pieces = []
        for text, style in spans:
            codes = (
                ";".join(_CODES[word] for word in style.split() if word in _CODES)
                if coloured
                else ""
            )
            pieces.append(f"\x1b[{codes}m{text}\x1b[0m" if codes else text)
        text = "".join(pieces).rstrip()
        stream.write(f"{to_ascii(text) if ascii_only else text}\n")
    stream.flush()


def say(message: str) -> None:
    """A message for the person, on stderr."""
    write([line(f"tsmon: {message}")], sys.stderr)
