"""Every log entry, the latest at the bottom."""

import numpy as np

from tsmon.model.history import History
from tsmon.query.filter import matching_names
from tsmon.text.lines import Line, line, squeeze, width_of
from tsmon.text.numbers import number
from tsmon.text.table import Heading, Layout
from tsmon.ui.parts import Host
from tsmon.ui.tabs.base import ListTab, Show, no_metrics

_COLUMN = 9


class HistoryTab(ListTab):
    def __init__(self, host: Host, show: Show) -> None:
        super().__init__(host, show, from_end=True)
        self._first = 0
        self._entries = np.zeros(0, dtype=np.int64)
        self._key: object = None

    def hints(self) -> list[str]:
        return ["open"]

    def render(self, width: int, height: int) -> list[Line]:
        curves = self.report.run.curves
        history, names = curves.history, matching_names(curves.names, self.session.metric_filter)
        if not names:
            return no_metrics(self.report, self.session.metric_filter, width)
        names.sort(key=lambda name: curves.get(name) is None or curves.meaning(name).is_eval)
        if self._key != (history, names):
            self._key, self._entries = (history, names), np.flatnonzero(history.holds(*names))
        self._first = min(self._first, len(names) - 1)
        shown: list[str] = []
        room = width - 19
        for name in names[self._first :]:
            room -= max(_COLUMN, width_of(line(squeeze(name, 24)))) + 2
            if room < 0 and shown:
                break
            shown.append(name)
        headings = [Heading("STEP", right=True), Heading("EPOCH".rjust(6), 1, right=True)]
        headings += [Heading(squeeze(name, 24).rjust(_COLUMN), right=True) for name in shown]
        visible = self.rows.visible(len(self._entries), height - 1)
        rows = [_cells(history, int(self._entries[at]), shown) for at in visible]
        layout = Layout(headings, rows, width - 5)
        more = ("←" if self._first else "") + ("→" if self._first + len(shown) < len(names) else "")
        body = [self.row(at, layout.row(row), width) for at, row in zip(visible, rows, strict=True)]
        return [(*line("  "), *layout.header(), *line((f" {more}", "accent"))), *body]

    def do_cursor(self, amount: int) -> None:
        self._first = max(0, self._first + amount)

    def do_open(self, _: int) -> None:
        history = self.report.run.curves.history
        for entry in self._entries[self.rows.index :][:1]:
            self.show(
                None, int(history.steps[min(entry, history.size - 1)]) if history.size else None
            )


def _cells(history: History, entry: int, names: list[str]) -> list[Line]:
    inferred = "~" if history.guessed[entry] else ""
    epoch = float(history.epochs[entry])
    cells = [
        line(f"{inferred}{history.steps[entry]}"),
        () if np.isnan(epoch) else line((number(epoch), "dim")),
    ]
    for name in names:
        rows, values = history.columns[name]
        at = int(np.searchsorted(rows, np.int32(entry)))
        value = float(values[at]) if at < len(rows) and rows[at] == entry else None
        cells.append(
            () if value is None else line((number(value, 5), "" if np.isfinite(value) else "error"))
        )
    return cells
