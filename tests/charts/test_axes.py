"""Where steps lie on the axes of epochs, time and tokens."""

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts.axes import axis_points, format_x, x_mapping
from tsmon.charts.chart import of_runs, run_chart
from tsmon.charts.frame import frame
from tsmon.charts.paint import paint
from tsmon.charts.shared_axis import SharedAxis
from tsmon.charts.view import View
from tsmon.model.history import EMPTY
from tsmon.model.run import Timeline
from tsmon.text.lines import plain

TIMELINE = Timeline(np.array([10, 30]), np.array([5.0, 45.0]), from_saves=False, longest_gap=0)


def places(axis, timeline=None, **series):
    """Where the steps 5, 10, 20 and 30 lie."""
    report = staged(logged(10, loss=[3, 2, 1], **series), timeline=timeline)
    to_x = x_mapping(run_chart(report, "loss").traces[0], axis)
    return to_x and to_x(np.array([5, 10, 20, 30])).tolist()


@pytest.mark.parametrize(
    ("axis", "series", "expected"),
    [
        pytest.param("step", {"epoch": [1, 2, 4]}, [5, 10, 20, 30], id="steps"),
        pytest.param("epoch", {"epoch": [1, 2, 4]}, [0.5, 1, 2, 4], id="epochs"),
        pytest.param("epoch", {"epoch": [2, 1, 4]}, [1, 2, 2, 4], id="never backwards"),
        pytest.param("epoch", {"epoch": [1, 4]}, [0.5, 1, 4, 6], id="goes on at its pace"),
        pytest.param("epoch", {"epoch": [1, -1e30, 4]}, [0.5, 1, 2.5, 4], id="garbage"),
        pytest.param("epoch", {"epoch": [0, 0, 0]}, None, id="stands still"),
        pytest.param("tokens", {"num_tokens": [8, 16, 40]}, [4, 8, 16, 40], id="tokens"),
        pytest.param("tokens", {"num_input_tokens_seen": [2, 4, 8]}, [1, 2, 4, 8], id="seen"),
        pytest.param("time", {"train_runtime": [6, 12, 30]}, [3, 6, 12, 30], id="logged time"),
        pytest.param("time", {"num_tokens": [8, 16, 40]}, None, id="tokens are no time"),
    ],
)
def test_steps_lie_between_the_readings_of_an_axis(axis, series, expected):
    assert places(axis, **series) == expected


def test_the_timeline_gives_the_time_and_no_other_axis():
    assert places("time", TIMELINE, train_runtime=[6, 12, 30]) == [2.5, 5, 25, 45]
    assert places("tokens", TIMELINE) is None


def test_a_lone_reading_at_step_0_sets_no_pace():
    history = staged([{"epoch": 1.0, "loss": 2, "step": 0}, {"loss": 1, "step": 10}]).run.metrics
    assert axis_points(history, None, "epoch").x_of(np.array([10])).tolist() == [1]


@pytest.mark.parametrize(
    ("axis", "x", "text"),
    [
        ("step", 12.6, "13"),
        ("epoch", 1.2345, "1.23"),
        ("time", 125, "2m05s"),
        ("time", 3599, "59m59s"),
        ("time", 3900, "1h05"),
    ],
)
def test_a_place_is_written_in_the_unit_of_its_axis(axis, x, text):
    assert format_x(axis, x) == text


SMALL = staged(logged(100, loss=[4, 3], epoch=[1, 2]), name="small", timeline=TIMELINE)
LARGE = staged(logged(25, loss=[5, 4, 2], epoch=[1, 2, 3]), name="large")
BARE = staged(logged(7, loss=[1]), name="bare")
RUNS = [SMALL.run, LARGE.run]
OVERLAY = of_runs(enumerate([SMALL, LARGE]), "loss")


@pytest.mark.parametrize("order", [1, -1], ids=["given first", "given last"])
def test_shared_steps_are_those_of_the_run_with_the_smallest_batch(order):
    runs = (*RUNS, BARE.run)
    axis = SharedAxis(runs[::order], "epoch")
    assert [axis.holds(run) for run in runs] == [True, True, False]
    assert [axis.shared_step(run, 50) for run in runs] == [50, 200, 50]
    assert [axis.own_step(run, 120) for run in runs] == [120, 30, 120]
    assert axis.own_step(LARGE.run, 123) == 31
    assert axis.format(150) == "1.5"


def test_on_the_step_axis_each_run_keeps_its_steps():
    counting = staged(logged(10, loss=[2, 1], num_tokens=[50, 100])).run
    axis = SharedAxis([counting, BARE.run], "step")
    assert axis.holds(BARE.run)
    assert (axis.shared_step(counting, 15), axis.own_step(counting, 15)) == (15, 15)
    assert axis.format(15) == "15"
    assert axis.aligned(OVERLAY, RUNS) == OVERLAY


def test_an_aligned_chart_has_each_epoch_at_one_step():
    axis = SharedAxis(RUNS, "epoch")
    chart = axis.aligned(OVERLAY, RUNS)
    assert [trace.series.steps.tolist() for trace in chart.traces] == [[100, 200], [100, 200, 300]]
    assert chart.extent == (0, 300)
    assert all(trace.history is EMPTY and trace.timeline is None for trace in chart.traces)
    assert x_mapping(chart.traces[1], "epoch")(np.array([100, 300])) == pytest.approx([1, 3])
    assert axis.aligned(OVERLAY, RUNS) == chart
    assert axis.aligned(of_runs([], "loss"), []) == of_runs([], "loss")


def test_the_cursor_of_an_aligned_chart_names_the_epoch():
    chart, view = SharedAxis(RUNS, "epoch").aligned(OVERLAY, RUNS), View(axis="epoch")
    assert " epoch 2 " in plain(frame(chart, paint(chart, view, 48, 3), view, 50, 200)[-1])


def test_shared_steps_fit_an_integer_however_far_apart_the_runs_are():
    tiny = staged(logged(10, loss=[1], epoch=[1e-30]), name="tiny").run
    assert SharedAxis([tiny, SMALL.run], "epoch").shared_step(SMALL.run, 200) == 10**12
