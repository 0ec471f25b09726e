"""The charts of a job's machine and of where its time goes."""

from tsmon.charts.machine import machine_charts, time_chart
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Sample, Samples, gpu_series
from tsmon.model.evidence.ranks import time_series
from tsmon.recorder.names import TIME_USES


def points(chart):
    return [
        dict(zip(trace.series.steps.tolist(), trace.series.values.tolist(), strict=True))
        for trace in chart.traces
    ]


def looks(chart):
    return [(trace.label, trace.marker, trace.style) for trace in chart.traces]


def test_each_figure_is_drawn_in_its_unit_against_the_seconds_since_the_start():
    gpus = {}
    for index in (2, 5):
        gpus |= {
            gpu_series(index, "utilization_percent"): 10 * index,
            gpu_series(index, "memory_used_bytes"): index * 1e9,
            gpu_series(index, "power_watts"): 300 if index == 5 else None,
            gpu_series(index, "temperature_celsius"): None,
        }
    samples = Samples().followed_by(
        Sample(110, {STEP: 0, CPU: 150, MEMORY: 4e9} | gpus),
        Sample(120, {STEP: 500}),
        Sample(130, {STEP: 520}),
    )
    charts = machine_charts(samples, 100)
    assert [(title, points(chart)) for title, chart in charts.items()] == [
        ("GPU %", [{10: 20}, {10: 50}]),
        ("GPU GB", [{10: 2}, {10: 5}]),
        ("memory GB", [{10: 4}]),
        ("CPU %", [{10: 150}]),
        ("GPU watts", [{10: 300}]),
    ]
    assert looks(charts["GPU %"]) == [("GPU %", "2", "series0"), ("GPU %", "5", "series1")]
    assert looks(charts["GPU watts"]) == [("GPU watts", "", "series0")]
    assert (charts["GPU %"].overlay, charts["CPU %"].overlay) == (True, False)
    assert charts["CPU %"].extent == (10, 30)


def test_the_speed_is_left_out_where_the_step_went_back():
    steps = {10: 100, 20: 120, 30: 160, 40: 50}
    samples = (Sample(time, {STEP: step, CPU: 1, MEMORY: 1}) for time, step in steps.items())
    assert points(machine_charts(Samples().followed_by(*samples), 0)["steps/s"]) == [{20: 2, 30: 3}]


def test_time_is_drawn_as_recent_shares_without_the_slightest_uses():
    def sample(time, **seconds):
        return Sample(time, {time_series(use): seconds.get(use, 0) for use in TIME_USES})

    samples = Samples().followed_by(
        sample(100),
        sample(120, data=5, optimizer=15),
        sample(140, data=5, compute=0.2, optimizer=34.8),
        sample(160, data=25, compute=0.2, optimizer=34.8),
    )
    chart = time_chart(samples, 90)
    assert looks(chart) == [("data %", "", "series0"), ("optimizer %", "o", "series2")]
    assert points(chart) == [{30: 25, 50: 0, 70: 100}, {30: 75, 50: 99, 70: 0}]
    assert not chart.overlay


def test_a_use_is_drawn_once_it_has_taken_four_percent():
    seconds = {"data": 93, "compute": 4, "optimizer": 3}
    spent = {time_series(use): seconds.get(use, 0) for use in TIME_USES}
    samples = Samples().followed_by(Sample(0, dict.fromkeys(spent, 0)), Sample(100, spent))
    assert points(time_chart(samples, 0)) == [{100: 93}, {100: 4}]
