"""A run's job: its host, process and GPUs, and what it has taken of them over time."""

from collections.abc import Sequence
from dataclasses import replace

from textual.geometry import Offset, Region

from tsmon.charts.chart import Chart
from tsmon.charts.machine import machine_charts
from tsmon.charts.view import View
from tsmon.model.job import Job
from tsmon.model.machine import Usage
from tsmon.output.machine import machine_lines
from tsmon.text.lines import Line
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, remark
from tsmon.ui.widgets.chart_grid import ChartGrid
from tsmon.ui.widgets.panel import indented

_NO_JOB = (
    "No job of yours on this host is known to write this run. Its CPU, memory and GPUs show here "
    "while it trains on the machine that tsmon runs on."
)


class MachineTab(RunTab, ChartGrid):
    BINDINGS = keys.bindings("open", "fill")
    HINTS = ("fill",)

    @property
    def view(self) -> View:
        """The session's window and cursor are in steps, which these charts do not have."""
        return replace(View(), axis="time", smoothing=self.session.view.smoothing)

    @property
    def cursor(self) -> None:
        return None

    def names(self) -> Sequence[str]:
        return list(self._charts())

    def chart(self, name: str) -> Chart:
        return self._charts()[name]

    def draw(self, width: int, height: int) -> Sequence[Line]:
        run = self.report.run
        job = run.find(Job)
        if job is None:
            whereabouts = f"It was last seen on {run.host}. " if run.host else ""
            return remark(whereabouts + _NO_JOB, width)
        text = [] if self.full else machine_lines(job, run.find(Usage), width - 2)
        charts = self.draw_charts(Region(0, len(text), width, height - len(text)))
        return [*map(indented, text), *charts]

    def click(self, at: Offset) -> None:
        self._point(at)

    def wheel(self, at: Offset, direction: int) -> None:
        self.move(direction)

    def action_fill(self) -> None:
        self.full = not self.full and self.current is not None

    def action_open(self) -> None:
        self.action_fill()

    def _charts(self) -> dict[str, Chart]:
        job, usage = self.report.run.find(Job), self.report.run.find(Usage)
        if job is None or usage is None:
            return {}
        return machine_charts(usage.samples, job.started_at)
