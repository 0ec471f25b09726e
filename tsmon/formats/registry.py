"""Says which files are logs that grow, and which parser reads each."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import NamedTuple

from tsmon.formats.log_parser import Parser
from tsmon.recorder.names import FILE_PATTERN
from tsmon.storage.text import decode


class LogFormat(NamedTuple):
    parser_name: str
    """The module and class of its parser, which is imported when the first such file is met."""
    names: tuple[str, ...]
    """What such files are called in a folder."""
    starts_like: Callable[[bytes], bool]
    """Recognises one that was given as a PATH under any name."""
    is_text: bool = True

    def parser(self, file_name: str) -> Parser:
        """Return a new parser for a file."""
        parser_class: type[Parser] = resolve_name(f"tsmon.formats.{self.parser_name}")
        return parser_class(file_name)


_CONSOLE_NAMES = (
    *("*.log", "*.out", "*.err", "*.log.gz", "*.out.gz", "*.err.gz", "*.stdout", "*.stderr"),
    # Not every `.txt`, since a dataset can have thousands.
    *("log.txt", "logs.txt", "*[._-]log.txt", "*[._-]logs.txt", "log[._-]*.txt"),
    *("out.txt", "err.txt", "stdout.txt", "stderr.txt", "output.txt"),
)
_EVENT_FILE = LogFormat(
    "tfevents.parser:EventsParser",
    ("events.out.tfevents.*",),
    lambda start: b"brain.Event" in start[:64],
    is_text=False,
)
RECORDER_FILE = LogFormat(
    "recorder_file:RecorderParser",
    (FILE_PATTERN,),
    lambda start: decode(start).lstrip().startswith('{"type": "start"'),
)
_JSONL_LOG = LogFormat(
    "jsonl:JsonlParser",
    ("trainer_log.jsonl", "logging.jsonl"),
    lambda start: decode(start).lstrip().startswith('{"'),
)
CONSOLE_LOG = LogFormat("console.parser:ConsoleParser", _CONSOLE_NAMES, lambda start: True)
# The console log is last, since any text could be one.
LOG_FORMATS = (_EVENT_FILE, RECORDER_FILE, _JSONL_LOG, CONSOLE_LOG)
_PATTERNS = {
    known: re.compile("|".join(map(fnmatch.translate, known.names))) for known in LOG_FORMATS
}
_NOTEBOOK = re.compile(r'\s*\{\s*"(?:cells|nbformat|metadata)"\s*:')
# How the files of a job's stdout and stderr end. Of two that could share one, the first has it.
_STREAM_ENDINGS = (
    *(("out.log", "err.log"), ("output.log", "error.log"), ("out.txt", "err.txt")),
    *((".out", ".err"), (".log", ".err"), (".stdout", ".stderr")),
)


def error_names(output: str) -> list[str]:
    """Return the names that a job's stderr can have, given the name of its stdout."""
    return _renamed(output, _STREAM_ENDINGS)


def output_names(errors: str) -> list[str]:
    """Return the names that a job's stdout can have, given the name of its stderr."""
    return _renamed(errors, [(new, old) for old, new in _STREAM_ENDINGS])


def _renamed(name: str, endings: Iterable[tuple[str, str]]) -> list[str]:
    """Return a name with each ending that fits it exchanged. A `.gz` stays."""
    plain = name.removesuffix(".gz")
    fitting = ((old, new) for old, new in endings if plain.endswith(old))
    return [plain.removesuffix(old) + new + name[len(plain) :] for old, new in fitting]


def format_by_name(name: str) -> LogFormat | None:
    return next((known for known, pattern in _PATTERNS.items() if pattern.match(name)), None)


def format_by_content(name: str, start: bytes) -> LogFormat:
    """Return the format of a file that was given as a PATH, under any name."""
    named = format_by_name(name)
    if named and named is not CONSOLE_LOG:
        return named
    found = next(known for known in LOG_FORMATS if known.starts_like(start))
    if found is CONSOLE_LOG and name.endswith(".jsonl"):  # It may have a preamble.
        return _JSONL_LOG
    return found


def is_state(name: str, start: bytes) -> bool:
    """Return whether a file that was given as a PATH is a Trainer's state, and not a log."""
    text = decode(start)
    has_an_object_a_line = f"\n{text}".count('\n{"') > 1
    if has_an_object_a_line:
        return False
    return name.endswith(".json") or '"log_history"' in text


def is_notebook(start: bytes) -> bool:
    """Return whether a file begins like a saved Jupyter notebook."""
    return _NOTEBOOK.match(decode(start)) is not None
