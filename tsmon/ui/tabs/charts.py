"""The charts of all of a run's metrics."""

from collections.abc import Sequence

from tsmon.charts.chart import headline
from tsmon.model.curves import Curves
from tsmon.query.filter import matching_names
from tsmon.text.lines import Line, line, spread
from tsmon.ui.parts import Host, Part
from tsmon.ui.run_parts import CHART_HINTS, run_grid, verdict
from tsmon.ui.tabs.base import no_metrics


class ChartsTab(Part):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.grid = run_grid(host, self._names)

    def _names(self, curves: Curves) -> list[str]:
        names = dict.fromkeys([*headline(curves, self.session.pinned), *curves.families])
        wanted = set(matching_names(curves.names, self.session.metric_filter))
        return [name for name in names if wanted.intersection(curves.families[name])]

    def handlers(self) -> Sequence[object]:
        return [self.grid, self]

    def hints(self) -> Sequence[str]:
        return CHART_HINTS

    def render(self, width: int, height: int) -> list[Line]:
        report, names = self.session.report, self.grid.names()
        assert report is not None
        if not names:
            return no_metrics(report, self.session.metric_filter, width)
        lead = verdict(report, self.session.clock(), width - 16, 1)[:1] if report.flags else []
        place = line((f"chart {names.index(self.grid.name or '') + 1}/{len(names)} ", "dim"))
        return [
            spread((*line(" "), *(lead[0] if lead else ())), place, width),
            *self.grid.render(width, height - 1),
        ]

    def show(self, metric: str | None, step: int | None) -> None:
        assert self.session.report is not None
        families = self.session.report.run.curves.families
        self.grid.focus = next(
            (name for name, members in families.items() if metric in members), None
        )
        if self.grid.focus not in self.grid.names():
            self.session.metric_filter = ""
        self.grid.full = self.grid.focus is not None
        self.grid.jump(step)

    def point(self, x: int, y: int, wheel: int) -> None:
        self.grid.point(x, y - 1, wheel)

    def do_move(self, amount: int) -> None:
        self.grid.step_focus(amount)

    def do_page(self, amount: int) -> None:
        self.grid.step_focus(amount * len(self.grid.shown))

    def do_edge(self, amount: int) -> None:
        self.grid.step_focus(amount * len(self.grid.names()))

    def do_open(self, amount: int) -> None:
        self.grid.do_fill(amount)
