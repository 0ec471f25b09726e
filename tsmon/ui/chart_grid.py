"""A grid of charts with one in focus, and the keys that question them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tsmon.charts import cursor as cursors
from tsmon.charts.chart import Chart
from tsmon.charts.frame import frame
from tsmon.charts.paint import Picture, message
from tsmon.charts.view import AXES, SMOOTHINGS, View
from tsmon.model.verdict import Report
from tsmon.text.lines import Line, beside
from tsmon.ui.painter import Job
from tsmon.ui.parts import Host, Part

_LEAST_WIDTH = 38
_ROOMY_WIDTH = 52
_LEAST_HEIGHT = 6
_ROOMY_HEIGHT = 11


def grid_shape(count: int, width: int, height: int) -> tuple[int, int]:
    """The columns and rows for up to `count` charts: more room gives both more and larger ones."""
    columns = max(1, min(2, width // _LEAST_WIDTH), width // _ROOMY_WIDTH)
    rows = max(1, min(2, height // _LEAST_HEIGHT), height // _ROOMY_HEIGHT)
    if count <= 2 and height >= 2 * _ROOMY_HEIGHT:
        return 1, max(1, count)
    rows = max(1, min(rows, -(-count // columns)))
    return max(1, min(columns, -(-count // rows))), rows


class ChartGrid(Part):
    """`names` lists the charts, `build` makes one, and `reports` gives the runs that they show."""

    def __init__(
        self,
        host: Host,
        names: Callable[[], Sequence[str]],
        build: Callable[[str], Chart],
        reports: Callable[[], Sequence[Report]],
    ) -> None:
        super().__init__(host)
        self.names = names
        self.focus: str | None = None
        self.shows_focus = True
        self.full = False
        self.shown: list[str] = []
        self._build = build
        self._reports = reports
        self._top = 0
        self._boxes: list[tuple[range, range]] = []
        self._pictures: dict[tuple[int, int, int], tuple[Job, Picture]] = {}

    @property
    def name(self) -> str | None:
        names = self.names()
        return self.focus if self.focus in names else names[0] if names else None

    def render(self, width: int, height: int) -> list[Line]:
        names, focus, view = self.names(), self.name, self.session.view
        self.shown, self._boxes = [], []
        if focus is None or height < 3 or width < 12:
            return []
        columns, rows = (1, 1) if self.full else grid_shape(len(names), width, height)
        row = names.index(focus) // columns
        self._top = max(
            0, min(max(self._top, row - rows + 1), row, -(-len(names) // columns) - rows)
        )
        self.shown = list(names[self._top * columns :][: columns * rows])
        earlier, self._pictures = self._pictures, {}
        lines: list[Line] = []
        for at in range(rows):
            ys = range(height * at // rows, height * (at + 1) // rows)
            here = self.shown[at * columns : (at + 1) * columns]
            blocks = []
            for place, name in enumerate(here):
                xs = range(width * place // len(here), width * (place + 1) // len(here))
                job = Job(self._build(name).along(view.axis), view, len(xs) - 2, len(ys) - 2)
                self.host.jobs.append(job)
                # Until the new picture is ready the old one stays, which is calmer than a blank.
                slot = len(self._boxes), job.width, job.height
                picture = self.host.painter.get(job)
                drawn = (
                    (job, picture)
                    if picture
                    else earlier.get(slot) or (job, message("", job.width, job.height))
                )
                self._pictures[slot] = drawn
                self._boxes.append((xs, ys))
                focused = self.shows_focus and name == focus and len(self.shown) > 1
                blocks.append(
                    frame(
                        drawn[0].chart,
                        drawn[1],
                        drawn[0].view,
                        len(xs),
                        self.session.cursor,
                        focused,
                    )
                )
            lines += beside(blocks)
        return lines

    def step_focus(
        self, amount: int, names: Sequence[str] | None = None, wrap: bool = False
    ) -> None:
        names = self.names() if names is None else names
        if names:
            index = names.index(self.name) + amount if self.name in names else 0
            self.focus = names[index % len(names) if wrap else max(0, min(index, len(names) - 1))]

    def point(self, x: int, y: int, wheel: int) -> None:
        for name, (xs, ys), (job, picture) in zip(
            self.shown, self._boxes, self._pictures.values(), strict=False
        ):
            if x in xs and y in ys and picture.column_steps is not None:
                self.focus, self.shows_focus = name, True
                column = max(
                    0, min(x - xs.start - 1 - picture.margin, len(picture.column_steps) - 2)
                )
                step = cursors.in_column(job.chart, picture, column)
                if wheel:
                    self.session.view = self.session.view.zoomed(
                        1.25**wheel, step, job.chart.extent
                    )
                else:
                    self.session.cursor = step

    def _chart(self) -> Chart:
        return self._build(name) if (name := self.name) else Chart("", (), (0, 1))

    def jump(self, step: int | None, otherwise: str = "") -> None:
        if step is None:
            self.session.tell(otherwise, "dim")
            return
        self.shows_focus = True
        self.session.cursor, self.session.view = (
            step,
            self.session.view.including(step, self._chart().extent),
        )

    def _next_of(self, steps: set[int], direction: int, otherwise: str) -> None:
        ordered, cursor = sorted(steps)[::direction], self.session.cursor
        ahead = [step for step in ordered if cursor is None or (step - cursor) * direction > 0]
        self.jump(next(iter(ahead or ordered), None), otherwise)

    def _walk(self, move: Callable[[Chart, int], int | None]) -> None:
        chart, cursor = self._chart(), self.session.cursor
        left, right = self.session.view.window(chart.extent)
        if chart.traces:
            self.jump(
                move(chart, cursor)
                if cursor is not None and left <= cursor <= right
                else cursors.snap(chart, right)
            )

    def _set(self, view: View, notice: str = "") -> None:
        self.session.view = view
        self.session.tell(notice)

    def do_fill(self, _: int) -> None:
        self.full = not self.full and self.name is not None

    def do_cursor(self, direction: int) -> None:
        drawn = (picture for job, picture in self._pictures.values() if job.chart.name == self.name)
        picture = next(drawn, None)
        self._walk(lambda chart, step: cursors.next_column(chart, picture, step, direction))

    def do_point(self, direction: int) -> None:
        self._walk(lambda chart, step: cursors.next_point(chart, step, direction))

    def do_extreme(self, direction: int) -> None:
        chart = self._chart()
        self.jump(
            cursors.extreme(chart, self.session.view.window(chart.extent), direction),
            "no finite value in view",
        )

    def do_finding(self, direction: int) -> None:
        findings = [finding for report in self._reports() for finding in report.findings]
        self._next_of({finding.first_step for finding in findings}, direction, "no findings")
        for finding in [
            finding for finding in findings if finding.first_step == self.session.cursor
        ][:1]:
            self.session.tell(f"{finding.rule}: {finding.message}", finding.severity)

    def do_checkpoint(self, direction: int) -> None:
        steps = {
            checkpoint.step for report in self._reports() for checkpoint in report.run.checkpoints
        }
        self._next_of(steps, direction, "no checkpoints")

    def do_best(self, _: int) -> None:
        chart, reports = self._chart(), self._reports()
        own = (trace.best for trace in chart.traces)
        of_runs = (
            report.run.curves.best_of(chart.name)
            for report in reports
            if report.run.curves.get(chart.name)
        )
        best = next(
            filter(None, (*own, *of_runs, *(report.run.curves.best for report in reports))), None
        )
        self.jump(best.step if best else None, "no metric here has a better direction")

    def do_zoom(self, direction: int) -> None:
        self._set(
            self.session.view.zoomed(0.5**direction, self.session.cursor, self._chart().extent)
        )

    def do_pan(self, direction: int) -> None:
        self._set(self.session.view.panned(direction / 4, self._chart().extent))

    def do_tail(self, _: int) -> None:
        view, (first, last) = self.session.view, self._chart().extent
        width = (
            view.width * 10
            if view.width and view.right is None and str(view.width).strip("0") == "1"
            else 100
        )
        fits = width < last - first
        self._set(
            replace(view, width=width if fits else None, right=None),
            f"the last {width} steps" if fits else "all steps",
        )

    def do_smooth(self, direction: int) -> None:
        smoothing = _after(list(SMOOTHINGS), self.session.view.smoothing, direction)
        self._set(replace(self.session.view, smoothing=smoothing), f"smoothing: {smoothing}")

    def do_axis(self, _: int) -> None:
        axis = _after(AXES, self.session.view.axis, 1)
        self._set(replace(self.session.view, axis=axis), f"x axis: {axis}")

    def do_log(self, _: int) -> None:
        self._set(replace(self.session.view, log=not self.session.view.log))

    def do_clip(self, _: int) -> None:
        clip = not self.session.view.clip
        self._set(
            replace(self.session.view, clip=clip),
            "outliers are marked at the edge" if clip else "all values are in scale",
        )

    def do_reset(self, _: int) -> None:
        self.session.view, self.session.cursor = View(), None

    def do_pin(self, _: int) -> None:
        if name := self.name:
            self.session.toggle_pin(name)

    def do_back(self, _: int) -> bool:
        if self.session.cursor is not None:
            self.session.cursor = None
        elif self.full:
            self.full = False
        else:
            return False
        return True


def _after(choices: Sequence[str], current: str, direction: int) -> str:
    return choices[(choices.index(current) + direction) % len(choices)]
