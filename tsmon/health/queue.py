"""What Slurm means for a run's state: whether it waits in the queue, and how late its log is."""

from tsmon.health.crash_causes import cause_of
from tsmon.model.evidence import Crash
from tsmon.model.ranks import Ranks
from tsmon.model.report import State
from tsmon.model.run import Run
from tsmon.model.slurm import SlurmJob

# An NFS client can take a minute to see a write.
_FILE_LAG_SECONDS = 60
# `srun` passes a progress bar on only when it has 1 KiB, which is some twenty drawings.
_RELAYED_STEPS = 20


def log_lag(run: Run) -> float:
    """Return the seconds for which a Slurm job may have trained on before its log shows it."""
    if run.find(SlurmJob) is None or run.find(Ranks) or run.timeline is None:
        return 0.0
    steps, seconds = run.timeline.steps, run.timeline.seconds
    seconds_a_step = (seconds[-1] - seconds[0]) / max(1, steps[-1] - steps[0])
    return _FILE_LAG_SECONDS + _RELAYED_STEPS * float(seconds_a_step)


def is_queued(run: Run, state: State) -> bool:
    """Return whether a run waits in Slurm's queue. `state` is what its files and process say."""
    job = run.find(SlurmJob)
    if job is None or not job.is_queued:
        return False
    if job.state == "SUSPENDED" or job.submitted_at >= (run.wrote_at or 0) or job.restarts:
        return True
    # It is the next of a chain, which carries on after a time limit and mends no fault.
    if state is State.CRASHED:
        crash = run.find(Crash)
        return crash is not None and cause_of(crash).is_imposed
    return state not in (State.FINISHED, State.RUNNING, State.HUNG)
