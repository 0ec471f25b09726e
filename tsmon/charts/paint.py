"""A chart's curves, marks and y labels at one size. The frame and cursor are laid over this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.axes import ToX, by_step, x_mapping
from tsmon.charts.chart import Chart
from tsmon.charts.drawing import Drawing
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Points, Range, points_in_view, x_range, y_range
from tsmon.charts.ticks import Tick, x_ticks, x_unit, y_ticks
from tsmon.charts.view import View
from tsmon.model.history import Ints
from tsmon.model.verdict import SYMBOLS
from tsmon.text.lines import BLANK, Line, Span, fit, line
from tsmon.text.safe import cells, safe

_NARROWEST = 8
# Most y labels fit in this, so that charts above each other line up.
_LABEL_WIDTH = 4
_COLUMNS_FOR_A_TICK = 7
_SAMPLES_IN_A_COLUMN = 8


class Label(NamedTuple):
    column: int
    text: str


class Picture(NamedTuple):
    lines: list[Line]
    margin: int = 0
    """The width of the y labels. The canvas is to their right, and columns count from its edge."""
    ticks: tuple[Label, ...] = ()
    unit: str = ""
    column_steps: Ints | None = None
    """For each column of the canvas, and one more, the first step that falls in it."""
    smoothed: bool = False

    def column_of(self, step: int) -> int | None:
        if self.column_steps is None or not self.column_steps[0] <= step < self.column_steps[-1]:
            return None
        return int(np.searchsorted(self.column_steps, step, "right")) - 1


def paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    if width < _NARROWEST or height < 1:
        return Picture([fit(BLANK, width)] * height)
    if not chart.traces:
        return message("not logged", width, height)
    with np.errstate(all="ignore"):  # A log may hold any float.
        return _paint(chart, view, width, height)


def message(text: str, width: int, height: int) -> Picture:
    """A picture with only a text in its middle."""
    text = safe(text)
    centred = text.center(width + len(text) - cells(text))  # `center` counts characters.
    lines = [fit(BLANK, width)] * height
    if lines:
        lines[height // 2] = fit(line((centred, "dim")), width)
    return Picture(lines)


def _paint(chart: Chart, view: View, width: int, height: int) -> Picture:
    window = np.array(view.window(chart.extent))
    axis, traces = _along_one_axis(chart, view, window)
    scale = y_range(traces, view)
    ticks = y_ticks(scale.low, scale.high, height, log=view.log) if scale else []
    label_width = max([_LABEL_WIDTH, *(len(tick.label) for tick in ticks)])
    margin = min(label_width + 1, width // 2)

    grid = Grid(width - margin, height, x_range(traces, window), scale or Range(0.0, 1.0))
    smoothed = Drawing(grid, traces, view, overlay=chart.overlay).draw()
    for step, severity in chart.onsets:
        grid.flag(traces[0].x_of(step), SYMBOLS[severity], severity)

    labels, unit = _x_labels(grid, axis)
    return Picture(
        lines=_with_y_labels(grid, ticks, margin),
        margin=margin,
        ticks=labels,
        unit=unit if axis == view.axis else f"{unit} (no {view.axis})",
        column_steps=_column_steps(grid, traces, window),
        smoothed=smoothed,
    )


def _along_one_axis(chart: Chart, view: View, window: Ints) -> tuple[str, list[Points]]:
    """The view's x axis if every trace has logged what it needs, else steps; and the points."""
    axis = view.axis
    found = [x_mapping(trace, axis) for trace in chart.traces]
    mappings: list[ToX] = [to_x for to_x in found if to_x]
    if len(mappings) < len(chart.traces):
        axis, mappings = "step", [by_step] * len(chart.traces)
    return axis, [
        points_in_view(trace, to_x, window, log=view.log)
        for trace, to_x in zip(chart.traces, mappings, strict=True)
    ]


def _with_y_labels(grid: Grid, ticks: Sequence[Tick], margin: int) -> list[Line]:
    labels = {grid.row(tick.position): tick.label for tick in ticks if len(tick.label) < margin}
    return [
        (Span(labels.get(row, "").rjust(margin - 1) + " ", "dim"), *spans)
        for row, spans in enumerate(grid.lines())
    ]


def _x_labels(grid: Grid, axis: str) -> tuple[tuple[Label, ...], str]:
    """The labels, and the name of their unit."""
    left, right = grid.x_range
    unit = x_unit(axis, right)
    ticks = x_ticks(left, right, max(2, grid.width // _COLUMNS_FOR_A_TICK), unit)
    return tuple(Label(grid.column(tick.position), tick.label) for tick in ticks), unit.name


def _column_steps(grid: Grid, traces: Sequence[Points], window: Ints) -> Ints:
    """There is no way back from x to steps, so evenly spaced steps are tried."""
    longest = max(traces, key=lambda points: points.x[-1])
    evenly = np.linspace(window[0], window[1], _SAMPLES_IN_A_COLUMN * grid.width)
    steps = np.unique(evenly.astype(np.int64))
    firsts = np.searchsorted(grid.columns(longest.to_x(steps)), np.arange(grid.width + 1))
    after_window = window[1] + 1
    return np.append(steps, after_window)[firsts]
