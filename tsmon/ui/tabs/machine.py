"""A run's job: its host, process and GPUs, and what it has taken of them over time."""

from collections.abc import Sequence
from dataclasses import replace

from textual.geometry import Offset, Region

from tsmon.charts.chart import Chart
from tsmon.charts.machine import machine_charts, time_chart
from tsmon.charts.view import View
from tsmon.health.time_shares import telling_rank
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Usage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import State
from tsmon.output.machine import machine_lines
from tsmon.output.stacks import stack_lines
from tsmon.text.lines import BLANK, Line
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, remark
from tsmon.ui.widgets.chart_grid import ChartGrid
from tsmon.ui.widgets.panel import indented

_NO_JOB = (
    "tsmon has found no job of yours on this host that writes this run. Its CPU, memory and GPUs "
    "show here while it trains on the machine that tsmon runs on, or anywhere if `tsmon run` or "
    "`tsmon enable` records it."
)


class MachineTab(RunTab, ChartGrid):
    BINDINGS = keys.bindings("open", "fill")
    HINTS = ("fill",)

    @property
    def view(self) -> View:
        """A view of all time. The session's window is in steps, which these charts lack."""
        return replace(View(), axis="time", smoothing=self.session.view.smoothing)

    @property
    def cursor(self) -> None:
        return None

    def names(self) -> Sequence[str]:
        return list(self._charts())

    def chart(self, name: str) -> Chart:
        return self._charts()[name]

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the facts of the job's machine, then its ranks' stacks or else its charts."""
        run = self.report.run
        text = machine_lines(run, width - 2)
        if not text:
            whereabouts = f"It was last seen on {run.host}. " if run.host else ""
            return remark(whereabouts + _NO_JOB, width)
        if self.full:
            text = []
        elif stacks := self._stacks(width - 2, height - len(text) - 1):
            self.boxes = {}
            return list(map(indented, [*text, BLANK, *stacks]))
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
        """Return the charts of the job's use of its machine and of its time, by name."""
        run = self.report.run
        job, ranks, usage = run.find(Job), run.find(Ranks), run.find(Usage)
        if usage is None or not len(usage.samples.times):
            return {}
        started_at = job.started_at if job else float(usage.samples.times[0])
        charts = machine_charts(usage.samples, started_at)
        time_spent = telling_rank(ranks).time_spent if ranks else None
        if time_spent is None or len(time_spent.times) < 2:
            return charts
        chart = time_chart(time_spent, started_at)
        return {chart.name: chart, **charts} if chart.traces else charts

    def _stacks(self, width: int, height: int) -> list[Line]:
        """Return the ranks' stacks, to show in place of the charts, if the job is stuck."""
        ranks, status = self.report.run.find(Ranks), self.report.status
        is_stuck = status.is_silent or status.state in (State.HUNG, State.STOPPED)
        return stack_lines(ranks, width, height) if ranks and is_stuck else []
