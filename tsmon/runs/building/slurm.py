"""What Slurm adds to a run: whether its job lives, and how that ended."""

import re
from dataclasses import replace

from tsmon.formats.endings.text import last_lines
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.evidence import Crash, Ending, Evidence, Life, Termination
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import Cancellation, SlurmJob
from tsmon.model.recording import SKEW_SECONDS
from tsmon.model.run import Run
from tsmon.text.numbers import duration

_ENDINGS = {
    "TIMEOUT": "hit its time limit",
    "DEADLINE": "hit its deadline",
    "OUT_OF_MEMORY": "ran out of memory",
    "NODE_FAIL": "lost a node",
    "BOOT_FAIL": "lost a node",
    "PREEMPTED": "was preempted by another job",
    "CANCELLED": "was cancelled",
    "FAILED": "failed",
}
# A log that says no more than this was ended from outside, and does not know why.
_EXTERNAL_KILL = re.compile(
    r"SIGTERM|SIGKILL|\bKilled\b|\bTerminated\b|CANCELLED|exited unexpectedly"
)
# Slurm gives a reason, as in `DUE TO TIME LIMIT`, unless a person has cancelled the job.
_BY_A_PERSON = re.compile(r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ \*\*\*")
_QUOTED_CHARACTERS = 200


def with_slurm(run: Run, slurm: SlurmJob | None) -> Run:
    """Return a run with what Slurm says of its job, unless it has gone on since that ended."""
    if slurm is None or _has_outlived(run, slurm):
        return run
    facts: list[Evidence] = [*run.evidence, slurm]
    if ending := _cancellation(slurm, run.find(Ending)) or _crash(slurm, run):
        facts = [ending, *(fact for fact in facts if not isinstance(fact, Ending))]
    has_started = slurm.started_at is not None or slurm.restarts > 0
    if has_started and not run.find(Job) and not _has_a_heartbeat(run, slurm):
        facts.append(Life(None, alive=slurm.is_running, seen=not slurm.is_past))
        run = replace(run, process=None)  # A process on a node cannot be checked from here.
    wrote_at = run.wrote_at or slurm.started_at
    checkpoints = tuple(_as_slurm_tells(saved, slurm) for saved in run.checkpoints)
    return replace(run, evidence=tuple(facts), wrote_at=wrote_at, checkpoints=checkpoints)


def _as_slurm_tells(checkpoint: Checkpoint, slurm: SlurmJob) -> Checkpoint:
    """Return a checkpoint, as cut short if its job has ended, and as its own after a requeue."""
    if checkpoint.saving and slurm.has_ended:
        return checkpoint._replace(saving=False)
    is_inherited = checkpoint.written_at < (slurm.started_at or 0)
    if slurm.restarts and is_inherited and checkpoint.lineage is Lineage.FOREIGN:
        return checkpoint._replace(lineage=Lineage.BEFORE_REQUEUE)
    return checkpoint


def _has_a_heartbeat(run: Run, slurm: SlurmJob) -> bool:
    """Return whether the recorder has been heard since the job began.

    It knows better than Slurm, since a batch script can go on after its training has died.
    """
    ranks = run.find(Ranks)
    return ranks is not None and slurm.is_running and ranks.beat_at >= (slurm.started_at or 0)


def _has_outlived(run: Run, slurm: SlurmJob) -> bool:
    """Return whether a run has written well after its job ended."""
    return slurm.has_ended and (run.wrote_at or 0) > (slurm.ends_at or 0) + SKEW_SECONDS


def _is_only_a_kill(logged: Ending | None) -> bool:
    """Return whether a log gives no first cause, and at most shows an end from outside."""
    if isinstance(logged, Crash):
        return logged.maybe_caught or bool(_EXTERNAL_KILL.search(logged.cause))
    return logged is None or isinstance(logged, Termination)


def _cancellation(slurm: SlurmJob, logged: Ending | None) -> Cancellation | None:
    """Return the ending of a job that the user has cancelled, which is like Ctrl+C.

    A log tells of a cancel up to a minute before Slurm tells whose it was. Until then it is taken
    for the user's, since an alert cannot be taken back.
    """
    is_logged = isinstance(logged, Crash) and bool(_BY_A_PERSON.search(logged.cause))
    if is_logged and slurm.is_running:
        return Cancellation()
    return Cancellation() if slurm.is_own_cancel and _is_only_a_kill(logged) else None


def _crash(slurm: SlurmJob, run: Run) -> Crash | None:
    """Return the ending that Slurm states, unless the log has the first cause."""
    logged = run.find(Ending)
    is_unexplained = logged is None if slurm.state == "FAILED" else _is_only_a_kill(logged)
    if slurm.state not in _ENDINGS or not is_unexplained:
        return None
    what = _ENDINGS[slurm.state]
    if slurm.state == "TIMEOUT" and slurm.limit_seconds:
        what += f" of {duration(slurm.limit_seconds)}"
    if slurm.state == "FAILED" and slurm.exit_status:
        what += f" with exit status {slurm.exit_status}"
    cause = f"Slurm job {slurm.id} {what} ({slurm.state})."
    if slurm.missing_log_folder:
        cause += f" The folder for its log does not exist: {slurm.missing_log_folder}"
    elif slurm.state == "FAILED" and (last_line := _last_line(run, slurm)):
        cause += f" Its log ends: {last_line}"
    return Crash(
        cause,
        before_summary=isinstance(logged, Crash) and logged.before_summary,
        slurm_state=slurm.state,
        lacks_log_folder=bool(slurm.missing_log_folder),
    )


def _last_line(run: Run, slurm: SlurmJob) -> str:
    """Return the last line that a job has printed, unless that is only a bar or an entry."""
    console = run.console
    if console is None or console.written_at < (slurm.started_at or 0) - SKEW_SECONDS:
        return ""
    lines = last_lines([end for end in console.last_bytes if end][-1])
    is_routine = not lines or "%|" in lines[-1] or lines[-1].startswith("{'")
    return "" if is_routine else lines[-1][-_QUOTED_CHARACTERS:]
