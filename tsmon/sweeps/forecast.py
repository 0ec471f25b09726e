"""An 80% range for the best merit that a run will have reached by its end."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tsmon.model.curves import Curves
from tsmon.model.metrics import Role
from tsmon.sweeps.trend import Trend

# Shares of the gain along a run's line, set on finished runs with `benchmarks/sweeps.py`. Most
# runs slow down, but one whose rate is still high can gain far more than it has lately.
_SLOW_PACE = 0.3
_FAST_PACE = 1.5
# Early on, even a flat curve may have a surprise ahead. This share of its errors, times the square
# of the way left, is 4% at a quarter of the run and next to nothing at three quarters.
_SURPRISE = 0.02
# One time in ten lies beyond each end of the range: for one value, this many deviations out.
_TAIL = 0.1
_TAIL_DEVIATIONS = 1.28
# A score is a share or a percentage.
_FULL_MARKS = (1.0, 100.0)


class Range(NamedTuple):
    low: float
    high: float


def forecast(trend: Trend, best: float, perfect: float) -> Range:
    """`best` is the merit so far, and `perfect` the one that cannot be passed."""
    fast = trend.level + _FAST_PACE * trend.slowing_gain + trend.luck(1 - _TAIL)
    fast = max(fast, best) + _SURPRISE * errors(best, perfect) * trend.way_left**2
    return Range(unlucky_end(trend, _SLOW_PACE, best, perfect), _attainable(fast, best, perfect))


def unlucky_end(trend: Trend, pace: float, best: float, perfect: float) -> float:
    """A curve's bend counts as noise too, so this does not count on the luck of many values."""
    signed_value = trend.level + pace * trend.slowing_gain - _TAIL_DEVIATIONS * trend.noise
    return _attainable(signed_value, best, perfect)


def errors(best: float, perfect: float) -> float:
    """A size for what may yet be gained. A score near 0 is not about to be perfect."""
    return max(0.0, min(perfect - best, abs(best)))


def _attainable(signed_value: float, best: float, perfect: float) -> float:
    """Gains come ever harder on the way to a perfect score."""
    room = perfect - best
    if signed_value <= best or room <= 0:
        return best
    if math.isinf(room):
        return signed_value
    return best - room * math.expm1((best - signed_value) / room)


def perfect_signed_value(
    curves: Curves, metric: str, direction: int, bests: Iterable[float]
) -> float:
    """No loss and no error, or full marks on the scale that the siblings' `bests` lie on."""
    meaning = curves.meaning(metric)
    is_bounded = meaning.role in (Role.LOSS, Role.SCORE) and "margin" not in meaning.base
    if not is_bounded or direction != meaning.direction:
        return math.inf
    highest = max(bests, default=math.inf)
    limits = _FULL_MARKS if direction > 0 else (0.0,)
    return next((limit for limit in limits if highest <= limit), math.inf)
