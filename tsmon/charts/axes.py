"""The x axis in its several units, and round ticks for both axes."""

import math
from collections.abc import Callable

import numpy as np

from tsmon.charts.chart import Trace
from tsmon.model.history import Floats, Ints
from tsmon.text.numbers import number

ToX = Callable[[Ints], Floats]
_TOKEN_COUNTS = ("num_input_tokens_seen", "num_tokens")
_TIME_UNITS = (
    (2 * 86400, 86400, "days"),
    (3 * 3600, 3600, "hours"),
    (180, 60, "minutes"),
    (0, 1, "seconds"),
)


def x_mapping(trace: Trace, axis: str) -> ToX | None:
    """From steps to the axis. None if the run has not logged what that needs."""
    history = trace.history
    if axis == "step":
        return lambda steps: steps.astype(np.float64)
    if axis == "time" and trace.timeline:
        known_steps, known = trace.timeline.steps, trace.timeline.seconds
    elif axis == "epoch":
        known_steps, known = history.steps, history.epochs
    elif axis == "tokens" and (
        name := next((name for name in _TOKEN_COUNTS if name in history), None)
    ):
        known_steps, known = history[name].steps, history[name].values
    else:
        return None
    usable = np.abs(known) < 1e18
    if not usable.any() or known[usable].max() <= 0:
        return None
    known_steps, known = (
        np.append(0, known_steps[usable]),
        np.maximum.accumulate(np.append(0.0, known[usable])),
    )
    if (
        (end := history.last_step) > known_steps[-1] > 0
    ):  # Beyond the clock's last mark, its pace goes on.
        known_steps, known = (
            np.append(known_steps, end),
            np.append(known, known[-1] * end / known_steps[-1]),
        )
    return lambda steps: np.interp(steps, known_steps, known)


def x_ticks(low: float, high: float, most: int, axis: str) -> tuple[list[tuple[float, str]], str]:
    """Positions with their labels, and the name of the unit."""
    unit, name = (
        next(found[1:] for found in _TIME_UNITS if high >= found[0])
        if axis == "time"
        else (1, axis)
    )
    spacing = _spacing(low / unit, high / unit, most)
    values = _multiples(low / unit, high / unit, max(1.0, spacing) if axis == "step" else spacing)
    return [(value * unit, _short(value, spacing)) for value in values], name


def y_ticks(low: float, high: float, rows: int, log: bool) -> list[tuple[float, str]]:
    """`low` and `high` are exponents on a log scale, and so are the positions."""
    most = max(2, (rows + 2) // 3 + (rows > 3))
    if log and high - low >= 1:
        decades = _multiples(low, high, max(1.0, _spacing(low, high, most)))
        values = [10.0**decade for decade in decades]
        if len(decades) < max(2, most // 2) and high - low < 4:
            values = [
                lead * 10.0**decade
                for decade in range(math.floor(low), math.ceil(high))
                for lead in (1, 2, 5)
            ]
        return [
            (math.log10(value), number(value, 3))
            for value in values
            if low <= math.log10(value) <= high
        ]
    bottom, top = (10**low, 10**high) if log else (low, high)
    while (
        len(values := _multiples(bottom, top, spacing := _spacing(bottom, top, most))) < 2
        and most < 8
    ):
        most += 1
    digits = max(
        3, math.floor(math.log10(max(abs(bottom), abs(top)))) - math.floor(math.log10(spacing)) + 2
    )
    return [
        (math.log10(value) if log else value, number(value, digits))
        for value in values
        if value > 0 or not log
    ]


def _spacing(low: float, high: float, most: int) -> float:
    """The smallest of 1, 2, 5, 10... that gives at most so many ticks."""
    power: float = 10.0 ** math.floor(math.log10((high - low) / max(most, 1)))
    spacings = [lead * power for lead in (1, 2, 5, 10, 20)]
    return next(
        (one for one in spacings if math.floor(high / one) - math.ceil(low / one) < most),
        spacings[-1],
    )


def _multiples(low: float, high: float, spacing: float) -> list[float]:
    return [
        index * spacing
        for index in range(math.ceil(low / spacing - 1e-9), math.floor(high / spacing + 1e-9) + 1)
    ]


def _short(value: float, spacing: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size and spacing >= size / 10 * (1 if value >= 10 * size else 10):
            return f"{value / size:.10g}{suffix}"
    return f"{value:.12g}"
