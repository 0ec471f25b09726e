import pytest

from tests.support.edges import either_side, finding, level, noisy, policy_logs
from tests.support.findings import facts_of, numbers_in


def cut_level(cut, every=10, max_steps=1000, **more):
    history = policy_logs(every, completions__clipped_ratio=cut, **more)
    return level("cut-completions", history, max_steps)


@either_side("cut", {0.89: None, 0.9: "warning"})
def test_nearly_all_is_nine_in_ten(cut, expected):
    assert cut_level([cut] * 60) == expected


@either_side("steps", {19: None, 20: "note", 299: "note", 300: "warning"})
def test_it_is_a_note_at_once_and_a_warning_after_300_steps(steps, expected):
    history = policy_logs(1, completions__clipped_ratio=[1] * steps, loss=[0] * steps)
    assert level("cut-completions", history) == expected


@either_side("steps", {159: "note", 160: "warning"})
def test_a_short_run_is_warned_after_four_fifths(steps, expected):
    assert cut_level([1] * steps, every=1, max_steps=200) == expected


@either_side("later", {0.524: "warning", 0.526: None})
def test_a_reward_that_gains_shows_that_the_cut_does_no_harm(later, expected):
    assert cut_level([1] * 60, reward=[0.5] * 30 + [later] * 30) == expected


@either_side("noise", {0.17: "warning", 0.18: "note"})
def test_a_noisy_reward_is_not_proved_flat(noise, expected):
    assert cut_level([1] * 60, reward=noisy([0.5] * 60, noise)) == expected


@either_side("cut", {0.69: None, 0.7: "warning"})
def test_a_swelling_must_reach_seven_in_ten(cut, expected):
    assert cut_level([0.05] * 40 + [cut] * 15) == expected


@either_side("start", {0.3: "warning", 0.31: None})
def test_and_begin_at_three_in_ten(start, expected):
    assert cut_level([start] * 40 + [1] * 15) == expected


@either_side("high", {10: None, 15: "warning"})
def test_it_takes_three_blocks(high, expected):
    assert cut_level([0] * 40 + [1] * high) == expected


@either_side("later", {0.62: "warning", 0.63: "note"})
def test_a_swelling_that_gains_a_quarter_is_a_note(later, expected):
    assert cut_level([0] * 40 + [1] * 20, reward=[0.5] * 40 + [later] * 20) == expected


@either_side("length", {97: None, 98: "warning"})
def test_without_the_share_the_length_is_set_against_the_limit(length, expected):
    history = policy_logs(completion_length=[length] * 60)
    assert level("cut-completions", history, max_completion_length=100) == expected


def test_a_swelling_names_its_onset_and_both_shares():
    history = policy_logs(completions__clipped_ratio=[0.05] * 40 + [0.9] * 20)
    assert (
        "since step 410: 90% are cut off, up from 5%" in finding("cut-completions", history).message
    )


@either_side("count", {19: None, 20: "warning"})
def test_it_takes_twenty_logs(count, expected):
    assert cut_level([1] * count, every=50) == expected


@either_side("few", {5: None, 10: "warning"})
def test_a_swelling_begins_with_two_low_blocks(few, expected):
    assert cut_level([0] * few + [0.8] * 40) == expected


@either_side("rise", {0.13: "note", 0.14: None})
def test_a_gain_is_three_standard_errors(rise, expected):
    # Thirty rewards to a side with a deviation of 0.174 make three standard errors 0.135.
    reward = [0.326, 0.674] * 15 + [0.326 + rise, 0.674 + rise] * 15
    assert cut_level([1] * 60, reward=reward) == expected


@either_side("spreadless", {0.74: "note", 0.75: "warning"})
def test_a_noisy_reward_is_warned_of_if_few_groups_have_a_spread(spreadless, expected):
    more = {"reward": noisy([0.5] * 60, 0.3), "frac_reward_zero_std": [spreadless] * 60}
    assert cut_level([1] * 60, **more) == expected


@either_side("few", {2: 10, 3: 40})
def test_three_first_logs_date_a_swelling_that_came_at_once(few, expected):
    history = policy_logs(completions__clipped_ratio=[0] * few + [1] * 60)
    found = finding("cut-completions", history, max_completion_length=512)
    assert found.first_step == expected
    assert "`max_completion_length` (now 512)" in found.advice


def test_ten_first_logs_without_a_reward_do_not_make_a_sparse_one_gain():
    assert cut_level([1] * 200, reward=[0] * 10 + [0, 0, 0, 0, 0.5] * 38) is not None


@pytest.mark.parametrize(
    ("cut", "first_step", "numbers"),
    [
        ([0] * 5 + [0.2] * 33 + [0.8] * 22, 390, "390 80% 10%"),
        ([0.2] * 10 + [0.5] * 20 + [0] * 12 + [0.8] * 18, 430, "430 80% 20%"),
        ([0, 0.3, 0] + [1] * 57, 40, "40 100% 10%"),
    ],
    ids=["late in a block", "after an earlier hump", "at once"],
)
def test_a_swelling_is_dated_to_its_log(cut, first_step, numbers):
    found = finding("cut-completions", policy_logs(completions__clipped_ratio=cut))
    assert facts_of(found)[2:] == (first_step, 600, numbers)


def test_low_first_logs_are_no_swelling_unless_nearly_all_are_cut():
    assert cut_level([0] * 3 + [0.8] * 57) is None


def test_a_reward_that_gained_in_its_first_logs_has_gained():
    assert cut_level([1] * 400, reward=[0.2] * 10 + [0.5] * 390) is None


def test_a_log_of_a_resume_gets_only_a_note():
    history = policy_logs(completions__clipped_ratio=[1] * 90)[50:]
    found = finding("cut-completions", history, max_completion_length=512)
    assert (found.severity, numbers_in(found.advice)) == ("note", "512")
