"""Every log entry, the latest at the bottom."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from textual.geometry import clamp

from tsmon.charts.layouts import headline, plans
from tsmon.model.curves import Curves
from tsmon.model.history import History
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.names import shortened
from tsmon.text.safe import cells, safe
from tsmon.text.table import Cell, Heading, Layout, NumberCell, with_numbers
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

_DIGITS = 5
_MAIN_CHARTS = 3
_NARROWEST_COLUMN = 9
_WIDEST_COLUMN = 24
_GAP = 2
# The margin and the arrows that tell of more columns.
_EDGES = 4
_STEP_AND_EPOCH = 14


class HistoryTab(RunTab, RowList):
    BINDINGS = keys.bindings("open", "cursor")
    HINTS = ("open", ": step", "←→ columns")
    FILTERED = True
    FROM_END = True

    _first_column = 0
    _entries_for: object = None
    _entries: NDArray[np.intp]

    def entries(self) -> NDArray[np.intp]:
        """Return the history's rows that hold any of the metrics."""
        history, names = self.report.run.curves.history, self.metrics()
        if self._entries_for != (history, names):
            self._entries_for = history, names
            self._entries = np.flatnonzero(history.holds(*names))
        return self._entries

    def count(self) -> int:
        return len(self.entries())

    def empty(self, width: int) -> Sequence[Line]:
        return self.no_metrics(width)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        """Return the heading and some entries, with as many metrics as fit the width."""
        curves, names = self.report.run.curves, self.metrics()
        names = _in_order(curves, names)
        titles = _titles(names)
        self._first_column = min(self._first_column, len(names) - 1)
        shown = _that_fit(names[self._first_column :], titles, width - _EDGES - _STEP_AND_EPOCH)
        headings = [Heading("STEP", right=True), Heading(" EPOCH", 1, right=True)]
        headings += [Heading(titles[name], right=True) for name in shown]
        entries = self.entries()
        body = with_numbers([_cells(curves.history, int(entries[index]), shown) for index in rows])
        layout = Layout(headings, body, width - _EDGES)
        arrows = " "
        if shown[0] != names[0]:
            arrows += "←"
        if shown[-1] != names[-1]:
            arrows += "→"
        header = (*layout.header(), *line((arrows, "accent")))
        return [indented(row) for row in (header, *map(layout.row, body))]

    def go_to_step(self, step: int) -> None:
        """Select the first entry of the logged step that is nearest to a step."""
        if self.count():
            steps = self.report.run.curves.history.steps[self.entries()]
            row = int(np.abs(steps - min(step, int(steps.max()))).argmin())
            self.select(row)
            self.scroll_to_line(row - self.room // 2)

    def action_cursor(self, direction: int) -> None:
        """Scroll the columns of metrics by one, to the right (1) or the left (-1)."""
        last = max(0, len(self.metrics()) - 1)
        self._first_column = clamp(self._first_column + direction, 0, last)

    def action_open(self) -> None:
        """Show the charts with the cursor at the selected entry's step."""
        if self.count():
            step = self.report.run.curves.history.steps[self.entries()[self.selected]]
            self.post_message(ShowChart(step=int(step)))


def _in_order(curves: Curves, names: Sequence[str]) -> list[str]:
    """Return the metrics of the main charts, then the rest of training's, then all others."""
    charts = plans(curves)
    main = {metric for name in headline(curves)[:_MAIN_CHARTS] for metric in charts[name].metrics}

    def place(name: str) -> tuple[bool, bool]:
        is_seldom = curves.get(name) is None or curves.meaning(name).is_eval
        return name not in main, is_seldom and name not in main

    return sorted(names, key=place)


def _titles(names: Sequence[str]) -> dict[str, str]:
    short = shortened(tuple(map(safe, names)), _WIDEST_COLUMN)
    return {name: short[safe(name)].rjust(_NARROWEST_COLUMN) for name in names}


def _that_fit(names: Sequence[str], titles: Mapping[str, str], room: int) -> list[str]:
    """Return as many of the first columns as fit, and at least one."""
    shown: list[str] = []
    for name in names:
        room -= cells(titles[name]) + _GAP
        if room < 0 and shown:
            break
        shown.append(name)
    return shown


def _cells(history: History, entry: int, names: Sequence[str]) -> list[Cell]:
    """Return an entry's row: its step (with `~` if guessed), its epoch and some metrics."""
    about = "~" if history.guessed[entry] else ""
    epoch = float(history.epochs[entry])
    values = [_value_cell(history, entry, name) for name in names]
    if not any(values):  # All that it holds is in columns out of view.
        values[0] = line((_kind_of(history, entry), "dim"))
    return [
        line(f"{about}{history.steps[entry]}"),
        BLANK if np.isnan(epoch) else NumberCell(epoch, "dim", is_score=False),
        *values,
    ]


def _kind_of(history: History, entry: int) -> str:
    """Return in brackets whether an entry is of training, an evaluation or the summary."""
    if history.summaries[entry]:
        return "(summary)"
    return "(train)" if history.training_entries[entry] else "(eval)"


def _value_cell(history: History, entry: int, name: str) -> Cell:
    """Return a metric's value in one entry, or a blank if the entry lacks it."""
    rows, values = history.columns[name]
    # With any other type of integer, numpy would convert the whole column for each search.
    at = int(np.searchsorted(rows, rows.dtype.type(entry)))
    if at == len(rows) or rows[at] != entry:
        return BLANK
    value = float(values[at])
    return NumberCell(value, "" if np.isfinite(value) else "error", is_score=False, digits=_DIGITS)
