"""The trend of a noisy curve: its level at each point, without the lag of a trailing mean."""

from collections.abc import Sequence

import numpy as np

from tsmon.charts.view import SMOOTHINGS
from tsmon.model import level
from tsmon.model.history import Floats

# Noise cannot be told from shape in fewer points.
_LEAST_TO_JUDGE = 30
# Jitter is measured on this many points to each side of the middle, which keeps long runs quick.
_SAMPLE = 4000
# A short curve is smoothed as widely as one of this length, or it would hardly be smoothed at all.
_SHORT_CURVE = 75
# A mean of over one in this many points would flatten a real hump. So many are never too wide.
_POINTS_PER_AVERAGED, _ALWAYS_ALLOWED = 12, 16
# With so many bins in a mean, a bin is narrower than a dot of any chart.
_BINS_IN_A_MEAN = 40
# A second mean, over this many times fewer points, rounds off the corners that the first leaves.
_POLISH_DIVISOR = 2
# After the start, a mean reaches one point further with each so many points.
_POINTS_PER_REACHED = 3


def jitter(heights: Floats) -> float:
    """Return how far a curve's points lie from their neighbours, on average; 0 for a short one.

    It is a mean and no median, which would be 0 for a reward that most batches do not earn.
    """
    if len(heights) < _LEAST_TO_JUDGE:
        return 0.0
    return float(np.abs(np.diff(middle_of(heights), 2)).mean()) / 2


def middle_of(curve: Floats) -> Floats:
    """Return the part of a curve that its jitter is measured on."""
    middle = len(curve) // 2
    return curve[max(0, middle - _SAMPLE) : middle + _SAMPLE]


def trend(values: Floats, smoothing: str, breaks: Sequence[int] = ()) -> Floats:
    """Return the trend at each of some finite values. No mean reaches across one of `breaks`.

    Under `auto` each mean takes as many values as the metric's level does, within what a chart can
    show. The last mean is of the last values, so one high batch cannot bend the tip.
    """
    least = round(2 * SMOOTHINGS[smoothing] * max(len(values), _SHORT_CURVE))
    most = max(_ALWAYS_ALLOWED, len(values) // _POINTS_PER_AVERAGED)
    parts = []
    for part in np.split(values, sorted(breaks)):
        if len(part):
            count = max(least, min(level.window(part), most)) if smoothing == "auto" else least
            parts.append(_smoothed(part, count))
    return np.concatenate(parts)


def _smoothed(values: Floats, count: int) -> Floats:
    """Return a curve smoothed over about `count` values. A long one is averaged in bins first."""
    size = min(count // _BINS_IN_A_MEAN, len(values) // _BINS_IN_A_MEAN)
    if size <= 1:
        return _centred_means(_centred_means(values, count), count // _POLISH_DIVISOR)
    starts = np.arange(0, len(values) - size + 1, size)
    sizes = np.diff(starts, append=len(values))
    means = np.add.reduceat(values, starts) / sizes
    return np.repeat(_smoothed(means, count // size), sizes)


def _centred_means(values: Floats, count: int) -> Floats:
    """Return the mean of about `count` values around each. Near an end, it slides inwards.

    The first means take no more values than a level at the start would, so a steep start stays.
    """
    places = np.arange(len(values))
    first_count = level.window(values[: 2 * count + 1][::-1])
    reach = np.maximum(first_count // 2, places // _POINTS_PER_REACHED)
    reach = np.minimum(reach, min(count, len(values) - 1) // 2)
    counts = 2 * reach + 1
    behind = np.minimum(reach, places // 2)
    ahead = np.minimum(2 * reach - behind, places[::-1] // 2)
    starts = np.maximum(places + ahead + 1 - counts, 0)
    # In shares of the whole and from the last value, so that no sum overflows or loses digits.
    totals = np.append(0.0, np.cumsum((values - values[-1]) / len(values)))
    means: Floats = values[-1] + (totals[starts + counts] - totals[starts]) / counts * len(values)
    return means
