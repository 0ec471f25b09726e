"""The pieces of a console log: the Trainer's dicts, progress bars, tracebacks, and the text that a person would see."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from tsmon import limits
from tsmon.formats.arguments import mask_secrets
from tsmon.formats.entries import to_number

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,500}(?:\x07|\x1b\\))")
_TOKEN = re.compile(r"""\s*('[^']*'|"[^"]*"|[{}\[\]:,]|[\w.]+\([^()]*\)|[^\s{}\[\]:,'"]+)""")
_FLAT_DICT = re.compile(r"\{(?:'[\w/.@-]++': ('?)[-+.0-9aefin]++\1(?:, (?=')|(?=\})))+\}")
_BAR = re.compile(
    rb"\| (\d{1,15})/(\d{1,15}) \[(?:(\d{1,5}):)?(\d\d):(\d\d)<[^\]\r\n]{0,200}\](\x1b?\[A)?"
)
# The Trainer's bar has no description. A launcher may put the rank in front.
_PLAIN_BAR_START = re.compile(rb"(?:\A|[\r\n\]]|\\r|\[A|(?:\A|\n)\d+:) *\d{1,3}%\|[^|]*\Z")
_WIDEST_BAR = 8192
_TRAINER_KEYS = {"loss", "learning_rate", "train_runtime", "objective/kl"}

_RANK = re.compile(r"^(?:\[(?:rank|default)\d+\]: ?|\d+: )+")
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?::|$)")
_FRAME = re.compile(rb'", line \d+, in (\S+)')
_LONGEST_QUOTE = 240
_HARMLESS = re.compile(r"Exception ignored|Logging error|Exception in thread")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_LAUNCHER = re.compile(
    r"ChildFailedError|CalledProcessError|ProcessExitedException|ProcessRaisedException"
)
END_BYTES = 96 * 1024
KILLS = (
    *(
        b"*** JOB ",
        b"*** STEP ",
        b"oom-kill",
        b"oom_kill",
        b"=>> PBS: job killed",
        b"TERM_RUNLIMIT",
        b"TERM_MEMLIMIT",
    ),
    *(b"OutOfMemoryError: ", b"Segmentation fault", b" Killed  ", b"\nKilled\n"),
    b"Watchdog caught collective",
)


class Bar(NamedTuple):
    step: int
    total: int
    seconds: int
    start: int
    """Where its counter begins in the text."""


def training_bars(text: bytes, start: int, end: int) -> Iterator[Bar]:
    """The bars in a stretch of text that could be the Trainer's: with no description, and not drawn below another."""
    for found in _BAR.finditer(text, max(start, 0), end):
        step, total, hours, minutes, seconds, below = found.groups(b"")
        at = found.start()
        percent = text.rfind(b"%|", max(0, at - _WIDEST_BAR), at)
        if not below and percent >= 0 and _is_plain(text[max(0, percent - 12) : at]):
            yield Bar(
                int(step), int(total), int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds), at
            )


def first_bar(text: bytes, start: int, end: int) -> Bar | None:
    return next(training_bars(text, start, end), None)


@lru_cache(maxsize=64)
def _is_plain(opening: bytes) -> bool:
    return bool(_PLAIN_BAR_START.search(opening))


def parse_entry(text: str) -> tuple[dict[str, Any], int] | None:
    """Read the dict that `text` starts with, if it is a Trainer's, and give its length. Nothing is evaluated."""
    if parsed := _flat_dict(text):
        numbers = frozenset(parsed[0])
    elif parsed := _any_dict(text):
        numbers = frozenset(key for key, value in parsed[0].items() if isinstance(value, float))
    return parsed if parsed and _are_trainers(numbers) else None


def _flat_dict(text: str) -> tuple[dict[str, Any], int] | None:
    """What `_any_dict` gives, several times sooner, for the usual dict of plain numbers."""
    if not (found := _FLAT_DICT.match(text)):
        return None
    parts = found[0][1:-1].replace("'", "").replace(",", ":").split(": ")
    try:
        entry = dict(zip(parts[::2], map(float, parts[1::2]), strict=True))
    except ValueError:
        return None
    return (entry, found.end()) if 2 * len(entry) == len(parts) else None


def _any_dict(text: str) -> tuple[dict[str, Any], int] | None:
    stack: list[dict[str, Any] | None] = []  # None stands for a list, whose items are skipped.
    key: str | None = None
    position = 0
    while (found := _TOKEN.match(text, position)) and len(stack) <= limits.NESTING:
        token, position = found[1], found.end()
        top = stack[-1] if stack else None
        if token in ("{", "["):
            stack.append({} if token == "{" else None)
            if top is not None and key is not None:
                top[key] = stack[-1]
            key = None
        elif token in ("}", "]"):
            if len(stack) <= 1:
                return (top, position) if top is not None else None
            stack.pop()
        elif token == ",":
            key = None
        elif token != ":" and top is not None:
            if key is None:
                key = token.strip("'\"")
            elif key not in top:
                value = token.strip("'\"")
                top[key] = number if (number := to_number(value)) is not None else value
    return None


@lru_cache(maxsize=16)
def _are_trainers(numbers: frozenset[str]) -> bool:
    """Whether an entry that has numbers for these keys is a Trainer's."""
    if not numbers & {"epoch", "step"}:
        return "loss" in numbers and bool(numbers & {"learning_rate", "grad_norm"})
    return bool(numbers & _TRAINER_KEYS) or any(key.startswith("eval_") for key in numbers)


def visible_lines(text: bytes) -> list[str]:
    """The text as a terminal would have left it: no escapes, and only the last drawing of each bar."""
    lines: list[str] = []
    after_bar = False
    for piece in re.split(r"[\r\n]+|(?<=[ts/]\])(?=[^\s\x1b\[])", text.decode(errors="replace")):
        if not (piece := _ESCAPE.sub("", piece).rstrip().expandtabs()):
            continue
        is_bar = "%|" in piece
        if after_bar and (is_bar or piece.startswith("{'")):
            lines.pop()
        lines.append(mask_secrets(piece[:2000]))
        after_bar = is_bar
    return lines


@lru_cache(maxsize=2)
def last_lines(end: bytes) -> tuple[str, ...]:
    """The visible lines in the last `END_BYTES` of a log, but for the first if that may be cut."""
    return tuple(visible_lines(end)[int(len(end) == END_BYTES) :][-500:])


def find_exception(text: bytes) -> str | None:
    """The exception of the first traceback that ended a process: under a launcher, the first rank's own."""
    lines = visible_lines(text)
    found: list[str] = []
    for index, line in enumerate(lines):
        if "Traceback (most recent call last)" not in line or _HARMLESS.search(
            " ".join(lines[index - 1 : index])
        ):
            continue
        rank = prefix[0] if (prefix := _RANK.match(line)) else ""
        own = [later[len(rank) :] for later in lines[index + 1 :] if later.startswith(rank)]
        if own and "in _run_finalizers" in own[0]:  # multiprocessing, cleaning up on NFS.
            continue
        ends = [at for at, later in enumerate(own) if _EXCEPTION.match(later)]
        if ends and not any(later.startswith(_CHAINED) for later in own[ends[0] + 1 : ends[0] + 4]):
            exception = own[ends[0] : ends[0] + (2 if own[ends[0]].endswith(":") else 1)]
            found.append(" ".join(part.strip() for part in exception))
            if not _LAUNCHER.search(found[-1]):
                return _brief(found[-1])
    killed = next(
        (line for line in lines if any(mark.decode() in f"\n{line}\n" for mark in KILLS)), None
    )
    signal = next(
        (line.strip() for line in lines if re.search(r"Signal \d+ \(SIG\w+\) received", line)), None
    )
    return next((_brief(cause) for cause in (killed, signal, *found) if cause), None)


def may_be_caught(text: bytes) -> bool:
    """A traceback begins where its exception was caught, so a fatal one passes through the script or the Trainer."""
    frames = _FRAME.findall(text)
    fatal = any(name in (b"<module>", b"main") or b"train" in name for name in frames)
    return bool(frames) and not fatal and not any(mark in text for mark in KILLS)


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]}…"
