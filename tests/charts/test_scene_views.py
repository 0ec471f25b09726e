"""What a scene holds under each of the user's choices."""

import math

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts.chart import Onset, of_run, of_runs, run_chart, together_chart
from tsmon.charts.scene import scene_of, without_the_start
from tsmon.charts.view import View

DECAY = [100 / step for step in range(1, 101)]
STEEP = [100, 80, 60, 40, *np.linspace(20, 0, 8).tolist()]
SPIKY = [10, 12] * 4 + [99] + [10, 12] * 2
NO_LOG = "no log: values <= 0"


def chart_of(**series):
    return of_run(staged(logged(**series)), list(series))


def overlay_of(*curves):
    return of_runs(enumerate(staged(logged(loss=curve)) for curve in curves), "loss")


@pytest.mark.parametrize(
    ("series", "view", "ends", "notes"),
    [
        ({"loss": SPIKY}, View(), (10, 12), ()),
        ({"loss": SPIKY}, View(clip=False), (10, 99), ("all values",)),
        ({"learning_rate": SPIKY}, View(), (10, 99), ()),
        ({"loss": SPIKY}, View(y_range=(0.5, 3)), (0.5, 3), ("y 0.5:3",)),
        ({"loss": SPIKY}, View(log=True, y_range=(10, 100)), (1, 2), ("log", "y 10:100")),
        ({"loss": SPIKY}, View(log=True, y_range=(0, 9)), (0, 9), (NO_LOG, "y 0:9")),
        ({"loss": [10, 10]}, View(log=True), (0.7, 1.3), ("log",)),
        ({"loss": [10, 100, 0]}, View(log=True), (1, 2), ("log",)),
        ({"loss": [10, 100, 0, 0]}, View(log=True), (0, 100), (NO_LOG,)),
        ({"loss": [10, 100], "kl": [0, 0, 0]}, View(log=True), (0, 100), (NO_LOG,)),
        ({"loss": [0, 10], "kl": [100, 1000]}, View(log=True), (1, 3), ("log",)),
        ({"loss": [math.nan]}, View(), None, ()),
        ({"loss": [math.nan], "kl": [2, 3], "entropy": [1, 2]}, View(), (1, 3), ()),
        ({"loss": STEEP}, View(), (0, 40), ("start cut",)),
        ({"loss": STEEP, "eval_loss": [30]}, View(), (0, 40), ("start cut",)),
        ({"loss": STEEP, "accuracy": [30]}, View(), (0, 40), ("start cut",)),
        ({"loss": [30], "eval_loss": STEEP}, View(), (0, 40), ("start cut",)),
        ({"loss": STEEP}, View(width=11), (0, 100), ()),
        ({"loss": [99, *[10, 12] * 6]}, View(width=12), (10, 12), ()),
        ({"loss": [10 ** (value / 10) for value in STEEP]}, View(log=True), (0, 10), ("log",)),
        ({"accuracy": [100 - value for value in STEEP]}, View(), (60, 100), ("start cut",)),
        ({"reward": [100 - value for value in STEEP]}, View(), (0, 100), ()),
        ({"loss": DECAY}, View("off", y_range=(1, 9)), (1, 9), ("y 1:9",)),
        ({"loss": DECAY, "kl": DECAY}, View("off", clip=False), (1, 100), ("all values",)),
    ],
)
def test_the_y_axis_and_its_notes_follow_the_view(series, view, ends, notes):
    scene = scene_of(chart_of(**series), view)
    assert (scene.y_range, scene.notes) == (pytest.approx(ends), notes)
    assert scene.log is ("log" in notes)


def test_an_overlay_loses_its_opening_only_while_all_steps_are_in_view():
    chart = overlay_of([99, 50, 14, 12, 11, 10])
    assert scene_of(chart, View()).y_range == (10, 15)
    assert scene_of(chart, View(width=5)).y_range == (10, 99)
    assert scene_of(overlay_of(STEEP), View()).y_range == (0, 50)


@pytest.mark.parametrize(
    ("epochs", "axis", "ends"), [([2, 4], "epoch", (1, 4)), ([], "step", (10, 20))]
)
def test_an_axis_is_used_only_if_every_run_has_logged_it(epochs, axis, ends):
    reports = [staged(logged(10, loss=[2, 1], epoch=counted)) for counted in ([1, 2], epochs)]
    scene = scene_of(of_runs(enumerate(reports), "loss"), View(axis="epoch"))
    assert (scene.axis, scene.x_range) == (axis, ends)


def test_the_scale_at_the_right_stays_linear_beside_a_log_scale():
    report = staged(logged(loss=[10, 100] * 10, kl=[-1, -3] * 10))
    scene = scene_of(together_chart(report, ["loss", "kl"]), View("strong", log=True))
    assert scene.log and scene.traces[1].trend == pytest.approx(-2, abs=0.2)


def zigzag(height, count=100):
    return [10 + height * (-1) ** step for step in range(count)]


TEN_HIGH = View(y_range=(5, 15))


@pytest.mark.parametrize(
    ("chart", "view", "note"),
    [
        pytest.param(chart_of(loss=zigzag(1, 19)), View("light"), None, id="too short"),
        pytest.param(chart_of(loss=zigzag(1, 20)), View("light"), "smooth light", id="chosen"),
        pytest.param(chart_of(loss=zigzag(1)), View("off"), None, id="turned off"),
        pytest.param(chart_of(loss=zigzag(0.12)), TEN_HIGH, "smooth", id="a dot of jitter"),
        pytest.param(chart_of(loss=zigzag(0.12)), View(y_range=(0, 20)), None, id="under a dot"),
        pytest.param(overlay_of(zigzag(0.12)), View(y_range=(0, 20)), "smooth", id="among runs"),
        pytest.param(chart_of(loss=zigzag(0.01)), View(y_range=(9.6, 10.4)), None, id="steady"),
        pytest.param(chart_of(loss=[*zigzag(0.12), math.nan]), TEN_HIGH, "smooth", id="then NaN"),
        pytest.param(
            chart_of(loss=[*zigzag(0.01), math.nan]),
            View(y_range=(9.6, 10.4)),
            None,
            id="steady, then NaN",
        ),
        pytest.param(chart_of(loss=zigzag(0.01)), View(), "smooth", id="steady but magnified"),
        pytest.param(chart_of(loss=zigzag(1)), View(y_range=(0, 1)), None, id="off the scale"),
    ],
)
def test_a_curve_is_smoothed_on_request_or_if_its_jitter_shows(chart, view, note):
    scene = scene_of(chart, view)
    assert [found for found in scene.notes if "smooth" in found] == ([note] if note else [])
    assert (scene.traces[0].trend is None) == (note is None)


def test_a_curve_at_the_right_jitters_against_its_own_scale():
    report = staged(logged(loss=[1000.0] * 100, kl=zigzag(1)))
    steady, noisy = scene_of(together_chart(report, ["loss", "kl"]), View()).traces
    assert steady.trend is None and noisy.trend is not None


def test_raw_values_show_and_set_the_scale_only_behind_a_lone_training_curve():
    alone = scene_of(chart_of(loss=zigzag(1), eval_loss=[10]), View())
    assert (alone.shows_raw_data, alone.y_range) == (True, (9, 11))
    for chart in (chart_of(loss=zigzag(1), kl=zigzag(1)), overlay_of(zigzag(1))):
        scene = scene_of(chart, View())
        assert not scene.shows_raw_data
        assert 9.7 < scene.y_range.low < scene.y_range.high < 10.3
        assert scene.traces[0].y.tolist() == zigzag(1)


def test_a_trend_on_a_log_scale_is_of_the_values_and_has_a_gap_at_a_nan():
    values = [1, 100] * 200
    values[5] = math.nan
    (points,) = scene_of(chart_of(loss=values), View("medium", log=True)).traces
    assert 10 ** points.trend[200] == pytest.approx(50.5, abs=0.2)
    assert np.flatnonzero(np.isnan(points.trend)).tolist() == [5]


def test_a_spike_counts_in_a_trend_as_if_it_were_near_and_is_marked_by_itself():
    def scene(high, low):
        values = zigzag(1)
        values[40], values[71] = high, low
        return scene_of(overlay_of(values), View("medium"))

    spiked = scene(900, -900)
    (points,) = spiked.traces
    assert points.trend == pytest.approx(scene(12, 8).traces[0].trend)
    assert np.flatnonzero(points.outliers).tolist() == [40, 71]
    assert spiked.to_mark(points)[[39, 40, 71]].tolist() == [points.trend[39], 900, -900]
    assert spiked._replace(shows_raw_data=True).to_mark(points)[39] == 9


def test_a_steep_start_is_no_spike():
    (points,) = scene_of(chart_of(loss=[900, *zigzag(1)]), View("light")).traces
    assert points.trend[0] > 100


def test_the_rare_high_values_of_a_reward_count_in_full():
    values = [9.0 if step % 10 == 5 else step % 2 / 10 for step in range(400)]
    (points,) = scene_of(chart_of(reward=values), View("strong")).traces
    assert points.trend[200] == pytest.approx(0.94, abs=0.03)


def test_a_trend_breaks_at_each_flag():
    values = [1.0] * 30 + [2.0] * 40 + [1.5] * 30
    onsets = Onset(31, "warning", "rise"), Onset(71, "error", "fall")
    (points,) = scene_of(chart_of(loss=values)._replace(onsets=onsets), View("strong")).traces
    assert points.trend.tolist() == values


def test_a_note_does_not_break_a_trend():
    chart = chart_of(loss=[1.0] * 50 + [2.0] * 50)._replace(onsets=(Onset(51, "note", "rise"),))
    assert 1.3 < scene_of(chart, View("strong")).traces[0].trend[49] < 1.7


@pytest.mark.parametrize(("off", "marked"), [("", ""), ("xxx.xx", "x...xx"), (".xx", ".xx")])
def test_a_start_that_is_off_the_scale_gets_one_arrow(off, marked):
    found = without_the_start(np.array([char == "x" for char in off], dtype=bool))
    assert "".join("x" if is_off else "." for is_off in found) == marked


@pytest.mark.parametrize(
    ("kl", "entropy", "ends"),
    [([20, 30], [40, 50], (20, 50)), ([40, 40], [40, 40], (20, 60))],
    ids=["apart", "flat"],
)
def test_the_scale_at_the_right_holds_all_its_metrics(kl, entropy, ends):
    report = staged(logged(loss=[1, 1], kl=kl, entropy=entropy))
    scene = scene_of(together_chart(report, ["loss", "kl", "entropy"]), View())
    assert scene.right_range == ends


def test_the_clipped_share_is_always_scaled_from_0_to_1():
    names = ("reward", "completion_length", "completions/clipped_ratio")
    chart = run_chart(staged(logged(**{name: [0.2, 0.3] for name in names})), names[1])
    assert scene_of(chart, View()).right_range == (0, 1)
