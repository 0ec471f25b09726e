"""Draws a chart's traces on its grid: first their lines, then the symbols that lie on top."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.canvas import Cells
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range
from tsmon.charts.smoothing import is_noisy, smooth
from tsmon.charts.view import SMOOTHINGS, View
from tsmon.model.history import Floats

_LEAST_TO_SMOOTH = 20
# A point is held within this many chart heights of the chart. Its line then still leaves steeply.
_FURTHEST = 10
_MARKERS_ON_A_LINE = 3
# Points that lie closer than this many columns are not marked one by one.
_COLUMNS_FOR_A_POINT = 3
# A line through so few points could be overlooked.
_TOO_FEW_FOR_A_LINE = 2
# Of more lines than this, the raw data behind the smoothed ones would be one blur.
_MOST_WITH_RAW_DATA = 1


class _Curve(NamedTuple):
    """A trace's line as it was drawn."""

    x: Floats
    heights: Floats
    cells: Cells
    smoothed: bool = False


class Drawing:
    """Draws traces on a grid.

    With `overlay` they are of several runs, and not one run's metrics.
    """

    def __init__(self, grid: Grid, traces: Sequence[Points], view: View, *, overlay: bool) -> None:
        self._grid = grid
        self._traces = traces
        self._smoothing = view.smoothing
        self._overlay = overlay
        lines = [points for points in traces if not points.trace.is_eval]
        self._shows_raw_data = not overlay and len(lines) <= _MOST_WITH_RAW_DATA

    def draw(self) -> bool:
        """Draw all traces, and tell whether any was smoothed."""
        traced = [(points, self._curve(points)) for points in self._traces]
        drawn = [(points, curve) for points, curve in traced if curve]
        self._grid.weave([(curve.cells, points.trace.style) for points, curve in drawn])
        for points, curve in drawn:
            self._draw_knots(points, curve)
        self._draw_arrows()
        for index, (points, curve) in enumerate(drawn):
            self._draw_markers(points, curve, index)
            self._draw_star(points)
        return any(curve.smoothed for _, curve in drawn)

    def _curve(self, points: Points) -> _Curve | None:
        """Return a trace's line, smoothed if need be, or None if it has no finite value.

        The raw data behind a smoothed line is drawn here.
        """
        grid, x, y = self._grid, points.x, points.y
        missing = np.isnan(y)
        if missing.all():
            return None
        gaps = x[missing]
        if len(gaps):
            x, y = x[~missing], y[~missing]
        heights = np.clip(grid.y_range.share(y), -_FURTHEST, 1 + _FURTHEST)
        x = _cut_at_edges(x, heights, grid.x_range)
        if not self._wants_smoothing(points, heights):
            return _Curve(x, heights, grid.line_cells(x, heights, gaps))
        if self._shows_raw_data:
            grid.stroke(x, heights, gaps, "faint", behind=True)
        x, trend = smooth(x, np.clip(heights, 0, 1), SMOOTHINGS[self._smoothing])
        return _Curve(x, trend, grid.line_cells(x, trend, gaps), smoothed=True)

    def _wants_smoothing(self, points: Points, heights: Floats) -> bool:
        if self._smoothing == "off" or len(heights) < _LEAST_TO_SMOOTH:
            return False
        if self._smoothing != "auto":
            return True
        return not self._shows_points(points) and is_noisy(heights)

    def _shows_points(self, points: Points) -> bool:
        """Whether a trace has so few points in view that each is drawn as a knot."""
        count = len(points.x[points.inside])
        if points.trace.is_eval:
            return count <= self._grid.width // _COLUMNS_FOR_A_POINT
        return count <= _TOO_FEW_FOR_A_LINE

    def _draw_knots(self, points: Points, curve: _Curve) -> None:
        """Thicken a line at its points, if they are few.

        Dots are used, since a character could only stand in the middle of a cell, off the line.
        """
        if self._shows_points(points) and not curve.smoothed:
            x, y = self._on_scale(points)
            self._grid.knots(x, self._grid.y_range.share(y), curve.cells, points.trace.style)

    def _draw_markers(self, points: Points, curve: _Curve, index: int) -> None:
        """Put a trace's marker on its line a few times, unless the line is plain without it."""
        trace, count = points.trace, len(self._traces)
        has_knots = self._shows_points(points) and not curve.smoothed
        is_plain = count == 1 or (count == 2 and has_knots)
        if not trace.marker or (is_plain and not self._overlay):
            return
        # Each trace has its own offset, so that markers do not hide each other.
        shares = (np.arange(_MARKERS_ON_A_LINE) + (index + 1) / (count + 1)) / _MARKERS_ON_A_LINE
        self._grid.label(curve.cells, shares, trace.marker, trace.style)

    def _draw_arrows(self) -> None:
        """Put an arrow at the edge for each value above or below the scale."""
        grid = self._grid
        for points in self._traces:
            x, y = points.x[points.inside], points.y[points.inside]
            style = f"{points.trace.style} bold"
            grid.put(x[y > grid.y_range.high], 0, "↑", style)
            grid.put(x[y < grid.y_range.low], grid.height - 1, "↓", style)

    def _draw_star(self, points: Points) -> None:
        """Put a star on a trace's best value."""
        grid, trace = self._grid, points.trace
        if trace.best is None or len(trace.series) < 2:
            return
        x, y = self._on_scale(points)
        best = np.flatnonzero(x == points.x_of(trace.best.step))[:1]
        grid.put(x[best], grid.rows(y[best]), "★", f"{trace.style} bold")

    def _on_scale(self, points: Points) -> tuple[Floats, Floats]:
        """Return the x and y of the points that lie within both axes."""
        x, y = points.x[points.inside], points.y[points.inside]
        on_scale = (y >= self._grid.y_range.low) & (y <= self._grid.y_range.high)
        return x[on_scale], y[on_scale]


def draw_not_finite(strip: Grid, traces: Sequence[Points], *, overlay: bool) -> None:
    """Draw a cross for each NaN or infinite value, in a row that holds nothing else."""
    layers = []
    for points in traces:
        x, y = points.x[points.inside], points.y[points.inside]
        crosses = np.zeros((1, strip.width), dtype=np.uint32)
        crosses[0, strip.columns(x[np.isnan(y)])] = 1
        layers.append((crosses, points.trace.style if overlay else "error"))
    strip.weave(layers, "×")


def _cut_at_edges(x: Floats, heights: Floats, x_range: Range) -> Floats:
    """Return x with each end that is out of view moved along its line to the edge.

    The same ends of `heights` are changed in place.
    """
    cut = np.clip(x, x_range.low, x_range.high)
    if len(x) < 2:
        return cut
    for end, neighbour in ((0, 1), (-1, -2)):
        if cut[end] != x[end] and x[neighbour] != x[end]:
            share = min(1, (cut[end] - x[end]) / (x[neighbour] - x[end]))
            heights[end] += (heights[neighbour] - heights[end]) * share
    return cut
