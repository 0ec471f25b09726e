"""`tsmon plot`."""

import shutil
from argparse import Namespace
from collections.abc import Iterator, Sequence

from tsmon.charts.chart import Chart, of_runs, run_chart
from tsmon.charts.frame import frame
from tsmon.charts.layouts import headline
from tsmon.charts.paint import paint
from tsmon.charts.view import View
from tsmon.cli import exits
from tsmon.cli.common import read
from tsmon.model.report import Report
from tsmon.output.console import say, write
from tsmon.output.diagnosis import run_heading, why_empty
from tsmon.query.fields import metrics
from tsmon.settings import UsageError
from tsmon.sweeps.metric import headline_metric
from tsmon.text.choices import unknown
from tsmon.text.lines import Line, line
from tsmon.text.numbers import number

_USUAL_CHARTS = 4
_NARROWEST = 20
# One or two charts are tall. More are short, so that they still fit a large screen together.
_TALL, _SHORT = 14, 8


def run(arguments: Namespace) -> int:
    survey = read(arguments)
    survey.mention_problems()
    reports = [report for report in survey.reports if report.run.curves.families]
    if not reports:
        for report in survey.reports:
            say(f"{report.run.name}: {why_empty(report) or 'nothing to plot'}")
        return exits.UNUSABLE
    _check_metrics(arguments.metric, reports)
    view = View(log=arguments.log or None)
    if len(reports) == 1:
        lines = [run_heading(reports[0]), *_drawn(_of_one(reports[0], arguments.metric), view)]
    else:
        lines = list(_drawn(_of_many(reports, arguments.metric), view))
    write(lines, ascii_only=arguments.ascii)
    return survey.status


def _check_metrics(names: Sequence[str], reports: Sequence[Report]) -> None:
    """Raise UsageError for a metric that no run has a curve of, as one only in a summary."""
    known = [
        name for name in metrics(reports) if any(report.run.curves.get(name) for report in reports)
    ]
    for name in names:
        if name not in known:
            raise UsageError(unknown("metric", name, known))


def _of_one(report: Report, names: Sequence[str]) -> list[Chart]:
    """Return the named charts of one run, or else its usual ones."""
    names = names or headline(report.run.curves)[:_USUAL_CHARTS]
    return [run_chart(report, name) for name in names]


def _of_many(reports: Sequence[Report], names: Sequence[str]) -> list[Chart]:
    """Return charts that overlay the runs: of the named metrics, or else the usual two.

    Those are the first run's main curve, and the metric that the runs are judged by.
    """
    usual = [*headline(reports[0].run.curves)[:1], headline_metric(reports)]
    wanted = dict.fromkeys(names or usual)
    return [of_runs(enumerate(reports), name) for name in wanted if name]


def _drawn(charts: Sequence[Chart], view: View) -> Iterator[Line]:
    width = max(_NARROWEST, shutil.get_terminal_size().columns)
    height = _TALL if len(charts) <= 2 else _SHORT
    for chart in charts:
        picture = paint(chart, view, width - 2, height)  # The frame takes a cell at each side.
        yield from frame(chart, picture, view, width)
        if chart.overlay:
            yield from _legend(chart)


def _legend(chart: Chart) -> Iterator[Line]:
    for trace in chart.traces:
        yield line((f" {trace.marker} {trace.label}", trace.style), f"  {number(trace.headline)}")
