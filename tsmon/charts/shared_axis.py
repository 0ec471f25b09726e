"""Lays overlaid runs on one x axis, so that the cursor and the zoom mean the same for all.

With another batch size, an epoch is another number of steps. So on an axis of epochs, tokens or
time, each run's steps are turned into shared steps, which are all equally long on that axis.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsmon.charts.axes import AxisPoints, axis_points, format_x
from tsmon.charts.chart import Chart, Trace
from tsmon.model.history import EMPTY, Ints, Series
from tsmon.model.run import Run
from tsmon.model.run_id import RunId

# Even if one run's steps are tiny beside another's length, shared steps must fit an integer.
_MOST_STEPS = 1e12


class SharedAxis:
    """Converts between each run's own steps and shared ones. On the step axis they are the same."""

    def __init__(self, runs: Sequence[Run], name: str) -> None:
        """Place each run's steps on the axis of this name, and choose a common unit."""
        self.name = name
        self._points: dict[RunId, AxisPoints] = {}
        for run in runs if name != "step" else ():
            if points := axis_points(run.curves.history, run.timeline, name):
                self._points[run.id] = points
        ends = [(float(found.values[-1]), int(found.steps[-1])) for found in self._points.values()]
        shortest_step = min((x / max(1, step) for x, step in ends), default=1.0)
        self._x_per_step = max([shortest_step, *(x / _MOST_STEPS for x, _ in ends)])
        self._aligned: dict[Series, Series] = {}

    def holds(self, run: Run) -> bool:
        """Return whether a run has logged what the axis needs."""
        return self.name == "step" or run.id in self._points

    def shared_step(self, run: Run, step: int) -> int:
        """Return the shared step at which one of a run's own steps lies."""
        return int(self._shared_steps(run, np.array([step]))[0])

    def own_step(self, run: Run, shared_step: int) -> int:
        """Return the step that a run was at, at a shared step."""
        points = self._points.get(run.id)
        return points.step_at(shared_step * self._x_per_step) if points else shared_step

    def format(self, shared_step: int) -> str:
        """Return a shared step in the unit of the axis."""
        return format_x(self.name, shared_step * self._x_per_step)

    def aligned(self, chart: Chart, runs: Sequence[Run]) -> Chart:
        """Return an overlay in shared steps, given the run of each of its traces."""
        if self.name == "step" or not runs:
            return chart
        traces = tuple(map(self._aligned_trace, chart.traces, runs))
        last = max(int(trace.series.steps.max()) for trace in traces)
        return chart._replace(traces=traces, extent=(0, max(1, last)))

    def _aligned_trace(self, trace: Trace, run: Run) -> Trace:
        """Return a trace in shared steps. Its series is kept, so that it is painted only once."""
        series = trace.series
        if series not in self._aligned:
            self._aligned[series] = replace(series, steps=self._shared_steps(run, series.steps))
        aligned = self._aligned[series]
        return trace._replace(
            series=aligned, history=EMPTY, timeline=None, x_per_step=self._x_per_step
        )

    def _shared_steps(self, run: Run, steps: Ints) -> Ints:
        points = self._points.get(run.id)
        return np.rint(points.x_of(steps) / self._x_per_step).astype(np.int64) if points else steps
