"""The charts of all of a run's metrics."""

from collections.abc import Sequence

from textual.geometry import Region

from tsmon.charts.chart import TOGETHER, Chart, run_chart, together_chart
from tsmon.charts.layouts import chart_of, headline_of, plans
from tsmon.model.report import Report
from tsmon.text.lines import BLANK, Line, line, spread
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab
from tsmon.ui.widgets.charts import Charts
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.verdict import cause_lines, life_lines

_PLACE_WIDTH = len(" chart 100/100  ")


class ChartsTab(RunTab, Charts):
    BINDINGS = keys.bindings("open")
    HINTS = ("↑↓ chart", "fill", "cursor", "zoom", "smooth", "log", ": step", "reset", "pin")
    FILTERED = True
    FEATURES_ONE = True

    def reports(self) -> Sequence[Report]:
        return [self.report]

    def names(self) -> Sequence[str]:
        """Return the charts that match the filter, with the overview's charts first.

        If the user has marked metrics, the chart of those comes before all.
        """
        charts, wanted = plans(self.report.run.curves), set(self.metrics())
        names = dict.fromkeys([*headline_of(self.report, self.session.pinned), *charts])
        shown = [name for name in names if wanted.intersection(charts[name].metrics)]
        is_marked = any(map(self.report.run.curves.get, self.session.marked_metrics))
        return [TOGETHER, *shown] if is_marked else shown

    def chart(self, name: str) -> Chart:
        together = name == TOGETHER and together_chart(self.report, self.session.marked_metrics)
        return together or run_chart(self.report, name)

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the charts, below a line with the run's worst flag or its restarts."""
        charts = self.draw_charts(Region(0, 1, width, height - 1))
        names, current = self.names(), self.current
        if current is None:
            return self.no_metrics(width)
        news = life_lines(self.report, width - _PLACE_WIDTH, most=1)
        if self.report.flags:
            news = cause_lines(self.report.flags[0], width - _PLACE_WIDTH, most=1)
        place = line((f"chart {names.index(current) + 1}/{len(names)} ", "dim"))
        return [spread(indented(news[0] if news else BLANK), place, width), *charts]

    def show(self, metric: str | None, step: int | None) -> None:
        """Fill the tab with a metric's chart, and put the cursor on a step."""
        self.chosen = TOGETHER if metric == TOGETHER else chart_of(self.report.run.curves, metric)
        if self.chosen not in self.names():
            self.session.metric_filter = ""
        self.full = self.chosen is not None
        if step is not None:
            self.jump(step)

    def action_open(self) -> None:
        self.action_fill()
