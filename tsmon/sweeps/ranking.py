"""The result of a sweep, as `compare`, `report` and the comparison on screen all give it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tsmon.model.curves import Best
from tsmon.model.outlook import Outlook
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query.fields import QueryError, differing, metrics
from tsmon.query.leaderboard import direction_of, leaderboard
from tsmon.sweeps.siblings import shared_metric
from tsmon.sweeps.verdicts import outlooks
from tsmon.text.choices import unknown


class Entry(NamedTuple):
    report: Report
    best: Best | None
    outlook: Outlook | None


class Ranking(NamedTuple):
    metric: str
    direction: int
    entries: tuple[Entry, ...]
    """The best first, and those with no value last."""
    others: tuple[str, ...]
    """Further metrics to show."""
    differing: tuple[str, ...]
    """The hyperparameters that are not the same in all."""

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.best]

    @property
    def sense(self) -> str:
        return "higher is better" if self.direction > 0 else "lower is better"


def ranked(reports: Sequence[Report], metric: str, others: Sequence[str] = ()) -> Ranking:
    return _ranking(reports, metric, others, outlooks(reports, metric))


def ranked_as_judged(reports: Sequence[Report], metric: str, others: Sequence[str]) -> Ranking:
    """With the outlooks that the reports carry, so that the screen's thread works none out."""
    found = {report.run.id: report.outlook_by(metric) for report in reports}
    return _ranking(reports, metric, others, found)


def _ranking(
    reports: Sequence[Report],
    metric: str,
    others: Sequence[str],
    found: Mapping[RunId, Outlook | None],
) -> Ranking:
    standings, _ = leaderboard(reports, metric, "best")
    entries = tuple(
        Entry(standing.report, standing.best, found.get(standing.report.run.id))
        for standing in standings
    )
    in_order = [entry.report for entry in entries]
    direction = direction_of(reports, metric) or -1
    return Ranking(metric, direction, entries, tuple(others), tuple(differing(in_order)))


def ranked_as_asked(reports: Sequence[Report], asked: Sequence[str]) -> Ranking:
    """By the first metric that a user named, else by the one the runs share. Raises QueryError."""
    known = metrics(reports)
    for name in asked:
        if name not in known:
            raise QueryError(unknown("metric", name, known))
    metric, *others = dict.fromkeys(asked or [_default_metric(reports, known)])
    if not direction_of(reports, metric):
        raise QueryError(
            f"cannot rank by '{metric}' without knowing whether higher or lower is better; "
            "say which under [directions] in the settings file"
        )
    return ranked(reports, metric, others)


def _default_metric(reports: Sequence[Report], known: Sequence[str]) -> str:
    if not known:
        raise QueryError("no run has logged a metric yet")
    if metric := shared_metric(reports):
        return metric
    raise QueryError(
        f"the runs have no common metric to rank by; name one with -m, such as '{known[0]}'"
    )
