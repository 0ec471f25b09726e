"""Where the ticks of a figure's axes lie."""

import math

import pytest

from tests.support.staged import finding, logged, staged
from tsmon.charts.scale import Range
from tsmon.figures.axes import progress_axis, value_axis
from tsmon.figures.effects import effect_plot
from tsmon.sweeps.effects import Dot, Effect
from tsmon.sweeps.ranking import RankedRun


def test_a_time_axis_is_in_the_unit_that_suits_its_length():
    axis = progress_axis("time", Range(3600, 4 * 3600), room_at_right=0.25)
    assert (axis.label, axis.range) == ("hours", (3600, 5 * 3600))
    assert [tick.label for tick in axis.ticks] == ["1", "1.5", "2", "2.5", "3", "3.5", "4"]
    assert [tick.position for tick in axis.ticks[::2]] == [0, 0.25, 0.5, 0.75]


def test_a_linear_axis_has_round_ticks_in_one_format():
    ticks = [(0, "1.0"), (0.25, "1.5"), (0.5, "2.0"), (0.75, "2.5"), (1, "3.0")]
    assert value_axis("kl", Range(1, 3)) == ("kl", (1, 3), ticks, False)
    assert value_axis("kl", Range(0, 1.3)).ticks[1].label == "0.2"


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (math.log10(1.5), math.log10(25), "2 5 10 20"),
        (-400, 400, "1e-300 1e-200 1e-100 1 1e100 1e200 1e300"),
    ],
)
def test_a_log_axis_has_round_ticks_that_are_numbers(low, high, labels):
    axis = value_axis("loss", Range(low, high), is_log=True)
    assert " ".join(tick.label for tick in axis.ticks) == labels and axis.is_log


def dot(value, share, score, *findings):
    return Dot(RankedRun(staged(logged(loss=[1]), findings=findings)), value, share, score)


def test_an_effect_has_a_disc_for_each_run_and_a_cross_for_each_broken_one():
    dots = (dot(1e-5, 0, 100, finding("a", "warning")), dot(1e-3, 1, 200, finding("b")))
    plot = effect_plot(Effect("learning_rate", (*dots, dot(1e-4, 0.5, 150)), is_log=True), "best")
    assert (plot.x_axis.label, plot.y_axis[:2]) == ("learning_rate, log scale", ("best", (96, 204)))
    left, right = 0.15 / 1.3, 1.15 / 1.3
    assert [tick.label for tick in plot.x_axis.ticks] == ["1e-5", "1e-4", "1e-3"]
    assert [tick.position for tick in plot.x_axis.ticks] == pytest.approx([left, 0.5, right])
    sound, broken = plot.layers
    assert [*sound.across, *sound.heights] == pytest.approx([left, 0.5, 4 / 108, 0.5])
    assert [*broken.across, *broken.heights] == pytest.approx([right, 104 / 108])
    assert plot.legend == [(sound.look, "a run"), (broken.look, "a run with an error")]
    assert (sound.look.symbol, broken.look.symbol) == ("disc", "cross")


def test_an_effect_of_sound_runs_with_equal_scores_and_a_long_value():
    plot = effect_plot(Effect("model", (dot("x" * 30, 0, 4), dot("y", 1, 4)), is_log=False), "best")
    assert (plot.x_axis.label, len(plot.x_axis.ticks[0].label)) == ("model", 20)
    assert [layer.heights.tolist() for layer in plot.layers] == [[0.5, 0.5]]
    assert len(plot.legend) == 1
