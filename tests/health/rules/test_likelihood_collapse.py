from tests.support.edges import either_side, finding, level, logs, noisy

NORMAL = [-100] * 40


def chosen(values):
    return logs(**{"logps/chosen": values})


@either_side("later", {-300: None, -301: "warning"})
def test_three_times_the_start_is_a_collapse(later, expected):
    assert level("likelihood-collapse", chosen(NORMAL + [later] * 10)) == expected


@either_side("low", {5: None, 10: "warning"})
def test_it_takes_two_blocks(low, expected):
    assert level("likelihood-collapse", chosen(NORMAL + [-900] * low)) == expected


@either_side("noise", {99: "warning", 101: None})
def test_the_fall_must_be_three_times_the_noise(noise, expected):
    assert level("likelihood-collapse", chosen(noisy(NORMAL + [-400] * 20, noise))) == expected


@either_side("between", {-150: 510, -151: 410})
def test_it_begins_at_one_and_a_half_times_the_start(between, expected):
    history = chosen(NORMAL + [between] * 10 + [-900] * 10)
    assert finding("likelihood-collapse", history).first_step == expected


@either_side("count", {11: None, 12: "warning"})
def test_it_takes_twelve_logs(count, expected):
    assert level("likelihood-collapse", chosen([-100] * 6 + [-900] * (count - 6))) == expected


@either_side("high", {5: None, 10: "warning"})
def test_the_start_is_the_lower_of_two_blocks(high, expected):
    assert level("likelihood-collapse", chosen([-100] * high + [-400] * 40)) == expected
