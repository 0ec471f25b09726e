import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import NAN, entries, hidden_nan, in_memory, with_evals
from tsmon.charts.chart import of_run
from tsmon.charts.frame import frame
from tsmon.charts.layouts import headline
from tsmon.charts.paint import message, paint
from tsmon.charts.smoothing import trend
from tsmon.charts.ticks import Unit, x_ticks
from tsmon.charts.view import View
from tsmon.text.lines import plain


def draw(history, view=None, names=("loss",), width=60, height=10):
    """The picture, and its rows without the y labels."""
    picture = paint(of_run(in_memory(history), names), view or View(), width, height)
    return picture, [plain(row)[picture.margin :] for row in picture.lines]


def test_no_value_or_size_crashes_or_hangs_plotext():
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.charts.any_values"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr[-3000:]


@given(st.integers(1, 3000), st.booleans(), st.sampled_from(["auto", "off", "strong"]))
def test_no_spike_is_lost(at, clip, smoothing):
    history = [{"grad_norm": 1 + step % 7 / 100, "step": step} for step in range(1, 3001)]
    history[0]["grad_norm"] = 1.35  # This keeps the rest of the curve off the top row.
    history[at - 1]["grad_norm"] = 900
    picture, rows = draw(history, View(smoothing, clip=clip), ["grad_norm"])
    column = picture.column_of(at)
    top = rows[0][max(0, column - 1) : column + 2]
    if clip:
        assert "↑" in top
    else:
        assert top.strip()


def test_an_outlier_does_not_flatten_the_curve():
    _, rows = draw(entries(1000, loss=lambda step, loss: 1e6 if step == 500 else loss))
    assert sum(bool(row.strip(" ┊·")) for row in rows) >= 8


def test_evaluations_nan_the_best_step_and_the_onset_are_marked():
    history = with_evals(entries(600, **hidden_nan(450)), eval_loss=[2.5, 2.0, 1.5, 1.7, NAN, NAN])
    picture, rows = draw(history, names=["loss", "eval_loss"])
    for mark, steps in {"★": (300,), "×": (500, 600), "✖": (450,)}.items():
        columns = [column for row in rows for column, char in enumerate(row) if char == mark]
        assert sorted(columns) == [picture.column_of(step) for step in steps], mark


def test_a_line_is_broken_where_values_are_nan():
    history = entries(1000, grad_norm=lambda step, value: NAN if 300 < step < 700 else value)
    picture, rows = draw(history, names=["grad_norm"])
    gap = slice(picture.column_of(400), picture.column_of(600))
    assert set("".join(row[gap] for row in rows)) == {" ", "×"}


def test_a_log_axis_marks_what_it_cannot_show():
    history = [{"x": value, "step": step} for step, value in enumerate([100, 10, 0, -1, 1])]
    _, rows = draw(history, View(log=True), ["x"])
    assert rows[-1].count("↓") == 2


def test_an_axis_that_the_run_cannot_give_falls_back_to_steps():
    assert draw(entries(1000), View(axis="epoch"))[0].unit == "epoch"
    assert draw(entries(1000), View(axis="tokens"))[0].unit == "step (no tokens)"


def test_a_message_with_wide_characters_is_centred():
    assert plain(message("模型模型", 12, 1).lines[0]) == "  模型模型  "


def test_a_name_that_is_spelt_out_leaves_room_for_its_value():
    name = "\x1b" * 12
    chart = of_run(in_memory([{name: 0.25, "step": 1}]), [name])
    title = frame(chart, paint(chart, View(), 28, 3), View(), 30)[0]
    assert plain(title).endswith(" 0.25 ╮")


@pytest.mark.parametrize("smoothing", ["auto", "medium"])
def test_a_trend_follows_a_slope_with_no_lag_in_the_middle_and_little_at_the_ends(smoothing):
    truth = np.linspace(0, 1, 5000)
    errors = trend(truth + np.random.default_rng(0).normal(0, 0.05, 5000), smoothing) - truth
    assert np.abs(errors[1000:4000]).max() < 0.01
    assert np.abs(errors).max() < 0.07


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        (x_ticks(0, 80997, 5, Unit("step")), ["0", "20k", "40k", "60k", "80k"]),
        (x_ticks(61230, 61238, 5, Unit("step")), ["61230", "61232", "61234", "61236", "61238"]),
    ],
)
def test_ticks_are_round(ticks, labels):
    assert [label for _, label in ticks] == labels


def test_the_most_useful_charts_come_first():
    def first(**metrics):
        entry = {"step_time": 1, "loss": 1, "learning_rate": 1, **metrics, "step": 1}
        return headline(in_memory([entry]).run.curves)

    assert first(eval_loss=1, eval_wer=1) == ["loss", "eval_wer", "learning_rate"]
    assert first(kl=1, reward=1, reward_std=1)[:2] == ["reward", "kl"]
    assert first(accuracy=1, margin=1)[:2] == ["loss", "margin"]
