"""A grid of charts, with the keys that question them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tsmon.charts import cursor as cursors
from tsmon.charts.chart import TOGETHER, Chart
from tsmon.charts.view import AXES, SMOOTHINGS, View
from tsmon.model.report import Report
from tsmon.ui import keys
from tsmon.ui.widgets.chart_grid import ChartGrid

CHART_HINTS = ("cursor", "zoom", "fill", "smooth", "log", ": step", "reset")
_ZOOM = 2.0
_PAN_SHARE = 0.25
_SHORTEST_TAIL = 100


class Charts(ChartGrid):
    """A grid with the keys for the cursor and the view. A subclass also implements `reports`."""

    BINDINGS = keys.bindings(*(entry.action for entry in keys.SECTIONS["Charts"]))

    def reports(self) -> Sequence[Report]:
        """Return the runs that the charts show, the one that matters most first."""
        raise NotImplementedError

    @property
    def current_chart(self) -> Chart:
        name = self.current
        return Chart("", (), (0, 1)) if name is None else self.chart(name)

    def chart_step(self, report: Report, step: int) -> int:
        """Return where one of a run's steps lies among those of the charts."""
        return step

    def jump(self, step: int) -> None:
        """Put the cursor on a step, and bring that into view."""
        self.shows_focus = True
        self.session.cursor = step
        self.session.view = self.session.view.including(step, self.current_chart.extent)

    def go_to_step(self, step: int) -> None:
        """Put the cursor on the point that is nearest to a step of the first run."""
        chart = self.current_chart
        if chart.traces:
            # A step beyond the end may be too large for numpy.
            last = max(report.run.curves.history.highest_step for report in self.reports())
            self.jump(cursors.snap(chart, self.chart_step(self.reports()[0], min(step, last))))

    def set_y_range(self, ends: tuple[float, float] | None) -> None:
        """Set the y range of the chart in focus. With None, its data decides."""
        if (name := self.current) is None:
            return
        self.shows_focus = True
        self.session.y_ranges.pop(name, None)
        if ends:
            self.session.y_ranges[name] = ends

    def _jump_or_tell(self, step: int | None, reason: str) -> None:
        if step is None:
            self.session.tell(reason, "dim")
        else:
            self.jump(step)

    def _next_of(self, steps: Iterable[int], direction: int) -> int | None:
        """Return the first of these steps past the cursor. After the last comes the first again."""
        ordered, cursor = sorted(steps, reverse=direction < 0), self.session.cursor
        for step in ordered:
            if cursor is not None and (step - cursor) * direction > 0:
                return step
        return next(iter(ordered), None)

    def _walk(self, next_step: Callable[[Chart, int], int | None]) -> None:
        """Move the cursor on. One that is not in view starts at the right edge instead."""
        chart, cursor = self.current_chart, self.session.cursor
        if not chart.traces:
            return
        left, right = self.session.view.window(chart.extent)
        if cursor is not None and left <= cursor <= right:
            step = next_step(chart, cursor)
        else:
            step = cursors.snap(chart, right)
        if step is not None:
            self.jump(step)

    def action_fill(self) -> None:
        """Let the chart in focus fill the view, or show all charts again."""
        self.full = not self.full and self.current is not None

    def action_cursor(self, direction: int) -> None:
        """Move the cursor right (1) or left (-1) to the next screen column with points.

        It lands on that column's most unusual point, so that it does not pass over a spike.
        """
        drawn = {box.request.chart.name: box.picture for box in self.boxes.values()}
        self._walk(
            lambda chart, step: cursors.next_column(chart, drawn.get(chart.name), step, direction)
        )

    def action_point(self, direction: int) -> None:
        """Move the cursor to the next (1) or the previous (-1) logged point."""
        self._walk(lambda chart, step: cursors.next_point(chart, step, direction))

    def action_extreme(self, direction: int) -> None:
        """Move the cursor to the highest (1) or the lowest (-1) value in view."""
        chart = self.current_chart
        step = cursors.extreme(chart, self.session.view.window(chart.extent), direction)
        self._jump_or_tell(step, "no finite value in view")

    def action_finding(self, direction: int) -> None:
        """Move the cursor to where the next or the previous finding began, and name it."""
        findings = [
            (self.chart_step(report, finding.first_step), finding)
            for report in self.reports()
            for finding in report.findings
        ]
        step = self._next_of((onset for onset, _ in findings), direction)
        self._jump_or_tell(step, "no flags")
        found = next((finding for onset, finding in findings if onset == step), None)
        if found:
            self.session.tell(f"{found.rule}: {found.message}", found.severity)

    def action_checkpoint(self) -> None:
        """Move the cursor to the next checkpoint, or after the last to the first."""
        steps = [
            self.chart_step(report, saved.step)
            for report in self.reports()
            for saved in report.run.checkpoints
        ]
        self._jump_or_tell(self._next_of(steps, 1), "no checkpoints")

    def action_best(self) -> None:
        self._jump_or_tell(
            self._best_step(),
            "no best step: no evaluation here is known to be better when higher or lower",
        )

    def _best_step(self) -> int | None:
        """Return the step of the chart's best evaluation, else of the one that a run is judged by.

        A training metric's best value is a lucky batch, and no place to go.
        """
        chart = self.current_chart
        if best := next((trace.best for trace in chart.traces if trace.best), None):
            return best.step
        for report in self.reports():
            curves = report.run.curves
            is_evaluated = curves.get(chart.name) and not curves.is_judged_by_level(chart.name)
            if best := (curves.best_of(chart.name) if is_evaluated else None) or report.best:
                return self.chart_step(report, best.step)
        return None

    def action_zoom(self, direction: int) -> None:
        """Zoom in (1) or out (-1) around the cursor."""
        session = self.session
        extent = self.current_chart.extent
        session.view = session.view.zoomed(_ZOOM**-direction, session.cursor, extent)

    def action_pan(self, direction: int) -> None:
        extent = self.current_chart.extent
        self.session.view = self.session.view.panned(direction * _PAN_SHARE, extent)

    def action_tail(self) -> None:
        """Show only the latest steps, ten times as many at each press, and then all."""
        view = self.session.view
        first, last = self.current_chart.extent
        width = _SHORTEST_TAIL
        if view.width and view.right is None and _is_power_of_ten(view.width):
            width = view.width * 10
        if width < last - first:
            self._change_view(replace(view, width=width, right=None), f"the last {width} steps")
        else:
            self._change_view(replace(view, width=None, right=None), "all steps")

    def action_smooth(self, direction: int) -> None:
        """Switch to the next (1) or the previous (-1) strength of smoothing."""
        smoothing = after(self.session.view.smoothing, list(SMOOTHINGS), direction)
        self._change_view(
            replace(self.session.view, smoothing=smoothing), f"smoothing: {smoothing}"
        )

    def action_axis(self) -> None:
        axis = after(self.session.view.axis, AXES)
        self._change_view(replace(self.session.view, axis=axis), f"x axis: {axis}")

    def action_log(self) -> None:
        """Give all charts the scale that the one in focus has not, or else their own again."""
        box, view = self.boxes.get(self.current or ""), self.session.view
        is_log = box is not None and box.picture.log
        self.session.view = replace(view, log=not is_log if view.log is None else None)

    def action_clip(self) -> None:
        """Switch between a y range that leaves outliers out and one that holds all values."""
        view = self.session.view
        if view.clip:
            self._change_view(replace(view, clip=False), "the y axis covers all values")
        else:
            self._change_view(replace(view, clip=True), "outliers are marked at the edge")

    def action_reset(self) -> None:
        """Put the charts' view, y ranges and cursor back as they were at the start."""
        self.session.view = View()
        self.session.y_ranges.clear()
        self.session.cursor = None

    def action_pin(self) -> None:
        if self.current and self.current != TOGETHER:
            self.session.toggle_pin(self.current)

    def _change_view(self, view: View, notice: str) -> None:
        """Change the view, and say so in the footer."""
        self.session.view = view
        self.session.tell(notice)


def after(current: str | None, choices: Sequence[str], direction: int = 1) -> str:
    """Return the next of some choices, in a circle. From outside them, it is the first."""
    if current not in choices:
        return choices[0]
    return choices[(choices.index(current) + direction) % len(choices)]


def _is_power_of_ten(number: int) -> bool:
    return str(number).rstrip("0") == "1"
