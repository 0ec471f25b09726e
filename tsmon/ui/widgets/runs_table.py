"""The overview's table of runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from textual.geometry import clamp

from tsmon.charts.chart import run_identity
from tsmon.model.report import SYMBOLS, Report, State
from tsmon.output import run_table
from tsmon.query.order import falling
from tsmon.text.lines import BLANK, Line, join, line, spread
from tsmon.text.table import Cell, Heading, Layout, TextCell, with_numbers
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

# The cells hold ages, so they are made again this often even if no run has changed.
_FRESH_SECONDS = 10
_MARKER_WIDTH = 2


class _Question(NamedTuple):
    """All that the cells and their layout depend on."""

    reports: list[Report]
    extra_fields: list[str]
    filter: str
    sort: str | None
    reverse: bool
    width: int
    period: float

    def is_asked_like(self, other: "_Question") -> bool:
        """Return whether the user has changed nothing that calls for other columns."""
        return (self.extra_fields, self.filter) == (other.extra_fields, other.filter)


class RunsTable(RowList):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._question: _Question | None = None
        self._columns = run_table.Columns()
        self._cells: list[list[Cell]] = []
        self._written: list[list[TextCell]] = []
        self._layout = Layout([], [], None)
        self._header = BLANK
        self._lines: dict[int, Line] = {}
        """The rows that have been laid out, by their place. Most keys change none of them."""

    def count(self) -> int:
        return len(self.session.rows)

    @property
    def selected(self) -> int:
        return self.session.index

    def select(self, index: int) -> None:
        self.session.select(index)

    @property
    def _margin(self) -> int:
        return _MARKER_WIDTH if self.session.marks else 0

    def has_column(self, field: str, width: int) -> bool:
        """Return whether a field's column finds room on a screen of some width."""
        self._measure(self.nearby, width - self._margin - 2)
        return self._layout.has(field)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        nearby = self.nearby
        self._measure(nearby, width - self._margin - 1)
        lines = [indented(self._header, self._margin)]
        for index in rows:
            place = index - nearby.start
            if place not in self._lines:
                self._lines[place] = self._layout.row(self._written[place])
            lines.append((*self._marker(self.session.rows[index]), *self._lines[place]))
        return lines

    def _measure(self, rows: range, width: int) -> None:
        """Make the cells and the layout of these rows, unless nothing has changed."""
        session, now = self.session, self.session.clock()
        reports = session.rows[rows.start : rows.stop]
        extra = run_table.extra_fields(filter(None, (*session.columns, session.sort)), session.rows)
        period = now // _FRESH_SECONDS
        question = _Question(
            reports, extra, session.filter, session.sort, session.reverse, width, period
        )
        earlier = self._question
        if question == earlier:
            return
        columns = run_table.columns_for(reports, extra, now)
        if earlier and session.is_loaded and earlier.is_asked_like(question):
            columns = columns.after(self._columns)
        known = {}
        if earlier and (earlier.period, self._columns) == (period, columns):
            known = dict(zip(map(id, earlier.reports), self._cells, strict=True))
        self._question, self._columns = question, columns
        self._cells = [
            known.get(id(report)) or run_table.cells(report, now, columns) for report in reports
        ]
        self._written = with_numbers(self._cells)
        headings = list(map(self._with_arrow, run_table.headings(columns, width)))
        self._layout = Layout(headings, self._written, width)
        self._header, self._lines = self._layout.header(), {}

    def edge_line(self, room: int, width: int) -> Line:
        """Return a line that counts the runs out of sight, if the table has `room` for so many."""
        rows, selected = self.session.rows, self.selected
        top = min(clamp(self.top, selected - room + 1, selected), len(rows) - room)
        above, below = _count("↑", rows[:top]), _count("↓", rows[top + room :])
        return spread(indented(below), (*above, *line(" ")), width)

    def _with_arrow(self, heading: Heading) -> Heading:
        """Give the heading of the sorted column an arrow, and keep it from being dropped."""
        field = self.session.sort
        if field is None or field != heading.field:
            return heading
        arrow = "▾" if falling(self.session.rows, field) != self.session.reverse else "▴"
        return heading._replace(
            title=heading.title + arrow, brief_title="", priority=0, is_spare=False
        )

    def _marker(self, report: Report) -> Line:
        """Return a marked run's symbol, or a space as wide while other runs are marked."""
        marks = self.session.marks
        if not marks:
            return BLANK
        if report.run.id not in marks:
            return line(" " * _MARKER_WIDTH)
        marker, style = run_identity(marks[report.run.id])
        return line((f"{marker} ", f"{style} bold"))


def _count(arrow: str, reports: Sequence[Report]) -> Line:
    """Return the number of some runs, with how many are running and how many are flagged."""
    if not reports:
        return BLANK
    parts = [line((f"{arrow} {len(reports)} more", "dim"))]
    if running := sum(report.status.state is State.RUNNING for report in reports):
        parts.append(line(f"{running} running"))
    by_worst = Counter(report.worst for report in reports)
    for level in ("error", "warning"):
        if by_worst[level]:
            parts.append(line((f"{by_worst[level]} {SYMBOLS[level]}", level)))
    return join(parts, line("  "))
