"""What is news, for alerts and gates alike.

News is an entry, a save or an ending that tsmon has not seen under any name, from a run that it
has seen grow or that has a live job. A file that merely appears, as a copy or a download does, is
none.
"""

from tsmon.model.evidence import Crash, Ending, Life
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.runs.compare import agree, are_copies, rates_differ, runtimes_are_equal


def has_had_a_job(run: Run, since: float) -> bool:
    """Return whether a run's job lives, or has lived since a time.

    A heartbeat does not count, since a copy of a recording has one too.
    """
    slurm, job = run.find(SlurmJob), run.find(Job)
    is_live = not slurm.is_past if slurm else job is not None and job.ended_at is None
    return is_live or _has_lost_its_job_since(run, since)


def _has_lost_its_job_since(run: Run, since: float) -> bool:
    if slurm := run.find(SlurmJob):
        # Slurm's times are whole seconds, and by another clock.
        return slurm.has_ended and (not slurm.is_past or (slurm.ends_at or 0) > since)
    job = run.find(Job)
    return job is not None and (job.ended_at or 0) > since


def was_trained_since(run: Run, since: float, *, has_appeared: bool) -> bool:
    """Return whether what a run shows at first sight came about after a time.

    Its job or its own records must say so. The times of its files may be those of a copy.
    """
    if run.starting and run.find(Crash) is None:  # All that it shows is an earlier attempt's.
        return False
    has_begun = any((recording.began_at or 0) > since for recording in run.recordings)
    has_new_job = has_appeared and has_had_a_job(run, since) and bool(run.is_alive)
    return has_begun or has_new_job or _has_lost_its_job_since(run, since)


def is_copy(run: Run, original: Run) -> bool:
    """Return whether all that a run shows has been seen in another, at the same times.

    A rerun with the same seed has the same losses, but times of its own.
    """
    if run.step > original.step or run.find(Ending) not in (None, original.find(Ending)):
        return False
    logs = {log.kind: log for log in original.logs}
    if not all(are_copies(log, logs[log.kind]) for log in run.recordings if log.kind in logs):
        return False
    history, known = run.curves.history, original.curves.history
    if not agree(known, history) or rates_differ(known, history):
        return False
    return runtimes_are_equal(known, history) is not False


def has_grown(before: Run, after: Run, *, has_a_job: bool) -> bool:
    """Return whether a run has logged or stepped between two looks at it."""
    # A job can go 500 steps with only its bar to show for it.
    if has_a_job and 0 < before.step < after.step:
        return True
    # A new connection knows nothing of what was written while the link was down.
    was_watched = after.changed_while_watched or before.is_stale
    # A folder that held no step and no log has only been filled, as by a download.
    had_begun = before.step > 0 or bool(before.logs)
    if not (was_watched and (has_a_job or had_begun)):
        return False
    old, new = before.curves.history, after.curves.history
    return new.size > old.size or new.last_step > old.last_step or agree(old, new) is False


def has_logged_past(before: Run, after: Run, step: int) -> bool:
    """Return whether a log has grown between two looks at a run, to entries after some step.

    A first checkpoint is no news, since a download brings one too. If it is read before the log's
    lines that lead up to it, those add nothing to the run's curves, and only this shows the news.
    """
    known_step = max([step, *(log.history.last_step for log in before.logs)])
    return any(log.origin.changed and log.history.last_step > known_step for log in after.logs)


def has_crashed(report: Report) -> bool:
    """Return whether a run has crashed, unless Slurm says that this was before tsmon began."""
    slurm = report.run.find(SlurmJob)
    if report.run.find(Crash) is None or (slurm and slurm.is_past):
        return False
    return report.status.state is State.CRASHED


def has_died(report: Report) -> bool:
    """Return whether a run has stopped after tsmon saw its process alive."""
    life = report.run.find(Life)
    return report.status.state is State.STOPPED and life is not None and life.seen
