"""The first screen: the table of runs, and the selected run's verdict and charts."""

from collections.abc import Sequence

from tsmon.charts.chart import headline, run_identity
from tsmon.model.verdict import Report
from tsmon.output import run_table
from tsmon.output.diagnosis import NO_RUN_HELP, problem_lines
from tsmon.query import fields
from tsmon.query.order import falling
from tsmon.text.lines import BLANK, Line, join, line, spread, squeeze, width_of, wrap
from tsmon.text.table import Layout
from tsmon.ui.pages.compare import ComparePage
from tsmon.ui.pages.picker import Picker
from tsmon.ui.pages.run import RunPage
from tsmon.ui.parts import Host, Part, Prompt, Scroller
from tsmon.ui.run_parts import CHART_HINTS, RunActions, run_grid, verdict

_DEFAULT_ORDER = "urgency"


class Overview(Part):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._rows = Scroller()
        self._grid = run_grid(host, lambda curves: headline(curves, self.session.pinned))
        self._grid.shows_focus = False
        self._actions = RunActions(host)
        self._grid_top = 0
        self._measured: tuple[object, Layout, list[list[Line]]] | None = None

    def handlers(self) -> Sequence[object]:
        return [self._grid, self, self._actions]

    def hints(self) -> Sequence[str]:
        if self._grid.full or self.session.cursor is not None:
            return ["back", "cycle", *CHART_HINTS]
        return [
            "open",
            "mark",
            "compare",
            "filter",
            "sort",
            "cursor",
            "fill",
            "zoom",
            "cycle",
            "explain",
            "copy_path",
        ]

    def render(self, width: int, height: int) -> list[Line]:
        session = self.session
        lines = [BLANK]
        report = session.report
        if report is None:
            return [self._header(width), *self._nothing(width - 2)]
        if not self._grid.full:
            problems = [
                problem_lines(problem, width - 2, most=1)[0]
                for problem in session.snapshot.problems[:1]
            ]
            room = 2 if height < 18 else 3 if height < 30 else 5
            lines += self._table(
                width,
                max(1, min(len(session.rows), height - 17 if 20 < height < 24 else height // 4)),
            )
            found = verdict(
                report,
                session.clock(),
                width - 2,
                room if self._grid.names() else height - len(lines),
            )
            # Its height is fixed, or the charts would change their size from run to run.
            found += [BLANK] * (
                (room if any(row.flags for row in session.rows) else 1) - len(found)
            )
            lines += [(*line(" "), *row) for row in (*problems, *found)]
        lines[0], self._grid_top = self._header(width), len(lines)
        return lines + self._grid.render(width, height - len(lines))

    def _header(self, width: int) -> Line:
        session, report = self.session, self.session.report
        reports = session.snapshot.reports
        parts = [line(("loading…", "accent"))] if session.snapshot.pending else []
        parts += (
            [line((f"/{squeeze(session.filter, 24)}: {len(session.rows)}", "accent"))]
            if session.filter
            else []
        )
        parts += [line((f"{len(session.marks)} marked", "accent"))] if session.marks else []
        parts += [
            self._rows.position() if report else (),
            run_table.tally(reports) if reports else (),
        ]
        right = (*join(parts, line((" · ", "dim"))), *line(" "))
        title = report.run.name if report and self._grid.full else session.title
        return spread(
            line(
                (" tsmon  ", "accent bold"), squeeze(title, max(12, width - width_of(right) - 10))
            ),
            right,
            width,
        )

    def _nothing(self, width: int) -> list[Line]:
        session, indent = self.session, line(" ")
        if session.snapshot.reports:
            return [BLANK, *wrap("No run matches the filter. Esc clears it.", width, lead=indent)]
        lines = [
            (*indent, *row)
            for problem in session.snapshot.problems[:5]
            for row in problem_lines(problem, width)
        ]
        if session.snapshot.pending:
            return [BLANK, *lines]
        waiting = f"No run found in {session.title} yet. It will show here as soon as one appears."
        return [
            BLANK,
            *wrap(waiting, width, "bold", indent),
            *lines,
            BLANK,
            *wrap(NO_RUN_HELP, width, "dim", indent),
        ]

    def _table(self, width: int, height: int) -> list[Line]:
        session, now = self.session, self.session.clock()
        self._rows.index = session.index
        visible = self._rows.visible(len(session.rows), height)
        start, near = self._rows.nearby.start, [session.rows[index] for index in self._rows.nearby]
        wanted = dict.fromkeys([*session.columns, *([session.sort] if session.sort else [])])
        extra = [field for field in wanted if field not in run_table.COLUMN_OF]
        key = near, extra, session.sort, session.reverse, width, now // 5, bool(session.marks)
        if self._measured is None or self._measured[0] != key:
            headings = run_table.headings(extra)
            if session.sort:
                title = run_table.COLUMN_OF.get(session.sort, squeeze(session.sort, 24))
                arrow = "▾" if falling(session.rows, session.sort) != session.reverse else "▴"
                headings = [
                    h._replace(title=h.title + arrow, priority=0) if h.title == title else h
                    for h in headings
                ]
            cells = [run_table.cells(report, now, extra) for report in near]
            self._measured = (
                key,
                Layout(headings, cells, width - 2 - 2 * bool(session.marks)),
                cells,
            )
        _, layout, cells = self._measured
        lines = [(*line(" " * (3 if session.marks else 1)), *layout.header())]
        for index in visible:
            lines.append(
                self._rows.dress(
                    index,
                    (*self._marker(session.rows[index]), *layout.row(cells[index - start])),
                    width,
                )
            )
        return lines

    def _marker(self, report: Report) -> Line:
        if (index := self.session.marks.get(report.run.path)) is None:
            return line("  ") if self.session.marks else ()
        marker, style = run_identity(index)
        return line((f"{marker} ", f"{style} bold"))

    def point(self, x: int, y: int, wheel: int) -> None:
        if y >= self._grid_top:
            self._grid.point(x, y - self._grid_top, wheel)
        else:
            self._rows.point(y - 2, wheel)
            self.session.select(self._rows.index)

    def do_move(self, amount: int) -> None:
        self.session.select(self.session.index + amount)

    def do_page(self, amount: int) -> None:
        self.do_move(amount * self._rows.page)

    def do_edge(self, amount: int) -> None:
        self.session.select(amount * len(self.session.rows))

    def do_cycle(self, amount: int) -> None:
        names = None if self._grid.full else self._grid.shown
        self._grid.step_focus(
            amount if self._grid.shows_focus or self._grid.full else 0, names, wrap=True
        )
        self._grid.shows_focus = True

    def do_open(self, _: int) -> None:
        self.do_tab(1)

    def do_tab(self, number: int) -> None:
        if self.session.report:
            self.host.push(page := RunPage(self.host))
            page.do_tab(number)

    def do_back(self, _: int) -> None:
        self._grid.shows_focus, self._grid.focus = False, None
        self._set_filter("")

    def do_filter(self, _: int) -> None:
        hint = "a name, state or rule, or learning_rate>=1e-4"
        self.host.prompt = Prompt(
            "/", self.session.filter, self._set_filter, lambda: self.session.filter_error, hint
        )

    def _set_filter(self, text: str) -> None:
        self.session.filter = text
        self.session.arrange()

    def _fields(self) -> dict[str, str]:
        reports = self.session.snapshot.reports
        choices = dict.fromkeys(fields.differing(reports), "hyperparameter")
        for name in fields.metrics(reports):
            choices[f"last:{name}" if name in choices or name == "learning_rate" else name] = (
                "last value"
            )
            if any(name in r.run.metrics and r.run.curves.direction(name) for r in reports):
                choices[f"best:{name}"] = "best value"
        return choices

    def do_sort(self, _: int) -> None:
        def choose(field: str) -> None:
            self.session.sort, self.session.reverse = (
                None if field == _DEFAULT_ORDER else field,
                False,
            )
            self.session.arrange()
            self.session.select(0)

        choices = {_DEFAULT_ORDER: "live runs first, the worst on top"} | dict.fromkeys(
            fields.BUILT_IN, "column"
        )
        self.host.push(Picker(self.host, "Sort by", choices | self._fields(), choose))

    def do_reverse(self, _: int) -> None:
        self.session.reverse = not self.session.reverse
        self.session.arrange()

    def do_column(self, _: int) -> None:
        columns = self.session.columns

        def toggle(field: str) -> None:
            columns[:] = (
                [other for other in columns if other != field]
                if field in columns
                else [*columns, field]
            )

        self.host.push(
            Picker(
                self.host,
                "Column",
                self._fields() | dict.fromkeys(columns, "shown; Enter removes it"),
                toggle,
            )
        )

    def do_mark(self, amount: int) -> None:
        self._actions.do_mark(amount)
        self.do_move(1)

    def do_mark_all(self, _: int) -> None:
        session = self.session
        if all(report.run.path in session.marks for report in session.rows):
            session.marks.clear()
        else:
            session.mark(*(report.run.path for report in session.rows))

    def do_compare(self, _: int) -> None:
        if self.session.rows:
            self.host.push(ComparePage(self.host))
