"""Adds what the probes have found to an assembled run."""

from collections.abc import Iterable
from dataclasses import replace

from tsmon.model.evidence import (
    Ending,
    Evidence,
    Life,
)
from tsmon.model.evidence.job import Job
from tsmon.model.run import Run
from tsmon.runs.building.checkpoints import given_up


def with_evidence(run: Run, found: Iterable[Evidence]) -> Run:
    """Return an assembled run with what the probes have found."""
    added = _heartbeat_before_a_guess([fact for fact in found if _holds_for(run, fact)])
    job = run.find(Job)
    if job and not any(isinstance(fact, Life) for fact in added):  # The probes have yet to look.
        added.append(Life(job.process, alive=job.ended_at is None, seen=True))
    run = replace(run, evidence=(*run.evidence, *added)) if added else run
    life = run.find(Life)
    has_ended = run.find(Ending) is not None or (life is not None and not life.alive)
    if not has_ended or run.changed_while_watched:
        return run
    return replace(run, checkpoints=given_up(run.checkpoints))


def _heartbeat_before_a_guess(facts: list[Evidence]) -> list[Evidence]:
    """Return the facts less a process that was never seen, if a heartbeat tells of the job.

    Such a process may be in a container.
    """
    if not any(isinstance(fact, Life) and fact.by_heartbeat for fact in facts):
        return facts
    return [fact for fact in facts if not isinstance(fact, Life) or fact.seen]


def _holds_for(run: Run, fact: Evidence) -> bool:
    """Return whether a probe's fact is still about this run's process."""
    if not isinstance(fact, Life):
        return True
    # A process that writes although it was never seen is in a container.
    is_hidden = run.changed_while_watched and not fact.seen
    return fact.process == run.process and not is_hidden
