"""Finds how a job ended in the end of its console: the first cause among ranks and launchers."""

import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tsmon.formats.endings import patterns
from tsmon.formats.endings.patterns import Weight
from tsmon.formats.endings.text import visible_lines
from tsmon.formats.endings.tracebacks import (
    TRACEBACK,
    ConsoleLine,
    Traceback,
    TracebackFrame,
    tracebacks,
    without_prefixes,
)
from tsmon.model.evidence import Crash, Ending, Interruption, Pruning, Termination

__all__ = ["TRACEBACK", "find_ending"]

_IGNORED = re.compile(r"Exception ignored|Logging error")
_IN_THE_BACKGROUND = re.compile(r"Exception in thread|(?:Process|Thread) [\w:-]+:$")
_HOOK_FAILED = "Error in sys.excepthook"
_LOGGERS = re.compile(
    r"[/\\](?:wandb|tensorboardX?|mlflow|comet_ml|clearml|neptune|swanlab|aim|dvclive|trackio"
    r"|codecarbon|sentry_sdk)[/\\]"
)
# The frames with which Python begins a thread, a process or its own exit.
_BOOTSTRAP = re.compile(
    r"^<|(?:runpy|threading|weakref)\.py$|[/\\](?:multiprocessing|asyncio)[/\\]"
)
_TRAINING_LOOP = ("train", "_inner_training_loop", "_run_epoch", "training_step")
_EVALUATION = ("evaluate", "evaluation_loop", "prediction_step", "predict")
_SAVING = ("save_model", "_save_checkpoint", "save_pretrained")

# A launcher reports that a rank failed. The rank's own exception says why.
_LAUNCHER = re.compile(
    r"(?:ChildFailedError|CalledProcessError|Process(?:Exited|Raised)Exception|SignalException)\b"
)
_ANOTHER_HAS_DIED = re.compile(
    r"Connection (?:reset|closed) by|remote process exited|Dist(?:Network|Store)Error"
    r"|NCCL communicator was aborted|DataLoader worker .*(?:Killed|Terminated|exited unexpectedly)"
)
_FATAL_SIGNAL = re.compile(
    r"SIG(?:KILL|SEGV|BUS|ILL|FPE)|Killed|Segmentation fault|Bus error|Illegal instr|Floating point"
)
_CTRL_C = re.compile(r"^KeyboardInterrupt|\bSIGINT\b")
_SIGNAL_NUMBER = re.compile(r"(?:code = -|exitcode: -|got signal: |^Received )(\d{1,2})\b")
_COMMAND = re.compile(r"Command '.*' (?=died|returned)")
# CUDA prints these before the traceback, which itself names no cause.
_KERNEL_ASSERTION = re.compile(r"Assertion [`'].{1,200} failed")
_LONGEST_QUOTE = 240


class _Candidate(NamedTuple):
    """An ending that one line or traceback tells of. The lowest weight and place wins."""

    weight: Weight
    place: int
    ending: Ending


def find_ending(text: bytes) -> Ending | None:
    """Return the ending that some console text tells of, or None if it tells of none."""
    lines = without_prefixes(_without_later_failures(visible_lines(text)))
    # What the ranks raise while a scheduler ends them is no cause.
    ended_at = next((at for at, line in enumerate(lines) if patterns.is_cancelled(line.text)), None)
    candidates = [*_from_notices(lines), *_from_tracebacks(lines[:ended_at])]
    if not candidates:
        return None
    ending = min(candidates, key=lambda candidate: (candidate.weight, candidate.place)).ending
    if not isinstance(ending, Crash):
        return ending
    endings = [candidate.ending for candidate in candidates]
    assertions = (found[0] for line in lines if (found := _KERNEL_ASSERTION.search(line.text)))
    return replace(
        ending,
        maybe_caught=all(isinstance(ending, Crash) and ending.maybe_caught for ending in endings),
        other_errors=(*ending.other_errors, next(assertions, "")),
    )


def _without_later_failures(lines: list[str]) -> list[str]:
    """Return the lines without torchrun's list of the ranks that it has itself ended."""
    kept, is_later_failure = [], False
    for line in lines:
        is_later_failure = line.endswith("Failures:") or is_later_failure
        is_later_failure &= "Root Cause" not in line and TRACEBACK not in line
        if not (is_later_failure and "received by PID" in line):
            kept.append(line)
    return kept


def _from_notices(lines: Sequence[ConsoleLine]) -> Iterator[_Candidate]:
    """Yield an ending for each line in which a scheduler, launcher or shell tells of one."""
    for place, line in enumerate(lines):
        notice = patterns.notice_in(line.text)
        if notice is None:
            continue
        weight = notice.pattern.weight
        if notice.pattern is patterns.PRUNED:
            yield _Candidate(weight, place, Pruning())
        elif notice.pattern in (patterns.TERMINATED, patterns.SAVED_ON_SIGNAL):
            yield _Candidate(
                weight, place, Termination(saved=notice.pattern is patterns.SAVED_ON_SIGNAL)
            )
        else:
            yield _candidate(weight, place, Crash(_quote(notice.quote)))


def _from_tracebacks(lines: Sequence[ConsoleLine]) -> Iterator[_Candidate]:
    """Yield an ending for each traceback that can have ended training."""
    for traceback in tracebacks(lines):
        if _is_harmless(traceback):
            continue
        if any(map(_CTRL_C.match, traceback.exceptions)):
            yield _Candidate(Weight.CAUSE, traceback.place, Interruption())
            continue
        crash = Crash(
            _quote(_exception_of(traceback)),
            maybe_caught=_may_be_caught(traceback),
            other_errors=tuple(traceback.exceptions),
            in_evaluation=any(frame.function in _EVALUATION for frame in traceback.frames),
            in_save=any(frame.function in _SAVING for frame in traceback.frames),
        )
        yield _candidate(_weight(traceback, crash), traceback.place, crash)


def _candidate(weight: Weight, place: int, crash: Crash) -> _Candidate:
    """Return a crash as a candidate, weighed anew for Ctrl+C, a fatal signal or an aftermath."""
    if weight is Weight.SIGNAL and _CTRL_C.search(crash.cause):
        return _Candidate(Weight.EXTERNAL_KILL, place, Interruption())
    if weight is Weight.SIGNAL and _FATAL_SIGNAL.search(crash.cause):
        return _Candidate(Weight.EXTERNAL_KILL, place, crash)
    if weight < Weight.AFTERMATH and _ANOTHER_HAS_DIED.search(crash.cause):
        return _Candidate(Weight.AFTERMATH, place, crash)
    return _Candidate(weight, place, crash)


def _weight(traceback: Traceback, crash: Crash) -> Weight:
    """Return how near a traceback is to the first cause."""
    if _LAUNCHER.search(crash.cause.partition(": ")[0]):
        return Weight.SIGNAL if "SIG" in crash.cause else Weight.EXIT
    if _HOOK_FAILED in traceback.lead:  # The exception that the hook was called for follows.
        return Weight.AFTERMATH
    if not traceback.exceptions:
        return Weight.AFTERMATH if _is_in_training(traceback) else Weight.EXIT
    return Weight.AFTERMATH if crash.maybe_caught else Weight.CAUSE


def _exception_of(traceback: Traceback) -> str:
    """Return a traceback's last exception, or words for the lack of one."""
    if traceback.exceptions:
        return traceback.exceptions[-1]
    if _HOOK_FAILED in traceback.lead or not traceback.frames:
        return "a traceback that is cut short"
    return f"a traceback that is cut short in {traceback.frames[-1].function}"


def _is_in_training(traceback: Traceback) -> bool:
    return any(map(_is_in_training_loop, traceback.frames))


def _is_in_training_loop(frame: TracebackFrame) -> bool:
    return frame.file.endswith("trainer.py") and frame.function in _TRAINING_LOOP


def _is_harmless(traceback: Traceback) -> bool:
    """Return whether a traceback is of a thread or process beside the training."""
    if _IGNORED.search(traceback.lead):
        return True
    if _is_in_training(traceback) or _HOOK_FAILED in traceback.lead:
        return False
    if _IN_THE_BACKGROUND.search(traceback.lead):
        return True
    if traceback.frames and traceback.frames[0].function == "_run_finalizers":
        return True  # multiprocessing, cleaning up on NFS.
    frames = (frame for frame in traceback.frames if not _BOOTSTRAP.search(frame.file))
    outermost = next(frames, None)
    return outermost is not None and bool(_LOGGERS.search(outermost.file))


def _may_be_caught(traceback: Traceback) -> bool:
    """Return whether the script may have caught an exception and gone on.

    A traceback begins where it was caught, so a fatal one passes the script or the Trainer.
    """
    if _HOOK_FAILED in traceback.lead:  # Python calls the hook only for an uncaught exception.
        return False
    functions = [frame.function for frame in traceback.frames if frame.function]
    if not functions:
        return not traceback.exceptions
    return not any(name in ("<module>", "main") or "train" in name for name in functions)


def _quote(text: str) -> str:
    """Return a cause as it is shown: shortened, and with the name of any signal that it numbers."""
    text = _COMMAND.sub("Command ", text)
    if text.startswith(("exits with", "failed (")):
        text = f"a rank {text}"
    if number := _SIGNAL_NUMBER.search(text):
        names = (known.name for known in signal.Signals if known == int(number[1]))
        text += "".join(f" ({name})" for name in names)
    if len(text) <= _LONGEST_QUOTE:
        return text
    whole_words, _, _ = text[:_LONGEST_QUOTE].rpartition(" ")
    return f"{whole_words or text[:_LONGEST_QUOTE]}…"
