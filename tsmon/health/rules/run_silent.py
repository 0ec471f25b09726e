from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.health.standstill import whereabouts
from tsmon.health.status import (
    BARLESS_QUIET_GAPS,
    LEAST_QUIET_SECONDS,
    QUIET_STEPS,
    UNCHECKED_QUIET_SECONDS,
    UNTIMED_QUIET_SECONDS,
    is_suspended,
)
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import duration

PAGE = f"""
The run has been silent for far longer than is usual for it.

Why it matters: It comes minutes before `run-hung` or `run-stopped` can be sure. The table shows
`silent` in amber, and there is no ETA meanwhile.

Fires on: A progress bar that has not moved for as long as {QUIET_STEPS} steps take. With no bar, it
fires when there has been no log for {BARLESS_QUIET_GAPS} times the longest regular gap. It waits at
least {LEAST_QUIET_SECONDS} seconds, or {UNCHECKED_QUIET_SECONDS} if the process cannot be checked.
A job whose speed is not known yet gets {UNTIMED_QUIET_SECONDS / 60:g} minutes. A job that is
suspended, as by Ctrl+Z, is reported at once.

Stays quiet on: A save in progress. With no bar, also an evaluation or save that is due and has
never been timed. In a recorded job, an evaluation or save gets {UNTIMED_QUIET_SECONDS / 60:g}
minutes.

What to do: Nothing yet. If it stays silent, `py-spy dump --pid PID` shows where the job waits.
"""


@run_rule("run-silent", "note", PAGE)
def run_silent(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a live run that is suspended, or has been quiet for far longer than usual."""
    if is_suspended(run) and status.state in (State.RUNNING, State.WAITING):
        yield Detection.at(
            run.step,
            f"The job is suspended at {run.step_label}.",
            "Continue it with `fg` in its shell.",
        )
        return
    if not status.is_silent:
        return
    since = f" for {duration(status.silence)}" if status.silence else ""
    if where := whereabouts(run):
        message = f"No progress{since} at {run.step_label}. {where}"
        yield Detection.at(
            run.step, message, "The machine tab of `tsmon watch` has each rank's stack."
        )
        return
    message = f"No output{since} at {run.step_label}, which is far longer than usual."
    pid = run.process.pid if run.process and run.is_alive else "PID"
    yield Detection.at(
        run.step, message, f"If it stays silent, `py-spy dump --pid {pid}` shows where it waits."
    )
