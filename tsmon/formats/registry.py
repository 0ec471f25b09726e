"""Which file names are logs that grow, and which parser reads each."""

import fnmatch
import re
from collections.abc import Callable
from typing import NamedTuple

from tsmon.formats.console import ConsoleParser
from tsmon.formats.jsonl import JsonlParser
from tsmon.formats.log_parser import Parser
from tsmon.formats.tfevents import EventsParser


class LogFormat(NamedTuple):
    parser: type[Parser]
    names: tuple[str, ...]
    """What such files are called in a folder."""
    starts_like: Callable[[bytes], bool]
    """Recognises one that was given as a PATH under any name."""
    text: bool = True


LOG_FORMATS = (
    LogFormat(
        EventsParser,
        ("events.out.tfevents.*",),
        lambda start: b"brain.Event" in start[:64],
        text=False,
    ),
    LogFormat(
        JsonlParser,
        ("trainer_log.jsonl", "logging.jsonl"),
        lambda start: start.lstrip().startswith(b'{"'),
    ),
    LogFormat(ConsoleParser, ("*.log", "*.out", "*.err", "running_log.txt"), lambda start: True),
)


_NAMES = [
    (re.compile("|".join(map(fnmatch.translate, known.names))), known) for known in LOG_FORMATS
]


def format_by_name(name: str) -> LogFormat | None:
    return next((known for pattern, known in _NAMES if pattern.match(name)), None)


def format_by_content(name: str, start: bytes) -> LogFormat:
    """The format of a file that was given as a PATH, under any name."""
    named = format_by_name("logging.jsonl" if name.endswith(".jsonl") else name)
    if named and named.parser is not ConsoleParser:
        return named
    start = _narrowed(start)
    return next(known for known in LOG_FORMATS if known.starts_like(start))


def is_state(name: str, start: bytes) -> bool:
    """Whether a file that was given as a PATH is meant to be a Trainer's state, and not a log."""
    start = _narrowed(start)
    if (b"\n" + start).count(b'\n{"') > 1:
        return False
    return name.endswith(".json") or b'"log_history"' in start


def _narrowed(start: bytes) -> bytes:
    """The ASCII of a text in any Unicode encoding."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
