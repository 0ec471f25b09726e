"""Which run of a sweep has done best so far."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from pathlib import Path

from tsmon.model.verdict import Report

# Runs that differ in one of these are different tasks, whose scores say nothing of each other.
_TASK_ARGUMENTS = ("model", "model_type", "num_labels", "vocab_size", "trainer")
_NEWS_SECONDS = 12 * 3600


def places(reports: Sequence[Report]) -> dict[Path, int]:
    """For each run that has rivals, its place among them by its best evaluation. 0 is the best."""
    sweeps: dict[Hashable, list[tuple[float, Path]]] = defaultdict(list)
    for report in reports:
        run = report.run
        if best := run.curves.best:
            score = -run.curves.direction(best.metric) * best.value
            sweeps[_sweep_of(report, best.metric)].append((score, run.path))
    found: dict[Path, int] = {}
    for sweep in sweeps.values():
        scores = sorted({score for score, _ in sweep})
        if len(scores) > 1:
            place_of = {score: place for place, score in enumerate(scores)}
            found |= {path: place_of[score] for score, path in sweep}
    return found


def winners(reports: Sequence[Report]) -> set[Path]:
    return {path for path, place in places(reports).items() if place == 0}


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
        standing = place_of.get(report.run.path, math.inf)
        has_won = standing == 0 and not report.is_live(now)
        return not has_won, report.worst is None, standing

    return [report for _, peers in groupby(rows, tier) for report in sorted(peers, key=place)]


def _sweep_of(report: Report, metric: str) -> Hashable:
    run = report.run
    return run.path.parent, metric, tuple(run.arguments.get(name) for name in _TASK_ARGUMENTS)
