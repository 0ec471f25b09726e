"""Reports whose state and findings are stated by the test, for the code that acts on reports."""

from functools import cache
from pathlib import Path

from tests.support.builders import THEN, entries
from tsmon.formats.entries import to_history
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.curves import Curves
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.history import Precision
from tsmon.model.recording import STATE, Recording
from tsmon.model.report import Finding, Guidance, Report, State, Status, Traits
from tsmon.model.run import Run

PROCESS = Process("gpu-3", 7, THEN - 1000)
JOB = Job("train.py", THEN - 1000, PROCESS)
ALIVE, DEAD = (Life(PROCESS, alive, seen=True) for alive in (True, False))
SLURM_JOB = SlurmJob("5_2", "8", "sft", "RUNNING", THEN - 2000, THEN - 1000)


def curves_of(history, **arguments):
    return Curves(to_history(history, Precision.FULL), arguments, 1000)


@cache
def healthy_curves(step, seed=0):
    return curves_of(entries(step, seed=seed))


def run_at(step, *evidence, name="run", seed=0, **fields):
    """A run of 1000 steps that last wrote at THEN. Runs with one seed have the same losses."""
    curves = fields.pop("curves", None) or healthy_curves(step, seed)
    usual = {"path": Path("/runs", name), "wrote_at": THEN}
    usual["recordings"] = (Recording(STATE, curves.history),)
    return Run(name=name, curves=curves, evidence=evidence, step=step, **usual | fields)


def report_at(step, *facts, **fields):
    """A report on a run. The facts are its evidence, its findings and its state, or `running`."""
    state = next((fact for fact in facts if isinstance(fact, State)), State.RUNNING)
    findings = tuple(fact for fact in facts if isinstance(fact, Finding))
    evidence = (fact for fact in facts if not isinstance(fact, State | Finding))
    return Report(run_at(step, *evidence, **fields), Status(state), findings)


_TRAITS = Traits(spoils=False)


def flag(rule, severity="error", steps=(150, 200), traits=_TRAITS, **fields):
    usual = {"active": True, "metric": "loss", "message": "It is wrong."}
    usual |= {"first_step": steps[0], "last_step": steps[1], "guidance": Guidance(("Mend it.",))}
    return Finding(rule, severity, traits=traits, **usual | fields)


FAULT = flag("zero-loss", traits=Traits(spoils=True))
"""It spoils the weights after step 140."""
HALT = flag("halt", steps=(100, 100), traits=Traits(spoils=False, is_halt=True), metric=None)


def saved_at(step, **fields):
    return Checkpoint(Path(f"/runs/run/checkpoint-{step}"), step, THEN + step)._replace(**fields)


def kept_at(step, **fields):
    usual = {"path": Path(f"/runs/run/_tsmon/kept-{step}"), "numbered": False, "is_kept": True}
    return saved_at(step, **usual | fields)


def recorded(**fields):
    """The one rank of a job that trains under `tsmon run --control`."""
    usual = {"has_control": True, "checks_weights": True, "phase": "training"}
    return Ranks((Rank(**usual | fields),), THEN)
