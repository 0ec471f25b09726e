"""What all tabs share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from textual.message import Message

from tsmon.model.report import Finding, Report
from tsmon.output.diagnosis import why_empty
from tsmon.query.filter import matching_names
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Panel


@dataclass
class ShowChart(Message):
    """Asks the run page for a metric's chart, with the cursor at a step. Esc comes back."""

    metric: str | None = None
    step: int | None = None


@dataclass
class ShowChoices(Message):
    """Asks the run page for a picker. `choices` maps each name to a few words about it."""

    title: str
    choices: Mapping[str, str]
    choose: Callable[[str], None]


@dataclass
class ShowText(Message):
    """Asks the run page for a page of text, which is made again when `subject` has changed."""

    text: Callable[[int], Sequence[Line]]
    subject: Callable[[], object]


class RunTab(Panel):
    """The base of the run page's tabs.

    A tab implements `draw`, or is also a `TextView` or a `RowList` and implements their parts. For
    keys of its own, it sets `BINDINGS = keys.bindings(...)` and has their `action_` methods.
    """

    HINTS: tuple[str, ...] = ()
    """Its actions for the footer, the most wanted first."""
    FILTERED = False
    """Whether the filter of metrics applies to it."""

    def __init__(self, session: Session, report: Report) -> None:
        super().__init__(session)
        self.report = report
        """The run's latest report, which the page keeps up to date."""

    def hints(self) -> Sequence[str]:
        """Return its actions for the footer as it is now."""
        return self.HINTS

    def title(self, name: str) -> str:
        return name

    @property
    def is_of_use(self) -> bool:
        """Whether this kind of run can have anything to show in it."""
        return True

    @property
    def finding(self) -> Finding | None:
        """What `e` explains."""
        return next(iter(self.report.findings), None)

    @property
    def path(self) -> Path:
        """What `y` copies."""
        return self.report.run.path

    def metrics(self) -> list[str]:
        """Return the run's metrics that match the filter."""
        return matching_names(self.report.run.curves.names, self.session.metric_filter)

    def no_metrics(self, width: int) -> list[Line]:
        """Return the lines that say why the tab has no metric to show."""
        if self.session.metric_filter.strip().isdigit():
            return remark(
                "No metric matches the filter. To go to a step, press Esc and then `:`.", width
            )
        if self.session.metric_filter and self.report.run.curves.history.size:
            return remark("No metric matches the filter. Esc clears it.", width)
        return remark(why_empty(self.report) or "No data.", width)


def remark(text: str, width: int) -> list[Line]:
    """Return the lines of a text that says why a tab is empty."""
    return [BLANK, *wrap(text, width - 2, "dim", line("  "))]
