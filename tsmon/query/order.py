"""The order of runs."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from tsmon.model.curves import Argument
from tsmon.model.report import Report, rank
from tsmon.query.fields import is_missing, metric_of, value_of

# What ended overnight is still news in the morning.
_JUST_ENDED_SECONDS = 12 * 3600
_LONGEST_NUMBER = 20


def by_urgency(reports: Sequence[Report], now: float) -> list[Report]:
    """Live and just-ended runs first, the worst on top, so that old runs never bury today's."""

    def place(report: Report) -> tuple[bool, int, bool, list[str]]:
        live = report.is_live(now)
        recent = live or _has_just_written(report, now)
        severity = rank(report.worst or "note")
        return not recent, -severity, not live, _natural(report.run.name)

    return sorted(reports, key=place)


def _has_just_written(report: Report, now: float) -> bool:
    age = report.age(now)
    return age is not None and age < _JUST_ENDED_SECONDS and not report.run.copied


def by_field(reports: Sequence[Report], field: str, *, reverse: bool, now: float) -> list[Report]:
    """A metric in its better direction, flags with the worst first, and all else rising.

    Equal runs go by name. Those without a value come last, even in reverse.
    """
    valued, without = [], []
    for report in sorted(reports, key=lambda report: _natural(report.run.name)):
        value = value_of(report, field, now)
        if value is None or is_missing(value):
            without.append(report)
        else:
            valued.append((_sortable(value), report))
    highest_first = falling(reports, field) != reverse
    valued.sort(key=lambda pair: pair[0], reverse=highest_first)
    return [report for _, report in valued] + without


def falling(reports: Sequence[Report], field: str) -> bool:
    """Whether a field is sorted from high to low, unless reversed."""
    for report in reports:
        curves = report.run.curves
        metric = metric_of(field)
        if field == "best" and curves.best:
            metric = curves.best.metric
        if metric in curves.history:
            return curves.direction(metric) > 0
    return field == "flags"


def _sortable(value: Argument) -> tuple[float, list[str]]:
    """One run may hold a number where another holds a text. Texts then go after all numbers."""
    if isinstance(value, str):
        return math.inf, _natural(value)
    return value, []


@lru_cache(maxsize=8192)
def _natural(name: str) -> list[str]:
    """A key that puts `run-2` before `run-10`."""
    parts = re.split(r"(\d+)", name.casefold())
    parts[1::2] = [digits.zfill(_LONGEST_NUMBER) for digits in parts[1::2]]
    return parts
