"""Groups the readings again and again, and gives each Slurm job to its run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.job import Job
from tsmon.model.reading import Reading
from tsmon.model.recording import SKEW_SECONDS
from tsmon.model.run_id import RunId
from tsmon.model.slurm import SlurmJob
from tsmon.runs.group import Group
from tsmon.runs.grouping.folders import Grouped, group
from tsmon.runs.grouping.jobs import Link, Links
from tsmon.runs.grouping.slurm import started_jobs


class Grouper:
    def __init__(self) -> None:
        self._links: Links = {}
        self._unmatched: dict[RunId, tuple[int, int]] = {}
        """The jobs whose logs fit no run, each with the numbers of its entries and all others."""

    def group(self, readings: Iterable[Reading], jobs: Sequence[Job] = ()) -> Grouped:
        readings, started = started_jobs(list(readings), jobs)
        grouped = group(readings, self._links, started)
        if found := self._links_by_logs(readings, started, grouped.links):
            grouped = group(readings, grouped.links | found, started)
        if jobs:
            grouped = grouped._replace(groups=_with_slurm(grouped.groups, jobs))
        self._links = grouped.links
        return grouped

    def _links_by_logs(self, readings: list[Reading], jobs: list[Job], links: Links) -> Links:
        """For a job that has no link, the run that `--logs` would give its log to."""
        unlinked = self._worth_a_try(readings, jobs, links) if jobs else []
        if not unlinked:
            return {}
        paths = {path for job in unlinked for path in job.logs}
        as_given = [
            replace(reading, place=reading.place._replace(via_job=False))
            if reading.place.path in paths
            else reading
            for reading in readings
        ]
        runs = group(as_given, links, [job for job in jobs if job not in unlinked]).groups
        homes = {path: run.place.path for run in runs for path in _current_logs(run)}
        folders = {one.place.path for one in readings if one.is_folder}
        return {
            job.id: Link(homes[path], certain=False)
            for job in unlinked
            for path in job.logs
            if homes.get(path) in folders
        }

    def _worth_a_try(self, readings: list[Reading], jobs: list[Job], links: Links) -> list[Job]:
        """The jobs with no link, unless nothing has been logged since they were last tried."""
        sizes = {one.place.path: _entries(one) for one in readings}
        all_entries = sum(sizes.values())
        unlinked = []
        for job in jobs:
            own = sum(sizes.get(path, 0) for path in job.logs)
            may_fit = own and job.output_dir is None and job.id not in links
            if may_fit and self._unmatched.get(job.id) != (own, all_entries):
                self._unmatched[job.id] = own, all_entries
                unlinked.append(job)
        return unlinked


def _entries(reading: Reading) -> int:
    return sum(recording.history.size for recording in reading.recordings)


def _current_logs(run: Group) -> list[Path]:
    """The files whose last start is this run's. It must have more to show than those."""
    current = [log for log in run.logs if not log.recordings[-1:] or not _is_superseded(log)]
    return (
        [log.place.path for log in current] if run.own or len(run.logs) + len(run.jobs) > 1 else []
    )


def _is_superseded(log: Reading) -> bool:
    return log.recordings[-1].origin.superseded


def _with_slurm(groups: list[Group], jobs: Sequence[Job]) -> list[Group]:
    runs = {run.place.path: run for run in groups}
    by_number = {job.slurm_id: job.slurm for job in jobs}
    for run in groups:
        if run.jobs:
            run.slurm = by_number.get(run.jobs[-1].slurm_id)
            _name_by_its_log(run, runs)
    placed = {job.slurm_id for run in groups for job in run.jobs}
    listed = [(job, job.slurm) for job in jobs if job.slurm]
    for job, slurm in sorted(listed, key=lambda pair: pair[1].submitted_at):
        if job.slurm_id in placed or not _has_news(job, slurm):
            continue
        target = runs.get(job.output_dir) if job.output_dir else None
        if target and _is_open_to(target, job):
            target.slurm = slurm
        elif _deserves_a_row(job, slurm):
            runs[job.id.path] = replace(Group.of_job(job), slurm=slurm)
    return sorted(runs.values(), key=lambda run: run.name)


def _name_by_its_log(run: Group, runs: dict[Path, Group]) -> None:
    """A job with no folder keeps the path of a log that a PATH leads to, as it would without it."""
    if run.kind != "slurm":
        return
    for log in run.logs:
        if not log.place.via_job and log.place.path not in runs:
            del runs[run.place.path]
            run.place, run.kind = log.place, "files"
            runs[log.place.path] = run
            return


def _has_news(job: Job, slurm: SlurmJob) -> bool:
    """For a job that has shown no training: whether it will train, or was kept from it."""
    has_failed = slurm.started_at is not None and slurm.state != "COMPLETED"
    return job.is_a_trainers and (has_failed or not slurm.has_ended)


def _is_open_to(run: Group, job: Job) -> bool:
    """Of a chain of jobs on one folder, the run shows the one that runs, or else the next."""
    is_taken = any(other.ended_at is None for other in run.jobs)
    if is_taken or (run.slurm and not run.slurm.has_ended):
        return False
    if job.ended_at is None:
        return True
    latest = max([run.saved_at - SKEW_SECONDS, *(other.started_at for other in run.jobs)])
    return latest <= job.ended_at


def _deserves_a_row(job: Job, slurm: SlurmJob) -> bool:
    if slurm.has_ended:
        return job.is_wanted and not slurm.is_past
    return job.is_wanted or (job.is_near and not job.new_folders)
