from tests.support.edges import either_side, finding, level, policy_logs


def length_level(lengths, **more):
    return level("empty-completions", policy_logs(completions__mean_length=lengths, **more))


@either_side("length", {20: "warning", 21: None})
def test_almost_nothing_is_twenty_tokens(length, expected):
    assert length_level([500] * 40 + [length] * 15) == expected


@either_side("before", {99: None, 100: "warning"})
def test_and_a_tenth_of_what_it_was(before, expected):
    assert length_level([before] * 40 + [10] * 15) == expected


@either_side("short", {10: None, 15: "warning"})
def test_it_takes_three_blocks(short, expected):
    assert length_level([200] * 40 + [2] * short) == expected


@either_side("long", {5: None, 10: "warning"})
def test_two_blocks_must_have_been_long(long, expected):
    assert length_level([200] * long + [2] * 40) == expected


@either_side("length", {5: "note", 4.9: "warning"})
def test_a_gain_in_reward_excuses_an_answer_of_five_tokens(length, expected):
    reward = [0.2] * 40 + [0.8] * 20
    assert length_level([200] * 40 + [length] * 20, reward=reward) == expected


@either_side("count", {19: None, 20: "warning"})
def test_it_takes_twenty_logs(count, expected):
    assert length_level([200] * 6 + [2] * (count - 6)) == expected


@either_side("between", {100: 510, 99: 410})
def test_it_begins_at_half_the_length(between, expected):
    history = policy_logs(completion_length=[200] * 40 + [between] * 10 + [2] * 15)
    assert finding("empty-completions", history).first_step == expected
