from tests.support.builders import NAN, with_evals
from tests.support.edges import either_side, level, logs


@either_side("later", {0.41: None, 0.39: "warning"})
def test_a_score_must_lose_half(later, expected):
    assert level("eval-regression", logs(eval_f1=[0.8, later, later])) == expected


@either_side("later", {39: None, 41: "warning"})
def test_an_error_rate_must_double(later, expected):
    assert level("eval-regression", logs(eval_wer=[20, later, later])) == expected


@either_side("bad", {1: None, 2: "warning"})
def test_it_takes_two_evaluations(bad, expected):
    assert level("eval-regression", logs(eval_f1=[0.8, 0.7] + [0.1] * bad)) == expected


@either_side("best", {0.1: None, 0.11: "warning"})
def test_the_score_must_have_passed_a_tenth(best, expected):
    assert level("eval-regression", logs(eval_f1=[best, 0, 0])) == expected


@either_side("later", {34: None, 36: "warning"})
def test_an_error_rate_must_rise_by_a_quarter_of_its_first_value(later, expected):
    assert level("eval-regression", logs(eval_wer=[100, 10, later, later])) == expected


@either_side("training", {0.99: None, 1: "warning"})
def test_a_doubled_eval_loss_counts_only_if_the_training_loss_has_not_fallen(training, expected):
    history = with_evals(logs(loss=[1] * 20 + [training] * 20), eval_loss=[2, 1, 2.1, 2.2])
    assert level("eval-regression", history) == expected


def test_a_score_that_is_never_finite_gives_way_to_the_next():
    history = logs(eval_pearson=[NAN] * 3, eval_spearman=[0.8, 0.1, 0.1])
    assert level("eval-regression", history) == "warning"


@either_side("later", {25.9: None, 26.1: "note", 41: "warning"})
def test_a_smaller_rise_in_errors_is_a_note_under_a_falling_loss(later, expected):
    history = logs(eval_wer=[20, later, later], eval_loss=[3, 2, 1])
    assert level("eval-regression", history) == expected


@either_side("first", {99: "note", 101: None})
def test_it_must_be_a_tenth_of_the_first_value(first, expected):
    history = logs(eval_wer=[first, 20, 30, 30], eval_loss=[4, 3, 2, 1])
    assert level("eval-regression", history) == expected


def test_under_a_rising_loss_it_is_left_to_overfitting():
    assert level("eval-regression", logs(eval_wer=[20, 30, 30], eval_loss=[1, 2, 3])) is None


def test_a_perplexity_is_no_task_metric():
    assert level("eval-regression", logs(eval_ppl=[3, 9, 9], eval_loss=[1.1, 2.2, 2.2])) is None


def both_losses(training=6.0, evaluated=10.0, **scores):
    history = logs(
        100, loss=[5] * 3 + [training] * 3, eval_loss=[8, 7.5] + [evaluated] * 4, **scores
    )
    return level("eval-regression", history)


@either_side("training", {5.49: None, 5.51: "warning"})
def test_with_the_eval_loss_the_training_loss_must_rise_by_a_tenth(training, expected):
    assert both_losses(training=training) == expected


@either_side("evaluated", {9.37: None, 9.38: "warning"})
def test_and_the_eval_loss_by_a_quarter(evaluated, expected):
    assert both_losses(evaluated=evaluated) == expected


@either_side("wer", {91: "warning", 89: None})
def test_a_score_that_gained_a_tenth_excuses_both(wer, expected):
    assert both_losses(eval_wer=[100, 100] + [wer] * 4) == expected
