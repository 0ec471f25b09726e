"""Which points of a chart are in view, and the ranges of the axes that show them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.axes import ToX
from tsmon.charts.chart import Trace
from tsmon.model.history import Floats, Ints, Mask

# Values are kept within these sizes, so that their differences and logarithms stay finite.
LARGEST = 1e300
_SMALLEST = 1 / LARGEST

# Among fewer values, none can be called an outlier.
_LEAST_TO_CLIP = 10
# The bulk is estimated from about this many values, which keeps long runs quick.
_SAMPLE = 4000
# The bulk is what remains without one value in this many at each end.
_ONE_IN = 25
# An outlier lies further from the bulk than this many times the bulk's own height.
_OUTLIER_DISTANCE = 2.5
# Spikes are told from the curve among this many values, if at most this share are spikes.
_LEAST_WITH_SPIKES = 20
_MOST_SPIKES = 0.15
# Overlaid runs are scaled by what follows this share of their points, if they have a few.
_OPENING_SHARE = 0.2
_LEAST_WITH_AN_OPENING = 6
# The opening then gets this much more height, as a share of the rest.
_OPENING_ROOM = 0.25
_LEAST_WITH_A_STRAY = 4
# One run opens with this share of its steps. That is steep if, with so many points, it leaves the
# rest under this much height.
_STEEP_OPENING_SHARE = 0.3
_LEAST_WITH_A_STEEP_OPENING = 12
_SETTLED_HEIGHT = 0.22
# The rest then gets this share of the height, and is magnified at most this many times.
_SETTLED_HEIGHT_WHEN_CUT = 0.5
_MOST_MAGNIFIED = 8
# A log scale is chosen if the highest value is this many times the lowest, in all and after the
# opening, and if on a linear scale three quarters of a curve would lie below this height.
_LOG_RATIO, _SETTLED_LOG_RATIO = 10, 2.5
_CROWDED_HEIGHT = 0.2
# On a log scale, a flat line gets this many decades above and below: a factor of 2.
_FLAT_DECADES = 0.3


class Range(NamedTuple):
    """The two ends of an axis, or of some values."""

    low: float
    high: float

    def share(self, values: Floats) -> Floats:
        """Return where values lie in the range: 0 at its low end, and 1 at its high end."""
        return (values - self.low) / (self.high - self.low)


class Points(NamedTuple):
    """A trace's points in view, and one more on each side for the line to run to."""

    trace: Trace
    to_x: ToX
    x: Floats
    y: Floats
    """The values on the axis's scale: NaN if not finite, -inf if a log scale cannot show them."""
    inside: slice
    """The part of `x` and `y` that is in view."""
    trend: Floats | None = None
    """The smoothed `y`, if the trace is smoothed."""
    outliers: Mask | None = None
    """Of a smoothed trace, the points that lie too far from the others to count in its trend."""

    def x_of(self, step: int) -> float:
        return float(self.to_x(np.array([step]))[0])


def points_in_view(trace: Trace, to_x: ToX, window: Ints) -> Points:
    """Return a trace's points from the first to the last step of `window`."""
    steps, values = trace.series.steps, trace.series.values
    if (steps[1:] < steps[:-1]).any():
        order = np.argsort(steps, kind="stable")
        steps, values = steps[order], values[order]
    first, end = np.searchsorted(steps, (window[0], window[1] + 1)).tolist()
    start = max(0, first - 1)
    steps, values = steps[start : end + 1], values[start : end + 1]
    y = np.clip(values, -LARGEST, LARGEST)
    y[np.isinf(values)] = np.nan
    return Points(trace, to_x, to_x(steps), y, inside=slice(first - start, end - start))


def logarithms(values: Floats) -> Floats:
    """Return where values lie on a log scale: their exponents, and -inf for 0 or less."""
    return np.where(values <= 0, -np.inf, np.log10(np.maximum(values, _SMALLEST)))


def x_range(traces: Sequence[Points], window: Ints) -> Range:
    """Return the range of the x axis that holds the window's steps for every trace."""
    ends = np.array([points.to_x(window) for points in traces])
    left, right = float(ends[:, 0].min()), float(ends[:, 1].max())
    # A clock that stood still gives no width to divide by.
    least_width = max(1e-6, left * 1e-9)
    return Range(left, max(right, left + least_width))


def whole_range(curves: Sequence[Floats]) -> Range:
    """Return the range of all the values of some curves, each of which has at least one."""
    return _union([_whole(curve) for curve in curves])


def calls_for_a_log_scale(curves: Sequence[Floats]) -> bool:
    """Return whether a linear scale would press some curves flat, and a log scale would not."""
    low, high = whole_range(curves)
    if not 0 < _LOG_RATIO * low <= high or max(map(len, curves)) < _LEAST_WITH_A_STEEP_OPENING:
        return False
    whole = clipped_range(curves, overlay=False)
    if whole.high < _LOG_RATIO * whole.low:
        return False
    settled = clipped_range([_after_opening(curve) for curve in curves], overlay=False)
    sample = _sorted_sample(max(curves, key=len))
    upper_quartile = sample[len(sample) * 3 // 4]
    is_crowded = whole.share(upper_quartile) < _CROWDED_HEIGHT
    return bool(is_crowded) and settled.high >= _SETTLED_LOG_RATIO * settled.low


def without_steep_opening(values: Range, traces: Sequence[Points], side: int) -> Range:
    """Return one run's range, cut at the top (1) or bottom (-1) if its opening takes too much."""
    longest = max((points.x[points.inside] for points in traces), key=len)
    if len(longest) < _LEAST_WITH_A_STEEP_OPENING:
        return values
    opening_end = longest[0] + _STEEP_OPENING_SHARE * (longest[-1] - longest[0])
    later = [points.y[(points.x > opening_end) & np.isfinite(points.y)] for points in traces]
    if not any(map(len, later)):
        return values
    settled = clipped_range([curve for curve in later if len(curve)], overlay=False)
    needed = settled.high - values.low if side > 0 else values.high - settled.low
    height = values.high - values.low
    if settled.low == settled.high or needed >= _SETTLED_HEIGHT * height:
        return values
    height = max(needed / _SETTLED_HEIGHT_WHEN_CUT, height / _MOST_MAGNIFIED)
    if side > 0:
        return Range(values.low, values.low + height)
    return Range(values.high - height, values.high)


def clipped_range(curves: Sequence[Floats], *, overlay: bool, is_zoomed: bool = False) -> Range:
    """Return the range of some curves' values, without the outliers that would flatten them.

    Each curve has finite values only, and at least one. With `overlay` they are of several runs,
    of which the last is never left off the scale.
    """
    if overlay:
        return _where_runs_differ(curves, is_zoomed=is_zoomed)
    return _union([_without_outliers(_without_spikes(curve)) for curve in curves])


def _union(ranges: Sequence[Range]) -> Range:
    return Range(min(part.low for part in ranges), max(part.high for part in ranges))


def _where_runs_differ(runs: Sequence[Floats], *, is_zoomed: bool) -> Range:
    """Return the range of overlaid runs, without their opening drop or a run far from the rest."""
    runs = [_without_spikes(values) for values in runs]
    whole = _without_strays([_without_outliers(values) for values in runs])
    if is_zoomed or max(map(len, runs)) < _LEAST_WITH_AN_OPENING:
        return whole
    settled = _without_strays([_without_outliers(_after_opening(values)) for values in runs])
    room = _OPENING_ROOM * (settled.high - settled.low)
    # An opening that takes little more than its room is left whole.
    if room == 0 or whole.high - whole.low < settled.high - settled.low + 2 * room:
        return whole
    return Range(max(whole.low, settled.low - room), min(whole.high, settled.high + room))


def _after_opening(values: Floats) -> Floats:
    return values[min(math.ceil(len(values) * _OPENING_SHARE), len(values) - 1) :]


def _without_strays(ranges: Sequence[Range]) -> Range:
    """Return the union of runs' ranges, without the ends that lie far from the others'."""
    if len(ranges) < _LEAST_WITH_A_STRAY:
        return _union(ranges)
    lows, highs = sorted(run.low for run in ranges), sorted(run.high for run in ranges)
    tail = max(1, len(ranges) // 4)
    bulk = Range(lows[tail], highs[-1 - tail])
    fence = _fence(bulk)
    if fence.low == fence.high:
        return _union(ranges)
    ends = [end for run in ranges for end in run if fence.low <= end <= fence.high]
    return _union([Range(min(ends), max(ends)), ranges[-1]])


def _fence(bulk: Range) -> Range:
    """Return the range around the bulk of some values, outside which a value is an outlier."""
    distance = _OUTLIER_DISTANCE * (bulk.high - bulk.low)
    return Range(bulk.low - distance, bulk.high + distance)


def _without_spikes(values: Floats) -> Floats:
    """Return a curve without the excursions that came back.

    Those can be too many to pass for outliers. How the curve opens and where it ends both stay.
    """
    if len(values) < _LEAST_WITH_SPIKES:
        return values
    sample = _sorted_sample(values)
    quarter = len(sample) // 4
    fence = _fence(Range(float(sample[quarter]), float(sample[-1 - quarter])))
    kept = (values >= fence.low) & (values <= fence.high)
    if kept.all():
        return values
    kept[: kept.argmax()] = True
    kept[len(kept) - kept[::-1].argmax() :] = True
    spikes = len(kept) - np.count_nonzero(kept)
    if fence.low == fence.high or not 0 < spikes <= _MOST_SPIKES * len(kept):
        return values
    return values[kept]


def to_scale_by(points: Points) -> Floats:
    """Return the finite values in view, or those between which a line only passes through."""
    values = points.y[points.inside]
    if not len(values) and len(points.y) > 1:
        values = points.y
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _whole(values: Floats) -> Range:
    return Range(float(values.min()), float(values.max()))


def _without_outliers(values: Floats) -> Range:
    """Return the range of the values, without those that lie far outside their bulk."""
    whole = _whole(values)
    fence = outlier_fence(values)
    if fence.low <= whole.low and whole.high <= fence.high:
        return whole
    return _whole(values[(values >= fence.low) & (values <= fence.high)])


def outlier_fence(values: Floats) -> Range:
    """Return the range outside which one of some finite values is an outlier."""
    if len(values) < _LEAST_TO_CLIP:
        return _whole(values)
    sample = _sorted_sample(values)
    tail = max(1, len(sample) // _ONE_IN)
    fence = _fence(Range(float(sample[tail]), float(sample[-1 - tail])))
    # Beside a flat bulk, the others are all there is to see.
    return _whole(values) if fence.low == fence.high else fence


def _sorted_sample(values: Floats) -> Floats:
    return np.sort(values[:: len(values) // _SAMPLE + 1])


def linear_range(low: float, high: float) -> Range:
    """Return a range for a linear axis, with room around it if the values are all alike."""
    size = max(abs(low), abs(high))
    if not _is_flat(low, high, size):
        return Range(low, high)
    room = size / 2 if size > _SMALLEST else 1.0
    if low == 0:
        return Range(low, low + room)
    if _SMALLEST < high <= 1:  # It may be a share, such as an accuracy, which goes no higher.
        return Range(low - room, min(high + room, 1.0))
    return Range(low - room, high + room)


def log_range(low: float, high: float) -> Range:
    """Return a range for a log axis, with room around it if the values are all alike."""
    if _is_flat(low, high, size=max(abs(low), abs(high), 1)):
        return Range(low - _FLAT_DECADES, high + _FLAT_DECADES)
    return Range(low, high)


def _is_flat(low: float, high: float, size: float) -> bool:
    """Return whether values of that size differ by no more than rounding."""
    return high - low <= max(size * 1e-12, _SMALLEST)
