"""Round ticks for both axes."""

import math
from typing import NamedTuple

from tsmon.text.numbers import number

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_SUFFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
# Rounding must not lose a tick that lies on the very end of its axis.
_TOLERANCE = 1e-9
# Over fewer decades than this, a log axis has room for ticks at 2 and 5.
_FEW_DECADES = 4
# However unlucky the range, a budget of this many ticks gives at least two.
_AMPLE_TICKS = 8


class Tick(NamedTuple):
    position: float
    label: str


class Unit(NamedTuple):
    name: str
    size: int = 1


def x_unit(axis: str, high: float) -> Unit:
    """Time is told in the largest unit of which the axis holds a few."""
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
    low, high = low / unit.size, high / unit.size
    spacing = _spacing(low, high, most)
    if unit.name == "step":  # There are no half steps.
        spacing = max(1.0, spacing)
    values = _multiples(low, high, spacing)
    return [Tick(value * unit.size, _with_suffix(value, spacing)) for value in values]


def y_ticks(low: float, high: float, rows: int, *, log: bool) -> list[Tick]:
    """`low` and `high` are exponents on a log scale, and so are the positions."""
    most = math.ceil(rows / 3) + 1 if rows > 3 else 2  # About one in every third row.
    if not log:
        return _even_ticks(low, high, most)
    if high - low >= 1:
        return _decade_ticks(low, high, most)
    # Within one decade, a log scale is nearly linear.
    ticks = _even_ticks(10**low, 10**high, most)
    return [Tick(math.log10(value), label) for value, label in ticks if value > 0]


def _even_ticks(low: float, high: float, most: int) -> list[Tick]:
    """At least two, even if that takes a finer spacing than `most` allows: one gives no scale."""
    while True:
        spacing = _spacing(low, high, most)
        values = _multiples(low, high, spacing)
        if len(values) >= 2 or most >= _AMPLE_TICKS:
            break
        most += 1
    # Enough digits to tell neighbours apart.
    digits = max(3, _exponent(max(abs(low), abs(high))) - _exponent(spacing) + 2)
    return [Tick(value, number(value, digits)) for value in values]


def _decade_ticks(low: float, high: float, most: int) -> list[Tick]:
    exponents = _multiples(low, high, max(1.0, _spacing(low, high, most)))
    values = [10.0**exponent for exponent in exponents]
    too_few = len(values) < max(2, most // 2)
    if too_few and high - low < _FEW_DECADES:
        decades = range(math.floor(low), math.ceil(high))
        values = [lead * 10.0**decade for decade in decades for lead in (1, 2, 5)]
    ticks = [Tick(math.log10(value), number(value, 3)) for value in values]
    return [tick for tick in ticks if low <= tick.position <= high]


def _spacing(low: float, high: float, most: int) -> float:
    """The smallest of 1, 2, 5, 10... that gives at most so many ticks."""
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
    """2k, 20k and 20.5k, but 2500 and 20550: a suffix is used only where it saves room."""
    for suffix, size in _SUFFIXES.items():
        finest = size / 10 if value >= 10 * size else size
        if value >= size and spacing >= finest:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.12g}"
