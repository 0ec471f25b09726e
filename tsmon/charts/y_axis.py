"""The y axis: round ticks in one format, a whole number of rows apart, the first on the top row.

A label can only stand in the middle of a row, so the range is fitted to the ticks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tsmon.charts.canvas import DOTS_DOWN
from tsmon.charts.scale import Range
from tsmon.text.numbers import ColumnFormat

# The outermost dots lie this many rows beyond the middle of their row.
_OVERHANG = (DOTS_DOWN - 1) / 2 / DOTS_DOWN
# The leading digits of a spacing, each with the share of the height that its oddness may cost.
_LEADS = {1.0: 0.0, 2.0: 0.0, 5.0: 0.0, 2.5: 0.06, 4.0: 0.08, 3.0: 0.1, 1.5: 0.12}
# The cost of ticks such as 5, 3, 1, which are no multiples of their spacing.
_OFFSET = 0.1
# Such ticks lie on a part of the spacing, for the leads of which that is still round.
_PARTS_OF_A_SPACING = {1.5: 3, 2.0: 2, 3.0: 3, 4.0: 4}
# In decades: ticks at 1, 2, 5 and at 1, 3. They lie a little off, so a row must be this high.
_PARTS_OF_A_DECADE = (1 / 3, 1 / 2)
_LEAST_ROW_OF_A_PART = 0.07
# What a spacing may cost that gives a log axis ticks which are not round.
_UNROUND = 0.3
_ROWS_FOR_A_TICK = 3
_COST_OF_A_ROW = 0.03
_TOLERANCE = 1e-9
_SUFFIXES = {"T": 12, "G": 9, "M": 6, "k": 3}
# Labels with more decimals or digits than these are shorter with an exponent or a suffix.
_MOST_DECIMALS, _MOST_DIGITS = 3, 4
_LARGEST_EXPONENT = 308


class YAxis(NamedTuple):
    range: Range
    """The values from the lowest dot to the highest; on a log scale, their exponents."""
    labels: dict[int, str]
    """The text of each tick, by its row from the top."""


class _TickLayout(NamedTuple):
    """One way to place the ticks."""

    top: float
    spacing: float
    rows_apart: int

    @property
    def row_height(self) -> float:
        return self.spacing / self.rows_apart


def y_axis(values: Range, rows: int, *, log: bool) -> YAxis:
    """Return an axis of so many rows that holds the values, which on a log scale are exponents."""
    layout = _best_layout(values, rows, log=log)
    if layout is None:
        return YAxis(values, {})
    ticks = {row: layout.top - row * layout.row_height for row in range(0, rows, layout.rows_apart)}
    if log:
        labels = _log_labels(list(ticks.values()), layout.spacing)
    else:
        if values.low >= 0:  # A loss has no ticks below 0.
            least = 10.0 ** _last_digit(layout.spacing) / 2
            ticks = {row: tick for row, tick in ticks.items() if tick > -least}
        labels = linear_labels(list(ticks.values()), layout.spacing)
    low = layout.top - (rows - 1 + _OVERHANG) * layout.row_height
    high = layout.top + _OVERHANG * layout.row_height
    return YAxis(Range(low, high), dict(zip(ticks, labels, strict=True)))


def _best_layout(values: Range, rows: int, *, log: bool) -> _TickLayout | None:
    """Return the cheapest placing of two ticks or more that holds the values, if there is one.

    Unused height costs most.
    """
    best, least_cost = None, math.inf
    span = values.high - values.low
    wanted_apart = max(_ROWS_FOR_A_TICK, rows // 6)
    for apart in range(1 if rows <= 4 else 2, min(rows, 2 * wanted_apart + 1)):
        for spacing, oddness in _spacings(span * apart / rows, log=log):
            if log and spacing in _PARTS_OF_A_DECADE and spacing / apart < _LEAST_ROW_OF_A_PART:
                continue
            row_height = spacing / apart
            crowding = _COST_OF_A_ROW * abs(apart - wanted_apart)
            cost = 1 - span / (rows * row_height) + oddness + crowding
            if cost >= least_cost:
                continue
            for grain, extra_cost in _grains(values, spacing, log=log).items():
                reach = (values.high - _OVERHANG * row_height) / grain
                top = math.ceil(reach - _TOLERANCE) * grain
                bottom = top - (rows - 1 + _OVERHANG + _TOLERANCE) * row_height
                if bottom <= values.low and cost + extra_cost < least_cost:
                    best, least_cost = _TickLayout(top, spacing, apart), cost + extra_cost
    return best


def _grains(values: Range, spacing: float, *, log: bool) -> dict[float, float]:
    """Return the numbers that the top tick may be a multiple of, each with its cost.

    An axis that passes through 0 must have a tick there.
    """
    if log and spacing > 1:  # Any power of ten is round.
        return {1.0: _OFFSET, spacing: 0.0}
    if log or (values.low < spacing / 4 and values.high > -spacing / 4):
        return {spacing: 0.0}
    lead = round(spacing / 10.0 ** _exponent(spacing), 1)
    return {spacing / _PARTS_OF_A_SPACING.get(lead, 1): _OFFSET, spacing: 0.0}


def _spacings(least: float, *, log: bool) -> list[tuple[float, float]]:
    """Return round spacings from about `least` on, each with the cost of its oddness."""
    powers = [10.0 ** (_exponent(least) + more) for more in (0, 1)]
    found = [(lead * power, oddness) for power in powers for lead, oddness in _LEADS.items()]
    if not log:
        return found
    decades = [(spacing, oddness) for spacing, oddness in found if spacing % 1 == 0]
    fine = [(spacing, _UNROUND) for spacing, _ in found if spacing < _PARTS_OF_A_DECADE[0]]
    return [*decades, *((part, 0.0) for part in (*_PARTS_OF_A_DECADE, 1.0)), *fine]


def linear_labels(ticks: Sequence[float], spacing: float) -> list[str]:
    """Return the labels of ticks that lie a round spacing apart, all in one format."""
    last_digit = _last_digit(spacing)
    ticks = [round(tick / 10.0**last_digit) * 10.0**last_digit for tick in ticks]
    first_digit = _exponent(max(spacing, *map(abs, ticks)))
    is_tiny = first_digit < -2 and last_digit < -_MOST_DECIMALS
    if is_tiny or first_digit >= max(_SUFFIXES.values()) + 3:
        return _exponent_labels(ticks, last_digit)
    unit, suffix = _common_unit(first_digit, last_digit)
    decimals = max(0, unit - last_digit)
    return [f"{tick / 10.0**unit:.{decimals}f}{suffix}" if tick else "0" for tick in ticks]


def _exponent_labels(ticks: Sequence[float], last_digit: int) -> list[str]:
    """Return labels such as 5e-5 and 1e-4: each with its own exponent, all with equal decimals."""
    most = max([0, *(_exponent(abs(tick)) - last_digit for tick in ticks if tick)])
    mantissas = [f"{tick:.{most}e}".partition("e")[0] for tick in ticks]
    decimals = max(len(text.partition(".")[2].rstrip("0")) for text in mantissas)
    form = ColumnFormat(decimals, has_exponent=True)
    return [form(tick) for tick in ticks]


def _last_digit(spacing: float) -> int:
    """Return the power of ten of a spacing's last digit that is not 0. It has at most two."""
    mantissa, exponent = f"{spacing:.1e}".split("e")
    return int(exponent) if mantissa.endswith("0") else int(exponent) - 1


def _common_unit(first_digit: int, last_digit: int) -> tuple[int, str]:
    """Return the power of ten that all labels are in, and the suffix for it."""
    if first_digit < _MOST_DIGITS or last_digit < 2:
        return 0, ""
    return next((power, suffix) for suffix, power in _SUFFIXES.items() if power <= first_digit)


def _log_labels(exponents: Sequence[float], spacing: float) -> list[str]:
    digits = 1 if spacing >= _PARTS_OF_A_DECADE[0] else 2 - _exponent(spacing)
    exponents = [
        max(-_LARGEST_EXPONENT, min(exponent, _LARGEST_EXPONENT)) for exponent in exponents
    ]
    texts = [f"{10.0**exponent:.{digits - 1}e}" for exponent in exponents]
    parts = [text.split("e") for text in texts]
    powers = [int(power) for _, power in parts]
    if min(powers) < -_MOST_DECIMALS or max(powers) >= _MOST_DIGITS:
        return [f"{mantissa}e{int(power)}" for mantissa, power in parts]
    return [
        f"{float(text):.{max(0, digits - 1 - power)}f}"
        for text, power in zip(texts, powers, strict=True)
    ]


def _exponent(value: float) -> int:
    return math.floor(math.log10(value) + _TOLERANCE)
