"""Round ticks for the x axis."""

import math
from typing import NamedTuple

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_SUFFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
# Rounding must not lose a tick that lies on the very end of its axis.
_TOLERANCE = 1e-9


class Tick(NamedTuple):
    position: float
    label: str


class Unit(NamedTuple):
    """What the numbers on the x axis count. `size` is the seconds in a unit of time."""

    name: str
    size: int = 1


def x_unit(axis: str, high: float) -> Unit:
    """Return the unit of an axis that ends at `high`. For time, it is the largest that fits."""
    if axis != "time":
        return Unit(axis)
    if high >= 2 * _DAY:
        return Unit("days", _DAY)
    if high >= 3 * _HOUR:
        return Unit("hours", _HOUR)
    if high >= 3 * _MINUTE:
        return Unit("minutes", _MINUTE)
    return Unit("seconds")


def x_ticks(low: float, high: float, most: int, unit: Unit) -> list[Tick]:
    """Return at most `most` ticks at round numbers of a unit, from `low` to `high`."""
    low, high = low / unit.size, high / unit.size
    spacing = _spacing(low, high, most)
    if unit.name == "step":  # There are no half steps.
        spacing = max(1.0, spacing)
    values = _multiples(low, high, spacing)
    return [Tick(value * unit.size, _with_suffix(value, spacing)) for value in values]


def _spacing(low: float, high: float, most: int) -> float:
    """Return the smallest of 1, 2, 5, 10... that gives at most so many ticks."""
    power: float = 10.0 ** _exponent((high - low) / most)
    for lead in (1, 2, 5, 10):
        spacing = lead * power
        count = math.floor(high / spacing) - math.ceil(low / spacing) + 1
        if count <= most:
            return spacing
    return 20 * power


def _exponent(value: float) -> int:
    return math.floor(math.log10(value))


def _multiples(low: float, high: float, spacing: float) -> list[float]:
    first = math.ceil(low / spacing - _TOLERANCE)
    last = math.floor(high / spacing + _TOLERANCE)
    return [index * spacing for index in range(first, last + 1)]


def _with_suffix(value: float, spacing: float) -> str:
    """Format a tick, with a suffix only where it saves room: 2k and 20.5k, but 2500."""
    for suffix, size in _SUFFIXES.items():
        finest = size / 10 if value >= 10 * size else size
        if value >= size and spacing >= finest:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.12g}"
