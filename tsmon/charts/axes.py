"""Converts steps to the other units of the x axis: epochs, seconds and tokens."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsmon.charts.chart import Trace
from tsmon.model.history import Floats, History, Ints
from tsmon.model.run import Timeline
from tsmon.text.numbers import duration, number

ToX = Callable[[Ints], Floats]

_TOKEN_COUNTS = ("num_input_tokens_seen", "num_tokens")
# A larger reading is garbage, and would overflow when ticks are worked out.
_LARGEST_READING = 1e18
_MINUTE, _HOUR = 60, 3600


class AxisPoints(NamedTuple):
    """Where some steps of a run lie on an axis. The others lie on straight lines between them."""

    steps: Ints
    values: Floats

    def x_of(self, steps: Ints) -> Floats:
        """Return where these steps lie on the axis."""
        return np.interp(steps, self.steps, self.values)

    def step_at(self, x: float) -> int:
        """Return the step that lies nearest to a place on the axis."""
        return round(float(np.interp(x, self.values, self.steps)))


def by_step(steps: Ints) -> Floats:
    """Return where steps lie on the axis of steps."""
    return steps.astype(np.float64)


def x_mapping(trace: Trace, axis: str) -> ToX | None:
    """Return the function from steps to an axis, or None if the run has not logged its unit."""
    if axis == "step":
        return by_step
    if x_per_step := trace.x_per_step:
        return lambda steps: by_step(steps) * x_per_step
    points = axis_points(trace.history, trace.timeline, axis)
    return points.x_of if points else None


def axis_points(history: History, timeline: Timeline | None, axis: str) -> AxisPoints | None:
    """Return where a run's steps lie on an axis other than steps, or None if it logs too little."""
    readings = _readings(history, timeline, axis)
    if readings is None:
        return None
    usable = np.abs(readings.values) < _LARGEST_READING
    if not (readings.values[usable] > 0).any():
        return None

    # An axis starts at 0 and never runs backwards.
    known_steps = np.append(0, readings.steps[usable])
    known_x = np.maximum.accumulate(np.append(0.0, readings.values[usable]))
    last_step = history.last_step
    if 0 < known_steps[-1] < last_step:  # Beyond the last reading, its average pace goes on.
        known_x = np.append(known_x, known_x[-1] * last_step / known_steps[-1])
        known_steps = np.append(known_steps, last_step)
    return AxisPoints(known_steps, known_x)


def format_x(axis: str, x: float) -> str:
    """Return a place on an axis as a bare number, or as a duration on the time axis."""
    if axis == "time":
        return duration(x) if x >= _HOUR else f"{int(x // _MINUTE)}m{int(x % _MINUTE):02}s"
    return str(round(x)) if axis == "step" else number(x, 3)


def _readings(history: History, timeline: Timeline | None, axis: str) -> AxisPoints | None:
    """Return the steps at which a run logged an axis's unit, with the values there."""
    if axis == "epoch":
        return AxisPoints(history.steps, history.epochs)
    if axis == "time" and timeline:
        return AxisPoints(timeline.steps, timeline.seconds)
    for name in ("train_runtime",) if axis == "time" else _TOKEN_COUNTS:
        if name in history:
            return AxisPoints(history[name].steps, history[name].values)
    return None
