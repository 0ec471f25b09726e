"""The named values of a run that can be filtered on, sorted by and shown as columns."""

import math
from collections.abc import Callable, Sequence

from tsmon.model.curves import Argument
from tsmon.model.run import Run
from tsmon.model.verdict import Report, rank
from tsmon.settings import unknown

# These differ between any two runs and explain nothing.
_INCIDENTAL = ("output_dir", "logging_dir", "report_to")
_HOUSEKEEPING = ("logging_", "eval_", "save_")
_BUILT_IN: dict[str, Callable[[Report, float], Argument | None]] = {
    "name": lambda report, now: report.run.name,
    "state": lambda report, now: report.status.state.value,
    "step": lambda report, now: report.run.step,
    "epoch": lambda report, now: report.run.epoch,
    "progress": lambda report, now: (
        100 * report.run.step / report.run.max_steps if report.run.max_steps else None
    ),
    "eta": Report.eta,
    "age": Report.age,
    "best": lambda report, now: report.run.curves.best.value if report.run.curves.best else None,
    "flags": lambda report, now: rank(report.worst or "note"),
}
BUILT_IN = tuple(_BUILT_IN)


class QueryError(Exception):
    """A filter or a field cannot be understood. The message says why."""


def value_of(report: Report, field: str, now: float) -> Argument | None:
    """A built-in field, else a hyperparameter, else a metric's last value. `last:` and `best:` name a metric's."""
    if field in _BUILT_IN:
        return _BUILT_IN[field](report, now)
    if (setting := hyperparameters(report.run).get(field)) is not None:
        return setting
    curves = report.run.curves
    metric = metric_of(field)
    if metric not in curves.history:
        return None
    if field == f"best:{metric}":
        return best.value if (best := curves.best_of(metric)) else None
    return curves.latest(metric)


def metric_of(field: str) -> str:
    return field[5:] if field.startswith(("last:", "best:")) else field


def hyperparameters(run: Run) -> dict[str, Argument]:
    """The arguments. Where those are unknown, the peak of the logged rate stands for `learning_rate`."""
    found = {name: value for name, value in run.arguments.items() if name not in _INCIDENTAL}
    if "learning_rate" not in found and run.curves.peak_rate is not None:
        found["learning_rate"] = run.curves.peak_rate
    return found


def differing(reports: Sequence[Report]) -> list[str]:
    """The hyperparameters that are not the same in all runs that have them."""
    values: dict[str, set[Argument]] = {}
    for report in reports:
        for name, value in hyperparameters(report.run).items():
            values.setdefault(name, set()).add(value)
    names = (name for name, seen in values.items() if len(seen) > 1)
    return sorted(names, key=lambda name: (name != "learning_rate", name.startswith(_HOUSEKEEPING)))


def metrics(reports: Sequence[Report]) -> list[str]:
    """The metrics of any of the runs, the most useful first."""
    first = {
        name: report.run.curves for report in reports[::-1] for name in report.run.curves.names
    }
    return sorted(first, key=lambda name: first[name].usefulness(name))


def check_field(field: str, reports: Sequence[Report]) -> str:
    """The field that a user's word stands for."""
    known = set(_BUILT_IN).union(
        *(names for r in reports for names in (r.run.curves.names, hyperparameters(r.run)))
    )
    if field == "lr" and field not in known:
        return "learning_rate"
    if reports and field not in known and metric_of(field) not in known:
        raise QueryError(unknown("field", field, known))
    return field


def is_missing(value: Argument | None) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
