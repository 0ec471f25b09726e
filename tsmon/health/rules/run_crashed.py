from collections.abc import Iterator

from tsmon.health.crash_causes import CRASH_CAUSES, REQUEUE, cause_of
from tsmon.health.rule import Detection, run_rule
from tsmon.health.status import (
    LEAST_PATIENCE_SECONDS,
    PATIENCE_GAPS,
    RECOVERY_GAPS,
    RECOVERY_SECONDS,
)
from tsmon.model.evidence import Crash
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State, Status
from tsmon.model.run import Run

PAGE = f"""
The console log of the latest attempt ends in a traceback, or a scheduler, a launcher or a shell
says there that the job was killed. Or Slurm says that the job has failed.

Fires on: The state `crashed`. The message quotes the first cause: a rank's own exception before
what the other ranks and the launcher then say. A failure after the end of training is a warning,
unless it was in saving the model. A requeue is a note.

Waits for: The run to show that it caught the exception. A process that is still there gets
{RECOVERY_GAPS} times its longest regular gap, up to {RECOVERY_SECONDS} seconds. A traceback that
some code may have caught gets {PATIENCE_GAPS} times that gap, from {RECOVERY_SECONDS} up to
{LEAST_PATIENCE_SECONDS} seconds, unless the process is gone.

Stays quiet on: Exceptions that training went on after, those of a logger's own thread or process,
Ctrl+C, and your own `scancel`.

What to do: Follow the advice, and resume from the last complete checkpoint. These causes have
advice of their own: {", ".join(cause.name for cause in CRASH_CAUSES)}.
"""


@run_rule("run-crashed", "error", PAGE, is_halt=True)
def run_crashed(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a crash with the advice for its cause, even one after training has finished."""
    crash = run.find(Crash)
    if crash is None:
        return
    cause = cause_of(crash)
    quote = _with_full_stop(crash.cause)
    failed_afterwards = status.state is State.FINISHED and not crash.maybe_caught
    if status.state is State.CRASHED:
        verb = "Ended" if cause.is_imposed else "Crashed"
        is_early = run.starting or not run.step
        when = " before its first step" if is_early else f" at {run.step_label}"
        if is_early and run.console is None and run.find(SlurmJob):
            when = ""  # With no log, nobody knows how far it came.
        message, advice = f"{verb}{when}: {quote}", cause.advice_for(run, crash)
        yield Detection.at(run.step, message, advice, "note" if cause is REQUEUE else None)
    elif failed_afterwards and crash.in_save:
        message = f"Training finished, but saving the model failed: {quote}"
        yield Detection.at(run.step, message, cause.advice_for(run, crash))
    elif failed_afterwards:
        message = f"Training finished, but the script then failed: {quote}"
        yield Detection.at(run.step, message, "Check that the final model was saved.", "warning")


def _with_full_stop(text: str) -> str:
    """Return a quoted line as the end of a sentence, so that the advice does not run into it."""
    return text if text.endswith((".", "?", "!", "…")) else f"{text}."
