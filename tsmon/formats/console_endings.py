"""How a job ended, from the text after a traceback's start or a scheduler's kill."""

import re
from collections.abc import Iterator

from tsmon.formats.console_text import visible_lines
from tsmon.model.evidence import Crash, Ending, Interruption

TRACEBACK = "Traceback (most recent call last)"
KILLS = (
    *(b"*** JOB ", b"*** STEP ", b"oom-kill", b"oom_kill"),  # Slurm
    *(b"=>> PBS: job killed", b"TERM_RUNLIMIT", b"TERM_MEMLIMIT"),  # PBS and LSF
    *(b"Segmentation fault", b" Killed  ", b"\nKilled\n"),  # The shell
    *(b"OutOfMemoryError: ", b"Watchdog caught collective"),  # torch
)
"""Texts that tell of a death with or without a traceback."""

_RANK = re.compile(r"^(?:\[(?:rank|default)\d+\]: ?|\d+: )+")
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?::|$)")
_FRAME = re.compile(rb'", line \d+, in (\S+)')
_HARMLESS = re.compile(r"Exception ignored|Logging error|Exception in thread")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
# A launcher reports that a rank failed. The rank's own exception says why.
_LAUNCHER = re.compile(
    r"ChildFailedError|CalledProcessError|ProcessExitedException|ProcessRaisedException"
)
_SIGNAL = re.compile(r"Signal \d+ \(SIG\w+\) received")
_CHAIN_LINES = 3
_LONGEST_QUOTE = 240


def find_ending(text: bytes) -> Ending | None:
    cause = _cause(visible_lines(text))
    if cause is None:
        return None
    if cause.startswith("KeyboardInterrupt"):
        return Interruption()
    return Crash(_brief(cause), _may_be_caught(text))


def _cause(lines: list[str]) -> str | None:
    """A rank's own exception, else a kill, else a signal, else the launcher's exception."""
    from_launchers = []
    for exception in _fatal_exceptions(lines):
        if not _LAUNCHER.search(exception):
            return exception
        from_launchers.append(exception)
    kills = [line for line in lines if _tells_of_a_kill(f"\n{line}\n".encode())]
    signals = [line.strip() for line in lines if _SIGNAL.search(line)]
    return next(iter(kills + signals + from_launchers), None)


def _fatal_exceptions(lines: list[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        if TRACEBACK not in line:
            continue
        if index and _HARMLESS.search(lines[index - 1]):
            continue
        # Ranks write their tracebacks at the same time, so their lines are mixed.
        prefix = _RANK.match(line)
        rank = prefix[0] if prefix else ""
        own = [later[len(rank) :] for later in lines[index + 1 :] if later.startswith(rank)]
        if exception := _exception_of(own):
            yield exception


def _exception_of(traceback: list[str]) -> str | None:
    """None if it is cut short or harmless, or if it only led to another."""
    if traceback and "in _run_finalizers" in traceback[0]:  # multiprocessing, cleaning up on NFS.
        return None
    end = next((at for at, line in enumerate(traceback) if _EXCEPTION.match(line)), None)
    if end is None:
        return None
    exception, *following = traceback[end : end + 1 + _CHAIN_LINES]
    if any(line.startswith(_CHAINED) for line in following):
        return None
    if exception.endswith(":") and following:  # The message begins on the next line.
        return f"{exception} {following[0].strip()}"
    return exception


def _may_be_caught(text: bytes) -> bool:
    """A traceback begins where it was caught, so a fatal one passes the script or the Trainer."""
    functions = _FRAME.findall(text)
    is_fatal = any(name in (b"<module>", b"main") or b"train" in name for name in functions)
    return bool(functions) and not is_fatal and not _tells_of_a_kill(text)


def _tells_of_a_kill(text: bytes) -> bool:
    return any(mark in text for mark in KILLS)


def _brief(text: str) -> str:
    if len(text) <= _LONGEST_QUOTE:
        return text
    whole_words, _, _ = text[:_LONGEST_QUOTE].rpartition(" ")
    return f"{whole_words}…"
