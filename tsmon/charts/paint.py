"""Paints a chart's curves, symbols and y labels at one size. The frame and cursor come later."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts import bands
from tsmon.charts.axes import ToX, by_step, x_mapping
from tsmon.charts.chart import Chart
from tsmon.charts.drawing import Drawing, draw_not_finite
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range, points_in_view, x_range, y_range
from tsmon.charts.ticks import Unit, x_ticks, x_unit
from tsmon.charts.view import View
from tsmon.charts.y_axis import YAxis, y_axis
from tsmon.model.history import Ints
from tsmon.model.report import SYMBOLS
from tsmon.text.lines import BLANK, Line, Span, fit, line
from tsmon.text.safe import cells, safe

_NARROWEST = 8
# Most y labels fit in this, so that charts above each other line up.
_LABEL_WIDTH = 4
_SHARE_MARGIN = len(" 100%")
_COLUMNS_FOR_A_TICK = 7
_SAMPLES_IN_A_COLUMN = 8


class Label(NamedTuple):
    """The text of a tick on the x axis, at its column."""

    column: int
    text: str


class Picture(NamedTuple):
    """A painted chart, with what the frame and the cursor need to know of it."""

    lines: list[Line]
    margin: int = 0
    """The width of the y labels. The canvas is to their right, and columns count from its edge."""
    ticks: tuple[Label, ...] = ()
    unit: str = ""
    column_steps: Ints | None = None
    """For each column of the canvas, and one more, the first step that falls in it."""
    smoothed: bool = False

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
    window = np.array(view.window(chart.extent))
    axis, traces = _along_one_axis(chart, view, window)
    rows = height - 1 if height > 1 and _has_not_finite(traces) else height
    scale = _scale(chart, traces, view, width, rows)
    margin = min(max([_LABEL_WIDTH, *map(len, scale.labels.values())]) + 1, width // 2)
    right = _share_labels(traces, rows, width - margin)
    across = width - margin - (_SHARE_MARGIN if right else 0)
    across -= bands.margin_width(chart, view, width, rows)

    grid = Grid(across, rows, x_range(traces, window), scale.range)
    traces = [_on_scale(points, scale.range) for points in traces]
    smoothed = Drawing(grid, traces, view, overlay=chart.overlay).draw()
    _flag_events(grid, chart, traces[0])
    lines = _with_y_labels(grid, scale.labels, margin, right)
    lines = bands.beside(lines, chart, view, grid, width)
    if rows < height:
        lines.insert(0, fit(_not_finite_row(grid, traces, margin, overlay=chart.overlay), width))

    unit = x_unit(axis, grid.x_range.high)
    return Picture(
        lines=lines,
        margin=margin,
        ticks=_x_labels(grid, unit),
        unit=unit.name if axis == view.axis else f"{unit.name} (no {view.axis})",
        column_steps=_column_steps(grid, traces, window),
        smoothed=smoothed,
    )


def _has_not_finite(traces: Sequence[Points]) -> bool:
    return any(np.isnan(points.y[points.inside]).any() for points in traces)


def _not_finite_row(grid: Grid, traces: Sequence[Points], margin: int, *, overlay: bool) -> Line:
    """Return the row above the plot that has a cross for each NaN or infinite value."""
    strip = Grid(grid.width, 1, grid.x_range, grid.y_range)
    draw_not_finite(strip, traces, overlay=overlay)
    return _with_y_labels(strip, {0: "NaN"}, margin, {})[0]


def _scale(chart: Chart, traces: Sequence[Points], view: View, width: int, rows: int) -> YAxis:
    """Return a y axis that holds the traces and their forecasts."""
    values = y_range(traces, view, overlay=chart.overlay)
    if values is None:
        return YAxis(Range(0.0, 1.0), {})
    return y_axis(bands.widened(values, chart, view, width, rows), rows, log=view.log)


def _share_labels(traces: Sequence[Points], rows: int, room: int) -> dict[int, Span]:
    """Return the labels of the scale at the right by row, if a trace needs one and it fits."""
    share = next((points.trace for points in traces if points.trace.is_share), None)
    if share is None or rows < 2 or room < 2 * _SHARE_MARGIN:
        return {}
    return {0: Span(" 100%", share.style), rows - 1: Span("   0%", share.style)}


def _on_scale(points: Points, scale: Range) -> Points:
    """Stretch the points of a share over the whole y range, and leave other points as they are."""
    if not points.trace.is_share:
        return points
    heights = scale.low + np.clip(points.y, 0, 1) * (scale.high - scale.low)
    return points._replace(y=np.clip(heights, scale.low, scale.high))


def _flag_events(grid: Grid, chart: Chart, points: Points) -> None:
    """Draw an upright line at each finding's onset and at each resume."""
    for step, severity in chart.onsets:
        grid.flag(points.x_of(step), SYMBOLS[severity], severity)
    for step in chart.restarts:
        grid.flag(points.x_of(step), "↻", "note")


def _along_one_axis(chart: Chart, view: View, window: Ints) -> tuple[str, list[Points]]:
    """Return the x axis to use, and each trace's points on it.

    That is the view's axis if every trace has logged its unit, and else the step.
    """
    axis = view.axis
    found = [x_mapping(trace, axis) for trace in chart.traces]
    mappings: list[ToX] = [to_x for to_x in found if to_x]
    if len(mappings) < len(chart.traces):
        axis, mappings = "step", [by_step] * len(chart.traces)
    return axis, [
        points_in_view(trace, to_x, window, log=view.log and not trace.is_share)
        for trace, to_x in zip(chart.traces, mappings, strict=True)
    ]


def _with_y_labels(
    grid: Grid, labels: Mapping[int, str], margin: int, right: Mapping[int, Span]
) -> list[Line]:
    """Return the grid's lines with the labels of the left and the right scale."""
    fitting = {row: label for row, label in labels.items() if len(label) < margin}
    blank = Span(" " * _SHARE_MARGIN if right else "")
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
