from tests.support.edges import either_side, level, logs, noisy


def reward_level(reward):
    return level("reward-collapse", logs(reward=reward, reward_std=[0.3] * len(reward)))


@either_side("low", {10: None, 11: "warning"})
def test_it_takes_20_logs(low, expected):
    assert reward_level([1] * 9 + [0] * low) == expected


@either_side("low", {0.34: None, 0.33: "warning"})
def test_two_thirds_of_the_reward_must_be_lost(low, expected):
    assert reward_level([1] * 40 + [low] * 15) == expected


@either_side("noise", {0.24: "warning", 0.26: None})
def test_the_fall_must_be_four_times_the_noise_up_to_the_peak(noise, expected):
    assert reward_level(noisy([1] * 20, noise) + [0] * 60) == expected


@either_side("low", {10: None, 15: "warning"})
def test_the_last_three_blocks_must_be_low(low, expected):
    assert reward_level([1] * 40 + [0] * low) == expected


@either_side("high", {5: None, 10: "warning"})
def test_two_blocks_must_have_held_the_best(high, expected):
    assert reward_level([0.1] * 20 + [1] * high + [0.1] * 20) == expected


def test_a_reward_that_was_never_positive_has_nothing_to_lose():
    assert reward_level([0] * 40 + [-1] * 15) is None
