"""Reports that are put together with exactly what a test gives. No rule judges them."""

from itertools import zip_longest
from pathlib import Path

from tsmon.formats.entries import to_history
from tsmon.model.curves import Curves
from tsmon.model.history import Precision
from tsmon.model.report import Finding, Guidance, Report, State, Status, Traits
from tsmon.model.restarts import AttemptSummaries, AttemptSummary
from tsmon.model.run import Run


def logged(every=1, **series):
    """An entry after every so many steps, with each series's next value unless that is None."""
    return [
        {name: value for name, value in zip(series, values, strict=True) if value is not None}
        | {"step": index * every}
        for index, values in enumerate(zip_longest(*series.values()), 1)
    ]


def staged(history=(), *evidence, state=State.RUNNING, findings=(), name="run", **fields):
    """A report whose other fields are given by name: those of its run, curves or status."""

    def taken(names):
        return {field: fields.pop(field) for field in names if field in fields}

    status = Status(state, **taken(Status._fields))
    judged = taken(("outlook", "placing"))
    history = to_history(list(history), Precision.FULL)
    planned = {"max_steps": 1000} | taken(("arguments", "max_steps", "directions"))
    usual = {"path": Path("/runs", name), "step": history.last_step, "evidence": evidence}
    run = Run(name=name, curves=Curves(history, **planned), **usual | fields)
    return Report(run, status, findings, **judged)


def finding(rule, severity="error", metric="loss", step=2, *, spoils=False, **fields):
    usual = {"active": True, "message": f"About {rule}.", "guidance": Guidance()}
    usual |= {"first_step": step, "last_step": step + 1, "traits": Traits(spoils)}
    return Finding(rule, severity, metric=metric, **usual | fields)


def attempts(*summaries):
    """The evidence of some attempts, each as its first step, its last step and its ending."""
    return AttemptSummaries(tuple(AttemptSummary(*summary) for summary in summaries))
