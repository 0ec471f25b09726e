"""Numbers, durations and sizes as people read them."""

import math
import re


def number(value: float, digits: int = 4) -> str:
    """A value in few characters: 0.131, 20.51, 7e-4, NaN."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:.0f}"
    if 1e-3 <= abs(value) < 1e7:
        return f"{value:.{digits}g}"
    mantissa, exponent = f"{value:.{max(digits - 2, 0)}e}".split("e")
    return f"{re.sub(r'[.]0*$|(?<=[1-9])0+$', '', mantissa)}e{int(exponent)}"


def exact(value: float) -> str:
    return number(value, 8)


def duration(seconds: float) -> str:
    """Never finer than a minute, so that an idle screen stays still."""
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes}m" if minutes > 0 else "<1m"
    if minutes < 600:
        return f"{minutes // 60}h{minutes % 60:02}"
    if minutes < 48 * 60:
        return f"{minutes // 60}h"
    return f"{minutes // 1440}d" if minutes < 1000 * 1440 else f"{number(minutes // (365 * 1440))}y"


def size(count: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if count < 1000:
            return f"{number(count, 3)} {unit}"
        count /= 1000
    return f"{number(count, 3)} TB"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
