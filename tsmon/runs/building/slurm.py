"""What Slurm adds to a run: whether its job lives, and how that ended."""

import re
from dataclasses import replace

from tsmon.model.evidence import Crash, Ending, Evidence, Life, Termination
from tsmon.model.job import Job
from tsmon.model.ranks import Ranks
from tsmon.model.recording import SKEW_SECONDS
from tsmon.model.run import Run
from tsmon.model.slurm import SlurmJob
from tsmon.text.numbers import duration

# Each is followed by the state's own name, by which `health/crash_causes.py` knows it.
_ENDINGS = {
    "TIMEOUT": "hit its time limit",
    "DEADLINE": "hit its deadline",
    "OUT_OF_MEMORY": "ran out of memory",
    "NODE_FAIL": "lost a node",
    "BOOT_FAIL": "lost a node",
    "PREEMPTED": "had to give way to another",
    "CANCELLED": "was cancelled",
    "FAILED": "failed",
}
# A log that says no more than this was ended from outside, and does not know why.
_EXTERNAL_KILL = re.compile(
    r"SIGTERM|SIGKILL|\bKilled\b|\bTerminated\b|CANCELLED|exited unexpectedly"
)


def with_slurm(run: Run, slurm: SlurmJob | None) -> Run:
    """Return a run with what Slurm says of its job, unless it has gone on since that ended."""
    if slurm is None or _has_outlived(run, slurm):
        return run
    facts: list[Evidence] = [*run.evidence, slurm]
    if crash := _crash(slurm, run.find(Ending)):
        facts = [crash, *(fact for fact in facts if not isinstance(fact, Ending))]
    has_started = slurm.started_at is not None or slurm.restarts > 0
    if has_started and not run.find(Job) and not _has_a_heartbeat(run, slurm):
        facts.append(Life(None, alive=slurm.is_running, seen=not slurm.is_past))
        run = replace(run, process=None)  # A process on a node cannot be checked from here.
    wrote_at = run.wrote_at or slurm.started_at
    return replace(run, evidence=tuple(facts), wrote_at=wrote_at)


def _has_a_heartbeat(run: Run, slurm: SlurmJob) -> bool:
    """Return whether the recorder has been heard since the job began.

    It knows better than Slurm, since a batch script can go on after its training has died.
    """
    ranks = run.find(Ranks)
    return ranks is not None and slurm.is_running and ranks.beat_at >= (slurm.started_at or 0)


def _has_outlived(run: Run, slurm: SlurmJob) -> bool:
    """Return whether a run has written well after its job ended."""
    return slurm.has_ended and (run.wrote_at or 0) > (slurm.ends_at or 0) + SKEW_SECONDS


def _crash(slurm: SlurmJob, logged: Ending | None) -> Crash | None:
    """Return the ending that Slurm states, unless the log has the first cause."""
    if slurm.state not in _ENDINGS:
        return None
    is_unexplained = logged is None
    if slurm.state != "FAILED":
        was_killed = isinstance(logged, Crash) and (
            logged.maybe_caught or bool(_EXTERNAL_KILL.search(logged.cause))
        )
        is_unexplained |= was_killed or isinstance(logged, Termination)
    if not is_unexplained:
        return None
    what = _ENDINGS[slurm.state]
    if slurm.state == "TIMEOUT" and slurm.limit_seconds:
        what += f" of {duration(slurm.limit_seconds)}"
    if slurm.state == "FAILED" and slurm.exit_status:
        what += f" with exit status {slurm.exit_status}"
    cause = f"Slurm job {slurm.id} {what} ({slurm.state})."
    return Crash(cause, before_summary=isinstance(logged, Crash) and logged.before_summary)
