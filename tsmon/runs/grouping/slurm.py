"""Slurm's jobs, joined with their processes where those are on this host."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.job import START_SLACK_SECONDS, Job, NoConsoleReason
from tsmon.model.reading import Reading
from tsmon.model.recording import Recording
from tsmon.model.slurm import SlurmJob


def started_jobs(
    readings: Sequence[Reading], slurm_jobs: Iterable[Job]
) -> tuple[list[Reading], list[Job]]:
    """Returns the readings less the processes that a Slurm job stands for, and the started jobs."""
    logs = {reading.place.path: reading for reading in readings if reading.is_log}
    processes: dict[str | None, list[Job]] = {}
    for reading in readings:
        if reading.job and reading.job.slurm_id:
            processes.setdefault(reading.job.slurm_id, []).append(reading.job)
    started = []
    for listed in slurm_jobs:
        assert listed.slurm
        job = _at_its_last_training(listed, listed.slurm, logs)
        inside = processes.get(listed.slurm_id, [])
        # Processes with consoles of their own are jobs like any other, and may run side by side.
        if job and not any(_has_its_own_console(process, job) for process in inside):
            started.append(_with_process(job, listed.slurm, inside))
    joined = {job.slurm_id for job in started}
    kept = [reading for reading in readings if not (reading.job and reading.job.slurm_id in joined)]
    return kept, started


def _at_its_last_training(job: Job, slurm: SlurmJob, logs: Mapping[Path, Reading]) -> Job | None:
    """Returns the job as of the last training in its logs, or None if it has never started."""
    starts = max((logs[path].recordings for path in job.logs if path in logs), key=len, default=())
    if slurm.started_at is None:
        if not starts:
            return None
        # It was requeued, and Slurm has forgotten the start that its log shows.
        return replace(job, started_at=_began_at(starts[-1]), ended_at=slurm.submitted_at)
    done = sum(map(_is_complete, starts[:-1]))
    if not done or _began_at(starts[-1]) < job.started_at:
        return job
    return replace(job, trainings_done=done, started_at=_began_at(starts[-1]))


def _is_complete(start: Recording) -> bool:
    return bool(start.history.summaries.any()) or start.reported_step == start.max_steps


def _began_at(start: Recording) -> float:
    took = float(start.clock.seconds[-1]) if start.clock else 0.0
    return start.origin.moved_at - took - 1  # A bar's clock shows whole seconds.


def _has_its_own_console(process: Job, job: Job) -> bool:
    """Under `srun` a process writes to a pipe, whose other end is the job's log."""
    return process.no_console_reason is not NoConsoleReason.NOWHERE and set(job.logs).isdisjoint(
        process.logs
    )


def _with_process(job: Job, slurm: SlurmJob, processes: Sequence[Job]) -> Job:
    """Where the job's process can be seen, that knows more than its script."""
    since = (slurm.started_at or math.inf) - START_SLACK_SECONDS
    own = [process for process in processes if process.started_at >= since]
    alive = [process for process in own if process.ended_at is None]
    if not own:
        return job
    # The tasks of one `srun` live together, and the trainings of a loop one after another.
    process = min(alive, key=_start) if alive else max(own, key=_start)
    return replace(
        process,
        slurm=slurm,
        logs=job.logs,
        no_console_reason=None,
        arguments={**job.arguments, **process.arguments},
        is_wanted=job.is_wanted or process.is_wanted,
        trainings_done=job.trainings_done,
    )


def _start(job: Job) -> float:
    return job.started_at
