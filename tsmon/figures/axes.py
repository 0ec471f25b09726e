"""Axes with round ticks. Unlike a terminal's, these need not fall on whole rows."""

import math

from tsmon.charts.scale import Range
from tsmon.charts.ticks import Tick, Unit, x_ticks, x_unit
from tsmon.charts.y_axis import linear_labels
from tsmon.figures.plot import Axis
from tsmon.text.numbers import number

_MOST_TICKS = 7
_LEAST_LOG_TICKS = 4
# The room above the highest value and below the lowest, as a share of the range.
_MARGIN = 0.04
# Within a decade: the multiples that get a tick, the sparsest choice first.
_LOG_MULTIPLES = ((1,), (1, 3), (1, 2, 5))
_LARGEST_EXPONENT = 307
_NUMBERS = Unit("value")


def padded(values: Range) -> Range:
    """Return a range with a little room at each end, so that no line runs along the edge."""
    room = _MARGIN * (values.high - values.low)
    return Range(values.low - room, values.high + room)


def progress_axis(name: str, logged: Range, room_at_right: float) -> Axis:
    """Return an axis of steps, epochs, time or tokens, with a share of its length left free."""
    unit = x_unit(name, logged.high)
    whole = Range(logged.low, logged.low + (logged.high - logged.low) / (1 - room_at_right))
    ticks = [Tick(_share(x, whole), label) for x, label in x_ticks(*logged, _MOST_TICKS, unit)]
    return Axis(unit.name, whole, ticks)


def value_axis(label: str, ends: Range, *, is_log: bool = False) -> Axis:
    """Return an axis of a metric's values. On a log scale, `ends` are exponents."""
    if not is_log:
        return Axis(label, ends, [Tick(_share(y, ends), text) for y, text in _linear_ticks(ends)])
    ticks = [Tick(_share(math.log10(y), ends), text) for y, text in _log_ticks(ends) if y > 0]
    return Axis(label, ends, ticks, is_log=True)


def share_axis(label: str, ends: Range) -> Axis:
    """Return an axis of shares from 0 to 1, in percent."""
    return Axis(label, ends, [Tick(_share(y, ends), f"{y:.0%}") for y, _ in _linear_ticks(ends)])


def _share(value: float, ends: Range) -> float:
    return (value - ends.low) / (ends.high - ends.low)


def _round_values(ends: Range) -> list[float]:
    return [tick.position for tick in x_ticks(*ends, _MOST_TICKS, _NUMBERS)]


def _linear_ticks(ends: Range) -> list[Tick]:
    values = _round_values(ends)
    return list(map(Tick, values, linear_labels(values, values[1] - values[0])))


def _log_ticks(exponents: Range) -> list[Tick]:
    """Return ticks at round values, between two ends that are given as exponents."""
    low, high = (max(-_LARGEST_EXPONENT, min(end, _LARGEST_EXPONENT)) for end in exponents)
    if high - low > _MOST_TICKS:
        values = [10.0**exponent for exponent in _round_values(Range(low, high))]
        return [Tick(value, number(value)) for value in values]
    decades = range(math.floor(low), math.floor(high) + 1)
    for multiples in _LOG_MULTIPLES:
        values = [multiple * 10.0**decade for decade in decades for multiple in multiples]
        values = [value for value in values if low <= math.log10(value) <= high]
        if len(values) >= _LEAST_LOG_TICKS:
            return [Tick(value, number(value)) for value in values]
    return _linear_ticks(Range(10.0**low, 10.0**high))
