"""Reports whose state and findings a test chooses, for the code that only shows or acts on them."""

from dataclasses import replace
from pathlib import Path

from tests.support.builders import THEN, entries
from tsmon.formats.entries import to_history
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.curves import Curves
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.history import Precision
from tsmon.model.recording import STATE, Recording
from tsmon.model.report import Finding, Guidance, Report, State, Status, Traits
from tsmon.model.run import Run

PROCESS = Process("elsewhere", 7, THEN)
ALIVE = Life(PROCESS, alive=True, seen=True)


def posed(name="run", history=None, *, state="running", findings=(), arguments=None, **fields):
    """A run of 1000 steps in /runs, by default at step 100. `fields` are those of the `Run`."""
    logged = to_history(entries(100) if history is None else history, Precision.FULL)
    usual = {
        "path": Path("/runs", name),
        "curves": Curves(logged, arguments or {}, 1000),
        "recordings": (Recording(STATE, logged),),
        "step": logged.last_step,
        "changed_while_watched": True,
    }
    return Report(Run(name=name, **usual | fields), Status(State(state)), tuple(findings))


def with_a_job(report):
    """The report, with a live process on another node that is proven to train it."""
    evidence = Job("train.py", THEN, PROCESS), ALIVE, *report.run.evidence
    run = replace(report.run, evidence=evidence, process=PROCESS, is_job_proven=True)
    return report._replace(run=run)


def fault(rule="zero-loss", severity="error", step=50, *, spoils=False, **fields):
    """An active finding on the loss."""
    usual = {
        "active": True,
        "metric": "loss",
        "first_step": step,
        "last_step": step,
        "message": f"It has {rule}.",
        "guidance": Guidance(),
        "traits": Traits(spoils),
    }
    return Finding(rule, severity, **usual | fields)


def saved(step, **fields):
    """A complete checkpoint of the run named `run`."""
    return Checkpoint(Path(f"/runs/run/checkpoint-{step}"), step, THEN + step, **fields)
