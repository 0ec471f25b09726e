from tests.support.builders import with_evals
from tests.support.edges import either_side, finding, level, logs, noisy

NORMAL = [1.0] * 40
# An earlier tooth of height 3.
SAWTOOTH = [3.0] * 10 + [1.0] * 30


def loss_level(loss, every=10):
    return level("diverging-loss", logs(every, loss=loss))


def doubling(half, noisy_logs):
    """A loss that doubles in the middle, with great noise in this many logs to each side."""
    calm = half - noisy_logs
    return [1] * calm + noisy([1] * noisy_logs + [2] * noisy_logs, 0.5) + [2] * calm


@either_side("loss", {(1, 1, 5): None, (1, 5, 5): None, (1, 1, 5, 5): "error"})
def test_two_logs_set_a_level_and_two_leave_it(loss, expected):
    assert loss_level(loss) == expected


@either_side("high", {1.49: None, 1.51: "error"})
def test_the_rise_must_be_half_of_the_best_level(high, expected):
    assert loss_level(NORMAL + [high] * 20) == expected


@either_side("high", {2.9: None, 3.1: "error"})
def test_the_rise_must_be_a_fifth_of_the_start(high, expected):
    assert loss_level([10] * 5 + NORMAL + [high] * 20) == expected


@either_side("high", {2: "error", 3: None})
def test_the_start_is_the_median_of_five_logs_even_in_a_long_run(high, expected):
    assert loss_level([10] * high + [1] * (900 - high) + [2.5] * 100) == expected


@either_side("noise", {0.32: "error", 0.35: None})
def test_the_rise_must_be_three_times_the_noise(noise, expected):
    assert loss_level(noisy(NORMAL + [2] * 20, noise)) == expected


@either_side("noisy_logs", {7: "error", 9: None})
def test_a_short_runs_noise_is_that_within_ten_logs_of_the_onset(noisy_logs, expected):
    assert loss_level(doubling(18, noisy_logs)) == expected


@either_side("noisy_logs", {17: "error", 20: None})
def test_a_long_runs_noise_is_that_within_two_blocks_of_the_onset(noisy_logs, expected):
    assert loss_level(doubling(500, noisy_logs)) == expected


@either_side("high", {5: None, 10: "error"})
def test_it_takes_two_blocks(high, expected):
    assert loss_level(NORMAL + [5] * high) == expected


@either_side("after", {1.24: "warning", 1.26: "error"})
def test_it_is_over_within_half_of_the_margin(after, expected):
    assert loss_level(NORMAL + [5] * 10 + [after] * 5) == expected


@either_side("first_fall", {2.2: None, 2.15: "error"})
def test_one_low_block_counts_only_after_three_falls(first_fall, expected):
    assert loss_level([2.2] * 40 + [first_fall] * 5 + [2.1] * 5 + [1] * 5 + [2] * 20) == expected


@either_side("high", {50: None, 51: "error"})
def test_a_tooth_spans_under_50_steps(high, expected):
    assert loss_level(SAWTOOTH + [3] * high, every=1) == expected


@either_side("high", {4.4: None, 4.6: "error"})
def test_a_tooth_is_at_most_half_as_high_again_as_those_before(high, expected):
    assert loss_level(SAWTOOTH + [high] * 10, every=1) == expected


@either_side("high", {8.9: None, 9.1: "warning"})
def test_one_that_has_passed_may_be_three_times_as_high(high, expected):
    assert loss_level(SAWTOOTH + [high] * 10 + [1] * 5, every=1) == expected


@either_side("later", {0.99: None, 1: "error"})
def test_evaluations_that_all_beat_the_earlier_ones_clear_a_rise(later, expected):
    history = with_evals(logs(loss=NORMAL + [5] * 40), 200, eval_loss=[2, 1, later, 0.5])
    assert level("diverging-loss", history) == expected


@either_side("first", {3.7: False, 3.9: True})
def test_70_percent_of_the_rise_right_after_a_checkpoint_points_to_a_resume(first, expected):
    found = finding("diverging-loss", logs(loss=[*NORMAL, first, *[5] * 19]), save_steps=400)
    assert ("in one jump after the checkpoint of step 400" in found.message) == expected


@either_side("save_steps", {10: False, 20: True, 30: False})
def test_the_jump_must_follow_a_save_as_not_every_log_does(save_steps, expected):
    found = finding("diverging-loss", logs(loss=NORMAL + [5] * 20), save_steps=save_steps)
    assert ("resume" in found.advice) == expected


@either_side("rise", {(1, 1.9): None, (1, 2.1): "error", (0.01, 0.1): None, (0.01, 0.12): "error"})
def test_without_its_start_a_loss_must_double_and_rise_by_a_tenth(rise, expected):
    before, after = rise
    assert level("diverging-loss", logs(first=500, loss=[before] * 40 + [after] * 20)) == expected
