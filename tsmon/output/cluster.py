"""A run's Slurm job and its host, in words and in the JSON."""

from typing import Any

from tsmon.model.evidence.remote import Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.text.numbers import duration

# Slurm's commonest reasons, to finish the sentence "It waits ...".
_REASONS = {
    "Priority": "behind jobs of higher priority",
    "Resources": "for nodes to come free",
    "Dependency": "for another job",
    "DependencyNeverSatisfied": "for a job that has failed, so it will never start",
    "JobArrayTaskLimit": "for other tasks of its array",
    "JobHeldUser": "until you run `scontrol release`",
    "JobHeldAdmin": "until an administrator releases it",
    "BeginTime": "for its earliest start time",
    "PartitionTimeLimit": "with a longer time limit than its partition allows",
}


def job_fields(run: Run, now: float) -> dict[str, Any] | None:
    """Return the JSON of a run's Slurm job, or None if it has none."""
    job = run.find(SlurmJob)
    if job is None:
        return None
    fields = {"id": job.id, "state": job.state, "seconds_left": job.seconds_left(now)}
    return fields | {"reason": job.reason or None}


def whereabouts(run: Run, now: float) -> list[str]:
    """Return short facts on where a run is, as `job 81234 on node7, limit in 1h30`."""
    remote, job = run.find(Remote), run.find(SlurmJob)
    facts = [f"on {remote.text}"] if remote else []
    if job:
        facts.append(_job_in_brief(job, now))
    return facts


def _job_in_brief(job: SlurmJob, now: float) -> str:
    state = "" if job.state == "RUNNING" else f" {job.state}"
    where = f" on {job.nodes}" if job.nodes else ""
    why = f" ({job.reason})" if job.reason else ""
    left = job.seconds_left(now)
    limit = "" if left is None else f", limit in {duration(left)}"
    chain = f", {job.jobs_after} more queued" if job.jobs_after else ""
    return f"job {job.id}{state}{where}{why}{limit}{chain}"


def why_waiting(report: Report) -> str | None:
    """Return a sentence on why a run's Slurm job gives it nothing to show, if that is so."""
    run, job = report.run, report.run.find(SlurmJob)
    if job is None:
        return None
    if report.status.state is State.QUEUED and job.is_running:
        return f"Slurm has ended job {job.id}, and the run waits for its next start."
    if report.status.state is State.QUEUED:
        named = f" ({job.reason})" if job.reason else ""
        return f"Slurm job {job.id} waits {_REASONS.get(job.reason, 'in the queue')}{named}."
    if job.is_running and not run.step:
        return f"Slurm job {job.id} has started, and has not drawn its progress bar yet."
    if job.is_running and any(recording.holds_back for recording in run.recordings):
        return "The job's losses sit in its output buffer. Next time start it with `python -u`."
    return None
