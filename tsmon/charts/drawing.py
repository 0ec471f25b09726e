"""A chart's traces on its grid: first their lines, then the marks that lie on top."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range
from tsmon.charts.smoothing import is_noisy, smooth
from tsmon.charts.view import SMOOTHINGS, View
from tsmon.model.history import Floats

_LEAST_TO_SMOOTH = 20
# A point is held within this many chart heights of the chart. Its line then still leaves steeply.
_FURTHEST = 10
# A line with too many points to mark them all carries its marker this many times.
_MARKERS_ON_A_LINE = 3


class _Curve(NamedTuple):
    """A trace's line as it was drawn."""

    x: Floats
    heights: Floats
    smoothed: bool = False


class Drawing:
    """`overlay` tells that the traces are of several runs, and not the metrics of one."""

    def __init__(self, grid: Grid, traces: Sequence[Points], view: View, *, overlay: bool) -> None:
        self._grid = grid
        self._traces = traces
        self._smoothing = view.smoothing
        self._overlay = overlay

    def draw(self) -> bool:
        """Draw all traces, and tell whether any was smoothed."""
        order = list(range(len(self._traces)))
        if not self._overlay:
            order.reverse()  # The training curve lies on its evaluations, whose points show anyway.
        curves = {index: self._draw_line(self._traces[index]) for index in order}
        for index, points in enumerate(self._traces):
            self._mark_points(points, curves[index], index)
            self._mark_what_is_off_scale(points, index)
            self._mark_best(points)
        return any(curve.smoothed for curve in curves.values() if curve)

    def _draw_line(self, points: Points) -> _Curve | None:
        grid, x, y = self._grid, points.x, points.y
        missing = np.isnan(y)
        if missing.all():
            return None
        gaps = x[missing]
        if len(gaps):
            x, y = x[~missing], y[~missing]
        heights = np.clip(grid.y_range.share(y), -_FURTHEST, 1 + _FURTHEST)
        curve = _cut_at_edges(x, heights, grid.x_range)
        if self._wants_smoothing(curve):
            if not self._overlay:  # Of several runs, the raw lines would be one blur.
                grid.stroke(curve.x, curve.heights, gaps, "faint", behind=True)
            trend = smooth(curve.x, np.clip(curve.heights, 0, 1), SMOOTHINGS[self._smoothing])
            curve = _Curve(*trend, smoothed=True)
        grid.stroke(curve.x, curve.heights, gaps, points.trace.style)
        return curve

    def _wants_smoothing(self, curve: _Curve) -> bool:
        if self._smoothing == "off" or len(curve.x) < _LEAST_TO_SMOOTH:
            return False
        return self._smoothing != "auto" or is_noisy(curve.heights)

    def _mark_points(self, points: Points, curve: _Curve | None, index: int) -> None:
        """Every point, if they are few. Else just enough to tell the line from the others."""
        grid, trace, count = self._grid, points.trace, len(self._traces)
        x, y = points.x[points.inside], points.y[points.inside]
        if len(x) <= self._most_marked(trace.marker):
            on_scale = (y >= grid.y_range.low) & (y <= grid.y_range.high)
            grid.put(x[on_scale], grid.rows(y[on_scale]), trace.marker or "●", trace.style)
        elif trace.marker and curve and count > 1:
            # Each trace has its own offset, so that markers do not hide each other.
            offset = (index + 1) / (count + 1)
            shares = (np.arange(_MARKERS_ON_A_LINE) + offset) / _MARKERS_ON_A_LINE
            picks = (shares * len(curve.x)).astype(np.int64)
            rows = grid.rows_at_heights(curve.heights[picks])
            grid.put(curve.x[picks], rows, trace.marker, trace.style)

    def _most_marked(self, marker: str) -> int:
        if not marker:
            return 2  # A line through so few points could be overlooked.
        columns_apart = 3 if len(self._traces) < 4 else 6
        return self._grid.width // columns_apart

    def _mark_what_is_off_scale(self, points: Points, index: int) -> None:
        grid, style = self._grid, points.trace.style
        x, y = points.x[points.inside], points.y[points.inside]
        bottom = grid.height - 1
        grid.put(x[y > grid.y_range.high], 0, "↑", f"{style} bold")
        grid.put(x[y < grid.y_range.low], bottom, "↓", f"{style} bold")
        # Values that are not finite go across the middle, where traces take turns on two rows.
        middle = grid.height // 2
        if len(self._traces) > 1 and index % 2 == 0:
            middle = max(0, middle - 1)
        grid.put(x[np.isnan(y)], middle, "×", style if self._overlay else "error")

    def _mark_best(self, points: Points) -> None:
        grid, trace = self._grid, points.trace
        if trace.best is None or len(trace.series) < 2:
            return
        x, y = points.x[points.inside], points.y[points.inside]
        on_scale = (y >= grid.y_range.low) & (y <= grid.y_range.high)
        best = np.flatnonzero(on_scale & (x == points.x_of(trace.best.step)))[:1]
        grid.put(x[best], grid.rows(y[best]), "★", "good")


def _cut_at_edges(x: Floats, heights: Floats, x_range: Range) -> _Curve:
    """Move an end that is out of view along its line to the edge. This writes to `heights`."""
    cut = np.clip(x, x_range.low, x_range.high)
    if len(x) < 2:
        return _Curve(cut, heights)
    for end, neighbour in ((0, 1), (-1, -2)):
        if cut[end] != x[end] and x[neighbour] != x[end]:
            share = min(1, (cut[end] - x[end]) / (x[neighbour] - x[end]))
            heights[end] += (heights[neighbour] - heights[end]) * share
    return _Curve(cut, heights)
