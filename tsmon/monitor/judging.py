"""Makes a report of a group. Whatever goes wrong for one run, the others go on."""

from dataclasses import replace

from tsmon.health.judge import judge
from tsmon.model.report import Report, State, Status
from tsmon.model.run import Problem, Run
from tsmon.probes.registry import Answer
from tsmon.runs.building.assemble import assemble
from tsmon.runs.building.evidence import with_evidence
from tsmon.runs.building.slurm import with_slurm
from tsmon.runs.group import Group
from tsmon.settings import Settings


def assembled(group: Group, settings: Settings, earlier: Run | None = None) -> Run:
    """Return a group's run. After a fault, return the earlier run with the fault as a problem."""
    try:
        return with_slurm(assemble(group, settings.directions, earlier), group.slurm)
    except Exception as error:
        path = group.place.path
        problems = (*group.problems, Problem.internal(path, error))
        return replace(earlier or Run(path, kind=group.kind), name=group.name, problems=problems)


def answered(run: Run, answer: Answer) -> Run:
    """Return a run with the evidence and the problems that the probes have found."""
    run = with_evidence(run, answer.evidence)
    return replace(run, problems=(*run.problems, *answer.problems)) if answer.problems else run


def judged(run: Run, now: float, settings: Settings, earlier: Report | None = None) -> Report:
    """Return a run's report. After a fault, return the earlier one with the fault as a problem."""
    try:
        return judge(run, now, settings.ignore, settings.flag_if)
    except Exception as error:
        run = replace(run, problems=(*run.problems, Problem.internal(run.path, error)))
        return earlier._replace(run=run) if earlier else Report(run, Status(State.UNREADABLE), ())
