"""What the tabs that list rows share."""

from collections.abc import Callable, Sequence

from tsmon.model.verdict import Report
from tsmon.output.diagnosis import why_empty
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.ui.parts import Host, Part, Scroller

Show = Callable[[str | None, int | None], None]
"""Goes to a metric's chart, with the cursor at a step."""


class ListTab(Part):
    def __init__(self, host: Host, show: Show, from_end: bool = False) -> None:
        super().__init__(host)
        self.show = show
        self.rows = Scroller(from_end=from_end)

    @property
    def report(self) -> Report:
        assert self.session.report is not None  # The page asks nothing of a tab without a run.
        return self.session.report

    def row(self, index: int, cells: Line, width: int) -> Line:
        return self.rows.dress(index, (*line(" "), *cells), width)

    def handlers(self) -> Sequence[object]:
        return [self, self.rows]

    def hints(self) -> Sequence[str]:
        return ["open"]

    def point(self, x: int, y: int, wheel: int) -> None:
        self.rows.point(y - 1, wheel)


def empty(text: str, width: int) -> list[Line]:
    return [BLANK, *wrap(text, width - 2, "dim", line("  "))]


def no_metrics(report: Report, text: str, width: int) -> list[Line]:
    filtered = text and report.run.curves.history.size
    return empty(
        "No metric matches the filter. Esc clears it."
        if filtered
        else why_empty(report) or "No data.",
        width,
    )
