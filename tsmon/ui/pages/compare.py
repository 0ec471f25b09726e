"""Runs overlaid on one metric, with their leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.charts import chart as charts
from tsmon.charts.chart import Chart
from tsmon.model.verdict import Report
from tsmon.query import fields
from tsmon.query.leaderboard import RANKINGS, headline_metric
from tsmon.text.lines import Line, beside, fit, line, spread, squeeze, width_of
from tsmon.text.numbers import counted
from tsmon.ui.board import Board
from tsmon.ui.chart_grid import ChartGrid
from tsmon.ui.pages.picker import Picker
from tsmon.ui.pages.run import RunPage
from tsmon.ui.parts import Host, Part, Scroller
from tsmon.ui.run_parts import CHART_HINTS

# More lines than colours cannot be told apart. The leaders and the selected run are drawn.
_MOST_DRAWN = 8
_SIDE_BY_SIDE = 140


class ComparePage(Part):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._indexes: dict[Path, int] = {}
        self._metric = headline_metric(self._reports())
        self._ranking = RANKINGS[0]
        self._ranked: Board | None = None
        self._rows = Scroller()
        self._chosen: Path | None = None
        self._grid = ChartGrid(
            host, lambda: [self._metric] if self._metric else [], self._chart, self._selected_first
        )
        self._board_at = (0, 0)

    def handlers(self) -> Sequence[object]:
        return [self._grid, self]

    def hints(self) -> Sequence[str]:
        return ["back", "metric", "sort", *CHART_HINTS[:-1], "open"]

    def _reports(self) -> list[Report]:
        """The marked runs, else all that the filter shows."""
        marks = self.session.marks
        return [
            report for report in self.session.snapshot.reports if report.run.path in marks
        ] or self.session.rows

    def _board(self) -> Board:
        question = self._reports(), self._metric or "", self._ranking
        if self._ranked is None or self._ranked.question != question:
            self._ranked = Board(*question)
            # A run keeps its marker and colour for as long as it is compared. Of many, the leaders get the first ones.
            marks = self.session.marks if len(self._ranked.reports) <= _MOST_DRAWN else {}
            for path in self._ranked.places:
                self._indexes.setdefault(path, marks.get(path, len(self._indexes)))
        self._rows.index = self._ranked.places.get(self._chosen, 0) if self._chosen else 0
        return self._ranked

    def _selected_first(self) -> list[Report]:
        reports = self._board().reports
        return reports[self._rows.index :][:1] + reports

    def _chart(self, metric: str) -> Chart:
        return charts.of_runs(
            [(self._indexes[path], report) for path, report in self._drawn().items()], metric
        )

    def _drawn(self) -> dict[Path, Report]:
        """The selected run goes last, and so lies on top."""
        reports = {report.run.path: report for report in self._selected_first()[: _MOST_DRAWN + 1]}
        return dict(list(reports.items())[:_MOST_DRAWN][::-1])

    def render(self, width: int, height: int) -> list[Line]:
        self._metric = self._metric or headline_metric(self._reports())
        reports = self._board().reports
        direction = next(
            (found for r in reports if (found := r.run.curves.direction(self._metric or ""))), 0
        )
        better = ("", ", higher is better", ", lower is better")[direction]
        count = counted(len(reports), "run") + (
            f", {_MOST_DRAWN} drawn" if len(reports) > _MOST_DRAWN else ""
        )
        title = line(
            (" compare  ", "accent bold"),
            (squeeze(self._metric or "no metric yet", width // 2), "bold"),
            (better, "dim"),
        )
        header = spread(title, line(f"{count} "), width)
        if self._grid.full or not reports:
            self._board_at = width, height
            return [header, *self._grid.render(width, height - 1)]
        if width >= _SIDE_BY_SIDE and len(reports) > height // 4:
            board = self._table(width * 11 // 20, height - 1)
            room = width - max(map(width_of, board))
            chart = self._grid.render(room, height - 1)
            chart, board = ([*part, *[()] * (height - 1 - len(part))] for part in (chart, board))
            self._board_at = room, 1
            return [header, *beside([[fit(row, room) for row in chart], board])]
        board = self._table(width, min(len(reports) + 1, max(2, height * 2 // 5)))
        chart = self._grid.render(width, height - 1 - len(board))
        self._board_at = 0, 1 + len(chart)
        return [header, *chart, *board]

    def _table(self, width: int, height: int) -> list[Line]:
        drawn = self._drawn()

        def legend(path: Path) -> tuple[str, str]:
            return charts.run_identity(self._indexes[path]) if path in drawn else (" ", "")

        return self._board().render(self._rows, width, height, self.session.cursor, legend)

    def _select(self, index: int) -> None:
        if reports := self._board().reports:
            self._rows.index = max(0, min(index, len(reports) - 1))
            self._chosen = reports[self._rows.index].run.path

    def point(self, x: int, y: int, wheel: int) -> None:
        if x >= self._board_at[0] and y >= self._board_at[1]:
            self._rows.point(y - self._board_at[1] - 1, wheel)
            self._select(self._rows.index)
        else:
            self._grid.point(x, y - 1, wheel)

    def do_move(self, amount: int) -> None:
        self._select(self._rows.index + amount)

    def do_page(self, amount: int) -> None:
        self.do_move(amount * self._rows.page)

    def do_edge(self, amount: int) -> None:
        self._select(amount * len(self._indexes))

    def do_sort(self, _: int) -> None:
        self._ranking = RANKINGS[(RANKINGS.index(self._ranking) + 1) % len(RANKINGS)]
        words = {
            "best": "the best value",
            "shared": "the value at the last step that all have reached",
            "last": "the last value",
        }
        self.session.tell(f"ranked by {words[self._ranking]}")

    def do_cycle(self, amount: int) -> None:
        if names := fields.metrics(self._reports()):
            self._metric = names[
                (names.index(self._metric) + amount) % len(names) if self._metric in names else 0
            ]

    def do_metric(self, _: int) -> None:
        def choose(metric: str) -> None:
            self._metric = metric

        reports = self._reports()
        counts = {
            name: sum(bool(r.run.curves.get(name)) for r in reports)
            for name in fields.metrics(reports)
        }
        self.host.push(
            Picker(
                self.host,
                "Compare by",
                {name: counted(n, "run") for name, n in counts.items() if n},
                choose,
            )
        )

    def do_open(self, _: int) -> None:
        for report in self._selected_first()[:1]:
            if report not in self.session.rows:
                self.session.filter = ""
                self.session.arrange()
            self.session.select([row.run.path for row in self.session.rows].index(report.run.path))
            self.host.push(RunPage(self.host))

    def do_copy_path(self, _: int) -> None:
        for report in self._selected_first()[:1]:
            self.host.copy(str(report.run.path))
