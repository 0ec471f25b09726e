from tests.support.edges import either_side, finding, level, logs, policy_logs

NORMAL = [0.02] * 40
GAIN, DROP = [0.5] * 40 + [0.8] * 20, [0.5] * 40 + [0.3] * 20


def kl_level(kl, **more):
    return level("exploding-kl", policy_logs(kl=kl, **more))


@either_side("kl", {5: None, 5.1: "warning"})
def test_five_a_token_is_high(kl, expected):
    assert kl_level(NORMAL + [kl] * 20) == expected


@either_side("kl", {150: None, 151: "warning"})
def test_ppo_sums_over_a_completion(kl, expected):
    assert level("exploding-kl", policy_logs(objective__kl=[5] * 40 + [kl] * 20)) == expected


@either_side("high", {5: None, 10: "warning"})
def test_it_takes_two_blocks(high, expected):
    assert kl_level(NORMAL + [100] * high) == expected


@either_side("count", {11: None, 12: "warning"})
def test_it_takes_twelve_logs(count, expected):
    assert kl_level([100] * count) == expected


@either_side("kl", {1: None, 1.1: "warning"})
def test_one_is_enough_if_the_reward_drops(kl, expected):
    assert kl_level(NORMAL + [kl] * 20, reward=DROP) == expected


@either_side("before", {0.21: None, 0.19: "warning"})
def test_but_only_at_ten_times_the_level_before(before, expected):
    assert kl_level([before] * 40 + [2] * 20, reward=DROP) == expected


@either_side("kl", {20: "note", 21: "warning"})
def test_a_gain_in_reward_excuses_up_to_twenty(kl, expected):
    assert kl_level(NORMAL + [kl] * 20, reward=GAIN) == expected


@either_side("spikes", {2: None, 3: "note"})
def test_three_lone_spikes_are_a_note(spikes, expected):
    assert kl_level([*NORMAL, 1000] * spikes + NORMAL) == expected


@either_side("spike", {49: None, 51: "note"})
def test_a_spike_is_a_hundred_times_the_usual_level(spike, expected):
    assert kl_level(([0.5] * 20 + [spike]) * 3) == expected


def test_the_message_gives_the_onset_and_both_levels():
    found = finding("exploding-kl", policy_logs(kl=NORMAL + [80] * 20))
    assert found.message == (
        "kl has been above 1 since step 410, and is now about 80; it was about 0.02 before."
    )


def test_a_kl_outside_reinforcement_learning_is_not_judged():
    assert level("exploding-kl", logs(kl=[100] * 40)) is None
