"""Named runs with exact curves, and the sweeps that they make."""

import math

from tests.support.staged import finding, staged
from tsmon.model.report import State, Traits
from tsmon.sweeps.sweep import sweeps_of


def report_of(name="run", history=(), *findings, state="running", **fields):
    """A staged report whose history may be several series, one after the other."""
    in_order = sorted(history, key=lambda entry: entry["step"])
    return staged(in_order, name=name, findings=findings, state=State(state), **fields)


def flag(severity="error", rule="a-rule", *, active=True, metric=None, caused_by=None, **traits):
    """A finding whose traits are given by name."""
    traits = Traits(**{"spoils": False} | traits)
    return finding(rule, severity, metric, 10, active=active, traits=traits, caused_by=caused_by)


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
