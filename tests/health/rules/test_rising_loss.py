from tests.support.builders import with_evals
from tests.support.edges import either_side, finding, level, logs, noisy


def parts(*levels, size=10):
    return [value for value in levels for _ in range(size)]


def climb(top, start=1.0, size=10):
    """It is flat, climbs in three even stairs, and stays up for three parts."""
    stairs = [1 + (top - 1) * share for share in (1 / 3, 2 / 3, 1, 1, 1)]
    return parts(start, *[1] * 6, *stairs, size=size)


def loss_level(loss, every=10):
    return level("rising-loss", logs(every, loss=loss))


@either_side("top", {1.19: None, 1.21: "warning"})
def test_the_climb_must_be_a_fifth(top, expected):
    assert loss_level(climb(top)) == expected


@either_side("start", {3.7: "warning", 3.8: None})
def test_and_8_percent_of_the_start(start, expected):
    assert loss_level(climb(1.3, start)) == expected


@either_side("noise", {0.15: "warning", 0.165: None})
def test_and_six_standard_errors(noise, expected):
    assert loss_level(noisy(climb(1.3), noise)) == expected


@either_side("scale", {0.06: None, 0.07: "warning"})
def test_and_substantial(scale, expected):
    assert loss_level([scale * value for value in climb(1.3)]) == expected


@either_side("lost", {1: None, 0: "warning"})
def test_it_takes_twelve_logs(lost, expected):
    assert loss_level(parts(*[1] * 8, 1.15, 1.3, 1.3, 1.3, size=1)[lost:], every=50) == expected


@either_side("size", {20: None, 21: "warning"})
def test_the_climb_must_last_100_steps(size, expected):
    assert loss_level(climb(1.3, size=size), every=1) == expected


@either_side("stair", {1.17: None, 1.19: "warning"})
def test_one_stair_is_a_change_of_data(stair, expected):
    assert loss_level(parts(*[1] * 7, stair, *[1.45] * 4)) == expected


@either_side("end", {1.31: "warning", 1.29: None})
def test_a_hump_that_has_lost_a_quarter_is_passing(end, expected):
    assert loss_level(parts(*[1] * 6, 1.1, 1.2, 1.3, 1.4, 1.4, end)) == expected


def test_better_evaluations_show_that_the_data_got_harder():
    history = with_evals(logs(loss=climb(1.3)), 300, eval_loss=[2, 1.8, 1.6, 1.5])
    assert level("rising-loss", history) is None


def test_the_message_gives_the_turn():
    found = finding("rising-loss", logs(loss=climb(1.3)))
    assert found.message == "Loss has been climbing since step 710, from about 1 to 1.3."


@either_side("first", {1.07: 710, 1.09: 610})
def test_it_begins_at_a_fifth_of_the_rise(first, expected):
    history = logs(loss=parts(*[1] * 6, first, 1.2, 1.3, 1.4, 1.4, 1.4))
    assert finding("rising-loss", history).first_step == expected
