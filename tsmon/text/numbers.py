"""Numbers, durations and sizes as people read them."""

import math

# Outside this range, a number is shorter with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-3, 1e7


def number(value: float, digits: int = 4) -> str:
    """A value in few characters: 0.131, 20.51, 7e-4, NaN."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    if not _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return _with_exponent(value, digits)
    if abs(value) >= 10 ** (digits - 1):  # The whole part takes all the digits.
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def _with_exponent(value: float, digits: int) -> str:
    """With one digit fewer, to make up for the exponent."""
    decimals = max(digits - 2, 0)
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def worded(value: str | float | None, name: str = "") -> str:
    """A field's value. A rate always has its exponent, so that 1e-3 and 3e-4 read alike."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    is_a_rate = name.endswith(("learning_rate", "_lr"))
    return _with_exponent(value, 4) if is_a_rate and 0 < value < 1 else number(value)


def exact(value: float) -> str:
    return number(value, 8)


def duration(seconds: float) -> str:
    """Never finer than a minute, so that an idle screen stays still."""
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
    if steps_per_second >= 1:
        rate = number(steps_per_second, 2)
        return "1 step/s" if rate == "1" else f"{rate} steps/s"
    return f"{number(1 / steps_per_second, 2)} s/step"


def size(count: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if count < 1000:
            return f"{number(count, 3)} {unit}"
        count /= 1000
    return f"{number(count, 3)} TB"


def counted(count: int, noun: str, plural: str = "") -> str:
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {plural or noun + 's'}"
