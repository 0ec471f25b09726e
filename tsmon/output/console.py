"""Writes lines to a stream: in colour on a terminal, and in ASCII if the encoding needs that."""

import locale
import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from tsmon.text.lines import Line, line, plain
from tsmon.text.safe import to_ascii

# In rich's words. These are of the terminal's own sixteen colours, which suit its background.
_STYLES = {
    "bold": "bold",
    "dim": "dim",
    "faint": "dim",
    "error": "red",
    "warning": "yellow",
    "note": "blue",
    "good": "green",
    "accent": "cyan",
    "series0": "cyan",
    "series1": "magenta",
    "series2": "default",
    "series3": "bright_blue",
    "series4": "bright_cyan",
    "series5": "bright_magenta",
    "series6": "blue",
    "series7": "bright_black",
}


def is_unicode(stream: TextIO) -> bool:
    """Return whether a stream, and the terminal behind it, can show any character."""
    encodings = [stream.encoding or ""]
    if stream.isatty():
        # Under `LC_ALL=C` Python still writes UTF-8, but the terminal is not expected to show it.
        encodings.append(locale.getencoding())
    return all(encoding.lower().startswith("utf") for encoding in encodings)


def has_terminal() -> bool:
    """Return whether stdin, stdout and stderr are all a terminal."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def terminal_width() -> int | None:
    """Return the terminal's columns, or None for a file or a pipe, where nothing is cut."""
    if not sys.stdout.isatty():
        return None
    return shutil.get_terminal_size().columns


def write(lines: Iterable[Line], *, ascii_only: bool = False) -> None:
    """Print a command's output on stdout."""
    ascii_only = ascii_only or not is_unicode(sys.stdout)
    if _wants_colour(sys.stdout):
        _write_in_colour(lines, sys.stdout, ascii_only=ascii_only)
    else:
        _write_plainly(lines, sys.stdout, ascii_only=ascii_only)


def say(message: str) -> None:
    """Print a message for the user on stderr."""
    _write_plainly([line(f"tsmon: {message}")], sys.stderr, ascii_only=not is_unicode(sys.stderr))


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return stream.isatty()


def _write_plainly(lines: Iterable[Line], stream: TextIO, *, ascii_only: bool) -> None:
    """Write lines with no styles.

    rich is not used, since it turns a broken pipe into exit status 1, which here means a finding.
    """
    for spans in lines:
        text = plain(spans).rstrip()
        if ascii_only:
            text = to_ascii(text)
        stream.write(f"{text}\n")
    stream.flush()


def _write_in_colour(lines: Iterable[Line], terminal: TextIO, *, ascii_only: bool) -> None:
    # Deferred: output to a pipe never needs rich.
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    segments = []
    for spans in lines:
        for text, words in _without_padding(spans):
            style = Style.parse(" ".join(_STYLES.get(word, "") for word in words.split()))
            segments.append(Segment(to_ascii(text) if ascii_only else text, style))
        segments.append(Segment.line())
    # Segments are written as they are: no markup, emoji code or highlighting is looked for in them.
    # The lines are laid out already, so the width only has to be one that rich accepts.
    console = Console(file=terminal, color_system="standard", width=sys.maxsize)
    console.print(Segments(segments), crop=False)


def _without_padding(spans: Line) -> Line:
    """Return a line without the blanks at its end, which could spill over the edge."""
    while spans and not spans[-1].text.strip():
        spans = spans[:-1]
    return spans
