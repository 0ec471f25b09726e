"""One run, in tabs."""

from collections.abc import Sequence
from importlib import import_module

from textual.app import ComposeResult

from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import Finding, Report
from tsmon.output.run_state import state_word, symbol
from tsmon.text.lines import Line, line
from tsmon.ui import keys
from tsmon.ui.pages.about_a_run import AboutARun
from tsmon.ui.pages.picker import Picker
from tsmon.ui.pages.text import TextPage
from tsmon.ui.session import Session
from tsmon.ui.tabs.base import RunTab, ShowChart, ShowChoices, ShowText
from tsmon.ui.tabs.charts import ChartsTab
from tsmon.ui.tabs.history import HistoryTab
from tsmon.ui.widgets.charts import after
from tsmon.ui.widgets.panel import Caption, Panel, indented
from tsmon.ui.widgets.prompt import Prompt
from tsmon.ui.widgets.tab_bar import TabBar
from tsmon.ui.widgets.verdict import facts_line, short_name

_TABS: dict[str, type[RunTab]] = {
    name: getattr(import_module(f"tsmon.ui.tabs.{name}"), f"{name.title()}Tab")
    for name in keys.TABS
}
# A long name keeps what tells it from so many runs before and after it.
_NEIGHBOURS = 10
# So many of a tab's own hints come before those of the page.
_FIRST_HINTS = 3


class RunPage(AboutARun):
    """The page of one run. It keeps to that run, whatever becomes of the overview's rows."""

    BINDINGS = keys.bindings("tab", "cycle", "neighbour", "filter")

    def __init__(self, session: Session, report: Report, tab: str = keys.TABS[0]) -> None:
        super().__init__(session)
        self._run_id = report.run.id
        self._tabs = {name: kind(session, report) for name, kind in _TABS.items()}
        self._active = tab
        self._came_from: str | None = None
        """The tab that led to the chart on screen, to which Esc returns."""
        self._header = Caption(session, self._header_lines)
        self._bar = TabBar(session, tab)

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._bar
        yield self._tab
        yield self.footer

    @property
    def report(self) -> Report | None:
        return self.session.find(self._run_id)

    @property
    def _tab(self) -> RunTab:
        return self._tabs[self._active]

    @property
    def steered(self) -> Panel:
        return self._tab

    @property
    def listener(self) -> Panel | None:
        return self._tab if self.report else None

    @property
    def finding(self) -> Finding | None:
        return self._tab.finding if self.report else None

    @property
    def checkpoint(self) -> Checkpoint | None:
        checkpoints = self.report.run.checkpoints if self.report else ()
        return next((saved for saved in checkpoints if saved.path == self._tab.path), None)

    @property
    def shows_charts(self) -> bool:
        return isinstance(self._tab, ChartsTab) and self._tab.current is not None

    def hints(self) -> Sequence[str]:
        tab_hints = self._tab.hints()
        hints = ["back", f"1-{len(self._offered())} tabs", *tab_hints[:_FIRST_HINTS]]
        if self._tab.FILTERED:
            hints.append("filter")
        hints += ["neighbour", *tab_hints[_FIRST_HINTS:]]
        names_the_colon = any(hint.startswith(":") for hint in hints)
        return hints if names_the_colon else [*hints, "palette"]

    def _offered(self) -> list[str]:
        """Return the tabs on the bar. Any other still opens by its number."""
        return [name for name, tab in self._tabs.items() if tab.is_of_use or name == self._active]

    def fill(self, width: int, height: int) -> None:
        report = self.report
        self.place(self._header, height=1 if report else height)
        self.place(self._bar, shown=report is not None, height=1)
        for tab in self._tabs.values():
            tab.report = report or tab.report
            if tab.is_attached:
                self.place(tab, shown=report is not None and tab is self._tab)
        titles = {name: self._tabs[name].title(name) for name in self._offered()}
        filter_text = self.session.metric_filter if self._tab.FILTERED else ""
        self._bar.label(titles, self._active, filter_text, width)

    def _header_lines(self, width: int) -> list[Line]:
        report = self.report
        if report is None:
            return [line((" The run is gone.", "dim"))]
        place = self.session.place_of(report.run.id) or 0
        neighbours = self.session.rows[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
        name = short_name(report, neighbours, width)
        lead = line(symbol(report), " ", (name, "bold"), f"  {state_word(report)}")
        return [indented(facts_line(report, self.session.clock(), width - 2, lead))]

    def _show_tab(self, name: str, came_from: str | None = None) -> None:
        self._active, self._came_from = name, came_from
        self._bar.active = name
        if not self._tab.is_attached:
            self.mount(self._tab)
        self.redraw()

    def go_to_step(self, step: int) -> None:
        """Show a step in the history if that is open, and else in the charts."""
        if isinstance(self._tab, HistoryTab):
            self._tab.go_to_step(step)
            return
        if self._active != "charts":
            self._show_tab("charts", came_from=self._active)
        super().go_to_step(step)

    def on_tabs_tab_activated(self) -> None:
        if self._bar.active != self._active:  # By a click.
            self._show_tab(self._bar.active)

    def on_show_chart(self, message: ShowChart) -> None:
        charts = self._tabs["charts"]
        assert isinstance(charts, ChartsTab)
        charts.show(message.metric, message.step)
        self._show_tab("charts", came_from=self._active)

    def on_show_choices(self, message: ShowChoices) -> None:
        self.app.push_screen(Picker(self.session, message.title, message.choices, message.choose))

    def on_show_text(self, message: ShowText) -> None:
        self.app.push_screen(TextPage(self.session, message.text, message.subject))

    def action_tab(self, number: int) -> None:
        self._show_tab(keys.TABS[number - 1])

    def action_cycle(self, direction: int) -> None:
        self._show_tab(after(self._active, self._offered(), direction))

    def action_neighbour(self, direction: int) -> None:
        session = self.session
        place = session.place_of(self._run_id)
        # A run that has left the rows has no neighbours. The selected row has taken its place.
        if place is not None:
            session.select(place + direction)
        if session.report:
            self._run_id = session.report.run.id
            self._tab.report = session.report

    def action_copy_path(self) -> None:
        if self.report:
            self.copy(str(self._tab.path))

    async def action_filter(self) -> None:
        if not self._tab.FILTERED:
            self._show_tab("metrics")
        prompt = Prompt(
            self.session,
            label="/",
            text=self.session.metric_filter,
            hint="words in a metric's name",
            change=self._set_filter,
        )
        await self.ask(prompt)

    def _set_filter(self, text: str) -> None:
        self.session.metric_filter = text

    def action_back(self) -> None:
        if self._came_from:
            while self._tab.step_back():
                pass
            self._show_tab(self._came_from)
        elif self.report and self._tab.step_back():
            return
        elif self.session.metric_filter:
            self._set_filter("")
        else:
            self.dismiss()
