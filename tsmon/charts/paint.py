"""A chart's curves, marks and y labels at one size. The frame and the cursor are laid over the result."""

from typing import NamedTuple

import numpy as np

from tsmon.charts.axes import ToX, x_mapping, x_ticks, y_ticks
from tsmon.charts.chart import Chart, Trace
from tsmon.charts.grid import Grid, Points
from tsmon.charts.shape import value_range
from tsmon.charts.view import View
from tsmon.model.history import Floats, Ints
from tsmon.model.verdict import SYMBOLS
from tsmon.text.lines import Line, Span, fit, line

_LARGEST = 1e300
_LABEL_WIDTH = 4


class Picture(NamedTuple):
    lines: list[Line]
    margin: int = 0
    """The width of the y labels."""
    ticks: tuple[tuple[int, str], ...] = ()
    unit: str = ""
    column_steps: Ints | None = None
    """For each column of the canvas, and one more, the first step that falls in it."""
    smoothed: bool = False

    def column_of(self, step: int) -> int | None:
        if self.column_steps is None or not self.column_steps[0] <= step < self.column_steps[-1]:
            return None
        return int(np.searchsorted(self.column_steps, step, "right")) - 1


def paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    if width < 8 or height < 1:
        return Picture([fit((), max(width, 0))] * max(height, 0))
    with np.errstate(all="ignore"):
        return _paint(chart, view, width, height)


def _paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    window = np.array(view.window(chart.extent))
    mappings = [x_mapping(trace, view.axis) for trace in chart.traces]
    axis = view.axis if all(mappings) else "step"
    mappings = mappings if axis == view.axis else [x_mapping(trace, axis) for trace in chart.traces]
    points = [
        _visible(trace, to_x, window, view.log)
        for trace, to_x in zip(chart.traces, mappings, strict=True)
        if to_x
    ]
    if not points:
        return message("not logged", width, height)
    ends = np.array([one.to_x(window) for one in points])
    left, right = float(ends[:, 0].min()), float(ends[:, 1].max())
    right = max(right, left + max(1e-6, left * 1e-9))
    ranges = [value_range(values, view.clip) for one in points if len(values := _to_scale_by(one))]
    low, high = (
        _padded(min(r[0] for r in ranges), max(r[1] for r in ranges), view.log)
        if ranges
        else (0.0, 1.0)
    )
    ticks = y_ticks(low, high, height, view.log) if ranges else []
    margin = min(max([_LABEL_WIDTH, *(len(text) for _, text in ticks)]) + 1, width // 2)
    grid = Grid(width - margin, height, (left, right), (low, high))

    # The training curve lies on top of its evaluations, whose points show anyway.
    smoothed = [
        grid.curve(one, view, chart.overlay) for one in (points if chart.overlay else points[::-1])
    ]
    for index, one in enumerate(points):
        grid.mark(one, index, len(points), chart.overlay)
    for step, severity in chart.onsets:
        grid.onset(float(points[0].to_x(np.array([step]))[0]), SYMBOLS[severity], severity)
    labels = {
        int(grid.cell_row(np.array([value]))[0]): text
        for value, text in ticks
        if len(text) < margin
    }
    lines = [
        (Span(labels.get(row, "").rjust(margin - 1) + " ", "dim"), *spans)
        for row, spans in enumerate(grid.lines())
    ]
    positions, unit = x_ticks(left, right, max(2, grid.width // 7), axis)
    columns = tuple((int(grid.dot_column(np.array([x]))[0]) // 2, text) for x, text in positions)
    unit += "" if axis == view.axis else f" (no {view.axis})"
    return Picture(lines, margin, columns, unit, _column_steps(points, window, grid), any(smoothed))


def message(text: str, width: int, height: int) -> Picture:
    return Picture(
        [
            fit(line((text.center(width), "dim")) if row == height // 2 else (), width)
            for row in range(height)
        ]
    )


def _visible(trace: Trace, to_x: ToX, window: Ints, log: bool) -> Points:
    steps, values = trace.series.steps, trace.series.values
    if (steps[1:] < steps[:-1]).any():
        order = np.argsort(steps, kind="stable")
        steps, values = steps[order], values[order]
    first, end = np.searchsorted(steps, (window[0], window[1] + 1)).tolist()
    start = max(0, first - 1)
    steps, values = steps[start : end + 1], values[start : end + 1]
    y = np.clip(values, -_LARGEST, _LARGEST)
    y[np.isinf(values)] = np.nan
    if log:
        y = np.where(y <= 0, -np.inf, np.log10(np.maximum(y, 1 / _LARGEST)))
    return Points(trace, to_x, to_x(steps), y, slice(first - start, end - start))


def _to_scale_by(points: Points) -> Floats:
    """The values in view; or, if the line only passes through, those that it runs between."""
    y = points.y[points.inside]
    y = points.y if not len(y) and len(points.y) > 1 else y
    return y if (finite := np.isfinite(y)).all() else y[finite]


def _padded(low: float, high: float, log: bool) -> tuple[float, float]:
    size = max(abs(low), abs(high), 1 if log else 0)
    if high - low <= max(size * 1e-12, 1 / _LARGEST):
        room = 0.3 if log else size / 2 if size > 1 / _LARGEST else 1.0
        return (low, low + room) if low == 0 and not log else (low - room, high + room)
    # An axis that nearly reaches 0 reads better from 0.
    return (0.0 if not log and 0 < low < high / 8 else low), high


def _column_steps(points: list[Points], window: Ints, grid: Grid) -> Ints:
    longest = max(points, key=lambda one: one.x[-1])
    samples = np.unique(np.linspace(window[0], window[1], 8 * grid.width).astype(np.int64))
    first = np.searchsorted(grid.dot_column(longest.to_x(samples)) // 2, np.arange(grid.width))
    return np.append(np.append(samples, window[1] + 1)[first], window[1] + 1)
