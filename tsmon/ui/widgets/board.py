"""The leaderboard of the compare page."""

from collections.abc import Sequence

from tsmon.charts.chart import run_identity
from tsmon.charts.frame import reading
from tsmon.model.curves import Argument
from tsmon.model.report import Report
from tsmon.output import ranking_table
from tsmon.output.outlook import verdict_cell
from tsmon.output.run_state import symbol
from tsmon.output.run_table import field_title, setting_title, shown
from tsmon.sweeps.ranking import RankedRun
from tsmon.text.lines import BLANK, Line, line, width_of
from tsmon.text.table import Cell, Heading, Layout, NumberCell, TextCell, with_numbers
from tsmon.ui.comparison import CompareState
from tsmon.ui.session import Session
from tsmon.ui.widgets.scrolling import RowList

# A narrow board drops the columns of the highest priority number first. The first two
# hyperparameters outlast the rankings that are not in use.
_CURSOR_PRIORITY = _MEAN_PRIORITY = _VERDICT_PRIORITY = _OTHER_METRIC_PRIORITY = 1
_FORECAST_PRIORITY = 4
_RANKING_PRIORITY = {"best": 2, "shared": 5, "last": 6}
_SETTING_PRIORITIES = (3, 4, *range(7, 40))
_BEST_STEP_PRIORITY = 40
_NAME_WIDTH = 18


class Board(RowList):
    """A row for each compared run, from the leader down."""

    def __init__(self, session: Session, comparison: CompareState) -> None:
        super().__init__(session)
        self._comparison = comparison
        self._figured: tuple[list[RankedRun], range] = [], range(0)
        self._figures: list[list[TextCell]] = []

    def count(self) -> int:
        return len(self._comparison.entries)

    @property
    def selected(self) -> int:
        return self._comparison.index

    def select(self, index: int) -> None:
        self._comparison.select(index)

    def width_within(self, most: int) -> int:
        """Return the width that its columns and margins need, up to `most`."""
        layout = Layout(self._headings(), list(self._nearby_cells().values()), most - 2)
        return width_of(layout.header()) + 2

    def table(self, rows: range, width: int) -> Sequence[Line]:
        cells = self._nearby_cells()
        layout = Layout(self._headings(), list(cells.values()), width - 1)
        return [layout.header(), *(layout.row(cells[index]) for index in rows)]

    def _headings(self) -> list[Heading]:
        comparison = self._comparison
        axis = comparison.axis
        cursor = axis.format(self.session.cursor or 0)
        settings = zip(comparison.differing, _SETTING_PRIORITIES, strict=False)
        return [
            Heading("    RUN", shrinks_to=_NAME_WIDTH, squeezed=True),
            Heading(f"{axis.name.upper()} {cursor}", _CURSOR_PRIORITY, right=True),
            self._ranking_heading("best", "LEVEL" if self._is_by_level else "BEST"),
            Heading("MEAN", _MEAN_PRIORITY),
            Heading("@STEP", _BEST_STEP_PRIORITY, right=True),
            Heading("VERDICT", _VERDICT_PRIORITY),
            Heading("FORECAST", _FORECAST_PRIORITY),
            *(
                Heading(field_title(name), _OTHER_METRIC_PRIORITY, right=True)
                for name in comparison.others
            ),
            self._ranking_heading("shared", f"AT {axis.format(comparison.shared_step or 0)}"),
            self._ranking_heading("last", "LAST"),
            *(Heading(setting_title(name), priority, right=True) for name, priority in settings),
        ]

    @property
    def _is_by_level(self) -> bool:
        return bool(self._comparison.result and self._comparison.result.is_by_level)

    def _ranking_heading(self, ranking: str, title: str) -> Heading:
        if ranking == self._comparison.ranked_by:
            result = self._comparison.result
            arrow = "▾" if result and result.direction > 0 else "▴"
            return Heading(title + arrow, right=True)
        return Heading(title, _RANKING_PRIORITY[ranking], right=True)

    def _nearby_cells(self) -> dict[int, list[TextCell]]:
        """Return the cells of the rows in and near the view, by index."""
        entries, nearby = self._comparison.entries, self.nearby
        if entries is not self._figured[0] or nearby != self._figured[1]:
            self._figured = entries, nearby
            self._figures = with_numbers([self._figures_of(entries[index]) for index in nearby])
        drawn = {report.run.id for report in self._comparison.drawn()}
        cells = {}
        for index, figures in zip(nearby, self._figures, strict=True):
            report = entries[index].report
            name = self._name_cell(report, is_drawn=report.run.id in drawn)
            cells[index] = [name, self._cursor_cell(report), *figures]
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
        step = self._comparison.axis.own_step(report.run, self.session.cursor)
        return line((reading(series, step), "bold"))

    def _figures_of(self, entry: RankedRun) -> list[Cell]:
        """Return the cells that neither the cursor nor the selection changes.

        A column is left out if all its cells are blank, as are those that would repeat another.
        """
        comparison = self._comparison
        shared = None if comparison.shared_step is None else comparison.shared_value(entry)
        repeats_the_level = self._is_by_level and comparison.ranked_by != "last"
        last = None if repeats_the_level else comparison.last_value(entry)
        return [
            _score(entry.best.value if entry.best else None),
            line(ranking_table.repeats_text(entry)),
            line((ranking_table.best_step_text(entry), "dim")),
            verdict_cell(entry.outlook),
            line(ranking_table.forecast_text(entry)),
            *(_score(ranking_table.other_value(entry.report, name)) for name in comparison.others),
            _score(shared),
            _score(last),
            *(_setting(entry.hyperparameters.get(name), name) for name in comparison.differing),
        ]


def _score(value: float | None) -> Cell:
    """Return a score's cell. It is blank for None, so that an empty column is left out."""
    return BLANK if value is None else NumberCell(value)


def _setting(value: Argument | None, name: str) -> Line:
    return BLANK if value is None else line(shown(value, name))
