"""A grid of charts with one in focus: where they go, and what the mouse does to them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from textual.geometry import Offset, Region, clamp

from tsmon.charts import cursor as cursors
from tsmon.charts.chart import Chart
from tsmon.charts.frame import frame
from tsmon.charts.paint import Picture, message
from tsmon.charts.view import View
from tsmon.text.lines import Line, beside
from tsmon.ui.painter import Job
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Panel

# Two charts each way as soon as they can be read, and more only where each has room to spare.
_LEAST_WIDTH = 38
_ROOMY_WIDTH = 52
_LEAST_HEIGHT = 6
_ROOMY_HEIGHT = 11
_BORDER = 1
_WHEEL_ZOOM = 1.25


class Shape(NamedTuple):
    columns: int
    rows: int


def grid_shape(count: int, width: int, height: int) -> Shape:
    """For up to `count` charts. More room gives both more and larger ones."""
    if count <= 2 and height >= 2 * _ROOMY_HEIGHT:
        return Shape(columns=1, rows=count)
    most_columns = max(1, min(2, width // _LEAST_WIDTH), width // _ROOMY_WIDTH)
    most_rows = max(1, min(2, height // _LEAST_HEIGHT), height // _ROOMY_HEIGHT)
    rows = min(most_rows, math.ceil(count / most_columns))
    return Shape(min(most_columns, math.ceil(count / rows)), rows)


class Box(NamedTuple):
    """A chart on the screen."""

    region: Region
    job: Job
    picture: Picture

    def step_at(self, x: int) -> int | None:
        if self.picture.column_steps is None:
            return None
        column = x - self.region.x - _BORDER - self.picture.margin
        last = len(self.picture.column_steps) - 2
        return cursors.in_column(self.job.chart, self.picture, clamp(column, 0, last))


class ChartGrid(Panel):
    """A subclass implements `names` and `chart`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chosen: str | None = None
        self.shows_focus = True
        self.full = False
        """Whether the chart in focus is the only one."""
        self.boxes: dict[str, Box] = {}
        """The charts in view, by name."""
        self._top_row = 0

    def names(self) -> Sequence[str]:
        raise NotImplementedError

    def chart(self, name: str) -> Chart:
        raise NotImplementedError

    @property
    def view(self) -> View:
        return self.session.view

    @property
    def cursor(self) -> int | None:
        return self.session.cursor

    @property
    def current(self) -> str | None:
        """The name of the chart in focus."""
        names = self.names()
        if self.chosen in names:
            return self.chosen
        return next(iter(names), None)

    def draw(self, width: int, height: int) -> Sequence[Line]:
        return self.draw_charts(Region(0, 0, width, height))

    def draw_charts(self, area: Region) -> list[Line]:
        rows = self._place(area)
        regions = {name: region for row in rows for name, region in row.items()}
        jobs = {name: self._job(name, region) for name, region in regions.items()}
        self.session.painter.want(list(jobs.values()))
        self.boxes = {name: self._box(regions[name], job) for name, job in jobs.items()}
        focus = self.current if self.shows_focus and len(self.boxes) > 1 else None
        lines: list[Line] = []
        for row in rows:
            lines += beside([self._frame(self.boxes[name], focused=name == focus) for name in row])
        return lines

    def _place(self, area: Region) -> list[dict[str, Region]]:
        """The rows of charts in view, scrolled so that the one in focus is among them."""
        names, current = self.names(), self.current
        if current is None or area.height <= 2 * _BORDER:
            return []
        shape = Shape(1, 1) if self.full else grid_shape(len(names), *area.size)
        every_row = [names[at : at + shape.columns] for at in range(0, len(names), shape.columns)]
        current_row = names.index(current) // shape.columns
        self._top_row = clamp(self._top_row, current_row - shape.rows + 1, current_row)
        self._top_row = min(self._top_row, len(every_row) - shape.rows)
        rows = []
        for y, row in enumerate(every_row[self._top_row :][: shape.rows]):
            row_shape = Shape(len(row), shape.rows)
            rows.append({name: _cell(area, row_shape, x, y) for x, name in enumerate(row)})
        return rows

    def _job(self, name: str, region: Region) -> Job:
        view = self.view
        width, height = region.width - 2 * _BORDER, region.height - 2 * _BORDER
        return Job(self.chart(name).along(view.axis), view, width, height)

    def _box(self, region: Region, job: Job) -> Box:
        picture = self.session.painter.get(job)
        if picture is not None:
            return Box(region, job, picture)
        # Until the new picture is ready the old one stays, which is calmer than a blank.
        for earlier in self.boxes.values():
            if earlier.region == region:
                return earlier
        return Box(region, job, message("", job.width, job.height))

    def _frame(self, box: Box, *, focused: bool) -> list[Line]:
        chart, view, cursor = box.job.chart, box.job.view, self.cursor
        return frame(chart, box.picture, view, box.region.width, cursor, focused=focused)

    def move(self, amount: int) -> None:
        names, current = self.names(), self.current
        if current is not None:
            self.chosen = names[clamp(names.index(current) + amount, 0, len(names) - 1)]

    def move_page(self, direction: int) -> None:
        self.move(direction * len(self.boxes))

    def move_to_edge(self, direction: int) -> None:
        self.move(direction * len(self.names()))

    def step_back(self) -> bool:
        if self.session.cursor is not None:
            self.session.cursor = None
            return True
        was_full, self.full = self.full, False
        return was_full

    def click(self, at: Offset) -> None:
        step = self._point(at)
        if step is not None:
            self.session.cursor = step

    def wheel(self, at: Offset, direction: int) -> None:
        step = self._point(at)
        if step is not None and self.chosen is not None:
            extent = self.boxes[self.chosen].job.chart.extent
            self.session.view = self.session.view.zoomed(_WHEEL_ZOOM**direction, step, extent)

    def _point(self, at: Offset) -> int | None:
        """Put the focus on the chart under the mouse, and give the step there."""
        for name, box in self.boxes.items():
            if box.region.contains_point(at):
                self.chosen, self.shows_focus = name, True
                return box.step_at(at.x)
        return None


def _cell(area: Region, shape: Shape, column: int, row: int) -> Region:
    left = area.width * column // shape.columns
    right = area.width * (column + 1) // shape.columns
    top = area.height * row // shape.rows
    bottom = area.height * (row + 1) // shape.rows
    return Region.from_corners(left, top, right, bottom).translate(area.offset)
