"""One run, in tabs."""

from collections.abc import Sequence

from tsmon.output.run_table import symbol
from tsmon.text.lines import Line, line, spread, squeeze, width_of
from tsmon.ui.parts import Host, Part, Prompt
from tsmon.ui.run_parts import RunActions, facts_line
from tsmon.ui.tabs.charts import ChartsTab
from tsmon.ui.tabs.checkpoints import CheckpointsTab
from tsmon.ui.tabs.findings import FindingsTab
from tsmon.ui.tabs.history import HistoryTab
from tsmon.ui.tabs.metrics import MetricsTab
from tsmon.ui.tabs.texts import config_tab, log_tab

_HEAD = 2
_FILTERED = ("charts", "metrics", "history")


class RunPage(Part):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._charts = ChartsTab(host)
        self._tabs: dict[str, Part] = {
            "charts": self._charts,
            "metrics": MetricsTab(host, self._show),
            "history": HistoryTab(host, self._show),
            "findings": FindingsTab(host, self._show),
            "checkpoints": CheckpointsTab(host, self._show),
            "config": config_tab(host),
            "log": log_tab(host),
        }
        self._tab = "charts"
        self._came_from: str | None = None
        self._edges: list[int] = []

    def handlers(self) -> Sequence[object]:
        returning = [_Return(self)] if self._came_from and self._tab == "charts" else []
        tab = self._tabs[self._tab].handlers() if self.session.report else []
        return [*returning, *tab, self, RunActions(self.host)]

    def hints(self) -> Sequence[str]:
        filters = ["filter"] if self._tab in _FILTERED else []
        own = [hint for hint in self._tabs[self._tab].hints() if hint != "back"]
        return ["back", "cycle", *own[:3], *filters, "neighbour", *own[3:]]

    def render(self, width: int, height: int) -> list[Line]:
        report = self.session.report
        if report is None:
            return [line((" The run is gone.", "dim"))]
        name = squeeze(report.run.name, max(16, width * 2 // 5))
        lead = line(symbol(report), " ", (name, "bold"), f"  {report.status.state}")
        header = (*line(" "), *facts_line(report, self.session.clock(), width - 2, lead))
        return [
            header,
            self._tab_bar(len(report.findings) + len(report.run.problems), width),
            *self._tabs[self._tab].render(width, height - _HEAD),
        ]

    def _tab_bar(self, findings: int, width: int) -> Line:
        bar: Line = ()
        self._edges = []
        for number, name in enumerate(self._tabs, 1):
            label = f"{name} ({findings})" if name == "findings" and findings else name
            if name == self._tab:
                bar += (
                    line((f" {number} {label} ", "accent bold selected"))
                    if width >= 40
                    else line((f" {label}", "accent bold"))
                )
            elif width >= 80:
                bar += line((f" {number} ", "faint"), (f"{label} ", "dim"))
            elif width >= 40:
                bar += line((f" {number} ", "dim"))
            self._edges.append(width_of(bar))
        text = self.session.metric_filter
        return (
            spread(bar, line((f"/{squeeze(text, 16)} ", "accent")), width)
            if text and self._tab in _FILTERED
            else bar
        )

    def _show(self, metric: str | None, step: int | None) -> None:
        """Go to a metric's chart, with the cursor at a step. Esc comes back."""
        self._came_from, self._tab = self._tab, "charts"
        self._charts.show(metric, step)

    def go_back(self) -> None:
        self._tab, self._came_from = self._came_from or self._tab, None
        self._charts.grid.full, self.session.cursor = False, None

    def point(self, x: int, y: int, wheel: int) -> None:
        if y >= _HEAD and self.session.report:
            self._tabs[self._tab].point(x, y - _HEAD, wheel)
        elif y == _HEAD - 1 and not wheel:
            self.do_tab(
                next(
                    (number for number, edge in enumerate(self._edges, 1) if x < edge),
                    len(self._tabs),
                )
            )

    def do_tab(self, number: int) -> None:
        self._tab, self._came_from = list(self._tabs)[(number - 1) % len(self._tabs)], None

    def do_cycle(self, amount: int) -> None:
        self.do_tab(list(self._tabs).index(self._tab) + 1 + amount)

    def do_filter(self, _: int) -> None:
        def change(text: str) -> None:
            self.session.metric_filter = text

        self._tab = self._tab if self._tab in _FILTERED else "metrics"
        self.host.prompt = Prompt(
            "/", self.session.metric_filter, change, hint="words in a metric's name"
        )

    def do_back(self, _: int) -> bool:
        filtered, self.session.metric_filter = bool(self.session.metric_filter), ""
        return filtered


class _Return:
    def __init__(self, page: RunPage) -> None:
        self._page = page

    def do_back(self, _: int) -> None:
        self._page.go_back()
