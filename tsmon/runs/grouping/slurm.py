"""Slurm's jobs, joined with their processes where those are on this host."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.evidence.job import START_SLACK_SECONDS, Job, NoConsoleReason
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Reading
from tsmon.model.recording import SKEW_SECONDS
from tsmon.runs.grouping.homes import home_of


def with_recorded_folders(jobs: Sequence[Job], readings: Sequence[Reading]) -> list[Job]:
    """Return Slurm's jobs, each with the folder of the recordings that name it, if that is one.

    That is proof, and overrules whatever was read in its script.
    """
    places = {reading.place.path: reading.place for reading in readings if reading.is_folder}
    recorded: dict[str | None, list[tuple[float, Path]]] = {}
    for log in readings:
        ranks = log.recordings[-1].ranks if log.is_log else ()
        if ranks and ranks[0].slurm_id and (home := home_of(log, places)):
            recorded.setdefault(ranks[0].slurm_id, []).append((ranks[0].heard_at, home.path))
    return [_with_folder(job, recorded.get(job.slurm_id, ())) for job in jobs]


def _with_folder(job: Job, recordings: Iterable[tuple[float, Path]]) -> Job:
    """Return a job with the one folder of its recordings, given when each was last heard."""
    assert job.slurm
    # An older recording is of another cluster, or of a job that had this id before.
    since = -math.inf if job.slurm.restarts else job.started_at - SKEW_SECONDS
    folders = {folder for heard_at, folder in recordings if heard_at >= since}
    if len(folders) != 1:
        return job
    return replace(job, output_dir=folders.pop(), is_a_trainers=True)


def started_jobs(
    readings: Sequence[Reading], slurm_jobs: Iterable[Job]
) -> tuple[list[Reading], list[Job]]:
    """Return the readings that may be of runs, and the started jobs with their processes."""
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
        # Processes that train side by side, or have consoles of their own, are jobs like any other.
        if job is None or _train_side_by_side(inside):
            continue
        if not any(_has_its_own_console(process, job) for process in inside):
            started.append(_with_process(job, listed.slurm, inside))
    return _possible_runs(readings, started, logs), started


def _possible_runs(
    readings: Sequence[Reading], started: Sequence[Job], logs: Mapping[Path, Reading]
) -> list[Reading]:
    """Return the readings less the started jobs' processes, and the logs of other work."""
    joined = {job.slurm_id for job in started}
    other_work = {path for job in started if _did_other_work(job, logs) for path in job.logs}
    return [
        reading
        for reading in readings
        if not (reading.job and reading.job.slurm_id in joined)
        and reading.place.path not in other_work
    ]


def _did_other_work(job: Job, logs: Mapping[Path, Reading]) -> bool:
    """Return whether a job has ended well, and its logs show neither training nor an error."""
    if job.slurm is None or job.slurm.state != "COMPLETED":
        return False
    attempts = [attempt for path in job.logs if path in logs for attempt in logs[path].recordings]
    is_last_writer = all(
        attempt.written_at <= (job.ended_at or 0) + SKEW_SECONDS for attempt in attempts
    )
    return is_last_writer and not any(attempt.has_trained or attempt.ending for attempt in attempts)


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


def _train_side_by_side(processes: Sequence[Job]) -> bool:
    """Return whether the processes in a Slurm job train several runs at once.

    The tasks of one `srun` train one run. They state the same folder, and print to a pipe.
    """
    alive = [process for process in processes if process.is_a_trainers and not process.ended_at]
    folders = {process.output_dir for process in alive}
    return len(folders) > 1 or sum(bool(process.logs) for process in alive) > 1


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
        is_troubled=job.is_troubled,
    )


def _started_at(job: Job) -> float:
    return job.started_at
