"""Forecasts, as upright bands in a margin at the right of a chart.

They stand beside the x axis and not on it, which would leave a young run's curve no room.
"""

import math
from collections.abc import Sequence

import numpy as np

from tsmon.charts.chart import Trace
from tsmon.charts.grid import Grid
from tsmon.charts.scale import LARGEST, Range
from tsmon.charts.view import View
from tsmon.text.lines import Line, Span, fit, line

_TITLE = "end"
_SHADE = "░"
# The curves keep at least this many columns, and the title needs a row of its own.
_LEAST_COLUMNS = 24
_LEAST_ROWS = 3


def banded(traces: Sequence[Trace], view: View, width: int, rows: int) -> list[Trace]:
    """Those whose forecast is drawn. A zoomed view is about something else than the end."""
    if view.width is not None or width < _LEAST_COLUMNS + len(traces) or rows < _LEAST_ROWS:
        return []
    return [trace for trace in traces if _range_of(trace, view)]


def margin_width(traces: Sequence[Trace]) -> int:
    return 1 + max(len(_TITLE), len(traces)) if traces else 0


def widened(values: Range, traces: Sequence[Trace], view: View) -> Range:
    """To hold the band of the last trace, which of overlaid runs is the selected one."""
    band = _range_of(traces[-1], view) if traces else None
    return Range(min(values.low, band.low), max(values.high, band.high)) if band else values


def margin_lines(traces: Sequence[Trace], view: View, grid: Grid, *, overlay: bool) -> list[Line]:
    """One for each row of the grid."""
    columns = [_column(trace, view, grid, overlay=overlay) for trace in reversed(traces)]
    if not overlay:
        columns *= len(_TITLE)
    rows: list[Line] = [(Span(" "), *cells) for cells in zip(*columns, strict=True)]
    free = [index for index, row in enumerate(rows) if all(span.text == " " for span in row)]
    if free:
        rows[free[0]] = line((f" {_TITLE}", "dim"))
    return [fit(row, margin_width(traces)) for row in rows]


def _range_of(trace: Trace, view: View) -> Range | None:
    """On the scale of the axis. None if it has no place there."""
    if trace.forecast is None or not all(abs(end) < LARGEST for end in trace.forecast):
        return None
    low, high = trace.forecast
    if not view.log:
        return Range(low, high)
    return Range(math.log10(low), math.log10(high)) if low > 0 else None


def _column(trace: Trace, view: View, grid: Grid, *, overlay: bool) -> list[Span]:
    cells = [Span(" ")] * grid.height
    band = _range_of(trace, view)
    if band is None:
        return cells
    bottom, top = grid.rows(np.array(band)).tolist()
    cells[top : bottom + 1] = [Span(_SHADE, trace.style)] * (bottom + 1 - top)
    if band.low > grid.y_range.high:
        cells[top] = Span("↑", trace.style)
    elif band.high < grid.y_range.low:
        cells[bottom] = Span("↓", trace.style)
    elif overlay:
        # Beside the band and not in it, since a narrow one has a single cell.
        cells[top - 1 if top else min(bottom + 1, grid.height - 1)] = Span(
            trace.marker, trace.style
        )
    return cells
