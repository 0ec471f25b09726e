"""The scale and the smoothing that a chart chooses by itself, and how it names them."""

import math
import random

import numpy as np
import pytest

from tests.support.builders import SAMPLES, in_memory, read_one, with_evals
from tsmon.charts.chart import Onset, of_runs, run_chart, together_chart
from tsmon.charts.frame import frame
from tsmon.charts.paint import paint
from tsmon.charts.scale import Range
from tsmon.charts.scene import scene_of
from tsmon.charts.view import View, parse_y_range
from tsmon.charts.y_axis import y_axis
from tsmon.text.lines import plain

STEPS = range(1, 501)


def logging(**curves):
    rows = [{name: curve(step) for name, curve in curves.items()} for step in STEPS]
    return in_memory([row | {"step": step} for row, step in zip(rows, STEPS, strict=True)])


def chart_of(name, curve):
    return run_chart(logging(**{name: curve}), name)


def text_of(chart, view, width=60):
    lines = frame(chart, paint(chart, view, width - 2, 8), view, width)
    return "\n".join(map(plain, lines))


def noisy(step):
    return random.Random(step).gauss(2, 0.2)


@pytest.mark.parametrize(
    ("name", "curve", "notes"),
    [
        ("loss", lambda step: 3 - step / 250, ()),
        ("loss", lambda step: 30 / step**0.9, ("log",)),
        ("loss", lambda step: 1.2 - step / 5000 + 2 * math.exp(-step / 25), ("start cut",)),
        ("loss", lambda step: min(1 + step / 20, 5) + step / 5000, ()),
        ("learning_rate", lambda step: min(step / 10, 1.05 - step / 1000), ()),
        ("loss", noisy, ("smooth",)),
        ("eval_loss", noisy, ()),
    ],
)
def test_the_data_chooses_the_scale(name, curve, notes):
    assert scene_of(chart_of(name, curve), View()).notes == notes


def test_a_cut_start_leaves_the_rest_much_of_the_height():
    chart = chart_of("loss", lambda step: 1.2 - step / 2500 + 2 * math.exp(-step / 25))
    low, high = scene_of(chart, View()).y_range
    assert 0.16 / (high - low) > 0.35


def test_the_whisper_sample_opens_on_a_log_scale_unless_that_is_turned_off():
    chart = run_chart(read_one(SAMPLES / "whisper-finetune"), "loss")
    assert scene_of(chart, View()).log
    assert not scene_of(chart, View(log=False)).log


@pytest.mark.parametrize("width", [30, 46, 80])
def test_the_scale_is_named_however_long_the_title_is(width):
    chart = chart_of("a_very_long_name_of_some_part_of_the_loss", noisy)
    assert "log, smooth" in text_of(chart, View(log=True), width)


def test_a_log_scale_that_cannot_be_drawn_says_why_and_shows_the_curve():
    text = text_of(chart_of("logps/chosen", lambda step: step / 10 - 300), View(log=True))
    assert "no log: values <= 0" in text and "│-250" in text


def test_a_sparse_reward_is_drawn_at_its_mean_also_when_compared():
    report = logging(reward=lambda step: float(step % 8 == 0))
    for chart in (run_chart(report, "reward"), of_runs([(0, report)], "reward")):
        (points,) = scene_of(chart, View()).traces
        assert points.trend[50:] == pytest.approx(0.125, abs=0.02)


def test_one_high_batch_does_not_bend_the_tip():
    def tip(last):
        chart = chart_of("loss", lambda step: last if step == STEPS[-1] else noisy(step))
        return scene_of(chart, View()).traces[0].trend[-1]

    assert tip(2.8) - tip(2.0) < 0.02


def test_many_spikes_do_not_lift_a_trend_off_the_scale():
    scene = scene_of(chart_of("kl", lambda step: 50 if step % 10 == 5 else noisy(step)), View())
    assert scene.traces[0].trend.max() < scene.y_range.high < 4


def test_a_trend_does_not_soften_the_onset_of_a_flag():
    chart = chart_of("loss", lambda step: noisy(step) if step < 300 else 0.0)
    chart = chart._replace(onsets=(Onset(300, "error", "zero-loss"),))
    trend = scene_of(chart, View()).traces[0].trend
    assert trend[298] > 1.8 and trend[299] == 0


def test_an_evaluation_on_top_of_the_training_curve_shows_as_knots_on_it():
    history = [{"loss": 3 - step / 250, "step": step} for step in STEPS]
    history = with_evals(history, every=5, eval_loss=[3 - step / 250 for step in STEPS[4::5]])
    picture = paint(run_chart(in_memory(history), "loss"), View(), 60, 10)
    drawn = {"series0": [], "series1": []}
    for text, style in (span for row in picture.lines for span in row):
        drawn.get(style, []).extend(ord(char) - 0x2800 for char in text.replace(" ", ""))
    knots = [dots for dots in drawn["series1"] if dots.bit_count() >= 4]
    assert len(knots) >= 10 and len(drawn["series1"]) < len(drawn["series0"]) / 2


def test_chosen_metrics_of_another_size_get_the_scale_at_the_right():
    report = logging(loss=lambda step: 4 - step / 500, accuracy=lambda step: step / 1000)
    scene = scene_of(together_chart(report, ["loss", "accuracy", "absent"]), View())
    assert np.allclose([scene.y_range, scene.right_range], [(3, 4), (0, 0.5)], atol=0.01)
    assert together_chart(report, ["absent"]) is None


@pytest.mark.parametrize("text", ["0.8:0.9", "0.9 0.8", "0.8..0.9", "0.8-0.9", "8e-1, 9e-1"])
def test_a_range_is_read_as_people_type_it(text):
    assert parse_y_range(text) == (0.8, 0.9)


@pytest.mark.parametrize("text", ["", "1", "1 1", "1 2 3", "nan 1", "0 inf", "-inf 0", "a b"])
def test_anything_else_is_no_range(text):
    assert parse_y_range(text) is None


def test_small_ticks_each_have_their_own_exponent():
    labels = y_axis(Range(0, 1e-4), 11, log=False).labels
    assert list(labels.values()) == ["1e-4", "8e-5", "6e-5", "4e-5", "2e-5", "0"]
