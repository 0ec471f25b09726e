"""The named values of a run that can be filtered on, sorted by and shown as columns."""

import math
from collections.abc import Callable, Sequence

from tsmon.model.curves import Argument, Curves
from tsmon.model.report import Report, rank
from tsmon.model.run import Run
from tsmon.query.hyperparameters import hyperparameters
from tsmon.text.choices import unknown


class QueryError(Exception):
    """Raised when a filter or a field cannot be understood. The message says why."""


def _percent_done(run: Run) -> float | None:
    if not run.max_steps:
        return None
    return 100 * run.step / run.max_steps


def size_bytes(run: Run) -> int:
    """Return the bytes that a run's checkpoints take on disk."""
    return sum(checkpoint.size for checkpoint in run.checkpoints)


def _best_value(run: Run) -> float | None:
    best = run.curves.best
    return best.value if best else None


_BUILT_IN: dict[str, Callable[[Report, float], Argument | None]] = {
    "name": lambda report, now: report.run.name,
    "state": lambda report, now: report.status.state.value,
    "step": lambda report, now: report.run.step,
    "epoch": lambda report, now: report.run.epoch,
    "progress": lambda report, now: _percent_done(report.run),
    "eta": lambda report, now: report.eta(now),
    "age": lambda report, now: report.age(now),
    "best": lambda report, now: _best_value(report.run),
    "size": lambda report, now: size_bytes(report.run),
    "flags": lambda report, now: rank(report.worst or "note"),
}
BUILT_IN = tuple(_BUILT_IN)
CLOCK_FIELDS = ("eta", "age")
"""These change while the run does not."""
ALIASES = {"lr": "learning_rate"}


def value_of(report: Report, field: str, now: float) -> Argument | None:
    """Return a built-in field, else a hyperparameter, else a metric's last value.

    `last:NAME` and `best:NAME` always mean a metric.
    """
    if field in _BUILT_IN:
        return _BUILT_IN[field](report, now)
    setting = hyperparameters(report.run).get(field)
    if setting is not None:
        return setting
    curves = report.run.curves
    metric = metric_of(field)
    if metric not in curves.history:
        return None
    if field.startswith("best:"):
        best = curves.best_of(metric)
        return best.value if best else None
    return curves.latest(metric)


def ranking_value(report: Report, field: str, now: float) -> Argument | None:
    """Return a field's value as the table shows it and sorts by it.

    Unlike in a filter, a training metric stands for its level, and `best` is by the sweep's metric.
    """
    if field == "best":
        return report.best.value if report.best else None
    return report.current(field) if is_a_metric(field, report.run) else value_of(report, field, now)


def is_a_metric(field: str, run: Run) -> bool:
    """Return whether a field is a metric of the run, and no built-in field or hyperparameter."""
    return field in run.metrics and field not in _BUILT_IN and field not in hyperparameters(run)


def metric_of(field: str) -> str:
    """Return a field without its `last:` or `best:`."""
    for prefix in ("last:", "best:"):
        if field.startswith(prefix):
            return field.removeprefix(prefix)
    return field


def metrics(reports: Sequence[Report]) -> list[str]:
    """Return the metrics of any of the runs, the most useful first."""
    first_with: dict[str, Curves] = {}
    for report in reports:
        for name in report.run.curves.names:
            first_with.setdefault(name, report.run.curves)
    return sorted(first_with, key=lambda name: first_with[name].usefulness(name))


def check_field(field: str, reports: Sequence[Report]) -> str:
    """Return the field that a user's word stands for. Raises QueryError if no run has it."""
    known = known_fields(reports)
    if field in known or metric_of(field) in known:
        return field
    if field in ALIASES:
        return ALIASES[field]
    if not reports:  # Any field may still come.
        return field
    raise QueryError(unknown("field", field, known))


def known_fields(reports: Sequence[Report]) -> set[str]:
    """Return every field that any of the runs has."""
    known = set(_BUILT_IN)
    for report in reports:
        known.update(report.run.curves.names, hyperparameters(report.run))
    return known


def is_missing(value: Argument | None) -> bool:
    """Return whether a value is absent or NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))
