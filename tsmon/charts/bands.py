"""The forecasts of compared runs, as upright bands in a margin at the right of their chart.

They stand beside the x axis and not on it, which would leave a young run's curve no room.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.chart import Chart, Trace
from tsmon.charts.grid import Grid
from tsmon.charts.scale import LARGEST, Range
from tsmon.charts.view import View
from tsmon.text.lines import Line, Span, fit, line

_TITLE = "end"
_SHADE = "░"
# A smaller picture needs all its room for the curves.
_LEAST_WIDTH = 28
_LEAST_ROWS = 3


class Band(NamedTuple):
    """A trace's forecast, on the scale of the y axis."""

    trace: Trace
    range: Range


def bands_of(chart: Chart, view: View) -> list[Band]:
    """Return the forecasts to draw: none in a chosen range of steps or values."""
    if view.width is not None or view.y_range is not None:
        return []
    return [Band(trace, ends) for trace in chart.traces if (ends := _range_of(trace, view))]


def that_fit(chart: Chart, view: View, width: int, rows: int) -> list[Band]:
    """Return the forecasts to draw in a picture of so many cells: none in a small one."""
    found = bands_of(chart, view)
    fits = width >= _LEAST_WIDTH + 2 * len(found) and rows >= _LEAST_ROWS
    return found if fits else []


def margin_width(chart: Chart, view: View, width: int, rows: int) -> int:
    """Return the columns that the bands take of a picture `width` wide; 0 with no band."""
    shown = that_fit(chart, view, width, rows)
    return 1 + max(len(_TITLE), len(shown)) if shown else 0


def widened(values: Range, shown: Sequence[Band], view: View) -> Range:
    """Return a y range that also holds the forecasts.

    The forecast of a run whose curve is itself off the scale is left out.
    """
    low, high = values
    for trace, band in shown:
        if _ends_within(trace, values, view):
            low, high = min(low, band.low), max(high, band.high)
    return Range(low, high)


def _ends_within(trace: Trace, values: Range, view: View) -> bool:
    """Return whether the last value of a trace lies in a range of the y axis."""
    last = float(np.log10(trace.series.last)) if view.log else trace.series.last
    return values.low <= last <= values.high


def beside(lines: list[Line], chart: Chart, view: View, grid: Grid, width: int) -> list[Line]:
    """Return the grid's lines, each followed by its row of the bands."""
    shown = that_fit(chart, view, width, grid.height)
    if not shown:
        return lines
    columns = [_column(trace, band, grid) for trace, band in reversed(shown)]
    ends: list[Line] = [(Span(" "), *cells) for cells in zip(*columns, strict=True)]
    free = [index for index, end in enumerate(ends) if all(span.text == " " for span in end)]
    if free:
        ends[free[0]] = line((f" {_TITLE}", "dim"))
    room = margin_width(chart, view, width, grid.height)
    return [(*row, *fit(end, room)) for row, end in zip(lines, ends, strict=True)]


def _range_of(trace: Trace, view: View) -> Range | None:
    """Return a trace's forecast on the scale of the axis, or None if it has no place there."""
    if trace.forecast is None or not all(abs(end) < LARGEST for end in trace.forecast):
        return None
    low, high = trace.forecast
    if not view.log:
        return Range(low, high)
    return Range(math.log10(low), math.log10(high)) if low > 0 else None


def _column(trace: Trace, band: Range, grid: Grid) -> list[Span]:
    """Return the cells of one trace's band, from the top row down."""
    cells = [Span(" ")] * grid.height
    bottom, top = grid.rows(np.array(band)).tolist()
    cells[top : bottom + 1] = [Span(_SHADE, trace.style)] * (bottom + 1 - top)
    if band.low > grid.y_range.high:
        cells[top] = Span("↑", trace.style)
    elif band.high < grid.y_range.low:
        cells[bottom] = Span("↓", trace.style)
    else:
        # Beside the band and not in it, since a narrow one has a single cell.
        row = top - 1 if top else min(bottom + 1, grid.height - 1)
        cells[row] = Span(trace.marker, trace.style)
    return cells
