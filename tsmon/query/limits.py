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
from tsmon.text.choices import suggestion

# What a problem with a limit is shown under, in place of a file.
_FLAG = Path("--flag-if")


def holds(limit: Threshold, report: Report, now: float) -> bool:
    return all(_is_met(condition, report, now) for condition in limit.conditions)


def _is_met(condition: Condition, report: Report, now: float) -> bool:
    if isinstance(condition.test, str):
        return has_word(report, condition.test) != condition.negated
    found = value(condition.test, report, now)
    # Even under a `!`, a value that has yet to be logged is no reason to warn.
    return found is not None and condition.test.holds(found) != condition.negated


def value(comparison: Comparison, report: Report, now: float) -> Argument | None:
    found = fields.value_of(report, comparison.field, now)
    if found is None and comparison.field in fields.ALIASES:
        return fields.value_of(report, fields.ALIASES[comparison.field], now)
    return found


def series_of(comparison: Comparison, report: Report) -> Series | None:
    """The metric whose latest value it compares, if it does."""
    field = comparison.field
    if field in fields.BUILT_IN or field in fields.hyperparameters(report.run):
        return None
    return report.run.curves.get(field.removeprefix("last:"))


def follow_the_clock(limits: Sequence[Threshold]) -> bool:
    """Whether any can come to hold while nothing is written."""
    return any(one.field in fields.CLOCK_FIELDS for limit in limits for one in limit.comparisons)


class UnknownFields:
    """The names in some limits that no run has had so far. What is said of one never changes."""

    def __init__(self, limits: Sequence[Threshold]) -> None:
        names = (one.field for limit in limits for one in limit.comparisons)
        self._unseen: dict[str, Problem | None] = dict.fromkeys(names)

    def problems(self, reports: Sequence[Report], *, are_all_read: bool = True) -> list[Problem]:
        if self._unseen and are_all_read and any(one.run.curves.history.size for one in reports):
            self._look_among(fields.known_fields(reports))
        return [problem for problem in self._unseen.values() if problem]

    def _look_among(self, known: set[str]) -> None:
        for name, problem in list(self._unseen.items()):
            if not known.isdisjoint((fields.metric_of(name), fields.ALIASES.get(name, name))):
                del self._unseen[name]
            elif problem is None:
                message = f"no run has '{name}' so far{suggestion(name, known)}"
                self._unseen[name] = Problem(_FLAG, message, partial=True, kind="unknown-field")
