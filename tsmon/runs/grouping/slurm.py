"""Slurm's jobs among the readings, in the shape in which a local job is found."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path

from tsmon.model.job import START_SLACK_SECONDS, Job, NoConsoleReason
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import Recording
from tsmon.model.slurm import SLURM, BatchJob


def with_batch_jobs(readings: Sequence[Reading], jobs: Iterable[BatchJob]) -> list[Reading]:
    """A reading is added for each job that has started. It replaces those of its processes."""
    logs = {one.place.path: one for one in readings if one.is_log}
    processes = _processes_by_job(readings)
    added: list[Reading] = []
    replaced: set[Path] = set()
    for listed in jobs:
        job = _latest_start(listed, logs)
        if job is None:
            continue
        inside = processes.get(job.slurm_id, {})
        if any(_has_its_own_console(process, job) for process in inside.values()):
            continue  # They are jobs like any other, and may be several trainings at once.
        replaced.update(inside)
        job = _with_process(job, list(inside.values()))
        added.append(Reading(Place(job.path, job.path), job=job))
    leaders = {path: one.place.path for one in added if one.job for path in one.job.logs}
    kept = (one for one in readings if one.place.path not in replaced)
    return [*_led_by(kept, leaders, {SLURM, *replaced}), *added]


def _processes_by_job(readings: Iterable[Reading]) -> dict[str | None, dict[Path, Job]]:
    """For each of Slurm's job ids, the local processes that run in it, by their readings' paths."""
    found: dict[str | None, dict[Path, Job]] = {}
    for reading in readings:
        if reading.job and reading.job.slurm_id:
            found.setdefault(reading.job.slurm_id, {})[reading.place.path] = reading.job
    return found


def _led_by(
    readings: Iterable[Reading], leaders: Mapping[Path, Path], roots: set[Path]
) -> Iterable[Reading]:
    """A log that no PATH leads to counts only as its job's."""
    for reading in readings:
        place = reading.place
        if place.root not in roots or place.is_given:
            yield reading
        elif place.path in leaders:
            yield replace(reading, place=place._replace(root=leaders[place.path]))


def _latest_start(job: BatchJob, logs: Mapping[Path, Reading]) -> BatchJob | None:
    """The job as of the last training in its logs. None if it has never started."""
    starts = max((logs[path].recordings for path in job.logs if path in logs), key=len, default=())
    if job.slurm.started_at is None:
        if not starts:
            return None
        # It was requeued, and Slurm has forgotten the start that its log shows.
        process = replace(job.process, alive_at=_began_at(starts[-1]))
        return replace(job, process=process, ended_at=job.slurm.submitted_at)
    turn = sum(map(_is_complete, starts[:-1]))
    if not turn or _began_at(starts[-1]) < job.started_at:
        return job
    process = replace(job.process, alive_at=_began_at(starts[-1]))
    return replace(job, turn=turn, process=process)


def _is_complete(start: Recording) -> bool:
    return bool(start.history.summaries.any()) or start.reported_step == start.max_steps


def _began_at(start: Recording) -> float:
    took = float(start.clock.seconds[-1]) if start.clock else 0.0
    return start.origin.moved_at - took - 1  # A bar's clock shows whole seconds.


def _has_its_own_console(process: Job, job: BatchJob) -> bool:
    """Under `srun` a process writes to a pipe, whose other end is the job's log."""
    return process.no_console_reason is not NoConsoleReason.NOWHERE and set(job.logs).isdisjoint(
        process.logs
    )


def _with_process(job: BatchJob, processes: Sequence[Job]) -> BatchJob:
    """Where the job's process can be seen, that knows more than its script."""
    since = (job.slurm.started_at or math.inf) - START_SLACK_SECONDS
    own = [process for process in processes if process.started_at >= since]
    alive = [process for process in own if process.ended_at is None]
    if not own:
        return job
    # The tasks of one `srun` live together, and the trainings of a loop one after another.
    process = min(alive, key=_start) if alive else max(own, key=_start)
    seen = {field.name: getattr(process, field.name) for field in fields(Job)}
    seen |= {
        "logs": job.logs,
        "no_console_reason": None,
        "arguments": {**job.arguments, **process.arguments},
        "is_wanted": job.is_wanted or process.is_wanted,
    }
    return replace(job, **seen)


def _start(job: Job) -> float:
    return job.started_at
