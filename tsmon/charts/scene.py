"""Decides what a chart shows under a view: its points, its scales and its smoothed lines.

Nothing here depends on a size or on a terminal, so any kind of picture can be drawn from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts import scale
from tsmon.charts.axes import ToX, by_step, x_mapping
from tsmon.charts.chart import Chart
from tsmon.charts.scale import LARGEST, Points, Range
from tsmon.charts.smoothing import jitter, middle_of, trend
from tsmon.charts.view import View
from tsmon.model import level
from tsmon.model.history import Floats, Ints, Mask
from tsmon.model.metrics import Role, is_a_reward, meaning
from tsmon.text.numbers import number

_LEAST_TO_SMOOTH = 20
# A jitter of this share of the chart's height is about a dot.
_VISIBLE_JITTER = 0.018
# Among several lines, less is enough to tangle them.
_VISIBLE_JITTER_AMONG_OTHERS = 0.004
# A metric whose level is just its last value is smoothed only if the scale magnifies it this much.
_JITTER_OF_A_STEADY_METRIC = 0.04
# A spike counts in a trend as if it lay this share of the curve's height beyond the rest.
_COUNTED_ROOM = 0.5
_NO_LOG = "no log: values <= 0"


class Scene(NamedTuple):
    """A chart under a view. On a log scale, its y values and `y_range` are exponents."""

    axis: str
    """The view's x axis if every trace has logged its unit, and else the step."""
    traces: Sequence[Points]
    x_range: Range
    log: bool
    shows_raw_data: bool
    """Whether the points of a smoothed trace lie behind its line. Of several, they would blur."""
    y_range: Range | None = None
    """None if no value can be shown."""
    right_range: Range | None = None
    """The linear scale of the traces that are at the right, if there are any."""
    notes: tuple[str, ...] = ()
    """The words that tell how it differs from a plain plot of all the values, such as `log`."""

    def to_mark(self, points: Points) -> Floats:
        """Return the values of a trace that get an arrow at the edge if they are off the scale.

        Where only its trend is drawn, they are that trend and the outliers.
        """
        if self.shows_raw_data or points.trend is None or points.outliers is None:
            return points.y
        return np.where(points.outliers, points.y, points.trend)


def scene_of(chart: Chart, view: View) -> Scene:
    """Return the scene of a chart, which must have a trace."""
    with np.errstate(all="ignore"):  # A log may hold any float.
        scene = _unsmoothed(chart, view)
        traces = [_smoothed(points, scene, chart, view) for points in scene.traces]
        if all(points.trend is None for points in traces):
            return scene
        if not scene.shows_raw_data:
            scene = _scaled(scene._replace(traces=list(map(_trend_alone, traces))), chart, view)
    note = "smooth" if view.smoothing == "auto" else f"smooth {view.smoothing}"
    return scene._replace(traces=traces, notes=(*scene.notes, note))


def without_the_start(is_off: Mask) -> Mask:
    """Return the points that are off the scale, and of a curve's start only the first.

    A row of arrows over a steep start would look like so many spikes.
    """
    if len(is_off):
        is_off[1 : is_off.argmin()] = False
    return is_off


def _unsmoothed(chart: Chart, view: View) -> Scene:
    """Return the scene of a chart's raw points in view, on one x axis and with y ranges."""
    window = np.array(view.window(chart.extent))
    axis, traces = _along_one_axis(chart, view, window)
    log = _is_log(traces, view)
    if log:
        traces = [_on_log_scale(points) if _is_at_left(points) else points for points in traces]
    shows_raw_data = not chart.overlay and sum(not trace.is_eval for trace in chart.traces) <= 1
    scene = Scene(axis, traces, scale.x_range(traces, window), log, shows_raw_data)
    return _scaled(scene, chart, view)


def _scaled(scene: Scene, chart: Chart, view: View) -> Scene:
    """Return a scene with the y ranges that its traces call for, and the notes on them."""
    at_left = list(filter(_is_at_left, scene.traces))
    y_range, range_note = _left_range(at_left, chart, view, log=scene.log)
    right_range = _right_range([points for points in scene.traces if not _is_at_left(points)])
    notes = tuple(filter(None, (_log_note(view, log=scene.log), range_note)))
    return scene._replace(y_range=y_range, right_range=right_range, notes=notes)


def _along_one_axis(chart: Chart, view: View, window: Ints) -> tuple[str, list[Points]]:
    """Return the x axis to use, and each trace's points on it."""
    axis = view.axis
    found = [x_mapping(trace, axis) for trace in chart.traces]
    mappings: list[ToX] = [to_x for to_x in found if to_x]
    if len(mappings) < len(chart.traces):
        axis, mappings = "step", [by_step] * len(chart.traces)
    pairs = zip(chart.traces, mappings, strict=True)
    return axis, [scale.points_in_view(trace, to_x, window) for trace, to_x in pairs]


def _is_at_left(points: Points) -> bool:
    return not points.trace.is_at_right


def _curves(traces: Sequence[Points]) -> list[Floats]:
    """Return the finite values in view of each trace that has any."""
    return [curve for curve in map(scale.to_scale_by, traces) if len(curve)]


def _is_log(linear: Sequence[Points], view: View) -> bool:
    """Return whether the y axis is logarithmic. It is not if that would hide most of the values."""
    at_left = list(filter(_is_at_left, linear))
    curves = _curves(at_left)
    if not curves or (view.y_range and view.y_range[0] <= 0):
        return False
    if view.log is None:
        falls = all(points.trace.opens_at > 0 for points in at_left)
        return falls and view.y_range is None and scale.calls_for_a_log_scale(curves)
    positive = sum(int(np.count_nonzero(curve > 0)) for curve in curves)
    return view.log and 2 * positive > sum(map(len, curves))


def _on_log_scale(points: Points) -> Points:
    return points._replace(y=scale.logarithms(points.y))


def _smoothed(points: Points, scene: Scene, chart: Chart, view: View) -> Points:
    """Return a trace's points with their trend, if they call for one.

    The trend is of the values and not of their logarithms, as a level is.
    It breaks where a flag begins, since a sudden fault must look sudden.
    """
    curve = scale.to_scale_by(points)
    if len(curve) < _LEAST_TO_SMOOTH or not _wants_smoothing(points, curve, scene, view.smoothing):
        return points
    is_log = scene.log and _is_at_left(points)
    low, high = _counted_range(points, curve)
    values, known = np.clip(points.y, low, high), ~np.isnan(points.y)
    start = int(np.argmax(values == points.y))  # A steep start is no spike.
    values[:start] = points.y[:start]
    if is_log:
        values = np.minimum(10**values, LARGEST)
    onsets = [points.x_of(onset.step) for onset in chart.onsets if onset.severity != "note"]
    breaks = np.searchsorted(points.x[known], onsets).tolist() if onsets else []
    values[known] = trend(values[known], view.smoothing, breaks)
    outliers = (points.y < low) | (points.y > high)
    return points._replace(trend=scale.logarithms(values) if is_log else values, outliers=outliers)


def _wants_smoothing(points: Points, curve: Floats, scene: Scene, smoothing: str) -> bool:
    """Return whether to smooth a curve: as the user chose, or else if it visibly jitters."""
    if smoothing != "auto":
        return smoothing != "off"
    shown = scene.y_range if _is_at_left(points) else scene.right_range
    if points.trace.is_exact or shown is None:
        return False
    least = _VISIBLE_JITTER if scene.shows_raw_data else _VISIBLE_JITTER_AMONG_OTHERS
    values = points.trace.series.finite.values
    if level.window(values) == 1:
        least = _JITTER_OF_A_STEADY_METRIC
    return jitter(np.clip(shown.share(middle_of(curve)), 0, 1)) > least


def _counted_range(points: Points, curve: Floats) -> Range:
    """Return the range that values are held within for a trend, so that spikes do not lift it.

    The rare high values of a reward are no spikes: they are all that it earns.
    """
    if is_a_reward(points.trace.series.name):
        return scale.outlier_fence(curve)
    low, high = scale.clipped_range([curve], overlay=False)
    room = _COUNTED_ROOM * (high - low)
    return Range(low - room, high + room)


def _trend_alone(points: Points) -> Points:
    return points if points.trend is None else points._replace(y=points.trend)


def _left_range(
    traces: Sequence[Points], chart: Chart, view: View, *, log: bool
) -> tuple[Range | None, str]:
    """Return the range of the y axis, and the words that say what it leaves out."""
    with_room = scale.log_range if log else scale.linear_range
    if view.y_range:
        ends = np.clip(view.y_range, -LARGEST, LARGEST)
        low, high = (scale.logarithms(ends) if log else ends).tolist()
        return with_room(low, high), f"y {':'.join(map(number, view.y_range))}"
    curves = _curves(traces)
    if not curves:
        return None, ""
    is_schedule = meaning(chart.name).role is Role.LR  # Its warmup is no outlier.
    if is_schedule or not view.clip:
        return with_room(*scale.whole_range(curves)), "" if view.clip else "all values"
    is_zoomed = view.width is not None
    values = scale.clipped_range(curves, overlay=chart.overlay, is_zoomed=is_zoomed)
    side = traces[0].trace.opens_at
    if side and not (chart.overlay or is_zoomed or log):
        values = scale.without_steep_opening(values, traces, side)
    is_cut = any(not values.low <= curve[0] <= values.high for curve in curves) and not is_zoomed
    return with_room(*values), "start cut" if is_cut else ""


def _right_range(traces: Sequence[Points]) -> Range | None:
    """Return the range of the right y axis: 0 to 1 for shares, else that of the values."""
    if any(points.trace.is_share for points in traces):
        return Range(0.0, 1.0)
    curves = _curves(traces)
    return scale.linear_range(*scale.whole_range(curves)) if curves else None


def _log_note(view: View, *, log: bool) -> str:
    """Return the note that the scale is logarithmic, or that a log scale was not possible."""
    if log:
        return "log"
    return _NO_LOG if view.log else ""
