"""A row for each metric: its last and best values and its trend."""

import numpy as np

from tsmon.health.stats import block_medians
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.query.filter import matching_names
from tsmon.text.lines import Line, line
from tsmon.text.numbers import number
from tsmon.text.table import Heading, Layout
from tsmon.ui.tabs.base import ListTab, no_metrics

_LEVELS = "▁▂▃▄▅▆▇█"
_TREND = 12
_HEADINGS = (
    Heading("METRIC", shrinks_to=24, squeezed=True),
    Heading("KIND", 5),
    Heading("LAST", right=True),
    Heading("BEST", 1, right=True),
    Heading("@STEP", 3, right=True),
    Heading("TREND", 2),
    Heading("POINTS", 6, right=True),
    Heading("", 4),
)


class MetricsTab(ListTab):
    _cached: tuple[object, list[list[Line]]] = None, []

    def _names(self) -> list[str]:
        return matching_names(self.report.run.curves.names, self.session.metric_filter)

    def render(self, width: int, height: int) -> list[Line]:
        curves, names = self.report.run.curves, self._names()
        if not names:
            return no_metrics(self.report, self.session.metric_filter, width)
        key = curves, names, list(self.session.pinned)
        if self._cached[0] != key:
            self._cached = (
                key,
                [_cells(curves, name, name in self.session.pinned) for name in names],
            )
        rows = self._cached[1]
        layout = Layout(_HEADINGS, rows, width - 2)
        body = [
            self.row(at, layout.row(rows[at]), width)
            for at in self.rows.visible(len(rows), height - 1)
        ]
        return [(*line("  "), *layout.header()), *body]

    def hints(self) -> list[str]:
        return ["open", "pin"]

    def do_open(self, _: int) -> None:
        for name in self._names()[self.rows.index :][:1]:
            self.show(name, None)

    def do_pin(self, _: int) -> None:
        for name in self._names()[self.rows.index :][:1]:
            self.session.toggle_pin(name)


def _cells(curves: Curves, name: str, pinned: bool) -> list[Line]:
    series, best = curves.get(name) or curves.history[name], curves.best_of(name)
    return [
        line(name),
        line((curves.meaning(name).role.value if curves.get(name) else "summary", "dim")),
        line((number(series.last), "bold" if np.isfinite(series.last) else "error")),
        line(number(best.value)) if best else (),
        line((str(best.step), "dim")) if best else (),
        line((_trend(series), "series0")),
        line((str(len(series)), "dim")),
        line(("pinned", "accent")) if pinned else (),
    ]


def _trend(series: Series) -> str:
    values = np.clip(series.finite.values, -1e300, 1e300)
    if len(values) < 2:
        return ""
    size = max(1, len(values) // _TREND)
    levels = block_medians(values[len(values) % size :], size)
    levels = levels[np.linspace(0, len(levels) - 1, min(_TREND, len(levels))).round().astype(int)]
    shares = (levels - levels.min()) / (np.ptp(levels) or 1)
    return "".join(_LEVELS[int(share * (len(_LEVELS) - 1))] for share in shares)
