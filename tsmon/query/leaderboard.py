"""Runs ranked by one metric, fairly to those that are younger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.model.curves import Best
from tsmon.model.report import Report
from tsmon.query.fields import is_missing

RANKINGS = ("best", "shared", "last")


class Standing(NamedTuple):
    report: Report
    last: float | None = None
    best: Best | None = None
    shared: float | None = None
    """The value at the last step that all have reached."""

    def score(self, ranking: str) -> float | None:
        """A metric with no better direction has no best, and is ranked by its last value."""
        if ranking == "shared":
            return self.shared
        if ranking == "best" and self.best:
            return self.best.value
        return self.last


def leaderboard(
    reports: Sequence[Report], metric: str, ranking: str
) -> tuple[list[Standing], int | None]:
    """The standings, the leader first, and the last step that all have reached."""
    trends = [report.run.curves.get(metric) for report in reports]
    shared_step = min((int(series.steps[-1]) for series in trends if series), default=None)
    standings = [_standing(report, metric, shared_step) for report in reports]
    direction = direction_of(reports, metric) or -1

    def place(standing: Standing) -> tuple[bool, float]:
        score = standing.score(ranking)
        if score is None or is_missing(score):
            return True, 0.0  # After all that have a score.
        return False, -direction * score

    return sorted(standings, key=place), shared_step


def _standing(report: Report, metric: str, shared_step: int | None) -> Standing:
    curves = report.run.curves
    series = curves.get(metric)
    if series is None or shared_step is None:
        # One that was evaluated only after training has a value, and no curve.
        return Standing(report, best=curves.best_of(metric) if metric in curves.history else None)
    points_by_then = int(np.searchsorted(series.steps, shared_step, "right"))
    shared = float(series.values[points_by_then - 1]) if points_by_then else None
    return Standing(report, series.last, curves.best_of(metric), shared)


def direction_of(reports: Sequence[Report], metric: str) -> int:
    """As the first run that knows says, or 0 if none does."""
    for report in reports:
        if direction := report.run.curves.direction(metric):
            return direction
    return 0


def headline_metric(reports: Sequence[Report]) -> str | None:
    """What these runs are most likely to be judged by."""
    for report in reports:
        if best := report.run.curves.best:
            return best.metric
    return next((name for report in reports for name in report.run.curves.names), None)
