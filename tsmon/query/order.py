"""The order of runs."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tsmon.model.curves import Argument
from tsmon.model.verdict import Report, rank
from tsmon.query.fields import is_missing, metric_of, value_of

_JUST_ENDED_SECONDS = 12 * 3600


def by_urgency(reports: Sequence[Report], now: float) -> list[Report]:
    """Live and just-ended runs first, the worst on top, so that old experiments never bury today's."""

    def key(report: Report) -> tuple[object, ...]:
        live = report.is_live(now)
        age = report.age(now)
        recent = live or (age is not None and age < _JUST_ENDED_SECONDS and not report.run.copied)
        return not recent, -rank(report.worst or "note"), not live, _natural(report.run.name)

    return sorted(reports, key=key)


def by_field(reports: Sequence[Report], field: str, reverse: bool, now: float) -> list[Report]:
    """A metric in its better direction, flags with the worst first, all else rising. Runs without it come last."""
    valued = [
        (value_of(report, field, now), report)
        for report in sorted(reports, key=lambda r: _natural(r.run.name))
    ]
    present = [
        (value, report) for value, report in valued if value is not None and not is_missing(value)
    ]
    present.sort(key=lambda pair: _sortable(pair[0]), reverse=falling(reports, field) != reverse)
    return [report for _, report in present] + [
        report for value, report in valued if is_missing(value)
    ]


def falling(reports: Sequence[Report], field: str) -> bool:
    """Whether a field is sorted from high to low, unless reversed."""
    for report in reports:
        curves = report.run.curves
        metric = curves.best.metric if field == "best" and curves.best else metric_of(field)
        if metric in curves.history:
            return curves.direction(metric) > 0
    return field == "flags"


def _sortable(value: Argument) -> tuple[float, list[str]]:
    return (float("inf"), _natural(value)) if isinstance(value, str) else (value, [])


@lru_cache(maxsize=8192)
def _natural(name: str) -> list[str]:
    """`run-2` before `run-10`."""
    return [
        part.zfill(20) if index % 2 else part
        for index, part in enumerate(re.split(r"(\d+)", name.casefold()))
    ]
