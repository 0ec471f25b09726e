"""Where the cursor can go: it stands on real points only."""

import numpy as np

from tsmon.charts.chart import Chart
from tsmon.charts.paint import Picture
from tsmon.health.stats import median
from tsmon.model.history import Series


def nearest(series: Series, step: int) -> int:
    """The index of the point closest to a step."""
    after = min(int(np.searchsorted(series.steps, step)), len(series) - 1)
    before = max(0, after - 1)
    return before if abs(step - series.steps[before]) < abs(series.steps[after] - step) else after


def snap(chart: Chart, step: int) -> int:
    steps = (int(trace.series.steps[nearest(trace.series, step)]) for trace in chart.traces)
    return min(steps, key=lambda found: abs(found - step), default=step)


def next_point(chart: Chart, step: int, direction: int) -> int | None:
    found = []
    for trace in chart.traces:
        steps = trace.series.steps
        index = (
            int(np.searchsorted(steps, step, "right"))
            if direction > 0
            else int(np.searchsorted(steps, step)) - 1
        )
        found += [int(steps[index])] if 0 <= index < len(steps) else []
    return min(found, key=lambda other: abs(other - step), default=None)


def next_column(chart: Chart, picture: Picture | None, step: int, direction: int) -> int | None:
    """A point in the next column that has any."""
    column = picture.column_of(step) if picture else None
    if picture is None or picture.column_steps is None or column is None:
        return next_point(chart, step, direction)
    edge = picture.column_steps[column + 1] - 1 if direction > 0 else picture.column_steps[column]
    found = next_point(chart, int(edge), direction)
    if found is None:  # The last column: go to its very end.
        return max(
            (int(t.series.steps[-1 if direction > 0 else 0]) for t in chart.traces),
            key=lambda s: direction * s,
        )
    column = picture.column_of(found)
    return found if column is None else in_column(chart, picture, column)


def in_column(chart: Chart, picture: Picture, column: int) -> int:
    """Of a column's points the one that stands out most, so that walking over a spike lands on it."""
    assert picture.column_steps is not None
    first, after = picture.column_steps[column : column + 2].tolist()
    for trace in chart.traces:
        start, end = np.searchsorted(trace.series.steps, (first, after)).tolist()
        if start < end:
            values = np.clip(trace.series.values[start:end], -1e300, 1e300)
            return int(trace.series.steps[start + int(np.abs(values - median(values)).argmax())])
    return snap(chart, first)


def extreme(chart: Chart, window: tuple[int, int], direction: int) -> int | None:
    """The step of the highest (1) or lowest (-1) value in view."""
    found = []
    for trace in chart.traces:
        series = trace.series.finite
        start, end = np.searchsorted(series.steps, (window[0], window[1] + 1)).tolist()
        if start < end:
            index = start + int((direction * series.values[start:end]).argmax())
            found.append((direction * series.values[index], int(series.steps[index])))
    return max(found)[1] if found else None
