"""What a chart shows."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsmon.charts.layouts import Plan, headline, plans
from tsmon.model.curves import Best
from tsmon.model.history import EMPTY, History, Series
from tsmon.model.metrics import Meaning
from tsmon.model.outlook import Forecast
from tsmon.model.report import Report, Severity
from tsmon.model.restarts import restarts_of
from tsmon.model.run import Timeline

__all__ = ["Chart", "Onset", "Trace", "headline", "of_run", "of_runs", "run_chart", "run_identity"]

_MARKERS = "●◆■○□◇"
_RUN_MARKERS = "123456789abcdefghijklmnopqrstuvwxyz"
_STYLES = 8


class Trace(NamedTuple):
    """One metric of one run, and how its line looks."""

    label: str
    series: Series
    history: History
    timeline: Timeline | None
    style: str
    marker: str = ""
    """A character on the line, so that it can be told from the others without colour."""
    best: Best | None = None
    is_eval: bool = False
    """Whether it is an evaluation on its own run's chart, where few points show as dots."""
    is_share: bool = False
    """Whether it runs from 0 to 1, on a scale of its own at the right."""
    forecast: Forecast | None = None
    current: float | None = None
    """Where the metric stands, if that is not its last value: the level of a training metric."""
    x_per_step: float | None = None
    """The length of a step on the x axis, if the steps are those of a `SharedAxis`."""

    @property
    def headline(self) -> float:
        """The number to show for the trace: its level if it has one, else its last value."""
        return self.series.last if self.current is None else self.current


class Onset(NamedTuple):
    """Where a finding begins."""

    step: int
    severity: Severity


class Chart(NamedTuple):
    """The traces and events of one chart.

    It hashes by the identity of its series, so equal charts are painted only once.
    """

    name: str
    traces: tuple[Trace, ...]
    extent: tuple[int, int]
    """The first and last step of the run, which all of its charts share."""
    onsets: tuple[Onset, ...] = ()
    overlay: bool = False
    """Whether the traces are of several runs, and not the metrics of one."""
    restarts: tuple[int, ...] = ()
    """The steps from which training was resumed."""

    def along(self, axis: str) -> "Chart":
        """Return the chart without the data that this x axis does not need.

        The timeline changes with each progress bar, which is no reason to paint again. And a
        picture that stands in for a newer one should not keep a whole history alive.
        """
        if axis == "time":
            return self
        traces = (trace._replace(timeline=None) for trace in self.traces)
        if axis == "step":
            traces = (trace._replace(history=EMPTY) for trace in traces)
        return self._replace(traces=tuple(traces))


def run_identity(index: int) -> tuple[str, str]:
    """Return the marker and the style of the nth of several overlaid runs."""
    return _RUN_MARKERS[index % len(_RUN_MARKERS)], _style(index)


def _style(colour: int) -> str:
    return f"series{colour % _STYLES}"


def run_chart(report: Report, name: str) -> Chart:
    """Return a run's chart of that name: a metric with its relatives, such as its evaluations."""
    return _planned(report, plans(report.run.curves).get(name) or Plan((name,)))


def of_run(report: Report, names: Sequence[str]) -> Chart:
    """Return a chart of exactly these metrics of one run."""
    return _planned(report, Plan(tuple(names)))


def _planned(report: Report, plan: Plan) -> Chart:
    """Return the chart that a plan describes, with a run's data."""
    curves, names = report.run.curves, plan.metrics
    # Colour 0 is the training curve's, even on a chart that has none.
    first_colour = 1 if curves.meaning(names[0]).is_eval else 0
    traces = []
    for colour, name in enumerate(names, first_colour):
        series = curves.get(name)
        if not series:
            continue
        meaning = curves.meaning(name)
        label = _split_of(name, meaning) if meaning.is_eval and name != names[0] else name
        traces.append(
            Trace(
                plan.labels.get(name, label),
                series,
                curves.history,
                report.run.timeline,
                _style(colour),
                marker=_MARKERS[(colour - 1) % len(_MARKERS)] if colour else "",
                best=curves.best_of(name) if meaning.is_eval else None,
                is_eval=meaning.is_eval,
                is_share=name == plan.share,
                forecast=_forecast(report, name),
                current=_level(report, name),
            )
        )
    resumed = {restart.after.first_step for restart in restarts_of(report)}
    restarts = tuple(sorted(step for step in resumed if step))
    extent = _extent([curves.history])
    return Chart(names[0], tuple(traces), extent, _onsets(report, names), restarts=restarts)


def _level(report: Report, metric: str) -> float | None:
    """Return a training metric's level. NaN is left out, since it makes equal charts unequal."""
    current = report.current(metric)
    return None if math.isnan(current) or current == report.run.curves.latest(metric) else current


def _forecast(report: Report, metric: str) -> Forecast | None:
    """Return the forecast to draw for a metric, if the run has one."""
    outlook = report.outlook_by(metric)
    forecast = outlook.forecast if outlook else None
    # A run that is past its best has no more to show, and its curve will not end there.
    return forecast if forecast and forecast.low < forecast.high else None


def _split_of(name: str, meaning: Meaning) -> str:
    """Return an evaluation's label: `eval` for `eval_loss`, `wiki` for `eval_wiki_loss`."""
    return meaning.eval_set or name[: name.index(meaning.base) - 1]


def _onsets(report: Report, names: Sequence[str]) -> tuple[Onset, ...]:
    """Return the onsets to draw: that of the worst flag, and those of these metrics' findings."""
    worst = next(iter(report.flags), None)
    roots = [finding for finding in report.findings if finding.metric and not finding.caused_by]
    shown = [finding for finding in roots if finding == worst or finding.metric in names]
    return tuple(Onset(finding.first_step, finding.severity) for finding in shown)


def of_runs(reports: Iterable[tuple[int, Report]], metric: str) -> Chart:
    """Return a chart of one metric of several runs. Each comes with the index of its colour."""
    traces = []
    for index, report in reports:
        run = report.run
        if series := run.curves.get(metric):
            marker, style = run_identity(index)
            trace = Trace(run.name, series, run.curves.history, run.timeline, style, marker)
            traces.append(
                trace._replace(forecast=_forecast(report, metric), current=_level(report, metric))
            )
    return Chart(metric, tuple(traces), _extent([trace.history for trace in traces]), overlay=True)


def _extent(histories: Sequence[History]) -> tuple[int, int]:
    """Return the first and the last step of the x axis for these histories."""
    if not histories:
        return 0, 1
    first = min(int(history.steps[0]) for history in histories)
    last = max(history.highest_step for history in histories)
    # The axis starts at 0, unless that would leave over a quarter of the chart empty.
    if first <= last // 4 or first == last:
        first = 0
    return first, max(last, first + 1)
