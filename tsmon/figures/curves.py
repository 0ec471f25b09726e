"""Turns a chart into a plot, with the scales, the smoothing and the marks that the screen has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tsmon.charts import bands
from tsmon.charts.chart import STYLES, TOGETHER, Chart, Trace
from tsmon.charts.scale import Points, Range
from tsmon.charts.scene import Scene, scene_of, without_the_start
from tsmon.charts.view import View
from tsmon.figures.axes import padded, progress_axis, share_axis, value_axis
from tsmon.figures.plot import Axis, Layer, LegendEntry, Look, Plot, Symbol
from tsmon.model.history import Floats, Mask
from tsmon.text.numbers import number

_LINE_WIDTH = 1.5
_RAW_WIDTH, _RAW_OPACITY = 0.7, 0.35
_EVENT_WIDTH, _EVENT_DASHES = 1.0, (4.0, 3.0)
_FORECAST_WIDTH, _FORECAST_OPACITY = 4.0, 0.55
# With the colours, these tell lines apart on paper without colour too.
_DASHES: tuple[tuple[float, ...], ...] = ((), (5, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5))
# An evaluation of at most so many points shows each as a dot, and so does any very short curve.
_FEW_EVALUATIONS, _FEW_POINTS = 40, 3
# The share of the x axis that the forecasts get, at its right.
_FORECAST_ROOM = 0.12
# A point is held within this many heights of the plot. Its line then still leaves steeply.
_FURTHEST = 10
_GREY = "note"
_NO_RANGE = Range(0.0, 1.0)


def curve_plot(chart: Chart, view: View) -> Plot:
    """Return the plot of a chart under a view. The chart must have a trace."""
    with np.errstate(all="ignore"):  # A log may hold any float.
        return _Plotter(chart, view).plot()


class _Plotter:
    """Gathers the layers and the legend of one chart."""

    def __init__(self, chart: Chart, view: View) -> None:
        self._chart = chart
        self._scene = scene = scene_of(chart, view)
        self._view = view = replace(view, log=scene.log)
        self._forecasts = bands.bands_of(chart, view)
        room = _FORECAST_ROOM if self._forecasts else 0.0
        self._x_axis = progress_axis(scene.axis, scene.x_range, room)
        self._y_axis = self._left_axis()
        self._right_axis = _right_axis(scene)

    def plot(self) -> Plot:
        """Return the chart as a figure's plot: its axes, lines, marks, legend and notes."""
        traces = self._scene.traces
        in_order = sorted(traces, key=lambda points: points.trace.identity)
        entries = [entry for points in in_order for entry in self._entries(points)]
        smoothed = filter(self._has_raw, traces)
        raw = [self._layer(_faint(points), points, points.y) for points in smoothed]
        marks = [*self._events(), *self._forecast_bars(), *self._stars(), *self._arrows()]
        return Plot(
            self._x_axis,
            self._y_axis,
            layers=[*raw, *map(self._line, traces), *(layer for layer, _ in marks)],
            legend=[*entries, *(entry for _, entry in marks)],
            right_axis=self._right_axis,
            not_finite=list(self._crosses()),
            notes=list(self._notes()),
            is_of_runs=self._chart.overlay,
        )

    def _left_axis(self) -> Axis:
        scene, label = self._scene, self._chart.name
        if label == TOGETHER:
            label = _names(trace for trace in self._chart.traces if not trace.is_at_right)
        if scene.y_range is None:
            return Axis(label, _NO_RANGE, ())
        ends = bands.widened(scene.y_range, self._forecasts, self._view)
        ends = ends if self._view.y_range else padded(ends)
        return value_axis(f"{label}, log scale" if scene.log else label, ends, is_log=scene.log)

    def _layer(self, look: Look, points: Points, y: Floats) -> Layer:
        """Return a layer with a value for each of a trace's points."""
        axis = (points.trace.is_at_right and self._right_axis) or self._y_axis
        heights = np.clip(axis.range.share(y), -_FURTHEST, 1 + _FURTHEST)
        return Layer(look, self._x_axis.range.share(points.x), heights)

    def _line(self, points: Points) -> Layer:
        y = points.y if points.trend is None else points.trend
        return self._layer(_look(points, self._chart), points, y)

    def _has_raw(self, points: Points) -> bool:
        """Return whether a trace's values lie faintly behind its smoothed line."""
        return points.trend is not None and self._scene.shows_raw_data

    def _entries(self, points: Points) -> Iterator[LegendEntry]:
        """Yield what the legend says of a trace's lines."""
        trace, look = points.trace, _look(points, self._chart)
        if self._chart.overlay:
            yield LegendEntry(look, trace.label)
            return
        side = ", right axis" if trace.is_at_right else ""
        smoothed = "" if points.trend is None else ", smoothed"
        yield LegendEntry(look, f"{trace.series.name}{smoothed}{side}")
        if self._has_raw(points):
            yield LegendEntry(_faint(points), "as logged")

    def _events(self) -> Iterator[tuple[Layer, LegendEntry]]:
        """Yield an upright line at each finding's onset and at each resume that is in view."""
        events: list[tuple[int, str, str]] = [
            (onset.step, onset.severity, f"{onset.rule} from step {onset.step}")
            for onset in self._chart.onsets
        ]
        events += [(step, _GREY, "resumed") for step in self._chart.restarts]
        first, last = self._view.window(self._chart.extent)
        for step, style, label in events:
            if first <= step <= last:
                look = Look(style, _EVENT_WIDTH, _EVENT_DASHES)
                x = np.full(2, self._scene.traces[0].x_of(step))
                layer = Layer(look, self._x_axis.range.share(x), np.array([0.0, 1.0]))
                yield layer, LegendEntry(look, label)

    def _forecast_bars(self) -> Iterator[tuple[Layer, LegendEntry]]:
        """Yield an upright bar for each forecast, beside the end of the x axis."""
        look = Look(_GREY, _FORECAST_WIDTH, opacity=_FORECAST_OPACITY)
        entry = LegendEntry(look, "forecast for the end, 80% range")
        for place, (trace, band) in enumerate(self._forecasts):
            across = np.full(2, 1 - _FORECAST_ROOM * (place + 0.5) / (len(self._forecasts) + 1))
            heights = np.clip(self._y_axis.range.share(np.array(band)), -_FURTHEST, _FURTHEST)
            yield Layer(look._replace(style=trace.style), across, heights), entry

    def _stars(self) -> Iterator[tuple[Layer, LegendEntry]]:
        """Yield a star on each best evaluation that is in view."""
        for points in self._scene.traces:
            trace = points.trace
            if trace.best is None or len(trace.series) < 2:
                continue
            look = Look(trace.style, symbol="star")
            y = np.where(points.x == points.x_of(trace.best.step), points.y, np.nan)
            layer = self._layer(look, points, y)
            if _is_inside(layer.heights[points.inside]).any():
                label = f"best {number(trace.best.value)} at step {trace.best.step}"
                yield layer, LegendEntry(look, label)

    def _arrows(self) -> Iterator[tuple[Layer, LegendEntry]]:
        """Yield an arrow at the edge for each value above or below the scale."""
        edges: tuple[tuple[Symbol, int, str], ...] = (("up", 1, "above"), ("down", 0, "below"))
        for points in self._scene.traces:
            whole = self._layer(Look(points.trace.style), points, self._scene.to_mark(points))
            across, heights = whole.across[points.inside], whole.heights[points.inside]
            for symbol, edge, where in edges:
                is_off = without_the_start(heights > 1 if edge else heights < 0)
                if is_off.any():
                    look = Look(points.trace.style, symbol=symbol)
                    layer = Layer(look, across[is_off], np.full(is_off.sum(), float(edge)))
                    yield layer, LegendEntry(look._replace(style=_GREY), f"{where} the scale")

    def _crosses(self) -> Iterator[Layer]:
        """Yield a cross for each NaN or infinite value."""
        for points in self._scene.traces:
            x = points.x[points.inside][np.isnan(points.y[points.inside])]
            if len(x):
                style = points.trace.style if self._chart.overlay else "error"
                across = self._x_axis.range.share(x)
                yield Layer(Look(style, symbol="cross"), across, np.ones(len(x)))

    def _notes(self) -> Iterator[str]:
        """Yield the note that curves are smoothed, on a chart of several runs."""
        smoothed = sum(points.trend is not None for points in self._scene.traces)
        if self._chart.overlay and smoothed:
            which = "" if smoothed == len(self._scene.traces) else "noisy "
            yield f"The {which}curves of {self._chart.name} are smoothed."


def _names(traces: Iterable[Trace]) -> str:
    return ", ".join(trace.series.name for trace in traces)


def _right_axis(scene: Scene) -> Axis | None:
    """Return the second y axis, for the traces on a scale of their own, or None."""
    if scene.right_range is None:
        return None
    traces = [points.trace for points in scene.traces if points.trace.is_at_right]
    axis = share_axis if any(trace.is_share for trace in traces) else value_axis
    return axis(_names(traces), padded(scene.right_range))


def _look(points: Points, chart: Chart) -> Look:
    """Return the look of a trace's line. No two of the first 32 share colour and dashes."""
    trace = points.trace
    most_with_dots = _FEW_EVALUATIONS if trace.is_eval else _FEW_POINTS
    has_dots = points.trend is None and len(points.x) <= most_with_dots
    look = Look(trace.style, _LINE_WIDTH, symbol="dot" if has_dots else None)
    if not chart.overlay and len(chart.traces) <= 1 + has_dots:  # It cannot be mistaken.
        return look
    turn = trace.identity + trace.identity // STYLES
    return look._replace(dashes=_DASHES[turn % len(_DASHES)])


def _faint(points: Points) -> Look:
    return Look(points.trace.style, _RAW_WIDTH, opacity=_RAW_OPACITY)


def _is_inside(shares: Floats) -> Mask:
    return (shares >= 0) & (shares <= 1)
