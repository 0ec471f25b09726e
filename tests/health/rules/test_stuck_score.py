from tests.support.edges import either_side, finding, level, logs
from tests.support.findings import facts_of


def score_level(every=200, max_steps=1000, **scores):
    return level("stuck-score", logs(every, **scores), max_steps)


@either_side("wer", {0.97: None, 0.98: "warning", 2: "warning", 2.1: None, 97: None, 98: "warning"})
def test_an_error_rate_is_stuck_at_98_percent_on_either_scale(wer, expected):
    assert score_level(eval_wer=[wer] * 3) == expected


@either_side("loss", {0.49: None, 0.5: "warning"})
def test_beside_a_low_loss_a_wer_of_1_is_in_percent(loss, expected):
    assert score_level(eval_wer=[1] * 3, eval_loss=[loss] * 3) == expected


def test_a_good_cer_shows_a_script_without_spaces():
    assert score_level(eval_wer=[1] * 3, eval_cer=[0.5, 0.3, 0.2]) is None


@either_side("count", {2: None, 3: "warning"})
def test_it_takes_three_evaluations(count, expected):
    assert score_level(400, eval_wer=[1] * count) == expected


@either_side("count", {49: None, 50: "warning"})
def test_the_blank_phase_may_take_half_of_the_run(count, expected):
    assert score_level(10, eval_wer=[1] * count) == expected


@either_side("count", {9: None, 10: "warning"})
def test_or_10000_steps(count, expected):
    assert score_level(1000, None, eval_wer=[1] * count) == expected


@either_side("f1", {0.01: "warning", 0.011: None})
def test_an_f1_is_stuck_at_a_hundredth(f1, expected):
    assert score_level(eval_f1=[0, f1, 0]) == expected


def test_an_eval_set_with_nothing_to_find_is_no_fault_of_the_model():
    assert score_level(eval_f1=[0] * 3, eval_accuracy=[1] * 3) is None


def test_a_high_accuracy_is_named_beside_it():
    history = logs(200, eval_overall_f1=[0] * 3, eval_overall_accuracy=[0.95] * 3)
    assert "with eval_overall_accuracy at 0.95" in finding("stuck-score", history).message


@either_side("first", {1: "warning", 45: None})
def test_one_evaluation_with_a_high_loss_tells_the_scale(first, expected):
    assert score_level(eval_wer=[first, 1.02, 1.01], eval_loss=[3, 0.3, 0.15]) == expected


@either_side("last", {0.611: "majority class", 0.613: "computed wrongly"})
def test_an_accuracy_that_still_climbs_puts_the_f1_in_doubt(last, expected):
    found = finding("stuck-score", logs(200, eval_f1=[0] * 3, eval_accuracy=[0.4, 0.6, last]))
    assert expected in found.message + found.advice


def test_an_error_rate_gives_its_lowest_value_and_advice_on_the_rate():
    found = finding("stuck-score", logs(200, eval_wer=[1.5, 0.99, 1.2]))
    assert facts_of(found) == ("warning", "eval_wer", 200, 600, "0.99 3")
    assert found.guidance.rate_guess is not None


def test_an_f1_in_doubt_names_the_accuracy_and_does_not_blame_the_rate():
    found = finding("stuck-score", logs(200, eval_f1=[0] * 3, eval_accuracy=[0.4, 0.6, 0.7]))
    assert (facts_of(found), found.guidance.rate_guess) == (
        ("warning", "eval_f1", 200, 600, "0 3 0.7"),
        None,
    )
