"""The overview's table of runs."""

from collections.abc import Sequence
from typing import NamedTuple

from tsmon.charts.chart import run_identity
from tsmon.model.report import Report
from tsmon.output import run_table
from tsmon.query.order import falling
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.table import Heading, Layout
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
    has_stars: bool
    sort: str | None
    reverse: bool
    width: int
    period: float


class RunsTable(RowList):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._question: _Question | None = None
        self._spare = run_table.Spare()
        self._cells: list[list[Line]] = []
        self._columns = Layout([], [], None)

    def count(self) -> int:
        return len(self.session.rows)

    @property
    def selected(self) -> int:
        return self.session.index

    def select(self, index: int) -> None:
        self.session.select(index)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        margin = _MARKER_WIDTH if self.session.marks else 0
        nearby = self.nearby
        self._measure(nearby, width - margin - 1)
        lines = [indented(self._columns.header(), margin)]
        for index in rows:
            cells = self._cells[index - nearby.start]
            lines.append((*self._marker(self.session.rows[index]), *self._columns.row(cells)))
        return lines

    def _measure(self, rows: range, width: int) -> None:
        """Make the cells and the layout of these rows, unless nothing has changed."""
        session, now = self.session, self.session.clock()
        reports = session.rows[rows.start : rows.stop]
        extra = run_table.extra_fields(filter(None, (*session.columns, session.sort)), session.rows)
        has_stars = any(report.is_winner for report in session.rows)
        question = _Question(
            reports,
            extra,
            has_stars,
            session.sort,
            session.reverse,
            width,
            period=now // _FRESH_SECONDS,
        )
        if question == self._question:
            return
        spare = run_table.spare_columns(reports, extra)
        known = self._cells_that_hold(question, spare)
        self._question, self._spare = question, spare
        self._cells = [
            known.get(id(report)) or run_table.cells(report, now, extra, spare, has_stars=has_stars)
            for report in reports
        ]
        headings = [self._with_arrow(heading) for heading in run_table.headings(extra, spare)]
        self._columns = Layout(headings, self._cells, width)

    def _cells_that_hold(
        self, question: _Question, spare: run_table.Spare
    ) -> dict[int, list[Line]]:
        """Return the cells that are still right, by the `id` of their report."""
        earlier = self._question
        if earlier is None or spare != self._spare:
            return {}
        if earlier != question._replace(reports=earlier.reports):
            return {}
        return dict(zip(map(id, earlier.reports), self._cells, strict=True))

    def _with_arrow(self, heading: Heading) -> Heading:
        """Give the heading of the sorted column an arrow, and keep it from being dropped."""
        field = self.session.sort
        if field is None:
            return heading
        title = run_table.column_of(field, self.session.rows) or run_table.field_title(field)
        if heading.title != title:
            return heading
        arrow = "▾" if falling(self.session.rows, field) != self.session.reverse else "▴"
        return heading._replace(
            title=heading.title + arrow, brief_title="", priority=0, is_spare=False
        )

    def _marker(self, report: Report) -> Line:
        marks = self.session.marks
        if not marks:
            return BLANK
        if report.run.id not in marks:
            return line(" " * _MARKER_WIDTH)
        marker, style = run_identity(marks[report.run.id])
        return line((f"{marker} ", f"{style} bold"))
