import numpy as np
import pytest

from tests.support.edges import either_side, noisy
from tsmon.health.stats import (
    Change,
    block_medians,
    block_size,
    clearly_falls,
    median,
    noise,
    scatter,
    turning_point,
)


@either_side("logs", {11: 1, 12: 3, 39: 3, 40: 5, 599: 5, 600: 6, 100_000: 1000})
def test_blocks_grow_with_the_run(logs, expected):
    assert block_size(logs) == expected


def test_a_block_that_is_not_whole_is_left_out():
    assert block_medians(np.array([1.0, 9, 2, 5, 4, 3, 100]), 3).tolist() == [2, 4]


def test_the_median_of_huge_values_does_not_overflow():
    assert median(np.array([1.7e308, 1.7e308])) == 1.7e308


def test_the_noise_is_the_standard_deviation_whatever_the_trend_and_the_spikes():
    values = np.random.default_rng(0).normal(np.linspace(500, 0, 20_000), 2)
    values[::1000] = 1e6
    assert noise(values) == pytest.approx(2, rel=0.02)


@either_side("end", {0.91: False, 0.89: True})
def test_a_clear_fall_is_a_tenth(end, expected):
    assert clearly_falls(np.array([1.0] * 9 + [end] * 9)) == expected


@either_side("scatter", {0.74: True, 0.76: False})
def test_a_clear_fall_is_four_standard_errors(scatter, expected):
    # A third has 36 values, so four standard errors are two thirds of the noise.
    assert clearly_falls(np.array(noisy([1.0] * 54 + [0.5] * 54, scatter))) == expected


def test_the_scatter_counts_every_swing():
    assert [scatter(np.array(values)) for values in ([0, 6, 6], [5])] == [3, 0]


def test_a_cautious_change_takes_the_wider_spread_for_both_sides():
    earlier, later = np.array([1, 7] * 2), np.array([4, 20] * 2)
    assert Change.between(earlier, later[:2]) == pytest.approx((4, 12, (9 / 4 + 64 / 2) ** 0.5))
    assert Change.cautiously(earlier, later[:2]) == pytest.approx((4, 12, 8 * 0.75**0.5))
    assert Change.cautiously(later, earlier) == pytest.approx((12, 4, 8 * 0.5**0.5))


@either_side("signs", {"..xx": 2, "x..xx.x": 3, "xx": 0, "...": 2})
def test_the_turning_point_leaves_the_fewest_on_the_wrong_side(signs, expected):
    assert turning_point(np.array([sign == "x" for sign in signs])) == expected
