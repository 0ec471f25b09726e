import pytest

from tests.support.builders import NAN
from tests.support.edges import either_side, finding, level, line_from, logs, policy_logs
from tests.support.findings import facts_of, numbers_in


def reward_level(reward, spreadless=1.0, every=10):
    history = logs(every, reward=reward, frac_reward_zero_std=[spreadless] * len(reward))
    return level("no-reward-signal", history)


@either_side("spreadless", {0.89: None, 0.91: "warning"})
def test_over_90_percent_of_groups_must_lack_a_spread(spreadless, expected):
    assert reward_level([0] * 20, spreadless) == expected


@either_side("spread", {2: None, 1: "warning"})
def test_without_that_share_the_later_half_of_the_logs_is_counted(spread, expected):
    history = logs(reward=[0] * 40, reward_std=[0] * (40 - spread) + [0.3] * spread)
    assert level("no-reward-signal", history) == expected


@either_side("count", {5: None, 6: "warning"})
def test_it_takes_six_logs(count, expected):
    assert reward_level([0] * count) == expected


@either_side("every", {49: None, 50: "warning"})
def test_three_logs_fire_if_they_span_100_steps(every, expected):
    assert reward_level([0] * 3, every=every) == expected


@either_side("start", {0.951: "warning", 0.949: None})
def test_a_reward_that_rose_by_5_percent_is_a_solved_task(start, expected):
    assert reward_level([start] * 50 + [1] * 50) == expected


@either_side("first", {0.51: "warning", 0.49: None})
def test_the_start_is_the_mean_of_ten_logs(first, expected):
    assert reward_level([first] + [1] * 99) == expected


@either_side("rise", {0.94: "warning", 0.96: None})
def test_the_rise_must_be_three_standard_errors(rise, expected):
    # A deviation of 1 and a start of ten logs make three standard errors 0.95.
    assert reward_level([0] * 48 + [rise - 1, rise + 1] * 24) == expected


@either_side("reward", {0.79: "warning", 0.81: None})
def test_a_small_rise_is_no_solved_task(reward, expected):
    assert reward_level([0.04] * 5 + [reward] * 55) == expected


def test_penalties_that_have_gone_are_a_solved_task():
    assert reward_level([-2] * 10 + [0] * 50) is None


@either_side("reward", {1.49: "warning", 1.51: None})
def test_a_solved_task_keeps_three_quarters_of_its_best(reward, expected):
    assert reward_level([0] * 10 + [2] * 10 + [reward] * 40) == expected


@either_side("right", {0.009: "warning", 0.011: None})
def test_a_full_reward_for_form_alone_is_no_solved_task(right, expected):
    functions = {"rewards/accuracy_reward/mean": [right] * 60}
    history = logs(reward=[0] * 10 + [1] * 50, frac_reward_zero_std=[1] * 60, **functions)
    assert level("no-reward-signal", history) == expected


def died(dead, before=0.2, count=100):
    shares = [before] * (count - dead) + [1] * dead
    return finding("no-reward-signal", logs(reward=[0.4] * count, frac_reward_zero_std=shares))


@either_side("dead", {14: None, 15: 860})
def test_a_signal_that_died_late_is_dated(dead, expected):
    found = died(dead)
    assert (found and found.first_step) == expected


@either_side("before", {0.46: True, 0.47: False})
def test_its_death_must_be_beyond_chance(before, expected):
    assert bool(died(20, before)) == expected


def test_a_reward_that_still_gains_has_a_signal():
    assert reward_level(line_from(0.1, 0.5, 60)) is None


def test_a_log_of_a_resume_does_not_show_the_rise():
    history = logs(first=500, reward=[1] * 40, frac_reward_zero_std=[1] * 40)
    assert level("no-reward-signal", history) is None


@either_side("count", {50: None, 51: "warning"})
def test_logs_of_single_steps_must_span_fifty(count, expected):
    assert reward_level([0] * count, every=1) == expected


@either_side("before", {0.79: 210, 0.81: 10})
def test_a_signal_that_was_clearly_there_is_not_dated_from_the_start(before, expected):
    assert died(20, before, count=40).first_step == expected


def test_the_function_is_not_blamed_after_an_early_collapse():
    history = logs(reward=[0.9] * 3 + [0] * 37, frac_reward_zero_std=[0.9] * 3 + [1] * 37)
    assert "settled on one safe answer" in finding("no-reward-signal", history).advice


@either_side("reward", {0.79: "warning", 0.81: "note", 1: "note", 1.01: "warning"})
def test_prompts_that_were_always_too_easy_get_a_note(reward, expected):
    assert reward_level([reward] * 40, spreadless=0.95) == expected


def beside_a_rising_format_reward(name, rewards):
    rising = line_from(0.2, 0.8, len(rewards))
    functions = {"rewards/format/mean": rising, f"rewards/{name}/mean": rewards}
    return level("no-reward-signal", policy_logs(reward=rising, **functions))


@either_side("name", {"accuracy_reward": "warning", "xml_tags": "note", "repeat_penalty": None})
def test_a_function_that_is_always_zero_is_judged_by_its_name(name, expected):
    assert beside_a_rising_format_reward(name, [0] * 40) == expected


@either_side("count", {19: None, 20: "warning"})
def test_it_gets_a_fair_chance(count, expected):
    assert beside_a_rising_format_reward("accuracy", [0] * count) == expected


def test_one_that_has_paid_once_is_alive():
    assert beside_a_rising_format_reward("accuracy", [0] * 20 + [0.1] + [0] * 19) is None


def test_it_gives_the_later_share_the_onset_and_the_reward_since():
    shares = [0.2] * 20 + [1] * 10 + [0.94] * 10
    history = logs(reward=[0.6] * 20 + [0.3] * 20, frac_reward_zero_std=shares)
    found = finding("no-reward-signal", history)
    assert facts_of(found) == ("warning", "reward", 210, 400, "94% 210 0.3")


@pytest.mark.parametrize(
    ("shares", "functions", "severity", "phrase"),
    [
        ([0.95] * 40, {}, "note", "too easy"),
        ([1] * 40, {}, "warning", "too easy"),
        ([0.2] * 20 + [0.95] * 20, {}, "warning", "one safe answer"),
        ([0.95] * 40, {"rewards/accuracy/mean": [1] * 20 + [0] * 20}, "warning", "cannot tell"),
        (
            [0.95] * 40,
            {"rewards/accuracy/mean": [-1] * 40, "rewards/tags": [0] * 40},
            "note",
            "too easy",
        ),
    ],
    ids=["some differ", "none differs", "it died later", "never right", "another function is 0"],
)
def test_a_full_reward_is_blamed_on_easy_prompts_only_if_it_always_was(
    shares, functions, severity, phrase
):
    history = logs(reward=[0.9] * 40, frac_reward_zero_std=shares, **functions)
    found = finding("no-reward-signal", history)
    assert (found.severity, phrase in found.advice) == (severity, True)


@pytest.mark.parametrize(
    "shares",
    [[0.5] * 2 + [1] * 38, [0.8] * 5 + [0.7] * 2 + [1] * 5],
    ids=["two live logs", "five dead"],
)
def test_too_few_logs_on_either_side_date_no_later_onset(shares):
    history = logs(reward=[0.4] * len(shares), frac_reward_zero_std=shares)
    assert finding("no-reward-signal", history).first_step == 10


def of_functions(every=10, first=None, **rewards):
    count = len(next(iter(rewards.values())))
    functions = {f"rewards/{name}/mean": values for name, values in rewards.items()}
    history = logs(every, first, reward=[0.5] * count, reward_std=[0.3] * count, **functions)
    return finding("no-reward-signal", history)


def test_of_several_dead_functions_the_one_for_right_answers_is_named():
    found = of_functions(tags=[0] * 40, accuracy=[0] * 40, length=[1] * 40)
    assert facts_of(found) == ("warning", "rewards/accuracy/mean", 10, 400, "0 40")


def test_a_dead_function_needs_a_live_one_the_start_of_the_run_and_enough_logs():
    assert of_functions(accuracy=[0] * 40) is None
    assert of_functions(first=500, accuracy=[0] * 40, length=[1] * 40) is None
    assert of_functions(200, accuracy=[0] * 2, length=[1] * 2) is None


def test_a_nan_reward_does_not_blur_the_level():
    history = logs(reward=[0.4] * 39 + [NAN], frac_reward_zero_std=[1] * 40)
    assert numbers_in(finding("no-reward-signal", history).message) == "100% 10 0.4"
