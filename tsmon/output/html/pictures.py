"""The report's charts: each as SVG, with what its script needs to find an entry on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from tsmon.charts.chart import Chart, Trace, of_runs, run_chart
from tsmon.charts.layouts import chart_of, headline_of
from tsmon.charts.view import View
from tsmon.figures.curves import curve_plot
from tsmon.figures.effects import effect_plot
from tsmon.figures.layout import PlotSize
from tsmon.figures.plot import Axis, Plot
from tsmon.figures.svg import svg
from tsmon.model.report import Report
from tsmon.output.html.readouts import LoggedValues, Readouts
from tsmon.query.hyperparameters import format_value, is_part_of_a_setting
from tsmon.sweeps.effects import Effect, effects
from tsmon.sweeps.ranking import Ranking
from tsmon.text.numbers import number
from tsmon.text.safe import safe

# The small size fits a phone, a third of a desktop or half a page. The wide one fits a whole page.
_SMALL, _WIDE = PlotSize(340, 150), PlotSize(840, 290)
_USUAL_CHARTS = 6
_MOST_OVERLAID = 12
_MOST_EFFECTS = 9
# An effect's axis has no steps, so its readout counts so many from one end to the other.
_EFFECT_STEPS = 10_000


class ReadoutCurve(NamedTuple):
    """One curve of a chart for the script, which takes the fields in this order."""

    label: str
    stored_at: int
    low: float
    high: float
    is_log: bool
    place: str = ""
    """What to say in place of the step."""


class ReportChart(NamedTuple):
    """A chart as the template shows it."""

    caption: str
    drawing: Markup
    steps: tuple[float, float]
    """The ends of its x axis."""
    curves: list[ReadoutCurve]
    longest: int = 1
    """The number of entries of its longest curve."""
    remark: str = ""
    wide_drawing: Markup | None = None
    """What takes the drawing's place where there is room."""


def run_charts(report: Report, pinned: Sequence[str], readouts: Readouts) -> list[ReportChart]:
    """Return the chart of each metric that is flagged, and as many usual ones as fill two rows."""
    curves = report.run.curves
    serious = (finding for finding in report.findings if finding.severity != "note")
    flagged = [name for finding in serious if (name := chart_of(curves, finding.metric))]
    names = list(dict.fromkeys([*flagged, *headline_of(report, pinned)]))
    charts = [run_chart(report, name) for name in names[: max(_USUAL_CHARTS, len(set(flagged)))]]
    return [
        _curve_chart(chart, readouts)._replace(remark=_standing(chart.traces[0]))
        for chart in charts
        if chart.traces
    ]


def _standing(trace: Trace) -> str:
    """Return where a metric stands: its level, or its last value."""
    return f"{'last' if trace.current is None else 'recent mean'} {number(trace.headline)}"


def overlays(ranking: Ranking, readouts: Readouts) -> list[ReportChart]:
    """Return a chart of the first runs for each metric of a leaderboard."""
    reports = [entry.report for entry in ranking.entries[:_MOST_OVERLAID]]
    is_cut = len(reports) < len(ranking.entries)
    remark = f"the first {len(reports)} of {len(ranking.entries)} runs" if is_cut else ""
    best_last = list(enumerate(reports))[::-1]  # The last lies on top, and is kept in scale.
    charts = [of_runs(best_last, metric) for metric in (ranking.metric, *ranking.others)]
    return [
        _curve_chart(chart, readouts)._replace(remark=remark) for chart in charts if chart.traces
    ]


def _curve_chart(chart: Chart, readouts: Readouts) -> ReportChart:
    """Return a chart as SVG for the report, with the values that show under the pointer."""
    plot = curve_plot(chart, View())
    curves = []
    for trace in chart.traces:
        label = trace.label if chart.overlay else trace.series.name
        axis = plot.axis_of(is_at_right=trace.is_at_right)
        curves.append(_readout_curve(label, readouts.index_of(trace.series), axis))
    return ReportChart(
        chart.name,
        _drawing(plot, _SMALL, chart.name),
        plot.x_axis.range,
        curves,
        longest=max(len(trace.series) for trace in chart.traces),
        wide_drawing=_drawing(plot, _WIDE, chart.name) if chart.overlay else None,
    )


def effect_charts(ranking: Ranking, readouts: Readouts) -> list[ReportChart]:
    """Return the scores against each setting that can bear on them, if the runs are one sweep."""
    if len(ranking.sweeps) != 1:
        return []
    telling = [effect for effect in effects(ranking) if is_part_of_a_setting(effect.name)]
    return [_effect_chart(effect, ranking.measure, readouts) for effect in telling[:_MOST_EFFECTS]]


def _effect_chart(effect: Effect, measure: str, readouts: Readouts) -> ReportChart:
    """Return the report's chart of the runs' scores against one hyperparameter."""
    plot = effect_plot(effect, measure)
    curves = []
    for dot in effect.dots:
        logged = LoggedValues(np.array([round(dot.share * _EFFECT_STEPS)]), np.array([dot.score]))
        curve = _readout_curve(dot.entry.report.run.name, readouts.add(logged), plot.y_axis)
        place = f"{effect.name} {format_value(dot.value, effect.name)}"
        curves.append(curve._replace(place=safe(place)))
    low, high = plot.x_axis.range
    caption = f"By {effect.name}"
    steps = low * _EFFECT_STEPS, high * _EFFECT_STEPS
    return ReportChart(caption, _drawing(plot, _SMALL, caption), steps, curves)


def _readout_curve(label: str, stored_at: int, axis: Axis) -> ReadoutCurve:
    return ReadoutCurve(safe(label), stored_at, *axis.range, axis.is_log)


def _drawing(plot: Plot, size: PlotSize, title: str) -> Markup:
    return Markup(svg([plot], size, 1, title))  # It has escaped its own texts.
