"""Where one run's metric is heading: a straight line against the logarithm of the step.

Its values are signed: those of a metric where lower is better are negated.
"""

import math
from statistics import NormalDist
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Ints, Series
from tsmon.model.level import window

# Two values make a line, and the third shows how far they stray from it.
LEAST_VALUES = 3
# The line is fitted from this share of the steps on, since a run's start says little of its end.
_RECENT_FROM = 0.5
# A line through more values is no surer to speak of, so a long run gives a sample of them.
_MOST_FITTED = 5000
# Squares of larger values overflow. No run that logs them has a trend to speak of.
_LARGEST = 1e100
# Of the values to come, those in about the later half are good enough to be the best by luck.
_CONTENDING_SHARE = 0.5
_MOST_CONTENDERS = 1e9
# The end of a fitted line has this many times the variance of the mean of its values.
_END_OF_A_LINE = 4
# A rate that has decayed comes back under these, so what it is now says nothing of the rest.
_RESTARTING_SCHEDULES = ("cosine_with_restarts",)


class Trend(NamedTuple):
    """The line through the later half of a run's values."""

    height: float
    """The line's signed value at the latest step."""
    slope: float
    """The gain along the line. It is never below 0, and is damped as the learning rate decays."""
    noise: float
    """The standard deviation of the score around the line: of one evaluation, or of the level."""
    progress: float
    """The share of the steps that lie behind it."""
    values_left: float
    """How many more values could be the best by luck. 0 for a level."""
    undecayed: float
    """The latest learning rate, as a share of its peak. 1 if unknown."""
    is_of_a_level: bool

    @property
    def way_left(self) -> float:
        """The distance to the run's end, on the line's logarithmic axis."""
        return -math.log(self.progress)

    @property
    def slowing_gain(self) -> float:
        """The gain still to come if the run follows its line."""
        return self.slope * self.way_left

    @property
    def steady_gain(self) -> float:
        """The gain still to come if each step gains as much as the latest did."""
        return self.slope * (1 / self.progress - 1)

    def luck(self, chance: float) -> float:
        """Return how far above the line the best value to come lies at most, with this chance."""
        contenders = min(max(1.0, _CONTENDING_SHARE * self.values_left), _MOST_CONTENDERS)
        return self.noise * NormalDist().inv_cdf(chance ** (1 / contenders))


_known: WeakKeyDictionary[Curves, dict[tuple[str, int], Trend | None]] = WeakKeyDictionary()


def trend_of(curves: Curves, metric: str, direction: int) -> Trend | None:
    """Return a metric's trend, or None with too little to go on. It is worked out only once."""
    trends = _known.setdefault(curves, {})
    if (metric, direction) not in trends:
        trends[metric, direction] = _fitted(curves, metric, direction)
    return trends[metric, direction]


def trained_values(curves: Curves, metric: str) -> Series | None:
    """Return a metric's values that are finite, and not of the untrained model."""
    series = curves.get(metric)
    return series.finite.where(series.finite.steps > 0) if series else None


def _fitted(curves: Curves, metric: str, direction: int) -> Trend | None:
    """Return a metric's trend: a line through its recent values, against the log of the step.

    It is None if there are too few values, or the run's length is unknown.
    """
    series = trained_values(curves, metric)
    if not series or len(series) < LEAST_VALUES or not curves.max_steps:
        return None
    last = int(series.steps[-1])
    count = max(LEAST_VALUES, int(np.count_nonzero(series.steps >= _RECENT_FROM * last)))
    steps, signed_values = series.steps[-count:], direction * series.values[-count:]
    if steps[0] >= last or np.abs(signed_values).max() > _LARGEST:
        return None
    line = _line_through_a_sample(steps, signed_values)
    end = max(curves.max_steps, last)
    undecayed = _undecayed(curves)
    # A run gains less as its rate falls, but not in proportion: the decay itself brings a gain.
    slope = max(line.slope, 0.0) * math.sqrt(undecayed)
    noise, values_left = line.noise, (end - last) * (count - 1) / (last - int(steps[0]))
    if is_of_a_level := curves.is_judged_by_level(metric):
        # Both the level at the end and the line's height are uncertain, and a level also wanders.
        variance_share = 1 / window(series.values) + _END_OF_A_LINE / count
        noise, values_left = noise * math.sqrt(variance_share * end / last), 0
    return Trend(line.at_zero, slope, noise, last / end, values_left, undecayed, is_of_a_level)


def _line_through_a_sample(steps: Ints, values: Floats) -> "_Line":
    """Return the line through some values, against the log of each step's share of the last."""
    sample = slice(None, None, -1 - len(steps) // _MOST_FITTED)  # From the latest back.
    return _Line.through(np.log(steps[sample] / steps[-1]), values[sample])


class _Line(NamedTuple):
    at_zero: float
    slope: float
    noise: float

    @classmethod
    def through(cls, xs: Floats, ys: Floats) -> "_Line":
        """Return the least-squares line. `np.polyfit` is slower, and warns if steps lie close."""
        across, up = xs - xs.mean(), ys - ys.mean()
        spread = float(np.square(across).sum())
        slope = float((across * up).sum()) / spread if spread else 0.0
        freedom = len(xs) - 2
        noise = math.sqrt(np.square(up - slope * across).sum() / freedom)
        return cls(float(ys.mean() - slope * xs.mean()), slope, noise)


def _undecayed(curves: Curves) -> float:
    """Return the latest learning rate as a share of its peak, or 1 if that says nothing."""
    rates = curves.learning_rate.finite if curves.learning_rate else None
    if not rates or curves.arguments.get("lr_scheduler_type") in _RESTARTING_SCHEDULES:
        return 1.0
    peak = float(rates.values.max())
    return max(rates.last, 0.0) / peak if peak > 0 else 1.0
