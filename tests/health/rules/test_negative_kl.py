from tests.support.edges import either_side, finding, level, policy_logs


@either_side("kl", {-5: None, -5.1: "warning"})
def test_the_floor_of_a_completion_is_minus_five(kl, expected):
    assert level("negative-kl", policy_logs(objective__kl=[2] * 40 + [kl] * 10)) == expected


@either_side("kl", {-0.5: None, -0.51: "warning"})
def test_that_of_a_token_is_a_tenth_of_it(kl, expected):
    assert level("negative-kl", policy_logs(kl=[0.1] * 40 + [kl] * 10)) == expected


@either_side("low", {5: None, 10: "warning"})
def test_it_takes_two_blocks(low, expected):
    assert level("negative-kl", policy_logs(kl=[0.1] * 40 + [-9] * low)) == expected


@either_side("count", {11: None, 12: "warning"})
def test_it_takes_twelve_logs(count, expected):
    assert level("negative-kl", policy_logs(kl=[-9] * count)) == expected


def test_the_onset_is_where_it_passed_zero():
    history = policy_logs(objective__kl=[2] * 30 + [-1] * 10 + [-40] * 10)
    assert finding("negative-kl", history).first_step == 310
