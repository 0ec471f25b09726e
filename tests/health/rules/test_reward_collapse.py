import pytest

from tests.support.builders import NAN, in_memory
from tests.support.edges import either_side, finding, level, logs, policy_logs
from tests.support.findings import facts_of, numbers_in


def reward_level(reward):
    return level("reward-collapse", logs(reward=reward, reward_std=[0.3] * len(reward)))


@either_side("low", {10: None, 11: "warning"})
def test_it_takes_20_logs(low, expected):
    assert reward_level([1] * 9 + [0] * low) == expected


@either_side("low", {0.34: None, 0.33: "warning"})
def test_two_thirds_of_the_reward_must_be_lost(low, expected):
    assert reward_level([1] * 40 + [low] * 15) == expected


@either_side("swing", {0.17: "warning", 0.18: None})
def test_the_fall_must_be_four_times_the_scatter(swing, expected):
    # A swing of 0.177 each way is a standard deviation of 0.25. Blocks of six even it out.
    assert reward_level([1 + swing, 1 - swing] * 291 + [0] * 18) == expected


@either_side("low", {10: None, 15: "warning"})
def test_the_last_three_blocks_must_be_low(low, expected):
    assert reward_level([1] * 100 + [0] * low) == expected


@either_side("high", {5: None, 10: "warning"})
def test_two_blocks_must_have_held_the_best(high, expected):
    assert reward_level([0.1] * 20 + [1] * high + [0.1] * 20) == expected


def test_a_reward_that_was_never_positive_has_nothing_to_lose():
    assert reward_level([0] * 40 + [-1] * 15) is None


@either_side("high", {2: None, 3: 40})
def test_the_first_three_logs_are_a_level_too(high, expected):
    found = finding("reward-collapse", policy_logs(reward=[0.9] * high + [0] * 60))
    assert (found and found.first_step) == expected


def test_a_sparse_reward_does_not_collapse_after_a_lucky_stretch():
    usual, lucky = [0, 0, 0.6, 0, 0], [0.6, 0.7, 0.5, 0.6, 0]
    assert reward_level(usual * 70 + lucky * 10 + usual * 6 + [0] * 15) is None


@either_side("count", {248: None, 352: "warning"})
def test_a_sparse_reward_that_has_gone_needs_five_standard_errors(count, expected):
    # One log in three earns it, which makes a fall to 0 five standard errors at 300 logs.
    assert reward_level(([1, 0, 0] * count)[: count * 3 // 4] + [0] * (count // 4)) == expected


@either_side("middle", {0.76: 410, 0.74: 310})
def test_the_onset_is_where_a_quarter_was_lost(middle, expected):
    history = policy_logs(reward=[1] * 30 + [middle] * 10 + [0] * 20)
    assert finding("reward-collapse", history).first_step == expected


@either_side("name", {"accuracy_reward": "rewards/accuracy_reward/mean", "length": None})
def test_the_reward_for_right_answers_is_judged_apart(name, expected):
    history = policy_logs(**{f"rewards__{name}__mean": [0.3] * 30 + [0] * 30})
    found = finding("reward-collapse", history)
    assert (found and found.metric) == expected


@pytest.mark.parametrize(
    ("reward", "steps", "numbers"),
    [
        ([0.2] * 10 + [0.9] * 5 + [0.8] * 5 + [0.1] * 30, (210, 500), "210 0.8 0.1"),
        ([0.9, 0.8, 0.7] + [0.1] * 47, (40, 500), "40 0.7 0.1"),
        ([0, 0, 0, 1] * 100 + [0] * 200, (4010, 6000), "4010 0.25 0"),
    ],
    ids=["from two blocks", "from the first logs", "from the mean of a sparse one"],
)
def test_it_gives_the_onset_the_level_that_was_held_and_the_level_now(reward, steps, numbers):
    found = finding("reward-collapse", policy_logs(reward=reward), 9000, beta=0.04)
    assert facts_of(found) == ("warning", "reward", *steps, numbers)
    assert numbers_in(found.advice) == "0.04"


def test_a_sparse_reward_must_lose_two_thirds_too():
    assert reward_level([2, 0] * 1500 + [0.34] * 1000) is None


def test_a_sparse_penalty_has_nothing_to_lose():
    assert reward_level([-1, 0] * 100 + [-3] * 100) is None


def test_the_total_is_the_one_finding_where_a_function_falls_with_it():
    fall = [0.3] * 30 + [0] * 30
    history = policy_logs(reward=fall, rewards__accuracy__mean=fall)
    metrics = [found.metric for found in in_memory(history).findings]
    assert metrics == ["reward"]


def test_a_function_that_holds_its_level_is_no_collapse():
    assert finding("reward-collapse", policy_logs(rewards__accuracy__mean=[0.3] * 60)) is None


def test_the_function_that_fell_is_named_among_the_others():
    functions = {"rewards__tags__mean": [1] * 60, "rewards__correct__mean": [0.3] * 30 + [0] * 30}
    found = finding("reward-collapse", policy_logs(**functions))
    assert ("of correct " in found.message, "give correct " in found.advice) == (True, True)


def test_a_nan_hides_no_collapse_and_the_level_has_three_digits():
    found = finding("reward-collapse", policy_logs(reward=[NAN] + [0.87654] * 30 + [0.12345] * 30))
    assert numbers_in(found.message) == "320 0.877 0.123"


def test_the_very_first_log_must_hold_the_opening_level_too():
    assert reward_level([0, 0.9, 0.9] + [0] * 60) is None
