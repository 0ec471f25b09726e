"""Runs overlaid on one metric, with their leaderboard."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container

from tsmon.charts.chart import Chart
from tsmon.model.report import Report
from tsmon.output.markdown import markdown
from tsmon.output.outlook import advice_on
from tsmon.query import fields
from tsmon.text.lines import BLANK, Line, line, spread, squeeze, wrap
from tsmon.text.numbers import counted
from tsmon.ui import keys
from tsmon.ui.comparison import MOST_DRAWN, RANKINGS, CompareState
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.picker import Picker
from tsmon.ui.session import Session
from tsmon.ui.widgets.board import Board
from tsmon.ui.widgets.charts import CHART_HINTS, Charts, after
from tsmon.ui.widgets.effect_chart import EffectChart
from tsmon.ui.widgets.panel import Caption, indented

# From this width on, a long board stands beside the chart instead of below it.
_SIDE_BY_SIDE = 140
_BOARD_WIDTH_SHARE = 0.55
_BOARD_HEIGHT_SHARE = 0.4
# The reason for a verdict and the remarks each get at most one row in this many.
_ROWS_FOR_A_NOTE = 11
_MOST_ROWS_OF_A_REASON = 2
_BETTER = {0: "", 1: ", higher is better", -1: ", lower is better"}
_RANKED_BY = {
    "best": "the best evaluation, or the recent mean",
    "shared": "the value at the last point that all runs share",
    "last": "the last value",
}


class Overlay(Charts):
    """The charts on which the compared runs lie over each other."""

    def __init__(self, session: Session, comparison: CompareState) -> None:
        super().__init__(session)
        self._comparison = comparison

    def reports(self) -> Sequence[Report]:
        return self._comparison.selected_first()

    def names(self) -> Sequence[str]:
        metric = self._comparison.metric
        return [metric, *self._comparison.others] if metric else []

    def chart(self, name: str) -> Chart:
        return self._comparison.chart(name)

    def chart_step(self, report: Report, step: int) -> int:
        return self._comparison.axis.shared_step(report.run, step)


class Body(Container):
    BLANK = True  # The chart and the board cover it.


class ComparePage(Page):
    BINDINGS = keys.bindings(
        "open", "cycle", "metric", "also", "versus", "sort", "copy_path", "copy_diagnosis"
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._comparison = CompareState(session)
        self._overlay = Overlay(session, self._comparison)
        self._board = Board(session, self._comparison)
        self._effect = EffectChart(session, self._comparison)
        self._body = Body(self._overlay, self._effect, self._board)
        self._note_lines: list[Line] = []
        self._notes = Caption(session, lambda _: self._note_lines)

    def compose(self) -> ComposeResult:
        yield Caption(self.session, self._header)
        yield self._body
        yield self._notes
        yield self.footer

    @property
    def steered(self) -> Board:
        return self._board

    @property
    def listener(self) -> Overlay | None:
        return self._overlay if self._overlay.display else None

    @property
    def report(self) -> Report | None:
        return self._comparison.selected

    @property
    def shows_charts(self) -> bool:
        return self._comparison.metric is not None

    def hints(self) -> Sequence[str]:
        rest = ["also", *CHART_HINTS, "Tab metric"] if self._overlay.display else []
        return ["back", "↑↓ run", "metric", "versus", "s rank", "Y Markdown", "open", *rest]

    def fill(self, width: int, height: int) -> None:
        """Update the comparison, and lay out the chart, the notes and the leaderboard.

        The leaderboard stands beside the chart if the screen is wide and the runs are many.
        """
        self._comparison.update()
        count = len(self._comparison.reports)
        has_effect = self._comparison.effect is not None
        self.place(self._overlay, shown=not has_effect)
        self.place(self._effect, shown=has_effect)
        self._note_lines = [] if self._overlay.full else self._make_notes(width - 2, height)
        self.place(self._notes, shown=bool(self._note_lines), height=len(self._note_lines))
        side_by_side = width >= _SIDE_BY_SIDE and count > height // 4
        self._body.set_class(side_by_side, "beside")
        if self._overlay.full or not count:
            self.place(self._board, shown=False)
        elif side_by_side:
            most = int(width * _BOARD_WIDTH_SHARE)
            self.place(self._board, width=self._board.width_within(most))
        else:
            most = max(2, int(height * _BOARD_HEIGHT_SHARE))
            self.place(self._board, height=min(1 + count, most))

    def _make_notes(self, width: int, height: int) -> list[Line]:
        """Return the lines below the board: the reason for the verdict, and the remarks.

        The reason keeps its rows for every run, so that the chart stands still.
        """
        comparison, most = self._comparison, height // _ROWS_FOR_A_NOTE
        if not most:
            return []
        lines: list[Line] = []
        if any(run.verdict and run.outlook_by(comparison.metric) for run in comparison.reports):
            rows = 1 if width >= _SIDE_BY_SIDE else min(most, _MOST_ROWS_OF_A_REASON)
            lines = [*wrap(self._reason(), width, most=rows), *[BLANK] * rows][:rows]
        remarks = [
            row for remark in comparison.remarks for row in wrap(remark, width, "dim", most=most)
        ]
        return [indented(row) for row in (*lines, *remarks[:most])]

    def _reason(self) -> str:
        """Return the selected run's verdict in words, with its reason."""
        report = self.report
        if report is None:
            return ""
        return advice_on(report, report.outlook_by(self._comparison.metric), self.session.clock())

    def _header(self, width: int) -> list[Line]:
        """Return the top line: the metric, which way is better, and the number of runs."""
        metric, reports = self._comparison.metric, self._comparison.reports
        directions = (report.run.curves.direction(metric or "") for report in reports)
        title = line(
            (" compare  ", "accent bold"),
            (squeeze(metric or "no metric yet", width // 2), "bold"),
            (_BETTER[next(filter(None, directions), 0)], "dim"),
        )
        count = counted(len(reports), "run")
        if len(reports) > MOST_DRAWN:
            count += f", {MOST_DRAWN} drawn"
        return [spread(title, line(f"{count} "), width)]

    def action_back(self) -> None:
        """Leave the hyperparameter's chart, else the cursor or full view, else the page."""
        if self._comparison.effect:
            self._comparison.versus = None
        elif not self._overlay.step_back():
            self.dismiss()

    def action_sort(self) -> None:
        """Switch to the next way of ranking the runs."""
        self._comparison.ranking = after(self._comparison.ranking, RANKINGS)
        self._comparison.update()
        self.session.tell(f"ranked by {_RANKED_BY[self._comparison.ranking]}")

    def action_cycle(self, direction: int) -> None:
        """Compare by the next (1) or the previous (-1) metric."""
        names = fields.metrics(self._comparison.reports)
        if names:
            self._compare_by(after(self._comparison.metric, names, direction))

    def action_metric(self) -> None:
        self.app.push_screen(Picker(self.session, "Compare by", self._metrics(), self._compare_by))

    def action_also(self) -> None:
        """Offer further metrics as columns. Choosing one that is shown removes it."""
        choices = self._metrics()
        choices.pop(self._comparison.metric or "", None)
        choices |= dict.fromkeys(self._comparison.others, "shown")
        self.app.push_screen(Picker(self.session, "Also compare", choices, self._toggle))

    def _toggle(self, metric: str) -> None:
        """Add a metric to the further columns, or remove it if it is there."""
        others = self._comparison.others
        without = tuple(name for name in others if name != metric)
        self._comparison.others = without if metric in others else (*others, metric)
        self._comparison.update()

    def action_versus(self) -> None:
        """Draw the scores against the next varied hyperparameter, or else the curves again."""
        names = [effect.name for effect in self._comparison.effects()]
        if not names:
            self.session.tell("the ranked runs differ in no known hyperparameter", "dim")
            return
        self._overlay.full = False
        self._comparison.versus = after(self._comparison.versus or "", ["", *names]) or None

    def _metrics(self) -> dict[str, str]:
        """Return the metrics to choose from, each with the number of runs that have it."""
        reports = self._comparison.reports
        choices = {}
        for name in fields.metrics(reports):
            having = [report for report in reports if report.run.curves.get(name)]
            if having:
                choices[name] = counted(len(having), "run")
        return choices

    def _compare_by(self, metric: str) -> None:
        self._comparison.metric = metric
        self._comparison.update()

    def action_open(self) -> None:
        """Open the page of the selected run, and select it in the overview too."""
        from tsmon.ui.pages.run import RunPage

        if self.report is None:
            return
        place = self.session.place_of(self.report.run.id)
        if place is not None:
            self.session.select(place)
        self.app.push_screen(RunPage(self.session, self.report))

    def action_copy_diagnosis(self) -> None:
        if self._comparison.result:
            self.copy(markdown(self._comparison.result, self.session.clock()))

    def action_copy_path(self) -> None:
        if self.report:
            self.copy(str(self.report.run.path))
