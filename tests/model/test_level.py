import math

import numpy as np
import pytest

from tsmon.model.history import Series
from tsmon.model.level import is_judged_by_level, level, window
from tsmon.model.metrics import meaning


def series(values, name="reward"):
    rows = np.arange(len(values))
    return Series(name, rows.astype(np.int32), rows + 1, np.array(values, dtype=float))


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


@pytest.mark.parametrize("name", ["kl", "grad_norm", "loss"])
@pytest.mark.parametrize("places", [[-1], [-2, -1], [-40, -21, -20, -3]])
@pytest.mark.parametrize("spike", [900, -900, 1e308])
def test_spikes_do_not_lift_the_level_off_the_curve(name, places, spike):
    values = noisy(0.12, 0.02, 250)
    values[places] = spike
    assert level(series(values, name)) == pytest.approx(0.12, abs=0.02)


def test_a_jump_that_lasts_is_no_spike():
    assert level(series([*noisy(0.12, 0.02, 250), 900, 900, 900], "kl")) > 10


@pytest.mark.parametrize("name", ["reward", "objective/scores", "rewards/format/mean"])
def test_the_rare_high_values_of_a_reward_are_no_spikes(name):
    values = noisy(0, 0.001, 500)
    values[::10] = 1
    assert level(series(values, name)) == pytest.approx(0.1, abs=0.01)


def test_a_share_that_is_mostly_zero_has_the_level_of_its_mean():
    assert level(series(([1] + [0] * 9) * 50, "clipped_ratio")) == pytest.approx(0.1)


def test_a_last_value_of_nan_is_not_hidden():
    assert math.isnan(level(series([*noisy(1, 0.3, 100), math.nan])))


def zigzag(mean, swing, count, slope=0):
    """Its noise is measured as 2.047 times the swing."""
    return mean + swing * (-1) ** np.arange(count) + slope * np.arange(count)


@pytest.mark.parametrize(
    ("values", "entries"),
    [
        (zigzag(100, 2, 400), 17),
        (zigzag(-100, 2, 400), 17),
        (zigzag(1, 1, 400), 80),
        (zigzag(1, 1, 9), 1),
        (zigzag(0, 1, 400, slope=0.05), 41),
        (zigzag(20, 1, 400, slope=-0.05), 41),
        (np.append(zigzag(1, 1, 200), np.zeros(200)), 1),
        (np.append(zigzag(1, 1, 8000), zigzag(100, 2, 2000)), 17),
    ],
    ids=[
        *("to 1% of its size", "below 0", "at most a fifth", "too few", "rising", "falling"),
        *("flat in its later half", "a long run"),
    ],
)
def test_a_level_averages_as_many_entries_as_steady_it_without_a_lag(values, entries):
    assert window(values) == entries


@pytest.mark.parametrize(
    ("spike", "counted"), [(10, 10), (1000, 13), (-1000, -9)], ids=["none", "high", "low"]
)
def test_a_spike_counts_as_five_times_the_bulk_away_from_it(spike, counted):
    values = zigzag(2, 1, 100)
    values[-2] = spike
    assert level(series(values, "loss")) == pytest.approx(2 + (counted - 3) / 20, abs=1e-9)


def test_the_bulk_is_the_middle_half_of_the_later_values():
    # Of 1 to 49 and a spike, that reaches from 13 to 38. A reward's values all count in full.
    earlier = [25] * 50 + [*range(1, 50, 2), *range(2, 50, 2)]
    assert level(series([*earlier, 1000], "loss")) == level(series([*earlier, 38 + 5 * 25]))


def test_among_a_few_values_none_is_a_spike():
    assert level(series([*zigzag(2, 1, 18), 1000], "loss")) > 300


def test_an_earlier_nan_is_left_out_of_the_level():
    assert level(series([*zigzag(2, 1, 99), math.nan, 1.0], "loss")) == pytest.approx(2)


def test_the_window_of_huge_values_does_not_overflow():
    assert window(zigzag(100, 2, 400) * 1e306) == 17
