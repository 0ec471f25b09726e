from tests.health.edges import either_side, level, logs


def reward_level(reward, spreadless=1.0, every=10):
    history = logs(every, reward=reward, frac_reward_zero_std=[spreadless] * len(reward))
    return level("no-reward-signal", history)


@either_side("spreadless", {0.89: None, 0.91: "warning"})
def test_over_90_percent_of_groups_must_lack_a_spread(spreadless, expected):
    assert reward_level([0] * 20, spreadless) == expected


@either_side("zeros", {18: None, 19: "warning"})
def test_without_that_share_the_later_half_of_the_logs_is_counted(zeros, expected):
    history = logs(reward=[0] * 40, reward_std=[0.3] * (40 - zeros) + [0] * zeros)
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


@either_side("solved", {11: "warning", 12: None})
def test_the_end_is_the_last_quarter(solved, expected):
    # Of 25 rewards that are 0 or 1, it takes 12 ones for their mean to pass three standard errors.
    assert reward_level([0] * (100 - solved) + [1] * solved) == expected
