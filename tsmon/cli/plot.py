"""`tsmon plot`."""

import shutil
from argparse import Namespace
from collections.abc import Sequence

from tsmon.charts import chart as charts
from tsmon.charts.chart import Chart
from tsmon.charts.frame import frame, reading
from tsmon.charts.paint import paint
from tsmon.charts.view import View
from tsmon.cli.common import read
from tsmon.model.verdict import Report
from tsmon.output.console import say, write
from tsmon.output.diagnosis import why_empty
from tsmon.query.fields import metrics
from tsmon.query.leaderboard import headline_metric
from tsmon.settings import UsageError, unknown
from tsmon.text.lines import Line, line


def run(arguments: Namespace) -> int:
    found = read(arguments)
    found.mention_problems()
    reports = [report for report in found.reports if report.run.curves.families]
    if not reports:
        for report in found.reports:
            say(f"{report.run.name}: {why_empty(report) or 'nothing to plot'}")
        return 2
    known = [
        name for name in metrics(reports) if any(report.run.curves.get(name) for report in reports)
    ]
    for name in arguments.metric:
        if name not in known:
            raise UsageError(unknown("metric", name, known))
    chosen = (
        _of_one(reports[0], arguments.metric)
        if len(reports) == 1
        else _of_many(reports, arguments.metric)
    )
    width, view = max(20, shutil.get_terminal_size().columns), View(log=arguments.log)
    lines: list[Line] = []
    if len(reports) == 1:
        lines.append(
            line(
                (reports[0].run.name, "bold"),
                (f"  {reports[0].status.state}, {reports[0].run.position}", "dim"),
            )
        )
    for chart in chosen:
        lines += frame(
            chart, paint(chart, view, width - 2, 8 if len(chosen) > 2 else 14), view, width
        )
        for trace in chart.traces if chart.overlay else ():
            lines.append(
                line(
                    (f" {trace.marker} {trace.label}", trace.style),
                    f"  {reading(trace.series, None)}",
                )
            )
    write(lines, ascii_only=arguments.ascii)
    return found.status


def _of_one(report: Report, names: Sequence[str]) -> list[Chart]:
    families = report.run.curves.families
    return [
        charts.of_run(report, families.get(name, (name,)))
        for name in names or charts.headline(report.run.curves)[:4]
    ]


def _of_many(reports: Sequence[Report], names: Sequence[str]) -> list[Chart]:
    usual = [*charts.headline(reports[0].run.curves)[:1], headline_metric(reports)]
    return [
        charts.of_runs(enumerate(reports), name) for name in dict.fromkeys(names or usual) if name
    ]
