"""From steps to the other units of the x axis: epochs, seconds and tokens."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsmon.charts.chart import Trace
from tsmon.model.history import Floats, Ints

ToX = Callable[[Ints], Floats]

_TOKEN_COUNTS = ("num_input_tokens_seen", "num_tokens")
# A larger reading is garbage, and would overflow when ticks are worked out.
_LARGEST_READING = 1e18


class _Readings(NamedTuple):
    """Where some steps lie on an axis."""

    steps: Ints
    values: Floats


def by_step(steps: Ints) -> Floats:
    return steps.astype(np.float64)


def x_mapping(trace: Trace, axis: str) -> ToX | None:
    """From steps to the axis. None if the run has not logged what that needs."""
    if axis == "step":
        return by_step
    readings = _readings(trace, axis)
    if readings is None:
        return None
    usable = np.abs(readings.values) < _LARGEST_READING
    if not (readings.values[usable] > 0).any():
        return None

    # An axis starts at 0 and never runs backwards.
    known_steps = np.append(0, readings.steps[usable])
    known_x = np.maximum.accumulate(np.append(0.0, readings.values[usable]))
    last_step = trace.history.last_step
    if 0 < known_steps[-1] < last_step:  # Beyond the last reading, its average pace goes on.
        known_x = np.append(known_x, known_x[-1] * last_step / known_steps[-1])
        known_steps = np.append(known_steps, last_step)
    return lambda steps: np.interp(steps, known_steps, known_x)


def _readings(trace: Trace, axis: str) -> _Readings | None:
    history = trace.history
    if axis == "epoch":
        return _Readings(history.steps, history.epochs)
    if axis == "time" and trace.timeline:
        return _Readings(trace.timeline.steps, trace.timeline.seconds)
    if axis == "tokens":
        for name in _TOKEN_COUNTS:
            if name in history:
                return _Readings(history[name].steps, history[name].values)
    return None
