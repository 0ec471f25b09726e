"""Where the cursor can go: it stands on real points only. A direction is 1 or -1."""

import numpy as np

from tsmon.charts.chart import Chart
from tsmon.charts.paint import Picture
from tsmon.charts.scale import LARGEST
from tsmon.health.stats import median
from tsmon.model.history import Series


def nearest(series: Series, step: int) -> int:
    """Return the index of the point closest to a step."""
    after = min(int(np.searchsorted(series.steps, step)), len(series) - 1)
    before = max(0, after - 1)
    if abs(step - series.steps[before]) < abs(series.steps[after] - step):
        return before
    return after


def snap(chart: Chart, step: int) -> int:
    """Return the closest step at which any trace has a point."""
    steps = (int(trace.series.steps[nearest(trace.series, step)]) for trace in chart.traces)
    return min(steps, key=lambda found: abs(found - step), default=step)


def next_point(chart: Chart, step: int, direction: int) -> int | None:
    """Return the step of the next point of any trace in a direction, or None at the end."""
    found = []
    for trace in chart.traces:
        steps = trace.series.steps
        if direction > 0:
            index = int(np.searchsorted(steps, step, "right"))
        else:
            index = int(np.searchsorted(steps, step, "left")) - 1
        if 0 <= index < len(steps):
            found.append(int(steps[index]))
    return min(found, key=lambda candidate: abs(candidate - step), default=None)


def next_column(chart: Chart, picture: Picture | None, step: int, direction: int) -> int | None:
    """Return the step of a point in the next column that has any, or None at the end."""
    if picture is None or picture.column_steps is None:
        return next_point(chart, step, direction)
    column = picture.column_of(step)
    if column is None:
        return next_point(chart, step, direction)
    first, after = picture.column_steps[column : column + 2].tolist()
    edge = after - 1 if direction > 0 else first
    found = next_point(chart, edge, direction)
    if found is None:  # This is the last column.
        return _very_end(chart, direction)
    found_column = picture.column_of(found)
    if found_column is None:  # It is out of view.
        return found
    return in_column(chart, picture, found_column)


def _very_end(chart: Chart, direction: int) -> int:
    """Return the last (1) or the first (-1) step at which any trace has a point."""
    if direction > 0:
        return max(int(trace.series.steps[-1]) for trace in chart.traces)
    return min(int(trace.series.steps[0]) for trace in chart.traces)


def in_column(chart: Chart, picture: Picture, column: int) -> int:
    """Return the step of a column's most unusual point, so that the cursor lands on spikes."""
    assert picture.column_steps is not None
    first, after = picture.column_steps[column : column + 2].tolist()
    for trace in chart.traces:
        start, end = np.searchsorted(trace.series.steps, (first, after)).tolist()
        if start < end:
            values = np.clip(trace.series.values[start:end], -LARGEST, LARGEST)
            furthest = int(np.abs(values - median(values)).argmax())
            return int(trace.series.steps[start + furthest])
    return snap(chart, first)


def extreme(chart: Chart, window: tuple[int, int], direction: int) -> int | None:
    """Return the step of the highest (1) or lowest (-1) value in view."""
    left, right = window
    peaks = []
    for trace in chart.traces:
        series = trace.series.finite
        start, end = np.searchsorted(series.steps, (left, right + 1)).tolist()
        if start < end:
            signed = direction * series.values[start:end]
            index = int(signed.argmax())
            peaks.append((signed[index], int(series.steps[start + index])))
    if not peaks:
        return None
    _, step = max(peaks)
    return step
