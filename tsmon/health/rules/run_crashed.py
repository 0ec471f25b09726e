import re
from collections.abc import Iterator

from tsmon.health.rule import Sign, run_rule
from tsmon.health.status import (
    LEAST_PATIENCE_SECONDS,
    PATIENCE_GAPS,
    RECOVERY_GAPS,
    RECOVERY_SECONDS,
)
from tsmon.model.evidence import Crash
from tsmon.model.run import Run
from tsmon.model.verdict import State, Status

PAGE = f"""
The console log of the latest attempt ends in a traceback, an out-of-memory error or a scheduler's
kill.

Fires on: The state `crashed`. The message quotes the exception; under torchrun, that of the first
rank to fail. A crash after the end of training is a warning.

Waits for: The run to show that it caught the exception. A process that is still there gets
{RECOVERY_GAPS} times its longest regular gap, up to {RECOVERY_SECONDS} seconds. A traceback that
some code may have caught gets {PATIENCE_GAPS} times that gap, from {RECOVERY_SECONDS} up to
{LEAST_PATIENCE_SECONDS} seconds, unless the process is gone.

Stays quiet on: Exceptions that training went on after, and Ctrl+C.

What to do: Read the log tab, mend the cause, and resume from the last complete checkpoint.
"""


@run_rule("run-crashed", "error", PAGE)
def run_crashed(run: Run, status: Status) -> Iterator[Sign]:
    crash = run.find(Crash)
    if crash is None:
        return
    if status.state is State.CRASHED:
        yield Sign.at(run.step, f"Crashed at {run.position}: {crash.cause}", _advice(crash.cause))
    elif status.state is State.FINISHED and not crash.maybe_caught:
        message = f"Training finished, but the script then failed: {crash.cause}"
        yield Sign.at(run.step, message, "Check that the final model was saved.", "warning")


def _advice(crash: str) -> str:
    if re.search("out.?of.?memory|oom.kill", crash, re.IGNORECASE):
        return (
            "Lower the batch size and raise the accumulation to match, or turn on gradient "
            "checkpointing."
        )
    if "TIME LIMIT" in crash:
        return "The job ran out of time. Submit it again."
    return "Read the end of the log, and mend the cause."
