"""What Slurm means for a run's state: whether it waits in the queue, and how late its log is."""

from tsmon.health.crash_causes import REQUEUE, cause_of
from tsmon.model.evidence import Crash
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State
from tsmon.model.run import Run

# An NFS client can take a minute to see a write.
_FILE_LAG_SECONDS = 60
# `srun` passes a progress bar on only when it has 1 KiB, which is some twenty drawings.
_RELAYED_STEPS = 20
# Loading a large model or preparing its data can take an hour.
STEPLESS_SECONDS = 7200


def log_lag(run: Run) -> float:
    """Return the seconds for which a Slurm job may have trained on before its log shows it."""
    if run.find(SlurmJob) is None or run.find(Ranks) or run.timeline is None:
        return 0.0
    steps, seconds = run.timeline.steps, run.timeline.seconds
    seconds_a_step = (seconds[-1] - seconds[0]) / max(1, steps[-1] - steps[0])
    return _FILE_LAG_SECONDS + _RELAYED_STEPS * float(seconds_a_step)


def stepless_seconds(run: Run, now: float) -> float:
    """Return for how long the Slurm job of a waiting run has run, once that is too long, else 0."""
    job = run.find(SlurmJob)
    seconds = now - job.started_at if job and job.is_running and job.started_at else 0.0
    return seconds if seconds >= STEPLESS_SECONDS else 0.0


def is_queued(run: Run, state: State) -> bool:
    """Return whether a run waits in Slurm's queue. `state` is what its files and process say."""
    job = run.find(SlurmJob)
    if job is None:
        return False
    crash = run.find(Crash)
    cause = cause_of(crash) if crash else None
    if not job.is_queued:
        # A log tells of the job's end up to a minute before Slurm tells what comes next.
        has_next = cause is REQUEUE or (job.jobs_after > 0 and bool(cause and cause.is_imposed))
        return has_next and job.is_running and not run.finished
    if job.state == "SUSPENDED" or job.submitted_at >= (run.wrote_at or 0) or job.restarts:
        return True
    # It is the next of a chain, which carries on after a time limit and mends no fault.
    if state is State.CRASHED:
        return cause is not None and cause.is_imposed
    return state not in (State.FINISHED, State.RUNNING, State.HUNG)
