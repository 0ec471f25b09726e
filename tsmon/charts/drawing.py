"""Draws a scene's traces on its grid: first their lines, then the symbols that lie on top."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.canvas import Cells
from tsmon.charts.chart import KNOT
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range
from tsmon.charts.scene import Scene, without_the_start
from tsmon.charts.smoothing import jitter
from tsmon.model.history import Floats, Mask

# A point is held within this many chart heights of the chart. Its line then still leaves steeply.
_FURTHEST = 10
# Where on its length an overlaid run's line carries its marker, and where one run's metric does.
_MARKERS_ON_A_RUN = np.array([0.3, 0.7])
_MARKERS_ON_A_METRIC = np.array([0.7])
# The markers of a chart's lines are spread over this share of their length.
_MARKER_SPREAD = 0.3
# Evaluations that lie closer than this many columns are not all drawn as knots.
_COLUMNS_FOR_A_KNOT = 4
# A line through so few points could be overlooked.
_TOO_FEW_FOR_A_LINE = 2
# Lines between points that jitter by this share of the height would fill the chart with stripes.
_STRIPING_JITTER = 0.12


class _Curve(NamedTuple):
    """A trace's line as it is drawn."""

    points: Points
    cells: Cells

    @property
    def layer(self) -> tuple[Cells, str]:
        return self.cells, self.points.trace.style


class Drawing:
    """Draws traces on a grid. With `overlay` they are several runs, not one run's metrics."""

    def __init__(self, grid: Grid, scene: Scene, *, overlay: bool) -> None:
        """Keep the grid to draw on and the scene with the traces. `draw` does the work."""
        self._grid = grid
        self._scene = scene
        self._overlay = overlay

    def draw(self) -> None:
        """Draw all traces.

        Where an evaluation runs close to the training curve, that curve keeps the cells, and the
        evaluation shows as knots on it. Taking turns would make one line of two colours.
        """
        curves = [curve for curve in map(self._curve, self._scene.traces) if curve]
        self._grid.weave([curve.layer for curve in curves if curve.points.trace.is_eval])
        self._grid.weave([curve.layer for curve in curves if not curve.points.trace.is_eval])
        for curve in curves:
            self._draw_knots(curve)
            self._draw_arrows(curve.points)
        for index, curve in enumerate(curves):
            self._draw_markers(curve, index / len(curves))
            self._draw_star(curve.points)

    def _heights(self, points: Points, y: Floats) -> Floats:
        """Return where values of a trace lie, from 0 at the bottom to 1 at the top."""
        right = self._scene.right_range
        if points.trace.is_at_right and right:
            return np.clip(right.share(y), 0, 1)
        return np.clip(self._grid.y_range.share(y), -_FURTHEST, 1 + _FURTHEST)

    def _curve(self, points: Points) -> _Curve | None:
        """Return a trace's line, or None if it has no finite value.

        The raw data behind a smoothed line is drawn here.
        """
        if np.isnan(points.y).all():
            return None
        if points.trend is None:
            return _Curve(points, self._line(points, points.y))
        if self._scene.shows_raw_data:
            x, heights = self._on_scale(points)
            is_striped = jitter(heights) > _STRIPING_JITTER
            raw = self._grid.dots(x, heights) if is_striped else self._line(points, points.y)
            self._grid.weave([(raw, "faint")])
        corners = _corners(points.trend)
        thinned = points._replace(x=points.x[corners])
        return _Curve(points, self._line(thinned, points.trend[corners]))

    def _line(self, points: Points, y: Floats) -> Cells:
        """Return the cells of a line through the values `y`, broken where one is NaN."""
        x, missing = points.x, np.isnan(y)
        gaps = x[missing]
        if len(gaps):
            x, y = x[~missing], y[~missing]
        heights = self._heights(points, y)
        return self._grid.line_cells(_cut_at_edges(x, heights, self._grid.x_range), heights, gaps)

    def _has_knots(self, points: Points) -> bool:
        is_short = len(points.x[points.inside]) <= _TOO_FEW_FOR_A_LINE
        return points.trend is None and (points.trace.is_eval or is_short)

    def _draw_knots(self, curve: _Curve) -> None:
        """Thicken a line at its points: at all if they are few, and else at some, evenly apart."""
        if not self._has_knots(curve.points):
            return
        x, heights = self._on_scale(curve.points)
        most = max(_TOO_FEW_FOR_A_LINE, self._grid.width // _COLUMNS_FOR_A_KNOT)
        if len(x) > most // 2 > 1 and not curve.points.trace.marker:
            return  # A line that is alone needs no telling apart, and many knots would roughen it.
        from_the_last = slice(None, None, -max(1, -(-len(x) // most)))
        style = curve.points.trace.style
        self._grid.knots(x[from_the_last], heights[from_the_last], curve.cells, style)

    def _draw_markers(self, curve: _Curve, turn: float) -> None:
        """Put a trace's marker on its line. `turn`, from 0 to 1, keeps it from the others'."""
        trace = curve.points.trace
        if not trace.marker or (trace.marker == KNOT and self._has_knots(curve.points)):
            return
        shares = _MARKERS_ON_A_RUN if self._overlay else _MARKERS_ON_A_METRIC
        self._grid.label(curve.cells, shares + turn * _MARKER_SPREAD, trace.marker, trace.style)

    def _draw_arrows(self, points: Points) -> None:
        """Put an arrow at the edge for each value above or below the scale."""
        y = self._scene.to_mark(points)
        x, heights = points.x[points.inside], self._heights(points, y[points.inside])
        grid, style = self._grid, f"{points.trace.style} bold"
        grid.put(x[without_the_start(heights > 1)], 0, "↑", style)
        grid.put(x[without_the_start(heights < 0)], grid.height - 1, "↓", style)

    def _draw_star(self, points: Points) -> None:
        """Put a star on a trace's best value."""
        grid, trace = self._grid, points.trace
        if trace.best is None or len(trace.series) < 2:
            return
        x, heights = self._on_scale(points)
        best = np.flatnonzero(x == points.x_of(trace.best.step))[:1]
        grid.put(x[best], grid.rows_at_heights(heights[best]), "★", f"{trace.style} bold")

    def _on_scale(self, points: Points) -> tuple[Floats, Floats]:
        """Return the x and the heights of the points that lie within both axes."""
        x, heights = points.x[points.inside], self._heights(points, points.y[points.inside])
        on_scale = (heights >= 0) & (heights <= 1)
        return x[on_scale], heights[on_scale]


def draw_not_finite(strip: Grid, traces: Sequence[Points], *, overlay: bool) -> None:
    """Draw a cross for each NaN or infinite value, in a row that holds nothing else."""
    layers = []
    for points in traces:
        x, y = points.x[points.inside], points.y[points.inside]
        crosses = np.zeros((1, strip.width), dtype=np.uint32)
        crosses[0, strip.columns(x[np.isnan(y)])] = 1
        layers.append((crosses, points.trace.style if overlay else "error"))
    strip.weave(layers, "×")


def _corners(trend: Floats) -> Mask:
    """Return the points that shape a trend's line. A long trend is flat within each of its bins."""
    changes = trend[1:] != trend[:-1]
    corners: Mask = np.append(True, changes) | np.append(changes, True)
    return corners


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
