"""The cells inside a chart's axes, and what is drawn on them."""

from typing import NamedTuple

import numpy as np

from tsmon.charts.axes import ToX
from tsmon.charts.canvas import BRAILLE, Cells, draw_line, to_cells
from tsmon.charts.chart import Trace
from tsmon.charts.shape import filled, is_noisy, segments, smooth, to_columns
from tsmon.charts.view import SMOOTHINGS, View
from tsmon.model.history import Floats, Ints
from tsmon.text.lines import Line, Span

_LEAST_TO_SMOOTH = 20


class Points(NamedTuple):
    """A trace's points in view, and one more on each side for the line to run to."""

    trace: Trace
    to_x: ToX
    x: Floats
    y: Floats
    """On the scale of the axis: NaN if not finite, and -inf if a log scale cannot show it."""
    inside: slice


class Grid:
    """The cells of a canvas. Whatever is drawn last owns a cell, so colours never bleed."""

    def __init__(
        self, width: int, height: int, x_range: tuple[float, float], y_range: tuple[float, float]
    ) -> None:
        self.width, self.height = width, height
        self._x, self._y = x_range, y_range
        self._codes: Cells = np.full((height, width), ord(" "), dtype=np.uint32)
        self._owners = np.zeros((height, width), dtype=np.int16)
        self._styles = [""]
        self._lines: dict[int, tuple[Floats, Floats]] = {}

    def dot_column(self, x: Floats) -> Ints:
        share = np.clip((x - self._x[0]) / (self._x[1] - self._x[0]), 0, 1)
        return np.minimum((share * 2 * self.width).astype(np.int64), 2 * self.width - 1)

    def cell_row(self, y: Floats) -> Ints:
        return self.height - 1 - self._dot_row(self._share(y)) // 4

    def _share(self, y: Floats) -> Floats:
        return (y - self._y[0]) / (self._y[1] - self._y[0])

    def _dot_row(self, share: Floats) -> Ints:
        return np.rint(np.clip(share, 0, 1) * (4 * self.height - 1)).astype(np.int64)

    def curve(self, points: Points, view: View, overlay: bool) -> bool:
        """Draw a trace, and tell whether it was smoothed."""
        known = ~np.isnan(points.y)
        if not known.any():
            return False
        x, y = (points.x, points.y) if known.all() else (points.x[known], points.y[known])
        x, heights = self._cut_at_edges(x, np.clip(self._share(y), -10, 11))
        gaps = points.x[~known]
        reach = SMOOTHINGS[view.smoothing] if view.smoothing != "auto" or is_noisy(heights) else 0
        smoothed = reach > 0 and len(x) >= _LEAST_TO_SMOOTH
        trend = smooth(x, np.clip(heights, 0, 1), reach) if smoothed else (x, heights)
        if smoothed and not overlay:
            self._stroke(x, heights, gaps, "faint")
        self._stroke(*trend, gaps, points.trace.style)
        self._lines[id(points)] = trend
        return smoothed

    def _cut_at_edges(self, x: Floats, heights: Floats) -> tuple[Floats, Floats]:
        cut = np.clip(x, *self._x)
        for end, inner in ((0, 1), (-1, -2)):
            if len(x) > 1 and cut[end] != x[end] and x[inner] != x[end]:
                heights[end] += (heights[inner] - heights[end]) * min(
                    1, (cut[end] - x[end]) / (x[inner] - x[end])
                )
        return cut, heights

    def _stroke(self, x: Floats, heights: Floats, gaps: Floats, style: str) -> None:
        columns = to_columns(self.dot_column(x), self._dot_row(heights), x, gaps)
        cells = to_cells(filled(columns, (4 * self.height, 2 * self.width)))
        places, rows, joined = segments(columns)
        if len(places):
            cells |= draw_line(places, rows, joined, self.width, self.height)
        drawn = cells > 0
        if style == "faint":  # It must not hide another trace's line.
            drawn &= self._owners == 0
        self._codes[drawn], self._owners[drawn] = cells[drawn] + BRAILLE, self._owner(style)

    def mark(self, points: Points, index: int, count: int, overlay: bool) -> None:
        trace = points.trace
        x, y = points.x[points.inside], points.y[points.inside]
        shown = (y >= self._y[0]) & (y <= self._y[1])
        if len(x) <= (self.width // (3 if count < 4 else 6) if trace.marker else 2):
            self._put(x[shown], self.cell_row(y[shown]), trace.marker or "●", trace.style)
        elif trace.marker and count > 1 and id(points) in self._lines:
            along, heights = self._lines[id(points)]
            picks = ((np.arange(3) + (index + 1) / (count + 1)) / 3 * len(along)).astype(np.int64)
            self._put(
                along[picks],
                self.height - 1 - self._dot_row(heights[picks]) // 4,
                trace.marker,
                trace.style,
            )
        self._put(x[y > self._y[1]], 0, "↑", f"{trace.style} bold")
        self._put(x[y < self._y[0]], self.height - 1, "↓", f"{trace.style} bold")
        self._put(
            x[np.isnan(y)],
            min(self.height - 1, self.height // 2 + index % 2 - (count > 1)),
            "×",
            trace.style if overlay else "error",
        )
        if trace.best and len(trace.series) > 1:
            at = points.to_x(np.array([trace.best.step]))
            here = np.flatnonzero((x == at[0]) & shown)[:1]
            self._put(x[here], self.cell_row(y[here]), "★", "good")

    def onset(self, x: float, symbol: str, style: str) -> None:
        if self._x[0] <= x <= self._x[1]:
            column = int(self.dot_column(np.array([x]))[0]) // 2
            free = np.flatnonzero(self._owners[:, column] == 0)
            self._codes[free, column], self._owners[free, column] = ord("┊"), self._owner(style)
            self._codes[free[:1], column] = ord(symbol)

    def _put(self, x: Floats, rows: Ints | int, char: str, style: str) -> None:
        if len(x):
            columns = self.dot_column(x) // 2
            self._codes[rows, columns], self._owners[rows, columns] = ord(char), self._owner(style)

    def _owner(self, style: str) -> int:
        if style not in self._styles:
            self._styles.append(style)
        return self._styles.index(style)

    def lines(self) -> list[Line]:
        text = self._codes.astype("<u4").tobytes().decode("utf-32-le")
        # A blank takes the style of what is before it, which makes far fewer spans to send.
        latest = np.maximum.accumulate(np.where(self._owners > 0, np.arange(self.width), 0), axis=1)
        owners = np.take_along_axis(self._owners, latest, axis=1)
        starts = np.flatnonzero(np.diff(owners, axis=1, prepend=-1)).tolist()
        rows: list[list[Span]] = [[] for _ in range(self.height)]
        for start, end, owner in zip(
            starts, [*starts[1:], len(text)], owners.take(starts).tolist(), strict=True
        ):
            rows[start // self.width].append(Span(text[start:end], self._styles[owner]))
        return [tuple(row) for row in rows]
