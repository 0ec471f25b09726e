import math

import numpy as np
import pytest

from tsmon.model.history import Series
from tsmon.model.level import is_judged_by_level, level, levels, window
from tsmon.model.metrics import meaning


def series(values):
    rows = np.arange(len(values))
    return Series("reward", rows.astype(np.int32), rows + 1, np.array(values, dtype=float))


def noisy(mean, deviation, count, seed=0):
    return mean + deviation * np.random.default_rng(seed).standard_normal(count)


@pytest.mark.parametrize("name", ["loss", "reward", "mean_token_accuracy", "rewards/format/mean"])
def test_what_is_measured_on_a_batch_is_judged_by_level(name):
    assert is_judged_by_level(meaning(name))


@pytest.mark.parametrize("name", ["eval_loss", "val_loss", "learning_rate", "num_tokens"])
def test_evaluations_and_exact_numbers_are_not(name):
    assert not is_judged_by_level(meaning(name))


@pytest.mark.parametrize("values", [[3.0], [3, 1, 2, 1.5], 2 / np.arange(1, 200), [0.1] * 50])
def test_a_short_or_smooth_curve_is_its_own_level(values):
    assert level(series(values)) == values[-1]
    assert list(levels(series(values)).values) == list(values)


@pytest.mark.parametrize("seed", range(5))
def test_a_lucky_batch_hardly_moves_the_level(seed):
    assert level(series([*noisy(0.5, 0.2, 400, seed), 1.5])) == pytest.approx(0.5, abs=0.07)


def test_a_sparse_reward_has_the_level_of_its_mean():
    assert level(series(([1] + [0] * 9) * 50)) == pytest.approx(0.1)


def test_more_noise_calls_for_more_entries():
    assert window(noisy(1, 0.03, 2000)) == pytest.approx(9, abs=2)
    assert window(noisy(1, 0.1, 2000)) == pytest.approx(100, abs=20)
    assert window(noisy(1, 1, 2000)) == 400


def test_the_level_keeps_up_with_a_curve_that_moves():
    falling = np.linspace(3, 1, 100) + noisy(0, 0.1, 100)
    assert level(series(falling)) == pytest.approx(1, abs=0.12)


def test_a_steep_start_is_soon_forgotten():
    values = noisy(1, 0.3, 1000)
    values[:10] = 10
    assert levels(series(values)).values[50] < 1.5


def test_the_series_ends_at_the_level_and_leaves_out_what_is_not_finite():
    values = noisy(1, 0.3, 300)
    values[290] = math.nan
    found = levels(series(values))
    assert 291 not in found.steps
    assert found.last == pytest.approx(level(series(values)))


def test_a_last_value_of_nan_is_not_hidden():
    assert math.isnan(level(series([*noisy(1, 0.3, 100), math.nan])))


def test_huge_values_leave_later_levels_whole():
    values = noisy(1, 0.1, 500)
    values[20:23] = 1e308
    assert levels(series(values)).last == pytest.approx(1, abs=0.05)
