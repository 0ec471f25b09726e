"""Slurm's jobs, joined with their processes where those are on this host."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.job import START_SLACK_SECONDS, Job, NoConsoleReason
from tsmon.model.reading import Reading
from tsmon.model.slurm import SlurmJob


def started_jobs(
    readings: Sequence[Reading], slurm_jobs: Iterable[Job]
) -> tuple[list[Reading], list[Job]]:
    """Return the readings less the processes that a Slurm job stands for, and the started jobs."""
    logs = {reading.place.path: reading for reading in readings if reading.is_log}
    processes: dict[str | None, list[Job]] = {}
    for reading in readings:
        if reading.job and reading.job.slurm_id:
            processes.setdefault(reading.job.slurm_id, []).append(reading.job)
    started = []
    for listed in slurm_jobs:
        assert listed.slurm
        job = _last_start(listed, listed.slurm, logs)
        inside = processes.get(listed.slurm_id, [])
        # Processes with consoles of their own are jobs like any other, and may run side by side.
        if job and not any(_has_its_own_console(process, job) for process in inside):
            started.append(_with_process(job, listed.slurm, inside))
    joined = {job.slurm_id for job in started}
    kept = [reading for reading in readings if not (reading.job and reading.job.slurm_id in joined)]
    return kept, started


def _last_start(job: Job, slurm: SlurmJob, logs: Mapping[Path, Reading]) -> Job | None:
    """Return the job as of its last start, or None if it has never started."""
    if slurm.started_at is not None:
        return job
    # If it was requeued, Slurm has forgotten the start that its log shows.
    attempts = max(
        (logs[path].recordings for path in job.logs if path in logs), key=len, default=()
    )
    if not attempts:
        return None
    last = attempts[-1]
    seconds = float(last.clock.seconds[-1]) if last.clock else 0.0
    started_at = last.origin.moved_at - seconds - 1  # A bar's clock shows whole seconds.
    return replace(job, started_at=started_at, ended_at=slurm.submitted_at)


def _has_its_own_console(process: Job, job: Job) -> bool:
    """Return whether a process prints elsewhere than to its Slurm job's log.

    Under `srun` a process writes to a pipe, whose other end is that log.
    """
    return process.no_console_reason is not NoConsoleReason.NOWHERE and set(job.logs).isdisjoint(
        process.logs
    )


def _with_process(job: Job, slurm: SlurmJob, processes: Sequence[Job]) -> Job:
    """Return a Slurm job with the facts of its process, which knows more than its script."""
    since = (slurm.started_at or math.inf) - START_SLACK_SECONDS
    current = [process for process in processes if process.started_at >= since]
    alive = [process for process in current if process.ended_at is None]
    if not current:
        return job
    # The tasks of one `srun` live together, and the trainings of a loop one after another.
    process = min(alive, key=_started_at) if alive else max(current, key=_started_at)
    return replace(
        process,
        slurm=slurm,
        logs=job.logs,
        no_console_reason=None,
        arguments={**job.arguments, **process.arguments},
        is_wanted=job.is_wanted or process.is_wanted,
    )


def _started_at(job: Job) -> float:
    return job.started_at
