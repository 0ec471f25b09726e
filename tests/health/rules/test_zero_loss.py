import pytest

from tests.support.builders import NAN, with_evals
from tests.support.edges import either_side, finding, level, logs
from tests.support.findings import facts_of

NORMAL = [1.0] * 30
CONVERGING = [1.0] * 29 + [0.001]


def without_labels(loss):
    """Each loss of 0 comes with a grad norm of 0."""
    return logs(loss=loss, grad_norm=loss)


@either_side("zeros", {3: None, 4: "error"})
def test_four_zeros_in_a_row_fire(zeros, expected):
    assert level("zero-loss", logs(loss=NORMAL + [0] * zeros)) == expected


@either_side("every", {99: None, 100: "error"})
def test_two_zeros_fire_if_they_span_100_steps(every, expected):
    assert level("zero-loss", logs(every, loss=[*NORMAL, 0, 0])) == expected


@either_side("last", {0.019: None, 0.02: "error"})
def test_the_drop_must_be_from_a_substantial_loss(last, expected):
    assert level("zero-loss", logs(loss=[*NORMAL, last, 0, 0, 0, 0])) == expected


@either_side("dip", {0.01: None, 0.011: "error"})
def test_a_loss_that_was_lately_near_zero_has_converged(dip, expected):
    assert level("zero-loss", logs(loss=[*NORMAL, dip, 1, 1, 0, 0, 0, 0])) == expected


@either_side("since", {19: None, 20: "error"})
def test_lately_is_the_last_20_logs(since, expected):
    assert level("zero-loss", logs(loss=[0.001] + [1] * since + [0] * 4)) == expected


@either_side("margin", {5: "error", 5.1: None})
def test_a_dpo_loss_may_be_zero_beyond_a_margin_of_5(margin, expected):
    history = logs(loss=NORMAL + [0] * 4, **{"rewards/margins": [margin] * 34})
    assert level("zero-loss", history) == expected


@either_side("zeros", {2: None, 3: "error"})
def test_after_convergence_it_takes_three_nan_grad_norms(zeros, expected):
    history = logs(loss=CONVERGING + [0] * zeros, grad_norm=NORMAL + [NAN] * zeros)
    assert level("zero-loss", history) == expected


@either_side("before", {0: "error", 1: None, 2: None, 3: "error"})
def test_one_or_two_logs_can_hold_a_whole_descent(before, expected):
    history = logs(loss=[1] * before + [0] * 4, grad_norm=[1e-7] * (before + 4))
    assert level("zero-loss", history) == expected


@either_side("eval_loss", {0.009: None, 0.01: "error"})
def test_without_a_grad_norm_a_tiny_eval_loss_shows_that_the_task_is_solved(eval_loss, expected):
    history = with_evals(logs(loss=NORMAL + [0] * 10), 400, eval_loss=[eval_loss])
    assert level("zero-loss", history) == expected


@either_side("eval_loss", {1: None, NAN: "error"})
def test_one_sudden_zero_is_enough_with_a_nan_eval_loss(eval_loss, expected):
    history = with_evals(logs(loss=[*NORMAL, 0]), 310, eval_loss=[eval_loss])
    assert level("zero-loss", history) == expected


@either_side("first_eval", {NAN: None, 1: "error"})
def test_after_convergence_a_nan_eval_loss_counts_only_if_it_was_finite(first_eval, expected):
    history = with_evals(logs(loss=CONVERGING + [0] * 10), 200, eval_loss=[first_eval, NAN])
    assert level("zero-loss", history) == expected


@either_side("norm", {0.01: None, 1: "error", 15**0.5: "error", 4: None})
def test_deepspeeds_mark_is_the_root_of_a_count_below_16(norm, expected):
    history = logs(loss=[*NORMAL, 0, 0], grad_norm=[*NORMAL, norm, norm])
    assert level("zero-loss", history) == expected


@either_side("norm", {1.414: "error", 1.4147: None})
def test_deepspeeds_mark_may_be_rounded_to_four_digits(norm, expected):
    history = logs(loss=[*NORMAL, 0, 0], grad_norm=[*NORMAL, norm, norm])
    assert level("zero-loss", history) == expected


@either_side("zeros", {2: None, 3: "warning"})
def test_three_scattered_zeros_are_a_warning(zeros, expected):
    assert level("zero-loss", without_labels([1, 0, 1] * zeros)) == expected


@either_side("usual", {0.02: None, 0.021: "warning"})
def test_scattered_zeros_count_among_substantial_losses(usual, expected):
    assert level("zero-loss", without_labels([usual, 0, usual] * 3)) == expected


@either_side("since", {19: True, 20: False})
def test_frequent_zeros_are_over_after_20_logs_without_one(since, expected):
    assert finding("zero-loss", without_labels([1, 0] * 20 + [1] * since)).active == expected


@either_side("since", {98: True, 99: False})
def test_rare_zeros_are_over_after_five_of_their_mean_gaps(since, expected):
    loss = ([1] * 9 + [0]) * 10 + [1] * since
    assert finding("zero-loss", without_labels(loss)).active == expected


def test_a_hidden_nan_is_dated_from_the_first_nan_grad_norm():
    history = logs(loss=NORMAL + [0] * 5, grad_norm=[1] * 29 + [NAN] * 6)
    found = finding("zero-loss", history)
    assert (found.first_step, "since step 310" in found.message) == (300, True)


def of_pairs(learning=5, low=0.01, solved=30):
    history = logs(loss=[0.5] * learning + [low] * solved, margin=[1] * (learning + solved))
    return level("zero-loss", history, 2000, num_train_epochs=2)


@either_side("low", {0.019: "note", 0.02: None})
def test_pairs_that_are_solved_at_once_get_a_note(low, expected):
    assert of_pairs(low=low) == expected


@either_side("learning", {20: "note", 25: None})
def test_at_once_is_within_a_quarter_of_an_epoch(learning, expected):
    assert of_pairs(learning) == expected


@either_side("solved", {9: None, 10: "note"})
def test_they_must_stay_solved_for_ten_logs(solved, expected):
    assert of_pairs(3, solved=solved) == expected


def test_zeros_that_have_passed_stay_listed():
    found = finding("zero-loss", logs(loss=NORMAL + [0] * 5 + NORMAL))
    assert facts_of(found)[:4] == ("warning", "loss", 310, 350)


@either_side("bf16", {False: True, True: False})
def test_deepspeeds_mark_advises_bf16_unless_that_is_used(bf16, expected):
    history = logs(loss=NORMAL + [0] * 2, grad_norm=[0.3] * 30 + [1.0] * 2)
    assert ("bf16" in finding("zero-loss", history, bf16=bf16).advice) == expected


def test_only_pairs_are_too_easy_and_a_run_counts_as_one_epoch_or_more():
    loss = [0.5] * 20 + [0.01] * 30
    assert level("zero-loss", logs(loss=loss), 2000) is None
    pairs = logs(loss=loss, margin=[1] * 50)
    assert facts_of(finding("zero-loss", pairs)) == ("note", "loss", 210, 500, "0.02 210")
    assert level("zero-loss", pairs, 800, num_train_epochs=0.5) is None
    assert level("zero-loss", pairs, None) is None
    assert level("zero-loss", pairs[20:], 2000) is None


@pytest.mark.parametrize("evaluated", [(), (1, 1, NAN)], ids=["alone", "with a NaN evaluation"])
def test_zeros_with_no_grad_norm_are_explained_as_a_hidden_nan(evaluated):
    history = with_evals(logs(loss=NORMAL + [0] * 6), 120, eval_loss=evaluated)
    assert "a NaN loss" in finding("zero-loss", history).message
