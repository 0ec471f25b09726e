"""Whether a chart that has grown would look any different."""

import numpy as np

from tsmon.charts.chart import Chart, Trace
from tsmon.charts.view import View

_DOTS_IN_A_COLUMN = 2
# New values are held against at least so many of the latest, to tell noise from a jump.
_LEAST_RECENT = 20


def looks_alike(painted: Chart, grown: Chart, view: View, width: int) -> bool:
    """Return whether the new steps fill less than a dot of the width, with values like the last."""
    if view.axis != "step" or _all_but_points(painted) != _all_but_points(grown):
        return False
    left, right = view.window(painted.extent)
    steps_in_a_dot = (right - left) / (width * _DOTS_IN_A_COLUMN or 1)
    new_steps = grown.extent[1] - painted.extent[1]
    if not 0 < new_steps < steps_in_a_dot:
        return False
    pairs = zip(painted.traces, grown.traces, strict=True)
    return all(_goes_on_as_before(old, new, log=bool(view.log)) for old, new in pairs)


def _all_but_points(chart: Chart) -> object:
    """Return what a chart shows besides its points, in a form that can be compared.

    The size of a forecast is left out, since one more point hardly moves it.
    """
    traces = [
        (trace.series.name, trace.label, trace.style, trace.best, trace.forecast is None)
        for trace in chart.traces
    ]
    return chart.name, chart.extent[0], chart.onsets, chart.restarts, traces


def _goes_on_as_before(old: Trace, new: Trace, *, log: bool) -> bool:
    """Return whether a trace has only gained values, and those are like its latest ones."""
    known = len(old.series)
    if not new.series.begins_with(old.series):  # As when another run is selected.
        return False
    added = new.series.values[known:]
    if not len(added):
        return True
    if old.is_eval or known < _LEAST_RECENT:  # Such points are few, and each one shows.
        return False
    recent = old.series.values[-max(_LEAST_RECENT, len(added)) :]
    with np.errstate(all="ignore"):
        if log:
            recent, added = np.log(recent), np.log(added)
        spread = np.ptp(recent)
        is_usual = (added >= recent.min() - spread) & (added <= recent.max() + spread)
    return bool(np.isfinite(spread) and is_usual.all())
