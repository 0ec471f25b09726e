"""Whether a job concerns the PATHs, and which logs and folders are read for it."""

from collections.abc import Iterator
from pathlib import Path

from tsmon.model.evidence.job import Job
from tsmon.model.reading import Place
from tsmon.sources.folder import FolderSource
from tsmon.sources.logs import LogSource
from tsmon.sources.source import Context, Source


def writes_in_a_path(job: Job, context: Context) -> bool:
    """Return whether a job's log, or a folder that it may write to, lies in one of the PATHs."""
    folders = [job.output_dir] if job.output_dir else [job.working_folder, *job.new_folders]
    return any(path and context.root_of(path) for path in (*folders, *job.logs))


def leads_of(job: Job, context: Context) -> Iterator[tuple[type[Source], Place]]:
    """Yield a job's logs, and with `--mine` the folders outside the PATHs that may be its own."""
    for log in job.logs:
        yield LogSource, _place_of(log, context)
    has_started = job.slurm is None or job.slurm.started_at is not None
    trains = job.is_a_trainers and has_started
    if context.mine and job.is_wanted and trains:
        for folder in [job.output_dir] if job.output_dir else job.new_folders:
            if context.root_of(folder) is None:
                yield FolderSource, Place(folder, folder)


def _place_of(log: Path, context: Context) -> Place:
    """Return the place that a PATH's search would give a log, so that either can find it first."""
    root = context.root_of(log)
    return Place(log, root, log.relative_to(root).parts) if root else Place.of_job_log(log)
