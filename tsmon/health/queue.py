"""Whether a run waits in Slurm's queue."""

from tsmon.health.cures import cure_for
from tsmon.model.evidence import Crash
from tsmon.model.run import Run
from tsmon.model.slurm import SlurmJob
from tsmon.model.verdict import State


def is_queued(run: Run, state: State) -> bool:
    """`state` is what the run's files and its process say."""
    job = run.find(SlurmJob)
    if job is None or not job.is_queued:
        return False
    if job.state == "SUSPENDED" or job.submitted_at >= (run.wrote_at or 0) or job.restarts:
        return True
    # It is the next of a chain, which carries on after a time limit and mends no fault.
    if state is State.CRASHED:
        crash = run.find(Crash)
        return crash is not None and cure_for(crash).is_imposed
    return state not in (State.FINISHED, State.RUNNING, State.HUNG)
