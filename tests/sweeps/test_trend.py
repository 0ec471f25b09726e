"""The line through a run's values."""

import math

import pytest

from tests.support.builders import NAN, entries, in_memory
from tests.support.made_reports import falling_to, points, report_of
from tsmon.sweeps import trend


def test_a_sample_of_a_long_run_gives_the_line_of_all_its_values(monkeypatch):
    def fitted():
        curves = in_memory(entries(30_000, every=1, total=60_000), max_steps=60_000).run.curves
        return trend.trend_of(curves, "loss", -1)

    sampled = fitted()
    monkeypatch.setattr(trend, "_MOST_FITTED", 10**9)
    whole = fitted()
    assert sampled != whole
    assert sampled == pytest.approx(whole, rel=0.05)


def trend_in(history, metric="eval_loss", **fields):
    return trend.trend_of(report_of("run", history, **fields).run.curves, metric, -1)


def test_the_line_is_fitted_to_the_later_half_against_the_logarithm_of_the_step():
    history = points([50.0] * 7, every=25) + falling_to(2.0, 400, slope=0.5)[7:]
    found = trend_in(history)
    assert found == pytest.approx(trend.Trend(-2, 0.5, 0, 0.4, 24, 1, is_of_a_level=False))
    assert found.slowing_gain == pytest.approx(0.5 * math.log(2.5))
    assert found.steady_gain == pytest.approx(0.75)


def doubling(values, metric="eval_loss"):
    return [{metric: value, "step": 100 * 2**index} for index, value in enumerate(values)]


def test_the_noise_is_how_far_values_stray_from_the_line():
    found = trend_in(doubling([2.0, 2.3, 2.0]))
    assert found == pytest.approx(
        trend.Trend(-2.1, 0, math.sqrt(0.06), 0.4, 4, 1, is_of_a_level=False)
    )


def test_a_level_has_the_noise_of_its_mean_and_no_lucky_values_to_come():
    found = trend_in(doubling([2.0, 2.3, 2.0], "loss"), "loss")
    noise = math.sqrt(0.06 * (1 + 4 / 3) / 0.4)
    assert found == pytest.approx(trend.Trend(-2.1, 0, noise, 0.4, 0, 1, is_of_a_level=True))


def test_a_run_that_gets_worse_or_is_past_its_total_has_nothing_to_gain():
    assert trend_in(falling_to(2.0, 400, slope=-0.5)).slope == 0
    assert trend_in(falling_to(2.0, 400, slope=0.5), max_steps=300).progress == 1


@pytest.mark.parametrize(
    ("rates", "schedule", "undecayed"),
    [
        ([2, 4, 1, NAN], "cosine", 0.25),
        ([2, 4, 1], "cosine_with_restarts", 1),
        ([4, -1], "linear", 0),
        ([0, 0], "linear", 1),
        ([NAN], "linear", 1),
    ],
)
def test_the_slope_is_damped_as_the_rate_decays(rates, schedule, undecayed):
    history = falling_to(2.0, 400, slope=0.5) + points(rates, "learning_rate")
    found = trend_in(history, arguments={"lr_scheduler_type": schedule})
    assert (found.undecayed, found.slope) == pytest.approx((undecayed, 0.5 * undecayed**0.5))


@pytest.mark.parametrize(
    "history",
    [
        points([3.0, 2.0, 1.0], first=0),
        points([3.0, NAN, 1.0]),
        points([3.0, 2.0, 1.0], every=0, first=100),
        points([3.0, 1e101, 1.0]),
        points([3.0, 2.0, 1.0], "loss"),
    ],
    ids=["one is of the untrained model", "one is NaN", "all at one step", "huge", "not logged"],
)
def test_a_line_takes_three_usable_values(history):
    assert trend_in(history) is None


@pytest.mark.parametrize(
    ("values_left", "deviations"), [(0, 1.282), (2, 1.282), (4, 1.632), (1e30, 6.353)]
)
def test_more_values_to_come_can_be_luckier(values_left, deviations):
    line = trend.Trend(0, 0, 2, 0.5, values_left, 1, is_of_a_level=False)
    assert line.luck(0.9) == pytest.approx(2 * deviations, abs=0.005)
