"""Ends a job with no save, for the guard and for `tsmon stop --now`.

SIGTERM is never sent: under `enable_jit_checkpoint` it would have the Trainer save weights that may
be NaN, and rotate the last healthy checkpoint away.
"""

import os
import signal
import time
from collections.abc import Sequence

from tsmon.actions.errors import NotDoneError
from tsmon.machine.signals import end_processes, is_a_kernel, is_part_of
from tsmon.machine.slurm import Commands, SlurmError
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.run import Run
from tsmon.monitor.load import load
from tsmon.probes.heartbeat import is_near
from tsmon.settings import Settings

GRACE_SECONDS = 10.0
"""How long a job has to end after SIGINT."""
# Slurm answers a SIGKILL for a whole job by sending SIGTERM first. It passes this signal on as it
# is, and no library handles it, so it kills at once.
_DEADLY_UNDER_SLURM = signal.SIGVTALRM


def target_of(run: Run, others: Sequence[Run] = ()) -> Process | SlurmJob:
    """Return what must be signalled to end a run's job, and none of the `others` that are alive.

    Raises NotDoneError if nothing may be.
    """
    slurm, process = run.proven_slurm_job, run.proven_process
    if process and is_a_kernel(process):
        raise NotDoneError("it trains in a notebook's kernel; interrupt it there")
    if slurm and not _holds_more(slurm, others):
        return slurm
    if process:
        for other in others:
            if other.process and is_near(other.process) and is_part_of(other.process, process):
                raise NotDoneError(f"the same job also trains {other.name}")
        return process
    raise NotDoneError(_why_none(run))


def other_live_runs(run: Run) -> list[Run]:
    """Return the user's other runs that have a live job, wherever they write.

    One job can train several runs side by side, and the PATHs may lead to only one of them.
    """
    paths = [run.path] if run.id.kind == "files" else []
    found = load(paths, Settings(mine=True)).runs
    live = (other for other in found if other.is_alive and not other.finished)
    return [other for other in live if not _is_same_training(other, run)]


def _is_same_training(other: Run, run: Run) -> bool:
    """Return whether a row is the run itself, or its job that was not linked to a folder."""
    if other.id == run.id or other.id.kind == "slurm":
        return True
    return run.proven_process is not None and other.proven_process == run.proven_process


def _holds_more(job: SlurmJob, others: Sequence[Run]) -> bool:
    """Return whether another run is in a Slurm job, or tsmon, which has yet to send its alert."""
    jobs_of_others = filter(None, (other.find(SlurmJob) for other in others))
    is_shared = any(other.number == job.number for other in jobs_of_others)
    return is_shared or job.number == os.environ.get("SLURM_JOB_ID")


def _why_none(run: Run) -> str:
    """Return why a run has neither a process nor a Slurm job that may be signalled."""
    if run.id.host:
        return f"it trains on {run.id.host}; run tsmon there"
    if slurm := run.proven_slurm_job:
        return f"Slurm job {slurm.id} does more than train this run"
    if run.is_alive and (run.find(Job) or run.find(SlurmJob)):
        return (
            "a job seems to write to this folder, but tsmon has no proof that it is the right one"
        )
    return "no job for it was found on this host or in Slurm"


def end(target: Process | SlurmJob, grace: float = GRACE_SECONDS) -> str:
    """End a job, and return a sentence on how that went. Raises NotDoneError."""
    if isinstance(target, SlurmJob):
        name, was_killed = f"Slurm job {target.id}", _end_slurm_job(target, grace)
    else:
        name, was_killed = f"process {target.pid}", _end_process(target, grace)
    how = f"It was killed, since it still ran {grace:g} s after SIGINT." if was_killed else ""
    return f"Ended {name} with no save. {how}".strip()


def _end_process(process: Process, grace: float) -> bool:
    """End a process and those below it, and return whether they had to be killed."""
    try:
        return end_processes(process, grace)
    except ProcessLookupError:
        raise NotDoneError(f"process {process.pid} has ended already") from None
    except PermissionError:
        raise NotDoneError(f"process {process.pid} belongs to another user") from None
    except TimeoutError:
        raise NotDoneError(
            f"process {process.pid} is still there after SIGKILL, and probably waits for a disk "
            "or a driver"
        ) from None


def _end_slurm_job(job: SlurmJob, grace: float) -> bool:
    """End a Slurm job, and return whether it had to be killed."""
    commands = Commands()
    try:
        if not _still_runs(job, commands):
            raise NotDoneError(f"Slurm job {job.id} has ended already")
        _signal(job, signal.SIGINT, commands)
        time.sleep(grace)
        if not _still_runs(job, commands):
            return False
        _signal(job, _DEADLY_UNDER_SLURM, commands)
    except SlurmError as error:
        raise NotDoneError(str(error)) from None
    return True


def _still_runs(job: SlurmJob, commands: Commands) -> bool:
    """Return whether this very start of a job runs. A requeued job keeps its id."""
    listed = commands.output("squeue", "--me", "--noheader", "--states=RUNNING", "--format=%A %S")
    return f"{job.number} {job.started_at or 0:.0f}" in listed.splitlines()


def _signal(job: SlurmJob, number: signal.Signals, commands: Commands) -> None:
    """Send a signal to a job's steps, and then to its batch script with all that this started."""
    for reach in ((), ("--full",)):
        try:
            commands.output("scancel", f"--signal={number.value}", *reach, job.number)
        except SlurmError:
            if _still_runs(job, commands):  # Else the first signal has ended it.
                raise
