import pytest

from tests.support.builders import NAN, with_evals
from tests.support.edges import either_side, finding, level, logs
from tests.support.findings import facts_of, numbers_in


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


def test_a_rise_of_both_losses_gives_the_best_step_and_both_ends_of_each():
    history = logs(100, loss=[9, 5, 6, 7, 7, 8], eval_loss=[8, 7.5, 9, 10, 11, 12])
    found = finding("eval-regression", history)
    assert facts_of(found) == ("warning", "eval_loss", 300, 600, "200 7.5 12 5 8")
    assert "learning rate" in found.advice


@pytest.mark.parametrize(
    ("loss", "eval_loss", "expected"),
    [
        ([5, 5, 5, 6, 6, 6], [8, 7.5, 8, 8, 10, 10], "warning"),
        ([5, 5, 5, 6, 6, 6], [8, 7.5, 10, 10, 8, 10], None),
        ([5, 5, 6, 6, 5, 6], [8, 7.5, 10, 10, 10, 10], None),
        ([5, 5, 5, 5, 6, 6], [8, 8, 8, 7.5, 10, 10], "warning"),
        ([5, 5, None, None, None, 6], [8, 7.5, 10, 10, 10, 10], None),
        ([0.01] * 2 + [0.02] * 4, [8, 7.5, 10, 10, 10, 10], None),
        ([None, 5, 6, 6, 6, 6], [7.5, 8, 10, 10, 10, 10], "warning"),
    ],
    ids=[
        "two high",
        "one high",
        "a dip",
        "two logs since",
        "one since",
        "a tiny loss",
        "best first",
    ],
)
def test_both_rises_must_last(loss, eval_loss, expected):
    rows = logs(100, loss=loss, eval_loss=eval_loss)
    history = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert level("eval-regression", history) == expected


@either_side("f1", {0.54: "warning", 0.56: None})
def test_the_gain_of_a_score_is_measured_from_the_best_eval_loss(f1, expected):
    assert both_losses(eval_f1=[0.1, 0.5, 0.5, 0.5, 0.5, f1]) == expected


@either_side("last_wer", {30: ("warning", "eval_loss"), 50: ("warning", "eval_wer")})
def test_a_rise_of_both_losses_replaces_only_a_note_on_the_score(last_wer, expected):
    series = {"eval_loss": [12, 7.5, 10, 10, 10, 10], "eval_wer": [20, 21, 22, 22] + [last_wer] * 2}
    found = finding("eval-regression", logs(100, loss=[5] * 3 + [6] * 3, **series))
    assert (found.severity, found.metric) == expected


@either_side("chosen", {"loss": True, "wer": False})
def test_a_hidden_rise_advises_the_score_unless_that_chooses_already(chosen, expected):
    history = logs(eval_wer=[20, 50, 50], eval_loss=[3, 2, 1])
    advice = finding("eval-regression", history, metric_for_best_model=chosen).advice
    assert ("by eval_wer" in advice) == expected


def test_the_evaluations_are_counted_apart_from_the_more_frequent_logs():
    training = logs(loss=[5.4321] * 20 + [6.5432] * 40)
    once, twice = (with_evals(training, eval_loss=[8, 7.5, 8, 8, high, 10.123]) for high in (8, 10))
    assert level("eval-regression", once) is None
    assert numbers_in(finding("eval-regression", twice).message) == "200 7.5 10.1 5.43 6.54"
