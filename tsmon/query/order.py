"""The order of runs."""

import math
from collections.abc import Sequence
from itertools import groupby

from tsmon.model.curves import Argument
from tsmon.model.name_order import NameKey, name_key
from tsmon.model.report import Report, rank
from tsmon.query.fields import is_missing, metric_of, ranking_value

# What ended overnight is still news in the morning.
_JUST_ENDED_SECONDS = 12 * 3600


def by_urgency(reports: Sequence[Report], now: float) -> list[Report]:
    """Return the runs with the live and just-ended first. Errors lead them, then live runs."""

    def sort_key(report: Report) -> tuple[bool, bool, bool, int, NameKey]:
        live = report.is_live(now)
        recent = live or _has_just_written(report, now)
        severity = rank(report.worst or "note")
        return not recent, report.worst != "error", not live, -severity, name_key(report.run.name)

    return sorted(reports, key=sort_key)


def by_place(rows: Sequence[Report], now: float) -> list[Report]:
    """Return rows that are sorted `by_urgency` with the equally urgent in their sweep's order.

    Once a winner has ended, only errors come before it: the warnings of the losers matter little.
    """

    def urgency(report: Report) -> tuple[bool, bool, bool]:
        return report.is_live(now), _has_just_written(report, now), report.worst == "error"

    def sort_key(report: Report) -> tuple[bool, bool, float]:
        has_won = report.is_winner and not report.is_live(now)
        place = report.placing.place if report.placing else None
        return not has_won, report.worst is None, place or math.inf

    return [report for _, peers in groupby(rows, urgency) for report in sorted(peers, key=sort_key)]


def _has_just_written(report: Report, now: float) -> bool:
    age = report.age(now)
    return age is not None and age < _JUST_ENDED_SECONDS and not report.run.copied


def by_field(reports: Sequence[Report], field: str, *, reverse: bool, now: float) -> list[Report]:
    """Return the runs sorted by a field: a metric with its best first, flags with the worst.

    All else rises. Equal runs go by name, and those without a value come last even in reverse.
    """
    valued, without = [], []
    for report in sorted(reports, key=lambda report: name_key(report.run.name)):
        value = ranking_value(report, field, now)
        if value is None or is_missing(value):
            without.append(report)
        else:
            valued.append((_sortable(value), report))
    highest_first = falling(reports, field) != reverse
    valued.sort(key=lambda pair: pair[0], reverse=highest_first)
    return [report for _, report in valued] + without


def falling(reports: Sequence[Report], field: str) -> bool:
    """Return whether a field is sorted from high to low, unless reversed."""
    for report in reports:
        curves = report.run.curves
        metric = metric_of(field)
        if field == "best" and report.best:
            metric = report.best.metric
        if metric in curves.history:
            return curves.direction(metric) > 0
    return field in ("flags", "size")


def _sortable(value: Argument) -> tuple[float, NameKey]:
    """Return a sort key that puts texts after numbers, since runs may hold either in one field."""
    if isinstance(value, str):
        return math.inf, name_key(value)
    return value, ()
