"""A grid of charts with one in focus: where they go, and what the mouse does to them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from textual.geometry import Offset, Region, clamp

from tsmon.charts import cursor as cursors
from tsmon.charts.chart import Chart
from tsmon.charts.frame import frame, legend_height
from tsmon.charts.news import looks_alike
from tsmon.charts.paint import Picture, message
from tsmon.charts.view import View
from tsmon.text.lines import BLANK, Line
from tsmon.ui.painter import PaintRequest
from tsmon.ui.session import Session
from tsmon.ui.widgets import tiling
from tsmon.ui.widgets.panel import Panel

_BORDER = 1
_WHEEL_ZOOM = 1.25
# A picture that has stood in for this long is replaced at the next redraw, or tick of the clock.
_STAND_IN_SECONDS = 10.0


class Order(NamedTuple):
    """What the painter was asked for, and when."""

    request: PaintRequest
    at: float


class Box(NamedTuple):
    """A chart on the screen."""

    region: Region
    request: PaintRequest
    picture: Picture

    def step_at(self, x: int) -> int | None:
        """Return the step of the most unusual point at a column of the screen."""
        if self.picture.column_steps is None:
            return None
        column = x - self.region.x - _BORDER - self.picture.margin
        last = len(self.picture.column_steps) - 2
        return cursors.in_column(self.request.chart, self.picture, clamp(column, 0, last))


class _Framing(NamedTuple):
    """All that decides how a chart looks inside its border."""

    box: Box
    cursor: int | None
    focused: bool

    def lines(self) -> list[Line]:
        region, request, picture = self.box
        chart, view = request.chart, request.view
        lines = frame(chart, picture, view, region.width, self.cursor, focused=self.focused)
        return lines[: region.height]


class ChartGrid(Panel):
    """Lays out charts and has them painted. A subclass implements `names` and `chart`."""

    FEATURES_ONE = False
    """Whether the first chart is larger than the others."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chosen: str | None = None
        self.shows_focus = True
        self.full = False
        """Whether the chart in focus is the only one."""
        self.boxes: dict[str, Box] = {}
        """The charts in view, by name."""
        self.orders: dict[str, Order] = {}
        """For each of them. It can lag behind the chart by less than a dot."""
        self._first: int | None = None
        """The index of the first chart in view, or None on the first page."""
        self._framed: dict[_Framing, list[Line]] = {}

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
        """Return the lines of the charts in an area, and order any picture that is missing."""
        regions = self._place(area)
        requests = {name: self._request(name, region) for name, region in regions.items()}
        self.orders = {name: self._order(name, request) for name, request in requests.items()}
        self.session.painter.want([order.request for order in self.orders.values()])
        self.boxes = {
            name: self._box(name, regions[name], request) for name, request in requests.items()
        }
        focus = self.current if self.shows_focus and len(self.boxes) > 1 else None
        framings = [_Framing(box, self.cursor, name == focus) for name, box in self.boxes.items()]
        self._framed = {
            framing: self._framed.get(framing) or framing.lines() for framing in framings
        }
        lines = [BLANK] * area.height if regions else []
        for framing, rows in self._framed.items():  # On a shared line, the left comes first.
            for y, row in enumerate(rows, framing.box.region.y - area.y):
                lines[y] += row
        return lines

    def _place(self, area: Region) -> dict[str, Region]:
        """Return the region of each chart in view: the page of them that has the one in focus."""
        names, current = self.names(), self.current
        if current is None or area.height <= 2 * _BORDER:
            return {}
        if self.full:
            return {current: area}
        index, first_page = names.index(current), self._first_page(len(names), area)
        tiles = tiling.even(len(names), area)
        is_in_view = self._first is not None and 0 <= index - self._first < len(tiles)
        if index == 0 or (index < len(first_page) and not is_in_view):
            self._first = None
            return dict(zip(names, first_page, strict=False))
        if self._first is None or not is_in_view:
            self._first = index - (index - len(first_page)) % len(tiles)
        self._first = min(self._first, len(names) - len(tiles))  # The last page is a full one.
        return dict(zip(names[self._first :], tiles, strict=False))

    def _first_page(self, count: int, area: Region) -> list[Region]:
        return tiling.featured(count, area) if self.FEATURES_ONE else tiling.even(count, area)

    def _request(self, name: str, region: Region) -> PaintRequest:
        """Return the paint request for a chart, sized to a region less frame and legend."""
        view, chart = replace(self.view, y_range=self.session.y_ranges.get(name)), self.chart(name)
        height = region.height - 2 * _BORDER - legend_height(chart, region.width)
        return PaintRequest(
            chart.along(view.axis), view, region.width - 2 * _BORDER, max(0, height)
        )

    def _order(self, name: str, request: PaintRequest) -> Order:
        """Return what to ask of the painter: the earlier order, if the chart looks the same."""
        fresh, earlier = Order(request, time.monotonic()), self.orders.get(name)
        if earlier is None or fresh.at - earlier.at > _STAND_IN_SECONDS:
            return fresh
        # The cursor finds its place by the picture, which must then have every step.
        if self.cursor is not None or earlier.request._replace(chart=request.chart) != request:
            return fresh
        return (
            earlier
            if looks_alike(earlier.request.chart, request.chart, request.view, request.width)
            else fresh
        )

    def _box(self, name: str, region: Region, request: PaintRequest) -> Box:
        """Return a chart with its picture, or the one that was there until that is painted."""
        picture = self.session.painter.get(self.orders[name].request)
        if picture is not None:
            return Box(region, request, picture)
        # Until the new picture is ready the old one stays, which is calmer than a blank.
        for earlier in self.boxes.values():
            if earlier.region == region:
                return earlier
        return Box(region, request, message("", request.width, request.height))

    def move(self, amount: int) -> None:
        """Move the focus by so many charts, stopping at the first and the last."""
        names, current = self.names(), self.current
        if current is not None:
            self.chosen = names[clamp(names.index(current) + amount, 0, len(names) - 1)]

    def move_page(self, direction: int) -> None:
        self.move(direction * len(self.boxes))

    def move_to_edge(self, direction: int) -> None:
        self.move(direction * len(self.names()))

    def step_back(self) -> bool:
        """Remove the cursor, or else leave the full view. Return whether either was there."""
        if self.session.cursor is not None:
            self.session.cursor = None
            return True
        was_full, self.full = self.full, False
        return was_full

    def click(self, at: Offset) -> None:
        """Put the cursor on the point under the mouse."""
        step = self._point(at)
        if step is not None:
            self.session.cursor = step

    def wheel(self, at: Offset, direction: int) -> None:
        """Zoom in or out around the point under the mouse."""
        step = self._point(at)
        if step is not None and self.chosen is not None:
            extent = self.boxes[self.chosen].request.chart.extent
            self.session.view = self.session.view.zoomed(_WHEEL_ZOOM**direction, step, extent)

    def _point(self, at: Offset) -> int | None:
        """Put the focus on the chart under the mouse, and return the step there."""
        for name, box in self.boxes.items():
            if box.region.contains_point(at):
                self.chosen, self.shows_focus = name, True
                return box.step_at(at.x)
        return None
