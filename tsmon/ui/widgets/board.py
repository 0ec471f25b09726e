"""The leaderboard of the compare page."""

from collections.abc import Sequence

from tsmon.charts.chart import run_identity
from tsmon.charts.frame import reading
from tsmon.model.curves import Argument
from tsmon.model.report import Report
from tsmon.output.outlook import format_range, verdict_cell
from tsmon.output.ranking_table import other_value
from tsmon.output.run_state import symbol
from tsmon.output.run_table import field_title, setting_title, shown
from tsmon.query import fields
from tsmon.query.leaderboard import Standing
from tsmon.text.lines import BLANK, Line, line, width_of
from tsmon.text.table import Heading, Layout
from tsmon.ui.comparison import Comparison
from tsmon.ui.session import Session
from tsmon.ui.widgets.scrolling import RowList

# A narrow board drops the columns of the highest priority number first. The first two
# hyperparameters outlast the rankings that are not in use.
_CURSOR_PRIORITY = _VERDICT_PRIORITY = _OTHER_METRIC_PRIORITY = 1
_FORECAST_PRIORITY = 4
_RANKING_PRIORITY = {"best": 2, "shared": 5, "last": 6}
_SETTING_PRIORITIES = (3, 4, *range(7, 40))
_BEST_STEP_PRIORITY = 40
_NAME_WIDTH = 18


class Board(RowList):
    def __init__(self, session: Session, comparison: Comparison) -> None:
        super().__init__(session)
        self._comparison = comparison
        self._figured: list[Standing] = []
        self._figures: dict[int, list[Line]] = {}

    def count(self) -> int:
        return len(self._comparison.standings)

    @property
    def selected(self) -> int:
        return self._comparison.index

    def select(self, index: int) -> None:
        self._comparison.select(index)

    def width_within(self, most: int) -> int:
        """What its columns need of that much room, with a margin at each side."""
        layout = Layout(self._headings(), list(self._nearby_cells().values()), most - 2)
        return width_of(layout.header()) + 2

    def table(self, rows: range, width: int) -> Sequence[Line]:
        cells = self._nearby_cells()
        layout = Layout(self._headings(), list(cells.values()), width - 1)
        return [layout.header(), *(layout.row(cells[index]) for index in rows)]

    def _headings(self) -> list[Heading]:
        comparison = self._comparison
        settings = zip(comparison.differing, _SETTING_PRIORITIES, strict=False)
        return [
            Heading("    RUN", shrinks_to=_NAME_WIDTH, squeezed=True),
            Heading(f"STEP {self.session.cursor}", _CURSOR_PRIORITY, right=True),
            self._ranking_heading("best", "BEST"),
            Heading("@STEP", _BEST_STEP_PRIORITY, right=True),
            Heading("VERDICT", _VERDICT_PRIORITY),
            Heading("FORECAST", _FORECAST_PRIORITY),
            *(
                Heading(field_title(name), _OTHER_METRIC_PRIORITY, right=True)
                for name in comparison.others
            ),
            self._ranking_heading("shared", f"AT {comparison.shared_step or 0}"),
            self._ranking_heading("last", "LAST"),
            *(Heading(setting_title(name), priority, right=True) for name, priority in settings),
        ]

    def _ranking_heading(self, ranking: str, title: str) -> Heading:
        if ranking == self._comparison.ranked_by:
            return Heading(f"{title}▴", right=True)
        return Heading(title, _RANKING_PRIORITY[ranking], right=True)

    def _nearby_cells(self) -> dict[int, list[Line]]:
        standings = self._comparison.standings
        if standings is not self._figured:
            self._figured, self._figures = standings, {}
        drawn = {report.run.id for report in self._comparison.drawn()}
        cells = {}
        for index in self.nearby:
            report = standings[index].report
            if index not in self._figures:
                self._figures[index] = self._figures_of(standings[index])
            name = self._name_cell(report, is_drawn=report.run.id in drawn)
            cells[index] = [name, self._cursor_cell(report), *self._figures[index]]
        return cells

    def _name_cell(self, report: Report, *, is_drawn: bool) -> Line:
        marker, style = " ", ""
        if is_drawn:
            marker, style = run_identity(self._comparison.identities[report.run.id])
        return line((f"{marker} ", f"{style} bold"), symbol(report), " ", (report.run.name, style))

    def _cursor_cell(self, report: Report) -> Line:
        series = report.run.curves.get(self._comparison.metric or "")
        if self.session.cursor is None or not series:
            return BLANK
        return line((reading(series, self.session.cursor), "bold"))

    def _figures_of(self, standing: Standing) -> list[Line]:
        """The cells that neither the cursor nor the selection changes."""
        if standing.best:
            cells = [line(shown(standing.best.value)), line((str(standing.best.step), "dim"))]
        else:
            cells = [BLANK, BLANK]
        outlook = standing.report.outlook_by(self._comparison.metric)
        forecast = outlook.forecast if outlook else None
        cells += [verdict_cell(outlook), line(format_range(forecast)) if forecast else BLANK]
        cells += [_figure(other_value(standing.report, name)) for name in self._comparison.others]
        cells += [_figure(standing.shared), _figure(standing.last)]
        settings = fields.hyperparameters(standing.report.run)
        return cells + [_figure(settings.get(name), name) for name in self._comparison.differing]


def _figure(value: Argument | None, name: str = "") -> Line:
    """Blank if there is none, so that a column with nothing in it is left out."""
    return BLANK if value is None else line(shown(value, name))
