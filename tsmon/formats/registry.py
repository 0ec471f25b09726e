"""Which file names are logs that grow, and which parser reads each."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from tsmon.formats.console import ConsoleParser
from tsmon.formats.feed import Parser
from tsmon.formats.jsonl import JsonlParser
from tsmon.formats.tfevents import EventsParser


class LogFormat(NamedTuple):
    parser: type[Parser]
    names: tuple[str, ...]
    """What such files are called in a folder."""
    starts_like: Callable[[bytes], bool]
    """Recognises one that was given as a PATH under any name."""
    text: bool = True


LOG_FORMATS = (
    LogFormat(EventsParser, ("events.out.tfevents.*",), lambda start: b"brain.Event" in start[:64], text=False),
    LogFormat(JsonlParser, ("trainer_log.jsonl", "logging.jsonl"), lambda start: b'\n{"' in b"\n" + start[:4096]),
    LogFormat(ConsoleParser, ("*.log", "*.out", "*.err", "running_log.txt"), lambda start: True),
)


def format_by_name(name: str) -> LogFormat | None:
    return next((known for known in LOG_FORMATS if any(fnmatchcase(name, glob) for glob in known.names)), None)


def format_by_content(start: bytes) -> LogFormat:
    return next(known for known in LOG_FORMATS if known.starts_like(start))
