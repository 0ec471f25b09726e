from tests.support.edges import either_side, finding, level, logs
from tests.support.findings import facts_of

NORMAL = [1.0] * 40


def norm_level(norms):
    return level("exploding-grad", logs(grad_norm=norms))


@either_side("norm", {99: None, 101: "warning"})
def test_100_times_the_start_fires(norm, expected):
    assert norm_level(NORMAL + [norm] * 10) == expected


@either_side("norm", {299: None, 301: "warning"})
def test_it_must_be_100_times_the_usual_level_too(norm, expected):
    assert norm_level([1] * 10 + [3] * 30 + [norm] * 10) == expected


@either_side("high", {5: None, 10: "warning"})
def test_it_takes_two_blocks(high, expected):
    assert norm_level(NORMAL + [1000] * high) == expected


@either_side("high", {5: None, 6: "warning"})
def test_it_takes_12_logs(high, expected):
    assert norm_level([1] * 6 + [1000] * high) == expected


@either_side("before", {5: None, 10: "warning"})
def test_the_start_is_the_higher_of_the_first_two_blocks(before, expected):
    assert norm_level([1] * before + [2] * 5 + NORMAL + [150] * 10) == expected


@either_side("after", {10: "note", 11: "warning"})
def test_it_is_over_at_ten_times_the_usual_level(after, expected):
    assert norm_level(NORMAL + [1000] * 10 + [after] * 5) == expected


@either_side("rising", {10: 410, 11: 400})
def test_it_begins_above_ten_times_the_usual_level(rising, expected):
    history = logs(grad_norm=[1] * 39 + [rising] + [1000] * 10)
    assert finding("exploding-grad", history).first_step == expected


def huge_level(norm, loss=(2,) * 40, **arguments):
    return level("exploding-grad", logs(grad_norm=[norm] * 40, loss=loss), **arguments)


@either_side("norm", {10_000: None, 10_001: "warning"})
def test_a_norm_may_be_huge_from_the_start(norm, expected):
    assert huge_level(norm) == expected


@either_side("loss", {99: "warning", 101: None})
def test_huge_is_a_thousand_times_the_loss(loss, expected):
    assert huge_level(1e5, [loss] * 40) == expected


@either_side("later", {1.81: "warning", 1.79: "note"})
def test_it_is_a_note_if_the_loss_falls_by_a_tenth(later, expected):
    assert huge_level(1e7, [2] * 2 + [later] * 38) == expected


def test_or_if_it_may_include_the_loss_scale():
    assert huge_level(1e5, fp16=True) == "note"


def test_an_explosion_that_has_passed_is_dated_from_its_own_first_log():
    norms = NORMAL[:15] + [20] + NORMAL[:23] + [50] + [500] * 10 + NORMAL
    found = finding("exploding-grad", logs(grad_norm=norms))
    assert facts_of(found) == ("note", "grad_norm", 400, 500, "1 500 400 500")
