"""Reports with exactly the state, findings and values that a test gives. No rule judges them."""

import math
from pathlib import Path

from tsmon.formats.entries import to_history
from tsmon.model.curves import Curves
from tsmon.model.history import Precision
from tsmon.model.report import Finding, Guidance, Report, State, Status, Traits
from tsmon.model.run import Run
from tsmon.sweeps.sweep import sweeps_of


def report_of(name="run", history=(), *findings, state="running", max_steps=1000, **fields):
    """`arguments` and `directions` go to the curves, and other fields to the run."""
    logged = to_history(sorted(history, key=lambda entry: entry["step"]), Precision.FULL)
    arguments, directions = fields.pop("arguments", {}), fields.pop("directions", {})
    curves = Curves(logged, arguments, max_steps, directions=directions)
    usual = {"path": Path("/runs", name), "step": logged.last_step}
    run = Run(name=name, curves=curves, **usual | fields)
    return Report(run, Status(State(state)), findings)


def flag(severity="error", rule="a-rule", *, active=True, metric=None, caused_by=None, **traits):
    traits = Traits(**{"spoils": False} | traits)
    return Finding(rule, severity, active, metric, 10, 20, "", Guidance(), traits, caused_by)


def points(values, metric="eval_loss", every=100, first=None):
    first = every if first is None else first
    return [{metric: value, "step": first + every * index} for index, value in enumerate(values)]


def flat(value, last, metric="eval_loss", every=25):
    return points([value] * (last // every), metric, every)


def falling_to(value, last, slope):
    """An eval loss on a straight line against the logarithm of the step."""
    steps = range(25, last + 1, 25)
    return points([value + slope * math.log(last / step) for step in steps], every=25)


def scored(name, value, *findings, last=1000, max_steps=1000, **arguments):
    """A run of one model with one eval loss. It has finished unless `last` is short of its end."""
    state = "finished" if last == max_steps else "running"
    history, arguments = points([value], every=last), {"model": "bert"} | arguments
    return report_of(
        name, history, *findings, state=state, max_steps=max_steps, arguments=arguments
    )


def sweep_of(*reports, metric="eval_loss"):
    (sweep,) = sweeps_of(reports, metric)
    return sweep


def names(reports):
    return [report.run.name for report in reports]
