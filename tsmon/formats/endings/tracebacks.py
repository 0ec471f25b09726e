"""Finds the tracebacks among some lines, whatever prefix each line has and however ranks mix."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

TRACEBACK = "Traceback (most recent call last)"

# As Python prints a frame, and as rich does in its box.
_FRAME = re.compile(r'File "([^"]+)", line \d+(?:, in (\S+))?|│ (\S+):\d+ in (\S+)')
_FRAME_PREFIX = re.compile(r'(.{1,200}?)(?:  File "|╭─|│ \S+:\d+ in )')
_NUMBER = re.compile(r" *\d+")
_MOST_PREFIXES = 32
# Within a prefix: `[rank0]`, `[default0]`, srun's ` 0:` or pdsh's `node1:`.
_WRITER = re.compile(r"\[(?:rank|default)\d+\]|^ *[\w.-]+:(?= |$)")
_PLAINLY_AN_EXCEPTION = re.compile(
    r"[\w.<>]*(?:Error|Exception|KeyboardInterrupt|SystemExit|StopIteration)(?::|$)"
)
# Any class can be one. `wandb:`, `INFO:` and `UserWarning:` begin other programs' lines.
_MAYBE_AN_EXCEPTION = re.compile(
    r"(?:(?:[a-z_][\w<>]*\.)+[A-Za-z_]\w*|_?[A-Z][a-z0-9]+[A-Z]\w*)(?<!Warning)(?<!\.py)(?:: |:?$)"
)
_CHAINS = ("During handling of the above exception", "The above exception was the direct cause")
# How a DataLoader hands on the exception of one of its workers.
_ORIGINAL = f"Original {TRACEBACK}"


class ConsoleLine(NamedTuple):
    writer: str
    """The rank or host that its prefix names, if any."""
    text: str
    """Without the prefix."""


class TracebackFrame(NamedTuple):
    file: str
    function: str


@dataclass
class Traceback:
    """One traceback, together with the chained exceptions that led to it."""

    place: int
    """The index of its first line."""
    lead: str
    """The line before it, which can say that it is harmless."""
    frames: list[TracebackFrame] = field(default_factory=list)
    exceptions: list[str] = field(default_factory=list)
    """The first raised first."""
    is_cut: bool = True
    """Its last exception has not been named."""


def without_prefixes(lines: Sequence[str]) -> list[ConsoleLine]:
    """Return the lines with the prefix of a rank, a host or a time stamp split off.

    The prefixes are learnt from the frames, since a frame is never glued to other text.
    """
    prefixes: dict[str, None] = {}
    for line in lines:
        found = _FRAME_PREFIX.match(line) if "File" in line or "│" in line else None
        before = found[1] if found else line.partition(TRACEBACK)[0] * (TRACEBACK in line)
        if before.strip() and not before.endswith(("Original ", "─ ")):
            prefixes[_pattern_of(before)] = None
        if len(prefixes) == _MOST_PREFIXES:
            break
    prefix = re.compile("|".join([*sorted(prefixes, key=len, reverse=True), ""]))
    ends = (found.end() if (found := prefix.match(line)) else 0 for line in lines)
    return [
        ConsoleLine("".join(_WRITER.findall(line[:end])).strip(), line[end:])
        for line, end in zip(lines, ends, strict=True)
    ]


def _pattern_of(prefix: str) -> str:
    """Return a pattern for a prefix with any numbers, since times and ranks vary in those alone."""
    words = prefix[:200].rstrip(" ")
    padding = len(prefix[:200]) - len(words)
    return r" *+\d++".join(map(re.escape, _NUMBER.split(words))) + f" {{0,{padding}}}"


def tracebacks(lines: Iterable[ConsoleLine]) -> list[Traceback]:
    """Return the tracebacks among some lines, in the order in which they begin."""
    reader = _Reader()
    for place, line in enumerate(lines):
        reader.take(place, line)
    return reader.found


@dataclass
class _Writer:
    """What one rank is in the middle of. Ranks with no prefix cannot be told apart."""

    traceback: Traceback | None = None
    previous: str = ""
    is_chaining: bool = False


class _Reader:
    """Builds tracebacks from lines, following each rank by itself."""

    def __init__(self) -> None:
        self.found: list[Traceback] = []
        self._writers: dict[str, _Writer] = {}
        self._previous = ""

    def take(self, place: int, line: ConsoleLine) -> None:
        writer, text = self._writers.setdefault(line.writer, _Writer()), line.text
        if TRACEBACK in text:
            self._begin(writer, place, is_original=_ORIGINAL in text)
        elif frame := _FRAME.search(text):
            self._add_frame(
                writer, TracebackFrame(frame[1] or frame[3], frame[2] or frame[4] or "")
            )
        elif any(words in text for words in _CHAINS):
            writer.is_chaining = True
        elif writer.traceback:
            _add_text(writer.traceback, text, writer.previous)
        if text:
            writer.previous = self._previous = text

    def _begin(self, writer: _Writer, place: int, *, is_original: bool) -> None:
        """Open a traceback at its first line, or go on with the one that it is chained to."""
        current = writer.traceback
        if current and (writer.is_chaining or is_original):
            current.is_cut = True
        elif not (current and current.is_cut and _is_indented(writer.previous)):
            writer.traceback = Traceback(place, self._previous)
            self.found.append(writer.traceback)
        writer.is_chaining = False

    def _add_frame(self, writer: _Writer, frame: TracebackFrame) -> None:
        """Add a frame to the writer's unfinished traceback, or to one that has just begun."""
        is_open = writer.traceback is not None and writer.traceback.is_cut
        has_just_begun = bool(self.found) and self.found[-1].is_cut and not self.found[-1].frames
        if has_just_begun and not is_open:  # A first line that is glued to a bar has no prefix.
            writer.traceback = self.found[-1]
        if writer.traceback and writer.traceback.is_cut:
            writer.traceback.frames.append(frame)


def _add_text(traceback: Traceback, text: str, previous: str) -> None:
    """Take a line that is no frame as a traceback's exception, if it looks like one."""
    if not traceback.is_cut:
        if previous == traceback.exceptions[-1] and previous.endswith(":"):
            # The message begins on the next line.
            traceback.exceptions[-1] += f" {text.strip()}".rstrip()
    elif _PLAINLY_AN_EXCEPTION.match(text) or (
        _is_indented(previous) and _MAYBE_AN_EXCEPTION.match(text)
    ):
        traceback.exceptions.append(text)
        traceback.is_cut = False


def _is_indented(text: str) -> bool:
    return text.startswith((" ", "╰"))
