"""The named values of a run that can be filtered on, sorted by and shown as columns."""

import math
from collections.abc import Callable, Sequence

from tsmon.model.curves import Argument, Curves
from tsmon.model.report import Report, rank
from tsmon.model.run import Run
from tsmon.text.choices import unknown

# These differ between any two runs and explain nothing.
_INCIDENTAL = ("output_dir", "logging_dir", "report_to")
_HOUSEKEEPING = ("logging_", "eval_", "save_")
_BOOKKEEPING = (
    *("metric_for_best_model", "greater_is_better", "load_best_model_at_end"),
    *("per_device_eval_batch_size", "transformers_version"),
)


class QueryError(Exception):
    """A filter or a field cannot be understood. The message says why."""


def _percent_done(run: Run) -> float | None:
    if not run.max_steps:
        return None
    return 100 * run.step / run.max_steps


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
    "flags": lambda report, now: rank(report.worst or "note"),
}
BUILT_IN = tuple(_BUILT_IN)
CLOCK_FIELDS = ("eta", "age")
"""These change while the run does not."""
ALIASES = {"lr": "learning_rate"}


def value_of(report: Report, field: str, now: float) -> Argument | None:
    """A built-in field, else a hyperparameter, else a metric's last value.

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


def metric_of(field: str) -> str:
    for prefix in ("last:", "best:"):
        if field.startswith(prefix):
            return field.removeprefix(prefix)
    return field


def hyperparameters(run: Run) -> dict[str, Argument]:
    """The arguments. Where those are unknown, the peak logged rate stands for `learning_rate`."""
    found = {name: value for name, value in run.arguments.items() if name not in _INCIDENTAL}
    if "learning_rate" not in found and run.curves.peak_rate is not None:
        found["learning_rate"] = run.curves.peak_rate
    return found


def differing(reports: Sequence[Report]) -> list[str]:
    """The hyperparameters that are not the same in all runs that have them.

    The learning rate comes first, and those that only say when to log, evaluate or save come last.
    """
    values: dict[str, set[Argument]] = {}
    for report in reports:
        for name, value in hyperparameters(report.run).items():
            values.setdefault(name, set()).add(value)
    names = (name for name, seen in values.items() if len(seen) > 1)
    return sorted(names, key=lambda name: (name != "learning_rate", name.startswith(_HOUSEKEEPING)))


def varied(reports: Sequence[Report]) -> list[str]:
    """Of the differing hyperparameters, those that most runs have and that bear on the result."""
    settings = [hyperparameters(report.run) for report in reports]
    return [
        name
        for name in differing(reports)
        if not name.startswith(_HOUSEKEEPING)
        and name not in _BOOKKEEPING
        and 2 * sum(name in one for one in settings) > len(settings)
    ]


def metrics(reports: Sequence[Report]) -> list[str]:
    """The metrics of any of the runs, the most useful first, as the first run with each sees it."""
    first_with: dict[str, Curves] = {}
    for report in reports:
        for name in report.run.curves.names:
            first_with.setdefault(name, report.run.curves)
    return sorted(first_with, key=lambda name: first_with[name].usefulness(name))


def check_field(field: str, reports: Sequence[Report]) -> str:
    """The field that a user's word stands for. Raises QueryError if no run has it."""
    known = known_fields(reports)
    if field in known or metric_of(field) in known:
        return field
    if field in ALIASES:
        return ALIASES[field]
    if not reports:  # Any field may still come.
        return field
    raise QueryError(unknown("field", field, known))


def known_fields(reports: Sequence[Report]) -> set[str]:
    known = set(_BUILT_IN)
    for report in reports:
        known.update(report.run.curves.names, hyperparameters(report.run))
    return known


def is_missing(value: Argument | None) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
