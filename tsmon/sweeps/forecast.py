"""An 80% range for the best merit that a run will have reached by its end."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tsmon.model.curves import Curves
from tsmon.model.metrics import Role
from tsmon.sweeps.course import Course

# Multiples of the expected gain, set on finished runs by `benchmarks/sweeps.py`. Most runs slow
# down, but one whose rate is still high can gain far more than it has lately.
SLOW_PACE = 0.3
FAST_PACE = 1.75
_TAIL = 0.1
# A score is a share or a percentage.
_FULL_MARKS = (1.0, 100.0)


class Range(NamedTuple):
    low: float
    high: float


def forecast(course: Course, best: float, perfect: float) -> Range:
    """`best` is the merit so far, and `perfect` the one that cannot be passed."""
    # A curve's bend counts as noise too, so the low end does not count on any luck.
    slow = course._replace(values_left=1).reach(SLOW_PACE, _TAIL)
    fast = course.reach(FAST_PACE, 1 - _TAIL)
    return Range(_attainable(slow, best, perfect), _attainable(fast, best, perfect))


def _attainable(merit: float, best: float, perfect: float) -> float:
    """Gains come ever harder on the way to a perfect score."""
    room = perfect - best
    if merit <= best or room <= 0:
        return best
    if math.isinf(room):
        return merit
    return best - room * math.expm1((best - merit) / room)


def perfect_merit(curves: Curves, metric: str, direction: int, bests: Iterable[float]) -> float:
    """No loss and no error, or full marks on the scale that the siblings' `bests` lie on."""
    meaning = curves.meaning(metric)
    is_bounded = meaning.role in (Role.LOSS, Role.SCORE) and "margin" not in meaning.base
    if not is_bounded or direction != meaning.direction:
        return math.inf
    highest = max(bests, default=math.inf)
    limits = _FULL_MARKS if direction > 0 else (0.0,)
    return next((limit for limit in limits if highest <= limit), math.inf)
