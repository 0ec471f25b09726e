"""The user's limits, held against runs."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.model.curves import Argument
from tsmon.model.expression import Comparison, Condition, Threshold
from tsmon.model.history import Series
from tsmon.model.report import Report
from tsmon.model.run import Problem
from tsmon.query import fields
from tsmon.query.filter import has_word
from tsmon.query.hyperparameters import hyperparameters
from tsmon.text.choices import suggestion

# What a problem with a limit is shown under, in place of a file.
_FLAG = Path("--flag-if")


def holds(limit: Threshold, report: Report, now: float) -> bool:
    """Return whether a run meets every condition of a limit."""
    return all(_is_met(condition, report, now) for condition in limit.conditions)


def _is_met(condition: Condition, report: Report, now: float) -> bool:
    """Return whether a run meets one condition of `--flag-if`. A missing value never does."""
    if isinstance(condition.test, str):
        return has_word(report, condition.test) != condition.negated
    found = value(condition.test, report, now)
    # Even under a `!`, a value that has yet to be logged is no reason to warn.
    return found is not None and condition.test.holds(found) != condition.negated


def value(comparison: Comparison, report: Report, now: float) -> Argument | None:
    """Return a run's value of the field that a comparison tests, or of the one it stands for."""
    found = fields.value_of(report, comparison.field, now)
    if found is None and comparison.field in fields.ALIASES:
        return fields.value_of(report, fields.ALIASES[comparison.field], now)
    return found


def series_of(comparison: Comparison, report: Report) -> Series | None:
    """Return the metric whose latest value a comparison tests, or None if it tests none."""
    field = comparison.field
    if field in fields.BUILT_IN or field in hyperparameters(report.run):
        return None
    return report.run.curves.get(field.removeprefix("last:"))


def follow_the_clock(limits: Sequence[Threshold]) -> bool:
    """Return whether any limit can come to hold while nothing is written."""
    return not set(_fields_in(limits)).isdisjoint(fields.CLOCK_FIELDS)


def _fields_in(limits: Sequence[Threshold]) -> list[str]:
    return [comparison.field for limit in limits for comparison in limit.comparisons]


class UnknownFields:
    """Keeps track of the fields in some limits that no run has had so far."""

    def __init__(self, limits: Sequence[Threshold]) -> None:
        self._unseen: dict[str, Problem | None] = dict.fromkeys(_fields_in(limits))

    def problems(self, reports: Sequence[Report], *, are_all_read: bool = True) -> list[Problem]:
        """Return a problem for each such field. Its wording never changes once it is given."""
        has_any_logged = any(report.run.curves.history.size for report in reports)
        if self._unseen and are_all_read and has_any_logged:
            self._look_among(fields.known_fields(reports))
        return [problem for problem in self._unseen.values() if problem]

    def _look_among(self, known: set[str]) -> None:
        """Forget the fields that are now known, and make a problem for each other."""
        for name, problem in list(self._unseen.items()):
            if not known.isdisjoint((fields.metric_of(name), fields.ALIASES.get(name, name))):
                del self._unseen[name]
            elif problem is None:
                message = f"no run has '{name}' so far{suggestion(name, known)}"
                self._unseen[name] = Problem(_FLAG, message, partial=True, kind="unknown-field")
