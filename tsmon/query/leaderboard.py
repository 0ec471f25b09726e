"""Runs ranked by one metric, fairly to those that are younger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.model.curves import Best
from tsmon.model.verdict import Report
from tsmon.query.fields import is_missing

RANKINGS = ("best", "shared", "last")


class Standing(NamedTuple):
    report: Report
    last: float | None
    best: Best | None
    shared: float | None
    """The value at the last step that all have reached."""


def leaderboard(
    reports: Sequence[Report], metric: str, ranking: str
) -> tuple[list[Standing], int | None]:
    """The standings, the leader first, and the last step that all have reached."""
    trends = [report.run.curves.get(metric) for report in reports]
    shared_step = min((int(series.steps[-1]) for series in trends if series), default=None)
    standings = []
    for report, series in zip(reports, trends, strict=True):
        if series is None or shared_step is None:
            standings.append(Standing(report, None, None, None))
            continue
        reached = int(np.searchsorted(series.steps, shared_step, "right"))
        shared = float(series.values[reached - 1]) if reached else None
        standings.append(Standing(report, series.last, report.run.curves.best_of(metric), shared))
    direction = next((found for r in reports if (found := r.run.curves.direction(metric))), -1)

    def key(standing: Standing) -> tuple[bool, float]:
        best = standing.best.value if standing.best else standing.last
        value = dict(zip(RANKINGS, (best, standing.shared, standing.last), strict=True))[ranking]
        return (True, 0.0) if value is None or is_missing(value) else (False, -direction * value)

    return sorted(standings, key=key), shared_step


def headline_metric(reports: Sequence[Report]) -> str | None:
    """What these runs are most likely to be judged by."""
    for report in reports:
        if best := report.run.curves.best:
            return best.metric
    return next((name for report in reports for name in report.run.curves.names), None)
