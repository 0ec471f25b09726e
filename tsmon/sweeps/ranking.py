"""The leaderboard, as `compare`, `report`, `checkpoints --best` and the screen all give it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tsmon.model.curves import Argument, Best
from tsmon.model.level import level
from tsmon.model.outlook import Outlook
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query.fields import QueryError, metrics
from tsmon.query.hyperparameters import comparable, differing
from tsmon.sweeps.metric import direction_of, shared_metric
from tsmon.sweeps.rivals import rival_groups
from tsmon.sweeps.sweep import Sweep, sweeps_of
from tsmon.sweeps.verdicts import outlooks
from tsmon.text.choices import unknown


class Repeats(NamedTuple):
    """The result of the runs that repeat one setting."""

    runs: int
    mean: float
    spread: float
    """The standard deviation."""


class RankedRun(NamedTuple):
    """One row of a leaderboard."""

    report: Report
    best: Best | None = None
    outlook: Outlook | None = None
    repeats: Repeats | None = None
    hyperparameters: Mapping[str, Argument] = {}


class Ranking(NamedTuple):
    """Any runs in the order of one metric, whether or not they are rivals."""

    metric: str
    direction: int
    entries: tuple[RankedRun, ...]
    """The best first, then those with an error, and last those with no value."""
    others: tuple[str, ...]
    """Further metrics to show."""
    differing: tuple[str, ...]
    """The hyperparameters that are not the same in all."""
    sweeps: tuple[Sweep, ...]
    """The groups of rivals in which any run has a value."""

    @property
    def scored(self) -> list[RankedRun]:
        return [entry for entry in self.entries if entry.best]

    @property
    def sense(self) -> str:
        return "higher is better" if self.direction > 0 else "lower is better"

    @property
    def is_by_level(self) -> bool:
        """Whether the metric is measured on training batches, and so ranks by its level."""
        return any(run.is_by_level for sweep in self.sweeps for run in sweep.runs[:1])

    @property
    def measure(self) -> str:
        """What the runs are ranked by, in words."""
        return f"level of {self.metric}" if self.is_by_level else f"best {self.metric}"

    @property
    def is_under_way(self) -> bool:
        """Whether the order may still change."""
        return any(entry.outlook for entry in self.entries)

    @property
    def winner(self) -> RankedRun | None:
        """The first run, if all that have a value are one sweep, and that can have a winner."""
        return self.entries[0] if len(self.sweeps) == 1 and self.sweeps[0].can_be_won else None


def ranked(reports: Sequence[Report], metric: str, others: Sequence[str] = ()) -> Ranking:
    """Return the leaderboard by a metric, with forecasts and verdicts by that metric."""
    sweeps = _sweeps(reports, metric)
    found = {key: outlook for sweep in sweeps for key, outlook in outlooks(sweep).items()}
    return _ranking(reports, metric, others, sweeps, found)


def ranked_as_judged(reports: Sequence[Report], metric: str, others: Sequence[str]) -> Ranking:
    """Return the leaderboard with the outlooks that the reports carry, which is far quicker."""
    found = {report.run.id: report.outlook_by(metric) for report in reports}
    return _ranking(reports, metric, others, _sweeps(reports, metric), found)


def ranked_as_asked(reports: Sequence[Report], asked: Sequence[str]) -> Ranking:
    """Return the leaderboard by the first metric that a user named, else by the shared one.

    Raises QueryError.
    """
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


def in_order_of(
    entries: Iterable[RankedRun], value_of: Callable[[RankedRun], float | None], direction: int
) -> list[RankedRun]:
    """Return the rows with the best value first, and those with none or NaN last."""

    def sort_key(entry: RankedRun) -> tuple[bool, float]:
        value = value_of(entry)
        if value is None or math.isnan(value):
            return True, 0.0
        return False, -direction * value

    return sorted(entries, key=sort_key)


def value_at(report: Report, metric: str, step: int) -> float | None:
    """Return where a metric stood at a step: its level then, or its last evaluation by then."""
    curves = report.run.curves
    series = curves.get(metric)
    by_then = series.where(series.steps <= step) if series else None
    if not by_then:
        return None
    return level(by_then) if curves.is_judged_by_level(metric) else by_then.last


def _sweeps(reports: Sequence[Report], metric: str) -> list[Sweep]:
    return [sweep for rivals in rival_groups(reports) for sweep in sweeps_of(rivals, metric)]


def _ranking(
    reports: Sequence[Report],
    metric: str,
    others: Sequence[str],
    sweeps: Sequence[Sweep],
    found: Mapping[RunId, Outlook | None],
) -> Ranking:
    """Return the leaderboard: the runs in their sweep's order, and else by their best value."""
    repeats = _repeats(sweeps)
    entries = []
    for report, values in zip(reports, comparable(reports), strict=True):
        run = report.run
        best = run.curves.best_of(metric) if metric in run.metrics else None
        entries.append(RankedRun(report, best, found.get(run.id), repeats.get(run.id), values))
    direction = direction_of(reports, metric) or -1
    entries = in_order_of(entries, lambda entry: entry.best and entry.best.value, direction)
    keys = {run.report.run.id: key for sweep in sweeps for run, key in sweep.sort_keys.items()}
    entries.sort(key=lambda entry: keys.get(entry.report.run.id, (math.inf,)))
    names = differing([entry.hyperparameters for entry in entries])
    scored = (sweep for sweep in sweeps if any(run.score is not None for run in sweep.runs))
    return Ranking(metric, direction, tuple(entries), tuple(others), tuple(names), tuple(scored))


def _repeats(sweeps: Sequence[Sweep]) -> dict[RunId, Repeats]:
    """Return the mean and spread of each run's setting, where several runs count towards them."""
    return {
        run.report.run.id: Repeats(
            len(setting.scores), run.direction * setting.mean, setting.spread
        )
        for sweep in sweeps
        for setting in sweep.settings
        if len(setting.scores) > 1
        for run in setting.runs
        if not run.has_error and (run in setting.scores or not run.has_gone_wrong)
    }


def _default_metric(reports: Sequence[Report], known: Sequence[str]) -> str:
    """Return the metric that the runs share for ranking, or raise QueryError."""
    if not known:
        raise QueryError("no run has logged a metric yet")
    if metric := shared_metric(reports):
        return metric
    raise QueryError(
        f"the runs have no common metric to rank by; name one with -m, such as '{known[0]}'"
    )
