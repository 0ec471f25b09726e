"""Every log entry, the latest at the bottom."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from textual.geometry import clamp

from tsmon.model.history import History
from tsmon.text.lines import BLANK, Line, line, squeeze
from tsmon.text.numbers import number
from tsmon.text.safe import cells
from tsmon.text.table import Heading, Layout
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

_DIGITS = 5
_NARROWEST_COLUMN = 9
_WIDEST_COLUMN = 24
_GAP = 2
# The margin and the arrows that tell of more columns.
_EDGES = 4
_STEP_AND_EPOCH = 14


class HistoryTab(RunTab, RowList):
    BINDINGS = keys.bindings("open", "cursor")
    HINTS = ("open",)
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
        curves, names = self.report.run.curves, self.metrics()
        # What is logged at every step comes before the evaluations and the summary.
        names.sort(key=lambda name: curves.get(name) is None or curves.meaning(name).is_eval)
        self._first_column = min(self._first_column, len(names) - 1)
        shown = _that_fit(names[self._first_column :], width - _EDGES - _STEP_AND_EPOCH)
        headings = [Heading("STEP", right=True), Heading(" EPOCH", 1, right=True)]
        headings += [Heading(_title(name), right=True) for name in shown]
        entries = self.entries()
        body = [_cells(curves.history, int(entries[index]), shown) for index in rows]
        layout = Layout(headings, body, width - _EDGES)
        arrows = " "
        if shown[0] != names[0]:
            arrows += "←"
        if shown[-1] != names[-1]:
            arrows += "→"
        header = (*layout.header(), *line((arrows, "accent")))
        return [indented(row) for row in (header, *map(layout.row, body))]

    def action_cursor(self, direction: int) -> None:
        last = max(0, len(self.metrics()) - 1)
        self._first_column = clamp(self._first_column + direction, 0, last)

    def action_open(self) -> None:
        if self.count():
            step = self.report.run.curves.history.steps[self.entries()[self.selected]]
            self.post_message(ShowChart(step=int(step)))


def _title(name: str) -> str:
    return squeeze(name, _WIDEST_COLUMN).rjust(_NARROWEST_COLUMN)


def _that_fit(names: Sequence[str], room: int) -> list[str]:
    """Return as many of the first columns as fit, and at least one."""
    shown: list[str] = []
    for name in names:
        room -= cells(_title(name)) + _GAP
        if room < 0 and shown:
            break
        shown.append(name)
    return shown


def _cells(history: History, entry: int, names: Sequence[str]) -> list[Line]:
    about = "~" if history.guessed[entry] else ""
    epoch = float(history.epochs[entry])
    values = [_value_cell(history, entry, name) for name in names]
    if not any(values):  # All that it holds is in columns out of view.
        values[0] = line((_kind_of(history, entry), "dim"))
    return [
        line(f"{about}{history.steps[entry]}"),
        BLANK if np.isnan(epoch) else line((number(epoch), "dim")),
        *values,
    ]


def _kind_of(history: History, entry: int) -> str:
    if history.summaries[entry]:
        return "(summary)"
    return "(train)" if history.training_entries[entry] else "(eval)"


def _value_cell(history: History, entry: int, name: str) -> Line:
    rows, values = history.columns[name]
    # With any other type of integer, numpy would convert the whole column for each search.
    at = int(np.searchsorted(rows, rows.dtype.type(entry)))
    if at == len(rows) or rows[at] != entry:
        return BLANK
    value = float(values[at])
    return line((number(value, _DIGITS), "" if np.isfinite(value) else "error"))
