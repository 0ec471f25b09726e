"""Formats numbers, durations and sizes as people read them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

# Outside this range, a number is shorter with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-3, 1e7
# A score just short of one of these must not read as perfect.
_PERFECT_SCORES = (1.0, 100.0)
USUAL_DIGITS = 4
# Values that agree in this many digits are one float32, or differ only by rounding.
_MOST_DIGITS = 7
# A column's format gives a value at least this many digits, or the value gets its exponent.
_LEAST_DIGITS = 2


def number(value: float, digits: int = USUAL_DIGITS) -> str:
    """Format a value in few characters, such as 0.131, 20.51, 7e-4 or NaN."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    if not _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return _with_exponent(value, digits)
    text = _without_exponent(value, digits)
    while digits < _MOST_DIGITS and _passes_for_perfect(value, text):
        digits += 1
        text = _without_exponent(value, digits)
    return text


def _without_exponent(value: float, digits: int) -> str:
    if abs(value) >= 10 ** (digits - 1):  # The whole part takes all the digits.
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def _passes_for_perfect(value: float, text: str) -> bool:
    return value < float(text) and float(text) in _PERFECT_SCORES


def _with_exponent(value: float, digits: int) -> str:
    """Format a value with an exponent, and one digit fewer to make up for that."""
    decimals = max(digits - 2, 0)
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


class ColumnFormat(NamedTuple):
    """Writes the values of a column alike, so that their digits line up."""

    decimals: int = 0
    has_exponent: bool = False

    def __call__(self, value: float) -> str:
        """Return a value's text. One that is far from the column's others has a form of its own."""
        if not math.isfinite(value) or value == 0:
            return number(value)
        if self.has_exponent:
            mantissa, exponent = f"{value:.{self.decimals}e}".split("e")
            return f"{mantissa}e{int(exponent)}"
        text = f"{value:.{self.decimals}f}"
        is_too_small = abs(value) < 10.0 ** (_LEAST_DIGITS - 1 - self.decimals)
        if (is_too_small and float(text) != value) or abs(value) >= _LARGEST_PLAIN:
            return number(value, USUAL_DIGITS - 1)
        return text


def column_format(
    values: Iterable[float | None], least_digits: int = USUAL_DIGITS, *, tells_apart: bool = True
) -> ColumnFormat:
    """Return the one format for a column: so many digits of its middle value, less needless zeros.

    With `tells_apart` it has as many more as keep different scores from reading alike.
    """
    usable = {value for value in values if value and math.isfinite(value)}
    if not usable:
        return ColumnFormat()
    middle = sorted(map(abs, usable))[len(usable) // 2]
    has_exponent = not _SMALLEST_PLAIN <= middle < _LARGEST_PLAIN
    whole_digits = 2 if has_exponent else math.floor(math.log10(middle)) + 1
    formats = [
        ColumnFormat(max(0, digits - whole_digits), has_exponent)
        for digits in range(least_digits, _MOST_DIGITS + 1)
    ]
    wanted = len({formats[-1](value) for value in usable}) if tells_apart else 0
    chosen = next((form for form in formats if _is_fair(form, usable, wanted)), formats[-1])
    fractions = (chosen(value).partition("e")[0].partition(".")[2] for value in usable)
    needed = [len(digits.rstrip("0")) for digits in fractions if len(digits) == chosen.decimals]
    return chosen._replace(decimals=max(needed, default=0))


def _is_fair(form: ColumnFormat, values: Iterable[float], wanted: int) -> bool:
    """Return whether a format gives at least `wanted` different texts, and none that flatters."""
    texts = {value: form(value) for value in values}
    flatters = any(_passes_for_perfect(value, text) for value, text in texts.items())
    return not flatters and len(set(texts.values())) >= wanted


def worded(value: str | float | None, name: str = "") -> str:
    """Format a field's value. A learning rate always has an exponent, so that rates read alike."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    is_a_rate = name.endswith(("learning_rate", "_lr"))
    return _with_exponent(value, 4) if is_a_rate and 0 < value < 1 else number(value)


def exact(value: float) -> str:
    """Format a value to eight digits."""
    return number(value, 8)


def duration(seconds: float) -> str:
    """Format a time such as 5m or 2h05. Never finer than a minute, so a screen stays still."""
    minutes = int(seconds // 60)
    hours = minutes // 60
    days = hours // 24
    if minutes < 1:
        return "<1m"
    if hours < 1:
        return f"{minutes}m"
    if hours < 10:
        return f"{hours}h{minutes % 60:02}"
    if days < 2:
        return f"{hours}h"
    if days < 1000:
        return f"{days}d"
    return f"{number(days // 365)}y"


def speed(steps_per_second: float) -> str:
    """Format a pace as steps a second, or as seconds a step if it is slow."""
    if steps_per_second >= 1:
        rate = number(steps_per_second, 2)
        return "1 step/s" if rate == "1" else f"{rate} steps/s"
    return f"{number(1 / steps_per_second, 2)} s/step"


def size(count: float) -> str:
    """Format a number of bytes, such as 1.5 GB."""
    for unit in ("B", "KB", "MB", "GB"):
        if count < 1000:
            return f"{number(count, 3)} {unit}"
        count /= 1000
    return f"{number(count, 3)} TB"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as `1 run` or `2 runs`."""
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {plural or noun + 's'}"
