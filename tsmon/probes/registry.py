"""All probes. A new one is added to `_PROBES`, and is imported by its name."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

from tsmon.model.evidence import Evidence
from tsmon.model.run import Problem, Run
from tsmon.probes.probe import Probe
from tsmon.storage.store import Store

_PROBES = (
    "process:ProcessProbe",
    "heartbeat:HeartbeatProbe",
    "disk:DiskProbe",
    "usage:UsageProbe",
)


class Answer(NamedTuple):
    """What all probes found out about one run."""

    evidence: tuple[Evidence, ...] = ()
    problems: tuple[Problem, ...] = ()


NO_ANSWER = Answer()


def all_probes(store: Store, *, attach: bool, is_single_look: bool = False) -> list[Probe]:
    """Make one of each probe; without `attach`, only those that read no process."""
    kinds: list[type[Probe]] = [resolve_name(f"tsmon.probes.{name}") for name in _PROBES]
    allowed = (kind for kind in kinds if attach or not kind.reads_processes)
    return [kind(store, is_single_look=is_single_look) for kind in allowed]


def ask(probes: Sequence[Probe], run: Run) -> Answer:
    """Have each probe that a run concerns look at it.

    A probe's fault becomes a problem of the run.
    """
    evidence: list[Evidence] = []
    problems = []
    for probe in probes:
        try:
            if probe.concerns(run):
                evidence += probe.look(run)
        except Exception as error:  # One probe's fault must not silence the others.
            problems.append(Problem.internal(run.path, error, type(probe).__name__))
    return Answer(tuple(evidence), tuple(problems))
