"""`tsmon plot`."""

import shutil
from argparse import Namespace
from collections.abc import Iterator, Sequence

from tsmon.charts.chart import Chart, of_runs, run_chart, runs_together, together_chart
from tsmon.charts.frame import frame
from tsmon.charts.layouts import headline, headline_of
from tsmon.charts.paint import paint
from tsmon.charts.scene import scene_of
from tsmon.charts.view import View
from tsmon.cli import exits
from tsmon.cli.common import read
from tsmon.cli.output_file import STDOUT, deliver, ending_of, require_writable
from tsmon.figures.curves import curve_plot
from tsmon.figures.files import FORMATS, FigureFormat, figure
from tsmon.model.report import Report
from tsmon.output.console import say, write
from tsmon.output.diagnosis import run_heading, why_empty
from tsmon.query.fields import metrics
from tsmon.settings import UsageError
from tsmon.sweeps.metric import headline_metric
from tsmon.text.choices import unknown
from tsmon.text.lines import Line, line
from tsmon.text.numbers import counted, number

_USUAL_CHARTS = 4
_NARROWEST = 20
# One or two charts are tall. More are short, so that they still fit a large screen together.
_TALL, _SHORT = 14, 8


def run(arguments: Namespace) -> int:
    """Run `tsmon plot`: print the runs' charts, or write them as a figure."""
    if arguments.together and not arguments.metric:
        raise UsageError("--together needs the metrics, as in -m loss -m eval_accuracy")
    file_format = None if arguments.output is None else _format_of(arguments.output)
    survey = read(arguments)
    survey.mention_problems()
    reports = [report for report in survey.reports if report.run.curves.families]
    if not reports:
        for report in survey.reports:
            say(f"{report.run.name}: {why_empty(report) or 'nothing to plot'}")
        return exits.UNUSABLE
    _check_metrics(arguments.metric, reports)
    charts = _charts(reports, arguments.metric, together=arguments.together)
    view = View(arguments.smooth, arguments.log or None, axis=arguments.x, y_range=arguments.y)
    if file_format:
        _mention_what_differs(charts, view)
        title = ", ".join(report.run.name for report in reports)
        drawing = figure([curve_plot(chart, view) for chart in charts], title)
        deliver(arguments.output, file_format.convert(drawing), counted(len(charts), "chart"))
    else:
        heading = [run_heading(reports[0])] if len(reports) == 1 else []
        write([*heading, *_drawn(charts, view)], ascii_only=arguments.ascii)
    return survey.status


def _format_of(name: str) -> FigureFormat:
    """Return the format for a file of that name. Raises UsageError if it cannot be written."""
    ending = ".svg" if name == STDOUT else ending_of(name)
    if ending not in FORMATS:
        raise UsageError(f"{name}: a figure's name must end in .svg, .png or .pdf")
    file_format = FORMATS[ending]
    if not file_format.is_available:
        raise UsageError(f"{name}: {ending} needs `pip install vl-convert-python`; .svg does not")
    require_writable(name, "figure", file_format.is_figure)
    return file_format


def _mention_what_differs(charts: Sequence[Chart], view: View) -> None:
    """Say where a figure cannot have the axis that was asked for. A terminal's frame says so."""
    for chart in charts:
        scene = scene_of(chart, view)
        if scene.axis != view.axis:
            say(f"{chart.name} is drawn by step, since a run has not logged its {view.axis}")
        if view.log and not scene.log:
            say(
                f"{chart.name} has a linear scale, since a log scale cannot show values of 0 or "
                "less"
            )


def _check_metrics(names: Sequence[str], reports: Sequence[Report]) -> None:
    """Raise UsageError for a metric that no run has a curve of, as one only in a summary."""
    known = [
        name for name in metrics(reports) if any(report.run.curves.get(name) for report in reports)
    ]
    for name in names:
        if name not in known:
            raise UsageError(unknown("metric", name, known))


def _charts(reports: Sequence[Report], names: Sequence[str], *, together: bool) -> list[Chart]:
    """Return the charts of the named metrics, or else the usual ones."""
    if len(reports) > 1:
        return [runs_together(reports, names)] if together else _of_many(reports, names)
    (report,) = reports
    if together and (chart := together_chart(report, names)):
        return [chart]
    return [run_chart(report, name) for name in names or headline_of(report)[:_USUAL_CHARTS]]


def _of_many(reports: Sequence[Report], names: Sequence[str]) -> list[Chart]:
    """Return charts that overlay the runs: of the named metrics, or else the usual two.

    Those are the first run's main curve, and the metric that the runs are judged by.
    """
    usual = [*headline(reports[0].run.curves)[:1], headline_metric(reports)]
    wanted = dict.fromkeys(names or usual)
    charts = (of_runs(enumerate(reports), name) for name in wanted if name)
    return [chart for chart in charts if chart.traces]


def _drawn(charts: Sequence[Chart], view: View) -> Iterator[Line]:
    """Yield the lines of the charts, each framed and as wide as the terminal."""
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
