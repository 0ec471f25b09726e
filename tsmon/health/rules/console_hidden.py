from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.job import DEFAULT_LOGGING_STEPS, Job, NoConsoleReason
from tsmon.model.history import Precision
from tsmon.model.report import Status
from tsmon.model.run import Run

PAGE = f"""
The job's losses cannot be read between its saves.

Why it matters: A NaN or a divergence then shows only at the next save.

Fires on: A live job that writes to a terminal outside tmux and screen, to no file or pane at all,
or to a session that does not answer. Also one whose output goes to a file or pipe and is held in
Python's 8 KiB buffer, once an entry is overdue there: after `logging_steps` steps, or
{DEFAULT_LOGGING_STEPS} if that is unknown.

Stays quiet on: A job that is recorded, or also writes tfevents or a JSONL log.

What to do: Run `tsmon enable` once in the job's Python environment. Or start the next job as
`tsmon run -- python train.py`, in tmux or screen, or as `python -u train.py 2>&1 | tee train.log`.
"""

_ADVICE = "Run `tsmon enable` once in its Python environment, and every later job records itself."


@run_rule("console-hidden", "note", PAGE)
def console_hidden(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a live job whose console cannot be read, or whose buffer holds its losses back."""
    job = run.find(Job)
    if job is None or job.ended_at is not None:
        return
    if run.finished or _has_a_better_log(run):
        return
    if job.no_console_reason:
        message = (
            f"The job {job.no_console_reason.value}, so tsmon sees its losses only at each save."
        )
        is_passing = job.no_console_reason is NoConsoleReason.NO_ANSWER
        yield Detection.at(
            run.step, message, "tsmon keeps trying to read it." if is_passing else _ADVICE
        )
    elif job.is_buffered and _holds_entries_back(run):
        message = "The job's losses sit in its output buffer until it has 8 KiB of them."
        advice = "Next time start it with `python -u`, or run `tsmon enable` in its environment."
        yield Detection.at(run.step, message, advice)


def _has_a_better_log(run: Run) -> bool:
    """Return whether a log more exact than the console is up to date."""
    saved_step = max(
        (recording.last_step for recording in run.recordings if recording.is_saved), default=0
    )
    return any(
        log.kind.precision < Precision.DIGITS and log.last_step >= saved_step for log in run.logs
    )


def _holds_entries_back(run: Run) -> bool:
    """Return whether an entry is overdue in the console."""
    if any(recording.holds_back for recording in run.recordings):
        return True
    interval = run.interval("logging") or DEFAULT_LOGGING_STEPS
    return run.step - run.curves.history.last_step > interval
