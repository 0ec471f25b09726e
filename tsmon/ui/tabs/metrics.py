"""A row for each metric: its last and best values and its trend."""

from collections.abc import Sequence

import numpy as np

from tsmon.charts.chart import STYLES, TOGETHER
from tsmon.model.curves import Curves
from tsmon.model.metrics import Role
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.sparkline import sparkline
from tsmon.text.table import Cell, Heading, Layout, NumberCell, TextCell, with_numbers
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart, ShowChoices
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

_TREND_WIDTH = 12
_USUAL = "usual"
_ORDERS = {
    "worst": "the scores, the worst first",
    "value": "by the last value, the lowest first",
    _USUAL: "the most useful first",
}


class MetricsTab(RunTab, RowList):
    BINDINGS = keys.bindings("open", "pin", "mark", "sort", "reverse")
    FILTERED = True

    _order = _USUAL
    _reverse = False
    _names_for: object = None
    _names: Sequence[str] = ()
    _table_for: object = None
    _cells: Sequence[list[TextCell]] = ()
    _layout = Layout([], [], None)

    def hints(self) -> Sequence[str]:
        count = len(self.session.marked_metrics)
        return [f"Enter chart the {count}" if count > 1 else "open", "mark", "sort", "pin"]

    def names(self) -> Sequence[str]:
        """Return the metrics that match the filter, in the chosen order."""
        curves = self.report.run.curves
        wanted = curves, self.session.metric_filter, self._order, self._reverse
        if wanted != self._names_for:
            self._names_for = wanted
            self._names = _in_order(curves, self.metrics(), self._order, reverse=self._reverse)
        return self._names

    def count(self) -> int:
        return len(self.names())

    def empty(self, width: int) -> Sequence[Line]:
        return self.no_metrics(width)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        """Return the heading and some rows. The cells of all rows are kept between calls."""
        curves, names, session = self.report.run.curves, self.names(), self.session
        remarks = dict.fromkeys(session.pinned, "pinned")
        remarks |= dict.fromkeys(session.marked_metrics, "marked")
        if self._table_for != (self._names_for, remarks, width):
            self._table_for = self._names_for, remarks, width
            self._cells = with_numbers([_cells(curves, name, remarks.get(name)) for name in names])
            self._layout = Layout(self._headings(), self._cells, width - 1)
        lines = [self._layout.header(), *(self._layout.row(self._cells[index]) for index in rows)]
        return [indented(row) for row in lines]

    def _headings(self) -> list[Heading]:
        arrow = "▾" if self._reverse else "▴"
        return [
            Heading("METRIC", shrinks_to=24, squeezed=True),
            Heading("LAST" if self._order == _USUAL else f"LAST{arrow}", right=True),
            Heading("BEST", 1, right=True),
            Heading("@STEP", 3, right=True),
            Heading("TREND", 2),
            Heading("POINTS", 4, right=True, is_spare=True),
            Heading(""),
        ]

    def step_back(self) -> bool:
        """Unmark the metrics, once the filter by which they were found is cleared."""
        if self.session.metric_filter or not self.session.marked_metrics:
            return False
        self.session.marked_metrics = []
        return True

    def action_open(self) -> None:
        """Show the chart of the marked metrics if there are several, else the selected one's."""
        if len(self.session.marked_metrics) > 1:
            self.post_message(ShowChart(metric=TOGETHER))
        elif self.count():
            self.post_message(ShowChart(metric=self.names()[self.selected]))

    def action_pin(self) -> None:
        if self.count():
            self.session.toggle_pin(self.names()[self.selected])

    def action_mark(self) -> None:
        """Put the selected metric on the shared chart or take it off, and move down."""
        if not self.count():
            return
        name, marked = self.names()[self.selected], self.session.marked_metrics
        if name in marked:
            marked.remove(name)
        elif not self.report.run.curves.get(name):
            self.session.tell(f"{name} has no curve: it is only in the final summary", "dim")
        elif len(marked) == STYLES:
            self.session.tell(f"A chart can show at most {STYLES} metrics.", "dim")
        else:
            marked.append(name)
        self.move(1)

    def action_sort(self) -> None:
        self.post_message(ShowChoices("Sort by", _ORDERS, self._sort_by))

    def _sort_by(self, order: str) -> None:
        self._order, self._reverse = order, False
        self.select(0)

    def action_reverse(self) -> None:
        self._reverse = not self._reverse
        self.select(0)


def _in_order(curves: Curves, names: Sequence[str], order: str, *, reverse: bool) -> list[str]:
    """Return some metrics in one of `_ORDERS`. Those that it says nothing of come last."""
    if order == _USUAL:
        return list(reversed(names) if reverse else names)
    values = {name: curves.latest(name) for name in names}
    if order == "worst":
        scores = (name for name in names if curves.meaning(name).role is Role.SCORE)
        values = {name: curves.direction(name) * values[name] for name in scores}
    # NaN is worse than any value.
    keys_of = {name: -np.inf if np.isnan(value) else value for name, value in values.items()}
    ordered = sorted(keys_of, key=keys_of.__getitem__, reverse=reverse)
    return ordered + [name for name in names if name not in values]


def _cells(curves: Curves, name: str, remark: str | None) -> list[Cell]:
    """Return a metric's row: its name, last and best values, trend and count of points."""
    series = curves.get(name) or curves.history[name]
    trend = line(("summary", "dim"))
    if curves.get(name):
        trend = line((sparkline(series.values, _TREND_WIDTH), "series0"))
    # The scores from 0 to 1, such as those of each class, are written alike.
    is_share = curves.meaning(name).role is Role.SCORE and 0 <= series.last <= 1
    last = NumberCell(series.last, metric="" if is_share else name, is_score=False)
    best_cells: list[Cell] = [BLANK, BLANK]
    if best := curves.best_of(name):
        when = "mean" if curves.is_judged_by_level(name) else str(best.step)
        best_cells = [last._replace(value=best.value), line((when, "dim"))]
    return [
        line(name),
        last._replace(style="bold" if np.isfinite(series.last) else "error"),
        *best_cells,
        trend,
        line((str(len(series)), "dim")),
        line((remark, "accent")) if remark else BLANK,
    ]
