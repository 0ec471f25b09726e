"""Knows the lines with which a scheduler, a launcher, a shell or a library tells of a job's end."""

import re
from enum import IntEnum
from typing import NamedTuple


class Weight(IntEnum):
    """How near a line or traceback is to the first cause. Of equal ones, the earliest counts."""

    CAUSE = 0
    """A rank's own exception, or a scheduler's word that memory ran out."""
    EXTERNAL_KILL = 1
    """What has ended a process from outside, or in native code."""
    AFTERMATH = 2
    """What a process meets once another has died, and tracebacks that may not be the cause."""
    SIGNAL = 3
    """A signal that a launcher or a library sends after something else went wrong."""
    EXIT = 4
    """A launcher's word that a rank has failed."""


class EndingPattern(NamedTuple):
    keywords: tuple[bytes, ...]
    """Every such line has one of these, which are sought at memory speed."""
    regex: str
    """Matches the part of the line that is worth quoting."""
    weight: Weight


_SIGNALS = (
    *("Killed", "Segmentation fault", "Bus error", "Illegal instruction", "Aborted"),
    *("Floating point exception", "Hangup"),
)
# A shell names the signal alone, or after the process id and before the command.
_BY_A_SHELL = r"^(?:.*(?:[\]:|+]|\d|\dZ) +|\[\w+\]:)?(?:{})(?: +\(core dumped\))?(?:$| {{2,}}{})"
_TRAINING_COMMAND = r".*(?:python|torchrun|accelerate|deepspeed|srun|train).*"
_CANCELLED = re.compile(r"\*\*\* (?:JOB|STEP) \d")

TERMINATED = EndingPattern(
    (b"Terminated",), _BY_A_SHELL.format("Terminated", _TRAINING_COMMAND), Weight.SIGNAL
)
SAVED_ON_SIGNAL = EndingPattern(
    (b"Saving JIT checkpoint",), r"Saving JIT checkpoint.*", Weight.SIGNAL
)
PRUNED = EndingPattern((b" pruned.",), r"\bTrial \d+ pruned\.", Weight.CAUSE)
PATTERNS = (
    # Schedulers
    EndingPattern((b"*** JOB ", b"*** STEP "), f"^.*{_CANCELLED.pattern}.*", Weight.EXTERNAL_KILL),
    EndingPattern((b"oom-kill", b"oom_kill"), r"^.*\boom[-_]kill\b.*", Weight.CAUSE),
    EndingPattern((b"srun: error: ",), r"srun: error: .*: Out Of Memory", Weight.EXTERNAL_KILL),
    EndingPattern((b"srun: error: ",), r"srun: error: .*: Exited with exit code.*", Weight.EXIT),
    EndingPattern((b"PBS: job killed",), r"^.*PBS: job killed.*", Weight.EXTERNAL_KILL),
    EndingPattern(
        (b"TERM_",),
        r"\bTERM_(?:RUNLIMIT|MEMLIMIT|PREEMPT|OWNER|ADMIN|REQUEUE).*",
        Weight.EXTERNAL_KILL,
    ),
    EndingPattern((b"OOMKilled",), r"^.*\bOOMKilled\b(?!.{1,4}false).*", Weight.CAUSE),
    # Launchers
    EndingPattern((b" received by PID",), r"Signal \d+ \(SIG\w+\) received.*", Weight.SIGNAL),
    EndingPattern(
        (b"exits with return code",), r"exits with return code = -?[1-9]\d*", Weight.SIGNAL
    ),
    EndingPattern((b"Main process received",), r"Main process received SIG\w+", Weight.SIGNAL),
    EndingPattern((b" death signal",), r"Received \S+ death signal", Weight.SIGNAL),
    EndingPattern(
        (b"failed (exitcode",), r"failed \(exitcode: -?\d+\) local_rank: \d+", Weight.EXIT
    ),
    # Libraries
    EndingPattern(
        (b"OutOfMemoryError: ",), r"[\w.]{0,20}OutOfMemoryError: .*", Weight.EXTERNAL_KILL
    ),
    EndingPattern((b"Watchdog caught",), r"Watchdog caught collective.*", Weight.EXTERNAL_KILL),
    EndingPattern((b"watchdog got stuck",), r"watchdog got stuck.*", Weight.EXTERNAL_KILL),
    EndingPattern((b"what():",), r"(?<=what\(\):) +\S.*", Weight.EXTERNAL_KILL),
    EndingPattern((b"Fatal Python error",), r"Fatal Python error: .*", Weight.SIGNAL),
    SAVED_ON_SIGNAL,
    PRUNED,
    # Shells
    EndingPattern(
        tuple(name.encode() for name in _SIGNALS),
        _BY_A_SHELL.format("|".join(_SIGNALS), r"\S.*"),
        Weight.SIGNAL,
    ),
    TERMINATED,
)
KEYWORDS = tuple(dict.fromkeys(keyword for pattern in PATTERNS for keyword in pattern.keywords))
_ANY_KEYWORD = re.compile("|".join(re.escape(keyword.decode()) for keyword in KEYWORDS))


class Notice(NamedTuple):
    pattern: EndingPattern
    quote: str


def notice_in(line: str) -> Notice | None:
    """Return the first pattern that a line matches with the words to quote, or None."""
    if not _ANY_KEYWORD.search(line):
        return None
    for pattern in PATTERNS:
        has_keyword = any(keyword.decode() in line for keyword in pattern.keywords)
        if has_keyword and (found := re.search(pattern.regex, line)):
            return Notice(pattern, found[0].strip())
    return None


def is_cancelled(line: str) -> bool:
    """Return whether a line is Slurm's notice that it is ending the job."""
    return bool(_CANCELLED.search(line))
