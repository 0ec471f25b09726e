"""The first screen: the table of runs, and the selected run's verdict and charts.

The run and compare pages are imported late, so as not to delay the first charts.
"""

from collections.abc import Sequence
from typing import NamedTuple

from textual.app import ComposeResult

from tsmon.charts.chart import Chart, run_chart
from tsmon.charts.layouts import headline_of
from tsmon.model.report import SYMBOLS, Report, rank
from tsmon.output import run_table
from tsmon.output.diagnosis import NO_RUN_HELP, problem_lines
from tsmon.output.run_state import tally
from tsmon.query import fields
from tsmon.query.hyperparameters import comparable, differing, hyperparameters
from tsmon.text.lines import BLANK, Line, join, line, spread, squeeze, width_of, wrap
from tsmon.ui import keys
from tsmon.ui.pages.about_a_run import AboutARun
from tsmon.ui.pages.picker import Picker
from tsmon.ui.session import Session
from tsmon.ui.widgets.charts import CHART_HINTS, Charts, after
from tsmon.ui.widgets.panel import Caption, Panel, indented
from tsmon.ui.widgets.prompt import Prompt
from tsmon.ui.widgets.runs_table import RunsTable
from tsmon.ui.widgets.scrolling import TextView
from tsmon.ui.widgets.verdict import STANDING_FIELDS, heading, short_name, verdict

_DEFAULT_ORDER = "urgency"
_HINTS = ("↑↓ run", "open", "mark", "compare", "filter", "palette", "sort", "Tab chart", "fill")
_FURTHER_HINTS = ("cursor", "zoom", "C column", "hide", "explain", "copy_path")
_ONE_RUN_HINTS = ("open", "cursor", "zoom", "Tab chart", "palette", "fill", "smooth", "log")
_TRY_THE_DEMO = "To see tsmon at work on simulated runs, quit with q and run `tsmon demo`."
_LONGEST_FILTER = 24
_SHORTEST_TITLE = 12
# From this height on, the verdicts of all runs get the same room, so that the charts hold still.
_STEADY_HEIGHT = 44
# The lines of the header, of the table's heading and of the rule above the verdict.
_HEADING_LINES = 3
_LEAST_FOR_A_VERDICT = 18


class _Heights(NamedTuple):
    """The lines that the parts below the table should have."""

    verdict: int
    charts: int


_WIDE, _NARROW = _Heights(verdict=3, charts=11), _Heights(verdict=4, charts=22)


class HeadlineCharts(Charts):
    """The selected run's main charts."""

    FEATURES_ONE = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.shows_focus = False

    def reports(self) -> Sequence[Report]:
        return [self.session.report] if self.session.report else []

    def names(self) -> Sequence[str]:
        report = self.session.report
        return headline_of(report, self.session.pinned) if report else []

    def chart(self, name: str) -> Chart:
        return run_chart(self.reports()[0], name)

    def cycle(self, direction: int) -> None:
        """Move the focus to the next chart. The first press only shows where it is."""
        names = self.names()
        if names and (self.shows_focus or self.full):
            self.chosen = after(self.current, names, direction)
        self.shows_focus = True


class NoRuns(TextView):
    """The text that says why the table is empty."""

    def subject(self) -> object:
        return self.session.snapshot, self.session.filter

    def text(self, width: int) -> Sequence[Line]:
        """Return why the table is empty: a filter, hidden runs, a problem or no run yet."""
        snapshot = self.session.snapshot
        if snapshot.reports:
            reason = "No run matches the filter. Esc clears it."
            if not self.session.filter:
                reason = "All runs are hidden. `u` shows them, and `H` brings one back."
            return [BLANK, *wrap(reason, width)]
        problems = [row for problem in snapshot.problems for row in problem_lines(problem, width)]
        if snapshot.pending:
            return [BLANK, *problems]
        waiting = (
            f"No run found in {self.session.title} yet. It will show here as soon as one appears."
        )
        lines = [BLANK, *wrap(waiting, width, "bold"), *problems]
        return [*lines, BLANK, *wrap(NO_RUN_HELP, width, "dim"), BLANK, *wrap(_TRY_THE_DEMO, width)]


class Overview(AboutARun):
    BINDINGS = keys.bindings(
        *("open", "tab", "cycle", "neighbour", "compare"),
        *("filter", "sort", "reverse", "column", "mark_all", "hide", "hidden"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._table = RunsTable(session)
        self._verdict_lines: list[Line] = []
        self._verdict = Caption(session, lambda _: self._verdict_lines)
        self._charts = HeadlineCharts(session)
        self._no_runs = NoRuns(session)

    def compose(self) -> ComposeResult:
        yield Caption(self.session, self._header)
        yield self._table
        yield self._verdict
        yield self._charts
        yield self._no_runs
        yield self.footer

    @property
    def steered(self) -> Panel:
        return self._table if self.session.rows else self._no_runs

    @property
    def listener(self) -> Panel:
        return self._charts if self.session.rows else self._no_runs

    @property
    def shows_charts(self) -> bool:
        return self._charts.current is not None

    def hints(self) -> Sequence[str]:
        """Return the keys for the footer, which depend on what is in view."""
        if self._charts.full or self.session.cursor is not None:
            return ["back", "Tab chart", *CHART_HINTS, "pin"]
        if self.session.shows_hidden:
            return ["back", "↑↓ run", "H bring back", "open"]
        if len(self.session.snapshot.reports) == 1:
            return [*_ONE_RUN_HINTS, "explain", "copy_path"]
        return [*_HINTS, *_FURTHER_HINTS]

    def fill(self, width: int, height: int) -> None:
        """Share the height among the table, the selected run's verdict and its charts."""
        report = self.session.report
        # With the table out of sight, another run's chart must not slip into this one's place.
        self.session.keeps_selected = self._charts.full
        count, room = len(self.session.rows), _most_rows(width, height)
        rows = count if count <= room else max(1, room - 1)  # One line counts the others.
        table_height = RunsTable.HEADING_LINES + rows
        if report:
            edge = [self._table.edge_line(rows, width)] if rows < count else []
            below = height - _HEADING_LINES - rows - len(edge)
            self._verdict_lines = [*edge, *self._make_verdict(report, width, height, below)]
        has_table = report is not None and not self._charts.full
        self.place(self._table, shown=has_table, height=table_height)
        self.place(self._verdict, shown=has_table, height=len(self._verdict_lines))
        self.place(self._charts, shown=report is not None)
        self.place(self._no_runs, shown=report is None)

    def _make_verdict(self, report: Report, width: int, height: int, below: int) -> list[Line]:
        """Return the rule that names a run, and its verdict. `below` the rule are so many lines."""
        session, now = self.session, self.session.clock()
        most = _verdict_height(width, height, below) if self.shows_charts else below
        lines = verdict(report, now, width - 2, most)
        if height >= _STEADY_HEIGHT and any(row.flags for row in session.rows):
            lines += [BLANK] * (_heights(width).verdict - len(lines))
        neighbours = [session.rows[index] for index in self._table.nearby]
        in_table = [field for field in STANDING_FIELDS if self._table.has_column(field, width)]
        rule = heading(report, short_name(report, neighbours, width), now, width, in_table)
        problems = self.session.snapshot.problems
        above = problem_lines(problems[0], width - 2, most=1) if problems else []
        return [*map(indented, above), rule, *map(indented, lines)]

    def _header(self, width: int) -> list[Line]:
        """Return the top line: what is watched at the left, and counts at the right."""
        report = self.session.report
        right = (*join(self._header_facts(), line((" · ", "dim"))), *line(" "))
        name = " tsmon  "
        title = report.run.name if report and self._charts.full else self.session.title
        room = max(_SHORTEST_TITLE, width - len(name) - width_of(right) - 2)
        return [spread(line((name, "accent bold"), squeeze(title, room)), right, width)]

    def _header_facts(self) -> list[Line]:
        """Return the header's notes: loading, the filter, and counts of the runs."""
        session = self.session
        facts = []
        if session.snapshot.pending:
            facts.append(line(("loading…", "accent")))
        if session.filter:
            text = squeeze(session.filter, _LONGEST_FILTER)
            facts.append(line((f"/{text}: {len(session.rows)}", "accent")))
        if session.marks:
            facts.append(line((f"{len(session.marks)} marked", "accent")))
        facts.append(_hidden_count(session))
        if session.snapshot.reports:
            facts.append(tally(session.snapshot.reports))
        return facts

    def action_back(self) -> None:
        """Leave a chart's cursor or full view, or else clear the focus and the filters."""
        if not self._charts.step_back():
            self._charts.shows_focus, self._charts.chosen = False, None
            self.session.shows_hidden = False
            self._set_filter("")

    def action_hide(self) -> None:
        """Hide the selected run, or bring it back if it is hidden."""
        if self.report is None:
            return
        name, is_hidden = self.report.run.name, self.report.run.id in self.session.hidden
        self.session.toggle_hidden(self.report.run.id)
        hiding = f"{name} is hidden, and still alerts. `u` shows the hidden runs."
        self.session.tell(f"{name} is back" if is_hidden else hiding)

    def action_hidden(self) -> None:
        """Switch the table between the hidden runs and the others."""
        if self.session.hidden_reports or self.session.shows_hidden:
            self.session.shows_hidden = not self.session.shows_hidden
            self.session.arrange()
        else:
            self.session.tell("No run is hidden. `H` hides one.", "dim")

    def action_cycle(self, direction: int) -> None:
        self._charts.cycle(direction)

    def action_neighbour(self, direction: int) -> None:
        self._table.move(direction)

    def action_open(self) -> None:
        self.action_tab(1)

    def action_tab(self, number: int) -> None:
        """Open the selected run's page at the tab with this number, counted from 1."""
        from tsmon.ui.pages.run import RunPage

        if self.report:
            self.app.push_screen(RunPage(self.session, self.report, keys.TABS[number - 1]))

    def action_compare(self) -> None:
        from tsmon.ui.pages.compare import ComparePage

        if self.session.rows:
            self.app.push_screen(ComparePage(self.session))

    async def action_filter(self) -> None:
        """Ask for a filter of the runs, which applies while it is typed."""
        prompt = Prompt(
            self.session,
            label="/",
            text=self.session.filter,
            hint="a name, state or rule, or learning_rate>=1e-4",
            change=self._set_filter,
            error=lambda: self.session.filter_error,
        )
        await self.ask(prompt)

    def _set_filter(self, text: str) -> None:
        self.session.filter = text
        self.session.arrange()

    def action_sort(self) -> None:
        choices = {_DEFAULT_ORDER: "live runs first, the worst on top"}
        choices |= dict.fromkeys(fields.BUILT_IN, "column")
        choices |= _fields_of(self.session.snapshot.reports)
        self.app.push_screen(Picker(self.session, "Sort by", choices, self._sort_by))

    def _sort_by(self, field: str) -> None:
        self.session.sort = None if field == _DEFAULT_ORDER else field
        self.session.reverse = False
        self.session.arrange()
        self.session.select(0)

    def action_reverse(self) -> None:
        self.session.reverse = not self.session.reverse
        self.session.arrange()

    def action_column(self) -> None:
        """Offer the fields that can be columns. Choosing one that is shown removes it."""
        choices = _fields_of(self.session.snapshot.reports)
        others = run_table.extra_fields(fields.BUILT_IN, self.session.rows)
        choices |= dict.fromkeys(others, "of the run")
        choices |= dict.fromkeys(self.session.columns, "shown; Enter removes it")
        self.app.push_screen(Picker(self.session, "Column", choices, self.session.toggle_column))

    def action_mark(self) -> None:
        super().action_mark()
        self._table.move(1)

    def action_mark_all(self) -> None:
        """Mark every run in the table, or clear all marks if each has one already."""
        run_ids = [report.run.id for report in self.session.rows]
        if all(run_id in self.session.marks for run_id in run_ids):
            self.session.marks.clear()
        else:
            self.session.mark(*run_ids)


def _heights(width: int) -> _Heights:
    return _NARROW if width <= run_table.STATE_WIDTH else _WIDE


def _most_rows(width: int, height: int) -> int:
    """Return how many lines the table's runs may take: a quarter, or a third if all else fits."""
    left_over = height - _HEADING_LINES - sum(_heights(width))
    return max(1, height // 4, min(height // 3, left_over))


def _verdict_height(width: int, height: int, below: int) -> int:
    """Return how many lines the verdict may take, of the `below` that it shares with the charts."""
    if height < _LEAST_FOR_A_VERDICT:
        return 1
    usual = _heights(width)
    has_one_to_spare = below > sum(usual) + 1
    return usual.verdict + has_one_to_spare


def _hidden_count(session: Session) -> Line:
    """Return the number of hidden runs with their worst flag's symbol, so no trouble hides."""
    reports = session.hidden_reports
    if not reports:
        return BLANK
    shown = "showing " if session.shows_hidden else ""
    count = line((f"{shown}{len(reports)} hidden", "accent"))
    worst = max((report.worst for report in reports if report.worst), key=rank, default=None)
    return (*count, *line((f" {SYMBOLS[worst]}", worst))) if worst else count


def _fields_of(reports: Sequence[Report]) -> dict[str, str]:
    """Return the fields that these runs offer to sort by or show, each with a few words on it."""
    choices = dict.fromkeys(differing(comparable(reports)), "hyperparameter that differs")
    settings = {name: None for report in reports for name in hyperparameters(report.run)}
    for name in fields.metrics(reports):
        is_also_a_setting = name in settings
        choices[f"last:{name}" if is_also_a_setting else name] = "last value"
        runs = (report.run for report in reports)
        if any(name in run.metrics and run.curves.direction(name) for run in runs):
            choices[f"best:{name}"] = "best value"
    return choices | {name: "hyperparameter" for name in settings if name not in choices}
