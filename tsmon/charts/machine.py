"""The charts of what a job takes of its machine, against the time since its start."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from tsmon.charts.chart import Chart, Trace, run_identity, with_markers
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Samples, gpu_series
from tsmon.model.evidence.ranks import time_series
from tsmon.model.history import Column, Floats, History, Precision, unknown_times
from tsmon.model.run import Timeline
from tsmon.recorder.names import TIME_USES

_GIGABYTE = 1e9
# Each chart's title, with the field of `Gpu` that it shows and that field's unit.
_GPU_CHARTS = {
    "GPU %": ("utilization_percent", 1.0),
    "GPU GB": ("memory_used_bytes", _GIGABYTE),
    "GPU watts": ("power_watts", 1.0),
    "GPU Celsius": ("temperature_celsius", 1.0),
}
# A step can take longer than a sample, so the speed is taken over several.
_SPEED_SAMPLES = 5
# And so are the shares of time.
_SHARE_SECONDS = 12
_LEAST_PERCENT = 4


@lru_cache(maxsize=2)  # The painter knows a chart by the identity of its series.
def machine_charts(samples: Samples, started_at: float) -> dict[str, Chart]:
    """Return the machine's charts by title, the most wanted first. They need the time axis."""
    figures, seconds = samples.figures, np.maximum(samples.times - started_at, 0)
    curves = {title: _of_each_gpu(samples, *source) for title, source in _GPU_CHARTS.items()}
    curves = {
        **{title: curves.pop(title) for title in ("GPU %", "GPU GB")},
        "steps/s": {"": _speeds(samples)},
        "memory GB": {"": figures[MEMORY] / _GIGABYTE},
        "CPU %": {"": figures[CPU]},
        **curves,
    }
    charts = (_chart(title, seconds, lines) for title, lines in curves.items())
    return {chart.name: chart for chart in charts if chart.traces}


@lru_cache(maxsize=2)
def time_chart(time_spent: Samples, started_at: float) -> Chart:
    """Return a chart of where a recorded rank's time goes, without the slightest uses."""
    times = time_spent.times
    earlier = np.maximum(np.searchsorted(times, times - _SHARE_SECONDS) - 1, 0)
    so_far = {use: time_spent.figures[time_series(use)] for use in TIME_USES}
    spent = {use: seconds - seconds[earlier] for use, seconds in so_far.items()}
    with np.errstate(all="ignore"):
        percents = {
            use: np.round(100 * amounts / sum(spent.values())) for use, amounts in spent.items()
        }
    shown = {use: amounts for use, amounts in percents.items() if (amounts >= _LEAST_PERCENT).any()}
    chart = _chart("time %", np.maximum(times - started_at, 0), shown)
    traces = []
    for trace, use in zip(chart.traces, shown, strict=True):
        place = TIME_USES.index(use)  # A use keeps its looks, whichever others are shown.
        _, style = run_identity(place)
        traces.append(trace._replace(label=f"{use} %", style=style, marker=""))
    return chart._replace(traces=with_markers(traces), overlay=False)


def _of_each_gpu(samples: Samples, field: str, unit: float) -> dict[str, Floats]:
    """Return one figure of each GPU over time, by the GPU's index."""
    names = {str(index): gpu_series(index, field) for index in samples.gpu_indexes}
    return {label: samples.figures[name] / unit for label, name in names.items()}


def _speeds(samples: Samples) -> Floats:
    """Return the steps per second at each sample.

    They are NaN until the job has made a step, since a resumed run's first step is a jump.
    """
    steps = np.where(samples.figures[STEP] > 0, samples.figures[STEP], np.nan)
    earlier = np.maximum(np.arange(len(steps)) - _SPEED_SAMPLES, 0)
    with np.errstate(all="ignore"):
        speeds: Floats = (steps - steps[earlier]) / (samples.times - samples.times[earlier])
    return np.where(speeds >= 0, speeds, np.nan)


def _chart(title: str, seconds: Floats, lines: Mapping[str, Floats]) -> Chart:
    """Return a chart of these lines against time. Charts know only steps, so a step is a second."""
    steps = np.rint(seconds).astype(np.int64)
    known = {label: np.flatnonzero(np.isfinite(values)) for label, values in lines.items()}
    columns = {
        label: Column(rows.astype(np.int32), lines[label][rows])
        for label, rows in known.items()
        if len(rows)
    }
    unknown = unknown_times(len(steps))
    history = History.of(steps, unknown, unknown, Precision.FULL, columns)
    timeline = Timeline(steps, steps.astype(np.float64), from_saves=False, longest_gap=0.0)
    is_overlay = len(columns) > 1
    traces = []
    for place, label in enumerate(columns):
        _, style = run_identity(place)
        marker = label[-1] if is_overlay else ""
        traces.append(Trace(title, history[label], history, timeline, style, marker))
    extent = int(steps[0]), int(max(steps[-1], steps[0] + 1))
    return Chart(title, tuple(traces), extent, overlay=is_overlay)
