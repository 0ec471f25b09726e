"""A row for each metric: its last and best values and its trend."""

from collections.abc import Sequence

import numpy as np

from tsmon.model.curves import Curves
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.numbers import number
from tsmon.text.sparkline import sparkline
from tsmon.text.table import Heading, Layout
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

_TREND_WIDTH = 12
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


class MetricsTab(RunTab, RowList):
    BINDINGS = keys.bindings("open", "pin")
    HINTS = ("open", "pin")
    FILTERED = True

    _cells_for: object = None
    _cells: Sequence[list[Line]] = ()

    def count(self) -> int:
        return len(self.metrics())

    def empty(self, width: int) -> Sequence[Line]:
        return self.no_metrics(width)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        curves, names, pinned = self.report.run.curves, self.metrics(), set(self.session.pinned)
        if self._cells_for != (curves, names, pinned):
            self._cells_for = curves, names, pinned
            self._cells = [_cells(curves, name, pinned=name in pinned) for name in names]
        layout = Layout(_HEADINGS, self._cells, width - 1)
        lines = [layout.header(), *(layout.row(self._cells[index]) for index in rows)]
        return [indented(row) for row in lines]

    def action_open(self) -> None:
        if self.count():
            self.post_message(ShowChart(metric=self.metrics()[self.selected]))

    def action_pin(self) -> None:
        if self.count():
            self.session.toggle_pin(self.metrics()[self.selected])


def _cells(curves: Curves, name: str, *, pinned: bool) -> list[Line]:
    series, kind = curves.get(name), curves.meaning(name).role.value
    if not series:
        series, kind = curves.history[name], "summary"
    best, best_cells = curves.best_of(name), [BLANK, BLANK]
    if best:
        when = "level" if curves.is_judged_by_level(name) else str(best.step)
        best_cells = [line(number(best.value)), line((when, "dim"))]
    return [
        line(name),
        line((kind, "dim")),
        line((number(series.last), "bold" if np.isfinite(series.last) else "error")),
        *best_cells,
        line((sparkline(series.values, _TREND_WIDTH), "series0")),
        line((str(len(series)), "dim")),
        line(("pinned", "accent")) if pinned else BLANK,
    ]
