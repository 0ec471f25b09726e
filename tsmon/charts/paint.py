"""Paints a chart's curves, symbols and y labels at one size. The frame and cursor come later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tsmon.charts import bands
from tsmon.charts.chart import Chart
from tsmon.charts.drawing import Drawing, draw_not_finite
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range
from tsmon.charts.scene import Scene, scene_of
from tsmon.charts.ticks import Unit, x_ticks, x_unit
from tsmon.charts.view import View
from tsmon.charts.y_axis import YAxis, y_axis
from tsmon.model.history import Ints
from tsmon.model.report import SYMBOLS
from tsmon.text.lines import BLANK, Line, Span, fit, line
from tsmon.text.numbers import number
from tsmon.text.safe import cells, safe

_NARROWEST = 8
# Most y labels fit in this, so that charts above each other line up.
_LABEL_WIDTH = 4
_COLUMNS_FOR_A_TICK = 7
_SAMPLES_IN_A_COLUMN = 8


class Label(NamedTuple):
    """The text of a tick on the x axis, at its column."""

    column: int
    text: str


@dataclass(frozen=True, eq=False)
class Picture:
    """A painted chart, with what the frame and the cursor need of it. It hashes by identity."""

    lines: list[Line]
    margin: int = 0
    """The width of the y labels. The canvas is to their right, and columns count from its edge."""
    ticks: tuple[Label, ...] = ()
    unit: str = ""
    column_steps: Ints | None = None
    """For each column of the canvas, and one more, the first step that falls in it."""
    log: bool = False
    notes: tuple[str, ...] = ()
    """The words for the frame on its scale and smoothing."""

    def column_of(self, step: int) -> int | None:
        """Return the column of the canvas that a step falls in, or None if it is out of view."""
        if self.column_steps is None or not self.column_steps[0] <= step < self.column_steps[-1]:
            return None
        return int(np.searchsorted(self.column_steps, step, "right")) - 1


def paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    """Return a picture of a chart, `width` by `height` cells large."""
    if width < _NARROWEST or height < 1:
        return Picture([fit(BLANK, width)] * height)
    if not chart.traces:
        return message("not logged", width, height)
    with np.errstate(all="ignore"):  # A log may hold any float.
        return _paint(chart, view, width, height)


def message(text: str, width: int, height: int) -> Picture:
    """Return a picture with only a text in its middle."""
    text = safe(text)
    centred = text.center(width + len(text) - cells(text))  # `center` counts characters.
    lines = [fit(BLANK, width)] * height
    if lines:
        lines[height // 2] = fit(line((centred, "dim")), width)
    return Picture(lines)


def _paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    """Return a chart drawn in text cells: its curves, axis labels, forecasts and NaN marks."""
    scene = scene_of(chart, view)
    view, traces = replace(view, log=scene.log), scene.traces
    rows = height - 1 if height > 1 and _has_not_finite(traces) else height
    scale = _scale(chart, scene, view, width, rows)
    margin = min(max([_LABEL_WIDTH, *map(len, scale.labels.values())]) + 1, width // 2)
    right = _right_labels(scene, rows, width - margin)
    across = width - margin - _width_of(right) - bands.margin_width(chart, view, width, rows)

    grid = Grid(across, rows, scene.x_range, scale.range)
    Drawing(grid, scene, overlay=chart.overlay).draw()
    _flag_events(grid, chart, traces[0])
    lines = _with_y_labels(grid, scale.labels, margin, right)
    lines = bands.beside(lines, chart, view, grid, width)
    if rows < height:
        lines.insert(0, fit(_not_finite_row(grid, traces, margin, overlay=chart.overlay), width))

    unit = x_unit(scene.axis, grid.x_range.high)
    return Picture(
        lines=lines,
        margin=margin,
        ticks=_x_labels(grid, unit),
        unit=unit.name if scene.axis == view.axis else f"{unit.name} (no {view.axis})",
        column_steps=_column_steps(grid, traces, np.array(view.window(chart.extent))),
        log=scene.log,
        notes=scene.notes,
    )


def _has_not_finite(traces: Sequence[Points]) -> bool:
    return any(np.isnan(points.y[points.inside]).any() for points in traces)


def _not_finite_row(grid: Grid, traces: Sequence[Points], margin: int, *, overlay: bool) -> Line:
    """Return the row above the plot that has a cross for each NaN or infinite value."""
    strip = Grid(grid.width, 1, grid.x_range, grid.y_range)
    draw_not_finite(strip, traces, overlay=overlay)
    return _with_y_labels(strip, {0: "NaN"}, margin, {})[0]


def _scale(chart: Chart, scene: Scene, view: View, width: int, rows: int) -> YAxis:
    """Return a y axis that holds the traces and their forecasts."""
    if scene.y_range is None:
        return YAxis(Range(0.0, 1.0), {})
    values = bands.widened(scene.y_range, bands.that_fit(chart, view, width, rows), view)
    return y_axis(values, rows, log=scene.log)


def _right_labels(scene: Scene, rows: int, room: int) -> dict[int, Span]:
    """Return the labels of the scale at the right by row, if a trace needs one and it fits."""
    if scene.right_range is None or rows < 2:
        return {}
    trace = next(points.trace for points in scene.traces if points.trace.is_at_right)
    low, high = (f"{end:.0%}" if trace.is_share else number(end, 3) for end in scene.right_range)
    width = 1 + max(len(low), len(high))
    if room < 2 * width:
        return {}
    return {0: Span(high.rjust(width), trace.style), rows - 1: Span(low.rjust(width), trace.style)}


def _width_of(labels: Mapping[int, Span]) -> int:
    return max((len(label.text) for label in labels.values()), default=0)


def _flag_events(grid: Grid, chart: Chart, points: Points) -> None:
    """Draw an upright line at each finding's onset and at each resume."""
    for step, severity, _ in chart.onsets:
        grid.flag(points.x_of(step), SYMBOLS[severity], severity)
    for step in chart.restarts:
        grid.flag(points.x_of(step), "↻", "note")


def _with_y_labels(
    grid: Grid, labels: Mapping[int, str], margin: int, right: Mapping[int, Span]
) -> list[Line]:
    """Return the grid's lines with the labels of the left and the right scale."""
    fitting = {row: label for row, label in labels.items() if len(label) < margin}
    blank = Span(" " * _width_of(right))
    return [
        (Span(fitting.get(row, "").rjust(margin - 1) + " ", "dim"), *spans, right.get(row, blank))
        for row, spans in enumerate(grid.lines())
    ]


def _x_labels(grid: Grid, unit: Unit) -> tuple[Label, ...]:
    left, right = grid.x_range
    ticks = x_ticks(left, right, max(2, grid.width // _COLUMNS_FOR_A_TICK), unit)
    return tuple(Label(grid.column(tick.position), tick.label) for tick in ticks)


def _column_steps(grid: Grid, traces: Sequence[Points], window: Ints) -> Ints:
    """Return the first step of each column, and the step after the last column.

    There is no way back from x to steps, so evenly spaced steps are tried.
    """
    longest = max(traces, key=lambda points: points.x[-1])
    evenly = np.linspace(window[0], window[1], _SAMPLES_IN_A_COLUMN * grid.width)
    steps = evenly.astype(np.int64)
    firsts = np.searchsorted(grid.columns(longest.to_x(steps)), np.arange(grid.width + 1))
    after_window = window[1] + 1
    return np.append(steps, after_window)[firsts]
