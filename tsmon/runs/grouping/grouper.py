"""Groups the readings at each update, and gives each Slurm job to its run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Reading
from tsmon.model.recording import SKEW_SECONDS
from tsmon.runs.group import Group
from tsmon.runs.grouping.folders import Grouped, group
from tsmon.runs.grouping.jobs import JobLinks
from tsmon.runs.grouping.slurm import started_jobs, with_recorded_folders


class Grouper:
    """Remembers the links of jobs from one update to the next."""

    def __init__(self) -> None:
        self._links: JobLinks = {}

    def group(self, readings: Iterable[Reading], jobs: Sequence[Job] = ()) -> Grouped:
        """Return the runs that some readings and Slurm's `jobs` make."""
        readings = list(readings)
        started: list[Job] = []
        if jobs:
            jobs = _with_the_projects_troubles(with_recorded_folders(jobs, readings), readings)
            readings, started = started_jobs(readings, jobs)
        grouped = group(readings, self._links, started)
        if jobs:
            grouped = grouped._replace(groups=_with_slurm(grouped.groups, jobs))
        self._links = grouped.links
        return grouped


def _with_the_projects_troubles(jobs: Sequence[Job], readings: Sequence[Reading]) -> list[Job]:
    """Return the jobs, with each troubled one wanted that was submitted from above a PATH.

    A PATH that is one run or one file asks for that alone, and not for the project around it.
    """
    projects = {
        parent
        for reading in readings
        if reading.is_folder and reading.place.is_given and not reading.saved
        for parent in reading.place.path.parents
    }
    return [
        replace(job, is_wanted=True)
        if job.is_troubled and job.is_near and job.working_folder in projects
        else job
        for job in jobs
    ]


def _with_slurm(groups: list[Group], jobs: Sequence[Job]) -> list[Group]:
    """Return the runs with their Slurm jobs, and a row for each job that has shown nothing."""
    runs = {run.place.path: run for run in groups}
    by_number = {job.slurm_id: job.slurm for job in jobs}
    for run in groups:
        if run.jobs and not run.jobs[-1].has_moved_on:
            run.slurm = by_number.get(run.jobs[-1].slurm_id)
        if run.kind == "slurm" and not run.jobs[-1].trainings_done:
            _name_by_its_log(run, runs)
    placed = {job.slurm_id for run in groups for job in run.jobs}
    _place_silent_jobs([job for job in jobs if job.slurm_id not in placed], runs)
    return sorted(runs.values(), key=lambda run: run.name)


def _place_silent_jobs(jobs: Sequence[Job], runs: dict[Path, Group]) -> None:
    """Give each job that has shown no training to the run of its `output_dir`, or a row.

    The later jobs of a chain are only counted in the run that they will carry on.
    """
    listed = [(job, job.slurm) for job in jobs if job.slurm and _has_news(job, job.slurm)]
    planned: dict[Path | None, Group] = {}
    for job, slurm in sorted(listed, key=lambda pair: pair[1].submitted_at):
        target = None
        if job.output_dir and not slurm.can_never_start:
            target = runs.get(job.output_dir) or planned.get(job.output_dir)
        if target and _is_open_to(target, job):
            target.slurm = slurm
        elif target and target.slurm and slurm.reason == "Dependency":
            target.slurm = replace(target.slurm, jobs_after=target.slurm.jobs_after + 1)
        elif _deserves_a_row(job, slurm):
            runs[job.id.path] = replace(Group.of_job(job), slurm=slurm)
            if not slurm.can_never_start:
                planned.setdefault(job.output_dir, runs[job.id.path])


def _name_by_its_log(run: Group, runs: dict[Path, Group]) -> None:
    """Give the row of a job with no folder the path of its log, if a PATH leads to that.

    The run then has the same path with and without `--no-attach`.
    """
    for log in run.logs:
        if not log.place.via_job and log.place.path not in runs:
            del runs[run.place.path]
            run.place, run.kind = log.place, "files"
            runs[log.place.path] = run
            return


def _has_news(job: Job, slurm: SlurmJob) -> bool:
    """Return whether a job that has shown no training will train, or was kept from it."""
    was_cut = slurm.started_at is not None and slurm.state != "COMPLETED"
    return job.is_troubled or (job.is_a_trainers and (was_cut or not slurm.has_ended))


def _is_open_to(run: Group, job: Job) -> bool:
    """Return whether a run takes a job: of a chain of jobs, the one that runs or is next."""
    is_taken = any(known.ended_at is None for known in run.jobs)
    if is_taken or (run.slurm and not run.slurm.has_ended):
        return False
    if job.ended_at is None:
        return True
    latest = max([run.saved_at - SKEW_SECONDS, *(known.started_at for known in run.jobs)])
    return latest <= job.ended_at


def _deserves_a_row(job: Job, slurm: SlurmJob) -> bool:
    """Return whether a job that has shown no training concerns the PATHs."""
    if slurm.has_ended:
        return job.is_wanted and not (slurm.is_past or slurm.is_own_cancel)
    if slurm.can_never_start:
        return job.is_wanted
    return job.is_wanted or (job.is_near and not job.new_folders)
