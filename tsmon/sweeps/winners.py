"""Which run of a sweep has done best so far."""

import math
from collections.abc import Sequence
from itertools import groupby

from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query.leaderboard import direction_of
from tsmon.sweeps.siblings import by_folder, by_metric, families

_NEWS_SECONDS = 12 * 3600


def places(reports: Sequence[Report]) -> dict[RunId, int]:
    """For each run that has rivals, its place among them by its best evaluation. 0 is the best."""
    found: dict[RunId, int] = {}
    evaluated = (report for report in reports if report.run.curves.best)
    for folder in by_folder(evaluated):
        for metric, sharing in by_metric(folder):
            for siblings in families(sharing, metric):
                found |= _places_among(siblings, metric)
    return found


def _places_among(siblings: Sequence[Report], metric: str) -> dict[RunId, int]:
    """Runs that are all level have no places."""
    if not siblings[0].run.curves.meaning(metric).is_eval:
        return {}
    direction = direction_of(siblings, metric)
    bests = {report.run.id: report.run.curves.best_of(metric) for report in siblings}
    scores = {run_id: -direction * best.value for run_id, best in bests.items() if best}
    place_of = {score: place for place, score in enumerate(sorted(set(scores.values())))}
    return (
        {run_id: place_of[score] for run_id, score in scores.items()} if len(place_of) > 1 else {}
    )


def winners(reports: Sequence[Report]) -> set[RunId]:
    return {run_id for run_id, place in places(reports).items() if place == 0}


def by_standing(rows: Sequence[Report], everyone: Sequence[Report], now: float) -> list[Report]:
    """Rows in the order of urgency, with those that are equally urgent in that of their places.

    Once a winner has ended, only errors come before it: the warnings of the losers matter little.
    """
    place_of = places(everyone)

    def tier(report: Report) -> tuple[bool, bool, bool]:
        age = report.age(now)
        is_news = age is not None and age < _NEWS_SECONDS and not report.run.copied
        return report.is_live(now), is_news, report.worst == "error"

    def place(report: Report) -> tuple[bool, bool, float]:
        standing = place_of.get(report.run.id, math.inf)
        has_won = standing == 0 and not report.is_live(now)
        return not has_won, report.worst is None, standing

    return [report for _, peers in groupby(rows, tier) for report in sorted(peers, key=place)]
