"""Draws a series in a few characters."""

import numpy as np
from numpy.typing import NDArray

# No bar reaches the top of its cell, where it would touch the sparkline of the row above.
_BARS = "▁▂▃▄▅▆"
_NOT_FINITE = "×"
# A bar is the median of at most this many values, which keeps long runs quick.
_VALUES_IN_A_BAR = 15
# Beyond this, the difference of two values could overflow.
_LARGEST = 1e300


def sparkline(values: NDArray[np.float64], width: int) -> str:
    """Return at most `width` bars, each the median of some values. Empty for a lone value."""
    if len(values) < 2:
        return ""
    bars = min(width, len(values))
    in_a_bar = min(_VALUES_IN_A_BAR, len(values) // bars)
    picks = np.linspace(0, len(values) - 1, bars * in_a_bar).round().astype(np.int64)
    levels = np.sort(values[picks].reshape(bars, in_a_bar), axis=1)[:, in_a_bar // 2]
    finite = np.isfinite(levels)
    if not finite.any():
        return _NOT_FINITE * bars
    levels = np.clip(np.where(finite, levels, levels[finite][0]), -_LARGEST, _LARGEST)
    heights = np.rint((levels - levels.min()) / (np.ptp(levels) or 1) * (len(_BARS) - 1))
    return "".join(
        _BARS[int(height)] if is_finite else _NOT_FINITE
        for height, is_finite in zip(heights, finite, strict=True)
    )
