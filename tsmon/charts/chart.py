"""What a chart shows."""

import math
from collections.abc import Iterable, Sequence
from string import ascii_letters, ascii_lowercase
from typing import NamedTuple

from tsmon.charts.layouts import ChartPlan, plans, together
from tsmon.model.curves import Best, Curves
from tsmon.model.history import EMPTY, History, Series
from tsmon.model.metrics import Role
from tsmon.model.outlook import Forecast
from tsmon.model.report import Report, Severity
from tsmon.model.restarts import restarts_of
from tsmon.model.run import Timeline

KNOT = "⠶"
"""The marker of the only evaluation beside a training curve. It looks like that line's points."""
TOGETHER = "marked metrics"
"""The name of the chart of the metrics that the user has put together."""

_RUN_MARKERS = "123456789abcdefghijklmnopqrstuvwxyz"
STYLES = 8
"""The number of colours for lines."""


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
    """It runs from 0 to 1, and is shown as a percentage."""
    is_at_right: bool = False
    """It is drawn against a scale of its own, at the right."""
    is_exact: bool = False
    """Each value is a measurement, and not one noisy batch, so it is smoothed only on request."""
    opens_at: int = 0
    """1 if it usually starts at the top and settles below, -1 for the reverse, and else 0."""
    forecast: Forecast | None = None
    current: float | None = None
    """Where the metric stands, if that is not its last value: the level of a training metric."""
    identity: int = 0
    """Its place among the metrics of its chart, or its run's among the overlaid ones."""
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
    rule: str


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
    return f"series{colour % STYLES}"


def run_chart(report: Report, name: str) -> Chart:
    """Return a run's chart of that name: a metric with its relatives, such as its evaluations."""
    return _planned(report, plans(report.run.curves).get(name) or ChartPlan((name,)))


def of_run(report: Report, names: Sequence[str]) -> Chart:
    """Return a chart of exactly these metrics of one run, all on one scale."""
    return _planned(report, ChartPlan(tuple(names)))


def together_chart(report: Report, names: Sequence[str]) -> Chart | None:
    """Return one chart of the metrics that the user chose, or None if the run has none of them."""
    plan = together(report.run.curves, names)
    return plan and _planned(report, plan)._replace(name=TOGETHER)


def _planned(report: Report, plan: ChartPlan) -> Chart:
    """Return the chart that a plan describes, with a run's data."""
    curves, names = report.run.curves, plan.metrics
    logged = [series for series in map(curves.get, names) if series]
    # Colour 0 is the training curve's, even on a chart that has none.
    first_colour = 1 if curves.meaning(names[0]).is_eval else 0
    traces = []
    for colour, series in enumerate(logged, first_colour):
        name, is_eval = series.name, curves.meaning(series.name).is_eval
        trace = _trace(report, series, plan.labels.get(name) or _label(curves, name, names))
        trace = trace._replace(
            style=_style(colour),
            identity=colour,
            best=curves.best_of(name) if is_eval else None,
            is_eval=is_eval,
            is_share=name == plan.share,
            is_at_right=name in plan.at_right,
        )
        traces.append(trace)
    resumed = {restart.after.first_step for restart in restarts_of(report)}
    restarts = tuple(sorted(step for step in resumed if step))
    extent, onsets = _extent([curves.history]), _onsets(report, names)
    return Chart(names[0], with_markers(traces), extent, onsets, restarts=restarts)


def _trace(report: Report, series: Series, label: str) -> Trace:
    """Return the trace of one of a run's metrics, with no style yet."""
    curves, name = report.run.curves, series.name
    role = curves.meaning(name).role
    # A reward's rise is the story, however steep it is.
    opens_at = {Role.GRAD_NORM: 1, Role.REWARD: 0}.get(role, -curves.direction(name))
    return Trace(
        label,
        series,
        curves.history,
        report.run.timeline,
        style="",
        is_exact=not curves.is_judged_by_level(name),
        opens_at=opens_at,
        current=_level(report, name),
    )


def with_markers(traces: Sequence[Trace]) -> tuple[Trace, ...]:
    """Return one run's traces, all but the first marked with a letter of their label.

    A letter reads as a line's name, where a shape would look like an event.
    """
    if len(traces) == 2 and traces[1].is_eval and not traces[0].is_eval:
        return traces[0], traces[1]._replace(marker=KNOT)
    marked = list(traces[:1])
    for trace in traces[1:]:
        taken = {earlier.marker or earlier.label.rpartition("/")[2][:1] for earlier in marked}
        letters = (char for char in trace.label + ascii_lowercase if char in ascii_letters)
        marker = next((letter for letter in letters if letter not in taken), "")
        marked.append(trace._replace(marker=marker))
    return tuple(marked)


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


def _label(curves: Curves, name: str, names: Sequence[str]) -> str:
    """Return a metric's label among others: `eval` after `loss`, or its eval set among several."""
    meaning = curves.meaning(name)
    if not meaning.is_eval or name == names[0]:
        return name
    has_company = sum(curves.meaning(other).is_eval for other in names) > 1
    split = name.replace("/", "_").partition("_")[0]
    return meaning.eval_set if has_company and meaning.eval_set else split


def _onsets(report: Report, names: Sequence[str]) -> tuple[Onset, ...]:
    """Return the onsets to draw: that of the worst flag, and those of these metrics' findings.

    A flag that follows from another is drawn only if these metrics have no onset of their own.
    """
    worst = next(iter(report.flags), None)
    own = [finding for finding in report.findings if finding.metric in names]
    shown = [finding for finding in own if not finding.caused_by]
    shown = shown or [finding for finding in own if finding.severity != "note"][:1]
    if worst and worst.metric and worst not in shown:
        shown = [*(finding for finding in shown if finding.first_step != worst.first_step), worst]
    return tuple(Onset(finding.first_step, finding.severity, finding.rule) for finding in shown)


def of_runs(reports: Iterable[tuple[int, Report]], metric: str) -> Chart:
    """Return a chart of one metric of several runs. Each comes with the index of its colour."""
    traces = []
    for index, report in reports:
        run = report.run
        if series := run.curves.get(metric):
            trace = _overlaid(_trace(report, series, run.name), index)
            traces.append(trace._replace(forecast=_forecast(report, metric)))
    return Chart(metric, tuple(traces), _extent([trace.history for trace in traces]), overlay=True)


def runs_together(reports: Sequence[Report], metrics: Sequence[str]) -> Chart:
    """Return one chart of several metrics of several runs, all on one scale."""
    traces: list[Trace] = []
    for metric in dict.fromkeys(metrics):
        for trace in of_runs(enumerate(reports), metric).traces:
            label = f"{trace.label}: {metric}"
            traces.append(_overlaid(trace, len(traces))._replace(label=label, forecast=None))
    extent = _extent([trace.history for trace in traces])
    return Chart(", ".join(metrics), tuple(traces), extent, overlay=True)


def _overlaid(trace: Trace, identity: int) -> Trace:
    """Return a trace with the look of the nth of several overlaid ones."""
    marker, style = run_identity(identity)
    return trace._replace(marker=marker, style=style, identity=identity)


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
