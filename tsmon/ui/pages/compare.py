"""Runs overlaid on one metric, with their leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.charts import chart as charts
from tsmon.charts.chart import Chart
from tsmon.charts.frame import reading
from tsmon.model.verdict import Report
from tsmon.output.run_table import shown, symbol
from tsmon.query import fields
from tsmon.query.leaderboard import RANKINGS, Standing, headline_metric, leaderboard
from tsmon.text.lines import Line, beside, fit, line, spread, squeeze, width_of
from tsmon.text.numbers import counted
from tsmon.text.table import Heading, Layout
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
        self._rows = Scroller()
        self._chosen: Path | None = None
        self._grid = ChartGrid(host, lambda: [self._metric] if self._metric else [], self._chart, self._selected_first)
        self._board_at = (0, 0)

    def handlers(self) -> Sequence[object]:
        return [self._grid, self]

    def hints(self) -> Sequence[str]:
        return ["back", "metric", "sort", *CHART_HINTS[:-1], "open"]

    def _reports(self) -> list[Report]:
        """The marked runs, else all that the filter shows."""
        marks = self.session.marks
        return [report for report in self.session.snapshot.reports if report.run.path in marks] or self.session.rows

    def _standings(self) -> tuple[list[Standing], int | None]:
        standings, shared_step = leaderboard(self._reports(), self._metric or "", self._ranking)
        # A run keeps its marker and colour for as long as it is compared. Of many, the leaders get the first ones.
        marks = self.session.marks if len(standings) <= _MOST_DRAWN else {}
        for path in (standing.report.run.path for standing in standings):
            self._indexes.setdefault(path, marks.get(path, len(self._indexes)))
        self._rows.index = next((at for at, one in enumerate(standings) if one.report.run.path == self._chosen), 0)
        return standings, shared_step

    def _selected_first(self) -> list[Report]:
        reports = [standing.report for standing in self._standings()[0]]
        return reports[self._rows.index :][:1] + reports

    def _chart(self, metric: str) -> Chart:
        return charts.of_runs([(self._indexes[path], report) for path, report in self._drawn().items()], metric)

    def _drawn(self) -> dict[Path, Report]:
        """The selected run goes last, and so lies on top."""
        reports = {report.run.path: report for report in self._selected_first()}
        return dict(list(reports.items())[:_MOST_DRAWN][::-1])

    def render(self, width: int, height: int) -> list[Line]:
        self._metric = self._metric or headline_metric(self._reports())
        standings, shared_step = self._standings()
        direction = next((found for s in standings if (found := s.report.run.curves.direction(self._metric or ""))), 0)
        better = ("", ", higher is better", ", lower is better")[direction]
        count = counted(len(standings), "run") + (f", {_MOST_DRAWN} drawn" if len(standings) > _MOST_DRAWN else "")
        title = line(
            (" compare  ", "accent bold"),
            (squeeze(self._metric or "no metric yet", width // 2), "bold"),
            (better, "dim"),
        )
        header = spread(title, line(f"{count} "), width)
        if self._grid.full or not standings:
            self._board_at = width, height
            return [header, *self._grid.render(width, height - 1)]
        if width >= _SIDE_BY_SIDE and len(standings) > height // 4:
            board = self._board(standings, shared_step, width * 11 // 20, height - 1)
            room = width - max(map(width_of, board))
            chart = self._grid.render(room, height - 1)
            chart, board = ([*part, *[()] * (height - 1 - len(part))] for part in (chart, board))
            self._board_at = room, 1
            return [header, *beside([[fit(row, room) for row in chart], board])]
        board = self._board(standings, shared_step, width, min(len(standings) + 1, max(2, height * 2 // 5)))
        chart = self._grid.render(width, height - 1 - len(board))
        self._board_at = 0, 1 + len(chart)
        return [header, *chart, *board]

    def _board(self, standings: list[Standing], shared_step: int | None, width: int, height: int) -> list[Line]:
        reports, cursor = [standing.report for standing in standings], self.session.cursor
        differing = fields.differing(reports)[:12]
        titles = {"best": "BEST", "shared": f"AT {shared_step or 0}", "last": "LAST"}
        titles[self._ranking] += "▴"
        headings = [
            Heading("    RUN", shrinks_to=18, squeezed=True),
            Heading(f"STEP {cursor}", 1, right=True),
            Heading(titles["best"], 0 if self._ranking == "best" else 2, right=True),
            Heading("@STEP", 40, right=True),
            Heading(titles["shared"], 0 if self._ranking == "shared" else 5, right=True),
            Heading(titles["last"], 0 if self._ranking == "last" else 6, right=True),
            *(Heading(_brief(name), 3 + at if at < 2 else 5 + at, right=True) for at, name in enumerate(differing)),
        ]
        rows, drawn = [], self._drawn()
        for report, last, best, shared in standings:
            index, settings = self._indexes[report.run.path], fields.hyperparameters(report.run)
            marker, style = charts.run_identity(index) if report.run.path in drawn else (" ", "")
            traces = () if cursor is None else charts.of_runs([(index, report)], self._metric or "").traces
            rows.append(
                [
                    line((f"{marker} ", f"{style} bold"), symbol(report), " ", (report.run.name, style)),
                    line((reading(traces[0], cursor), "bold")) if traces else (),
                    line(shown(best.value if best else None)),
                    line((str(best.step), "dim")) if best else (),
                    *(line(shown(value)) for value in (shared, last, *(settings.get(name) for name in differing))),
                ]
            )
        layout = Layout(headings, rows, width - 2)
        body = [self._rows.dress(at, layout.row(rows[at]), 0) for at in self._rows.visible(len(rows), height - 1)]
        return [(*line(" "), *layout.header(), *line(" ")), *body]

    def _select(self, index: int) -> None:
        if standings := self._standings()[0]:
            self._chosen = standings[max(0, min(index, len(standings) - 1))].report.run.path
            self._standings()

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
            self._metric = names[(names.index(self._metric) + amount) % len(names) if self._metric in names else 0]

    def do_metric(self, _: int) -> None:
        def choose(metric: str) -> None:
            self._metric = metric

        reports = self._reports()
        counts = {name: sum(bool(r.run.curves.get(name)) for r in reports) for name in fields.metrics(reports)}
        self.host.push(
            Picker(self.host, "Compare by", {name: counted(n, "run") for name, n in counts.items() if n}, choose)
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


def _brief(name: str) -> str:
    """The long names of the Trainer's arguments, short enough to stand over a column."""
    for long, short in (("per_device_", ""), ("gradient_accumulation", "accum"), ("lr_scheduler_type", "scheduler")):
        name = name.replace(long, short)
    return squeeze(name, 18)
