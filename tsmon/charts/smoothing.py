"""The trend of a noisy curve."""

import numpy as np

from tsmon.health.stats import noise
from tsmon.model.history import Floats

# Noise cannot be told from shape in fewer points.
_LEAST_TO_JUDGE = 50
# Noise is measured on this many points to each side of the middle, which keeps long runs quick.
_SAMPLE = 4000
# A jitter of this share of the chart's height is about a dot.
_VISIBLE_NOISE = 0.02
# More points than this are averaged first: no chart has that many columns of dots.
_BINS = 600
# A short curve is smoothed as widely as one of this length, or it would hardly be smoothed at all.
_SHORT_CURVE = 75


def is_noisy(heights: Floats) -> bool:
    """Whether a curve, in shares of the chart's height, jitters enough to hide its trend."""
    if len(heights) < _LEAST_TO_JUDGE:
        return False
    middle = len(heights) // 2
    return noise(heights[max(0, middle - _SAMPLE) : middle + _SAMPLE]) > _VISIBLE_NOISE


def smooth(x: Floats, y: Floats, reach: float) -> tuple[Floats, Floats]:
    """Return the x and y of a curve's trend.

    A weighted straight line is fitted around each point, out to the share `reach` of the points on
    each side. Unlike a moving average, that does not lag at the ends.
    """
    x, y = _binned(x, y)
    radius = min(round(reach * max(len(y), _SHORT_CURVE)), (len(y) - 1) // 2)
    offsets = np.arange(-radius, radius + 1.0)
    weights = (1 - (offsets / (radius + 1)) ** 2) ** 2  # Tukey's biweight.

    def moment(values: Floats, power: int) -> Floats:
        return np.correlate(values, weights * offsets**power, "same")

    # The normal equations of least squares, solved for the line's height at offset 0.
    ones = np.ones(len(y))
    s0, s1, s2 = moment(ones, 0), moment(ones, 1), moment(ones, 2)
    return x, (s2 * moment(y, 0) - s1 * moment(y, 1)) / (s0 * s2 - s1 * s1)


def _binned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Shorten a long curve to the means of equal stretches, with its ends at the same x."""
    size = len(y) // _BINS
    if size <= 1:
        return x, y
    starts = np.arange(0, len(y) - size + 1, size)
    counts = np.diff(starts, append=len(y))
    mean_x = np.add.reduceat(x, starts) / counts
    mean_x[0], mean_x[-1] = x[0], x[-1]
    return mean_x, np.add.reduceat(y, starts) / counts
