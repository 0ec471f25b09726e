from collections.abc import Iterator

from tsmon.health.queue import STEPLESS_SECONDS
from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import duration

PAGE = f"""
A Slurm job does not get as far as its first step.

Why it matters: It waits for ever, or holds its nodes and trains nothing.

Fires on: A queued job that depends on one which has failed, asks for more than any one job may
have, or was held after a failed launch. A job that has run for {STEPLESS_SECONDS / 3600:g} hours
with no training bar, log entry or checkpoint.

Stays quiet on: A job that you hold, or that waits its turn.

What to do: Cancel it, and submit it again once the cause is fixed. If it runs on several nodes,
check that they agree on their number and on the main node's address.
"""


@run_rule("job-stalled", "warning", PAGE, is_halt=True)
def job_stalled(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a Slurm job that can never start, or that has run for long without a step."""
    job = run.find(SlurmJob)
    if job is None:
        return
    if job.can_never_start:
        message = f"Slurm job {job.id} will never start as it was submitted ({job.reason})."
        yield Detection.at(run.step, message, "Cancel it, fix the cause, and submit it again.")
    elif status.state is State.WAITING and status.silence:
        message = f"Slurm job {job.id} has run for {duration(status.silence)}, and shows no step."
        advice = (
            "Read the end of its log: its ranks may be waiting for a missing node. If its progress "
            "bar is turned off, start it with `python -u`."
        )
        yield Detection.at(run.step, message, advice)
