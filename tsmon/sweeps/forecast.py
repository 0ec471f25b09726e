"""An 80% range for the score that a run will have at its end. Values are signed, as in `Trend`."""

import math
from collections.abc import Sequence

import numpy as np

from tsmon.model.metrics import Role
from tsmon.model.outlook import Forecast
from tsmon.sweeps.sweep_run import SweepRun
from tsmon.sweeps.trend import Trend

# Shares of the gain along a run's line, set on finished runs with `benchmarks/sweeps.py`. Most
# runs slow down, but one whose rate is still high can gain far more than it has lately.
_SLOW_PACE = 0.3
_FAST_PACE = 1.5
# Early on, even a flat curve may have a surprise ahead. This share of its room, times the square
# of the way left, is 4% at a quarter of the run and next to nothing at three quarters.
_SURPRISE = 0.02
# One time in ten lies beyond each end of the range: for one value, this many deviations out.
_TAIL = 0.1
_TAIL_DEVIATIONS = 1.28
# A score is a share or a percentage.
_FULL_MARKS = (1.0, 100.0)


def forecast(trend: Trend, score: float, ceiling: float) -> Forecast:
    """Return the signed range, given the score so far and the `ceiling` that none can pass."""
    fast = trend.height + _FAST_PACE * trend.slowing_gain + trend.luck(1 - _TAIL)
    fast = max(fast, score) + _SURPRISE * room_to_gain(score, ceiling) * trend.way_left**2
    return Forecast(unlucky_end(trend, _SLOW_PACE, score, ceiling), _within(fast, score, ceiling))


def unlucky_end(trend: Trend, pace: float, score: float, ceiling: float) -> float:
    """Return the score at the end of a run that keeps this share of its pace and has bad luck.

    A best evaluation is never lost again, but a level can fall.
    """
    end = trend.height + pace * trend.slowing_gain - _TAIL_DEVIATIONS * trend.noise
    return _within(end if trend.is_of_a_level else max(end, score), score, ceiling)


def room_to_gain(score: float, ceiling: float) -> float:
    """Return a size for what may yet be gained. A score near 0 is not about to be perfect."""
    return max(0.0, min(ceiling - score, abs(score)))


def _within(end: float, score: float, ceiling: float) -> float:
    """Return an end that stays below the ceiling, since gains come ever harder on the way to it."""
    room = ceiling - score
    if end <= score or math.isinf(room):
        return end
    return score - room * math.expm1((score - end) / room) if room > 0 else score


def ceiling_of(runs: Sequence[SweepRun]) -> float:
    """Return the highest signed value that these runs' metric can take, or infinity.

    That is 0 for a loss or an error, and full marks on the scale that the scores lie on.
    """
    first = runs[0]
    meaning = first.curves.meaning(first.metric)
    if first.direction != meaning.direction or "margin" in meaning.base:
        return math.inf
    logged = [run.direction * run.values.values for run in runs if run.values]
    highest = max((float(values.max()) for values in logged), default=math.inf)
    if meaning.role is Role.REWARD:
        # A reward's scale is the user's own. Batches that tie for the top have earned all of it.
        if sum(np.count_nonzero(values == highest) for values in logged) > 1:
            return highest
        return 1.0 if highest <= 1 else math.inf
    limits = _FULL_MARKS if first.direction > 0 else (0.0,)
    return next((limit for limit in limits if highest <= limit), math.inf)


def floor_of(run: SweepRun) -> float:
    """Return the lowest signed value to forecast for a level: that of its worst batch so far."""
    return float((run.direction * run.values.values).min()) if run.values else -math.inf
