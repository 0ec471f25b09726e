"""The leaderboard of the compare page as a table. It is ranked once, and only the rows near those in view are built."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tsmon.charts.frame import reading
from tsmon.model.verdict import Report
from tsmon.output.run_table import shown, symbol
from tsmon.query import fields
from tsmon.query.leaderboard import leaderboard
from tsmon.text.lines import Line, line, squeeze
from tsmon.text.table import Heading, Layout
from tsmon.ui.parts import Scroller

_MOST_SETTINGS = 12


class Board:
    def __init__(self, reports: Sequence[Report], metric: str, ranking: str) -> None:
        self.question = reports, metric, ranking
        self._metric = metric
        self._ranking = ranking
        self._standings, self._shared_step = leaderboard(reports, metric, ranking)
        self.reports = [standing.report for standing in self._standings]
        """The leader first."""
        self.places = {report.run.path: at for at, report in enumerate(self.reports)}
        self._differing = fields.differing(self.reports)[:_MOST_SETTINGS]
        self._figures: dict[int, list[Line]] = {}

    def render(
        self,
        rows: Scroller,
        width: int,
        height: int,
        cursor: int | None,
        legend: Callable[[Path], tuple[str, str]],
    ) -> list[Line]:
        """`legend` gives a run's marker and style."""
        visible = rows.visible(len(self.reports), height - 1)
        cells = {
            at: self._cells(at, cursor, *legend(self.reports[at].run.path)) for at in rows.nearby
        }
        layout = Layout(self._headings(cursor), list(cells.values()), width - 2)
        body = [rows.dress(at, layout.row(cells[at]), 0) for at in visible]
        return [(*line(" "), *layout.header(), *line(" ")), *body]

    def _headings(self, cursor: int | None) -> list[Heading]:
        ranking, differing = self._ranking, self._differing
        titles = {"best": "BEST", "shared": f"AT {self._shared_step or 0}", "last": "LAST"}
        titles[ranking] += "▴"
        return [
            Heading("    RUN", shrinks_to=18, squeezed=True),
            Heading(f"STEP {cursor}", 1, right=True),
            Heading(titles["best"], 0 if ranking == "best" else 2, right=True),
            Heading("@STEP", 40, right=True),
            Heading(titles["shared"], 0 if ranking == "shared" else 5, right=True),
            Heading(titles["last"], 0 if ranking == "last" else 6, right=True),
            *(
                Heading(_brief(name), 3 + at if at < 2 else 5 + at, right=True)
                for at, name in enumerate(differing)
            ),
        ]

    def _cells(self, at: int, cursor: int | None, marker: str, style: str) -> list[Line]:
        report, last, best, shared = self._standings[at]
        if at not in self._figures:
            settings = fields.hyperparameters(report.run)
            self._figures[at] = [
                line(shown(best.value if best else None)),
                line((str(best.step), "dim")) if best else (),
                *(
                    line(shown(value))
                    for value in (shared, last, *map(settings.get, self._differing))
                ),
            ]
        series = None if cursor is None else report.run.curves.get(self._metric)
        return [
            line((f"{marker} ", f"{style} bold"), symbol(report), " ", (report.run.name, style)),
            line((reading(series, cursor), "bold")) if series else (),
            *self._figures[at],
        ]


def _brief(name: str) -> str:
    """The long names of the Trainer's arguments, short enough to stand over a column."""
    for long, short in (
        ("per_device_", ""),
        ("gradient_accumulation", "accum"),
        ("lr_scheduler_type", "scheduler"),
    ):
        name = name.replace(long, short)
    return squeeze(name, 18)
