from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.health.standstill import whereabouts
from tsmon.health.status import LEAST_PATIENCE_SECONDS, PATIENCE_GAPS, UNTIMED_SECONDS, is_suspended
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import duration

PAGE = f"""
The training process exists but has stopped logging.

Fires on: Silence for over {LEAST_PATIENCE_SECONDS / 60:g} minutes and over {PATIENCE_GAPS} times
the run's longest regular gap, while its process is still there. A job that tsmon has found on this
host and that has no regular gap yet gets {UNTIMED_SECONDS / 60:g} minutes.

Stays quiet on: Any other run with no regular gap so far. For {UNTIMED_SECONDS / 60:g} minutes, a
resume that has not logged yet, and an evaluation or save that is due and has never been timed.

What to do: `py-spy dump --pid PID` shows where it waits. A stuck collective or a dead data loader
is likely. If the job is recorded, the message names the line, and the rank that the others wait
for.
"""


@run_rule("run-hung", "error", PAGE, is_halt=True)
def run_hung(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run whose state is hung, and say where it waits if that is known."""
    if status.state is not State.HUNG:
        return
    if is_suspended(run):
        message = f"The job has been suspended for {duration(status.silence)} at {run.step_label}."
        yield Detection.at(
            run.step, message, "Continue it with `fg` in its shell, or with `kill -CONT`."
        )
        return
    if where := whereabouts(run):
        message = f"No progress for {duration(status.silence)} at {run.step_label}. {where}"
        yield Detection.at(
            run.step,
            message,
            "The machine tab of `tsmon watch` has each rank's stack. Kill the job, and start it "
            "again.",
        )
        return
    message = (
        f"No log for {duration(status.silence)} at {run.step_label}, though the process is still "
        "there."
    )
    advice = (
        "It probably waits for another rank or a data loader; `py-spy dump` shows where. Kill the "
        "job, and start it again."
    )
    yield Detection.at(run.step, message, advice)
