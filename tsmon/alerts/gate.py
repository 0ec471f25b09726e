"""Tells when the runs that a gate waits for are done."""

import os
from collections.abc import Sequence
from pathlib import Path

from tsmon.alerts.memory import AlertMemory
from tsmon.health import resume
from tsmon.health.status import UNTIMED_SECONDS, is_wrapping_up
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import ENDED, Report, State
from tsmon.model.run import Run
from tsmon.sources.checkpoints.contents import inspect
from tsmon.storage.store import Store

_WEIGHTS = ("*model*.safetensors", "*model*.bin")


def all_are_done(memories: Sequence[AlertMemory], now: float) -> bool:
    """Return whether some runs have had news, these are done, and no other is awaited."""
    fresh = [memory.report for memory in memories if memory.fresh]
    if not fresh or any(map(_is_awaited, memories)):
        return False
    return all(_is_done(report, now) for report in fresh)


def has_finished(report: Report) -> bool:
    """Return whether a run has reached its end, and did not die in its last evaluation or save."""
    run, last_save = report.run, resume.newest_numbered(report.run)
    if report.status.state is not State.FINISHED:
        return False
    if last_save and last_save.step == run.step and resume.lacks(run, last_save):
        return False
    # A console would show the Trainer's summary.
    return run.has_saved_final or run.is_alive is not False or run.console is None


def _is_awaited(memory: AlertMemory) -> bool:
    """Return whether a run is training, or waits in Slurm's queue and can be expected to start.

    One that has had no news yet is waited for too, though it is not judged.
    """
    run, state = memory.report.run, memory.report.status.state
    job = run.find(SlurmJob)
    if job and state in (State.QUEUED, State.WAITING) and not job.has_ended:
        # A job in the queue may be waiting for the very job that tsmon runs in.
        return not job.is_stuck and "SLURM_JOB_ID" not in os.environ
    if state is not State.RUNNING:
        return False
    if memory.fresh or memory.has_a_job:
        return True
    # With no pace, no silence would ever show that it is a download.
    return run.timeline is not None and not memory.is_copy


def _is_done(report: Report, now: float) -> bool:
    """Return whether a run has ended, and is not about to write anything more."""
    run = report.run
    if report.status.state is State.FINISHED:
        return not (is_wrapping_up(run, now) or _may_yet_save_its_model(run, now))
    if report.status.state is State.UNFINISHED:
        return run.copied  # As a pipe that has been closed, of which no more will be heard.
    return report.status.state in (*ENDED, State.UNREADABLE)


def _may_yet_save_its_model(run: Run, now: float) -> bool:
    """Return whether a finished run's job lives on, and has not yet saved a whole model for it.

    A script calls `save_model()` only after the Trainer has summed up.
    """
    job, slurm = run.find(Job), run.find(SlurmJob)
    if job:
        started_at = job.started_at if job.ended_at is None else None
    elif slurm and slurm.is_running and slurm.number != os.environ.get("SLURM_JOB_ID"):
        started_at = slurm.started_at
    else:
        return False
    if started_at is None or run.is_alive is False or now - (run.wrote_at or 0) > UNTIMED_SECONDS:
        return False
    is_here = run.id.host is None and run.kind == "files"
    since = max([started_at, *(saved.written_at for saved in run.checkpoints if saved.numbered)])
    return not (is_here and _has_saved_a_model(run.path, since))


def _has_saved_a_model(folder: Path, since: float) -> bool:
    """Return whether a folder itself holds whole weights that were all written after a time."""
    store = Store()
    try:
        files = [path for pattern in _WEIGHTS for path in folder.glob(pattern)]
        if not files or any(store.stat(path).mtime < since for path in files):
            return False
        contents = inspect(store, folder)
    except OSError:
        return False
    return "weights" in contents.parts and all(flaw.is_hollow for flaw in contents.flaws)
