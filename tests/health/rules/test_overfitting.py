import pytest

from tests.support.builders import NAN, with_evals
from tests.support.edges import either_side, finding, level, logs, noisy
from tests.support.findings import facts_of, numbers_in


def level_after_a_best_of_1(later, **scores):
    return level("overfitting", logs(100, eval_loss=[2, 1, *later], **scores))


@either_side("later", {1.049: None, 1.051: "note"})
def test_5_percent_above_the_best_is_a_note(later, expected):
    assert level_after_a_best_of_1([later, later]) == expected


@either_side("high", {1: None, 2: "note"})
def test_a_note_takes_two_evaluations(high, expected):
    assert level_after_a_best_of_1([1.01] + [1.1] * high) == expected


@either_side("later", {1.149: "note", 1.151: "warning"})
def test_15_percent_above_the_best_is_a_warning(later, expected):
    assert level_after_a_best_of_1([later] * 3) == expected


@either_side("high", {2: "note", 3: "warning"})
def test_a_warning_takes_three_evaluations_and_stays_as_they_ease(high, expected):
    assert level_after_a_best_of_1([1.2] * high + [1.06]) == expected


@either_side("second", {1.44: "note", 1.46: "warning"})
def test_two_are_enough_if_the_second_is_45_percent_up(second, expected):
    assert level_after_a_best_of_1([1.2, second]) == expected


@either_side("before", {1.09: "note", 1.11: "warning"})
def test_one_is_enough_after_a_long_creep_to_10_percent(before, expected):
    assert level_after_a_best_of_1([1.06, before, before, 1.16]) == expected


@either_side("before", {2: "note", 3: "warning"})
def test_a_long_creep_is_four_evaluations(before, expected):
    assert level_after_a_best_of_1([1.11] * before + [1.16]) == expected


@either_side("later", {0.149: None, 0.151: "note"})
def test_a_tiny_best_counts_as_a_tenth_of_the_first_evaluation(later, expected):
    assert level("overfitting", logs(eval_loss=[10, 0.1, later, later])) == expected


@either_side("score", {0.785: "note", 0.783: "warning"})
def test_a_score_that_improved_and_slid_under_2_percent_keeps_it_a_note(score, expected):
    scores = [0.5, 0.8, 0.81, score, score, score]
    assert level_after_a_best_of_1([1.5] * 4, eval_f1=scores) == expected


@either_side("low", {2: "note", 3: "warning"})
def test_one_of_the_last_three_scores_must_have_held(low, expected):
    scores = [0.5, 0.8, 0.81, 0.81] + [0.7] * low
    assert level_after_a_best_of_1([1.5] * (low + 2), eval_f1=scores) == expected


@either_side("peak", {0.8: "note", 0.799: "warning"})
def test_the_score_must_have_matched_its_value_at_the_best(peak, expected):
    scores = [0.5, 0.8, peak, 0.79, 0.79]
    assert level_after_a_best_of_1([1.5] * 3, eval_f1=scores) == expected


@either_side("training", {0.99: "warning", 1: None})
def test_the_training_loss_must_have_fallen_since_the_best(training, expected):
    history = with_evals(logs(loss=[1] * 20 + [training] * 30), eval_loss=[2, 1, 1.5, 1.6, 1.7])
    assert level("overfitting", history) == expected


@either_side("noise", {0.035: "note", 0.05: None})
def test_the_lowest_of_many_noisy_evaluations_is_partly_luck(noise, expected):
    losses = [*noisy([1.14] * 18, noise), 1.01, 1, 1.01, 1.14, 1.14]
    assert level("overfitting", logs(eval_loss=losses)) == expected


@either_side("last", {1.49: "note", 1.51: "warning"})
def test_a_hump_that_has_lost_half_is_passing(last, expected):
    assert level_after_a_best_of_1([2, 1.8, 1.6, last]) == expected


@either_side(
    "later",
    {
        (0.81, 0.82, 0.83): "has improved since",
        (0.8, 0.8, 0.8): "is about as good as it was then",
        (0.8, 0.85, 0.8): "is about as good as it was then",
    },
)
def test_a_tie_or_a_blip_is_no_improvement(later, expected):
    history = logs(100, eval_loss=[2, 1, 1.5, 1.5, 1.5], eval_f1=[0.5, 0.8, *later])
    assert finding("overfitting", history).message.endswith(f"but eval_f1 {expected}.")


def test_a_score_that_still_rises_chooses_the_checkpoint():
    history = logs(100, eval_loss=[2, 1, 1.5, 1.6], eval_f1=[0.5, 0.6, 0.7, 0.8])
    advice = finding("overfitting", history).advice
    assert "by eval_f1, which was best at step 400" in advice
    assert "200" not in advice


@either_side("later", {0.629: "warning", 0.631: "note"})
def test_in_dpo_the_accuracy_must_gain_to_excuse_it(later, expected):
    scores = {"eval_rewards/accuracies": [0.55, 0.6] + [later] * 3, "rewards/chosen": [-1] * 5}
    assert level_after_a_best_of_1([1.5] * 3, **scores) == expected


def advice_with(f1):
    history = logs(100, eval_loss=[2, 1] + [1.5] * (len(f1) - 2), eval_f1=f1)
    return finding("overfitting", history).advice


@either_side("best", {0.841: True, 0.843: False})
def test_a_lead_within_twice_the_noise_is_no_reason_to_choose(best, expected):
    # Swings of 0.02 are a noise of 0.021.
    advice = advice_with([0.7, 0.8, best, 0.8, *[0.82, 0.8, 0.8] * 4])
    assert ("step 200: its eval_f1, 0.8, differs only by noise from the best" in advice) == expected


@either_side("count", {5: False, 6: True})
def test_it_takes_six_evaluations_to_know_that_noise(count, expected):
    assert ("noise" in advice_with([0.7, 0.8, 0.81, 0.78, 0.8, 0.79][:count])) == expected


def test_the_advice_says_how_long_to_train():
    found = finding("overfitting", logs(20, eval_loss=[2, 1, 2, 2, 2]), 2500)
    assert "train for about 40 steps, not 2,500" in found.advice


@either_side("neighbours", {1: None, 2: "warning"})
def test_a_lone_lucky_evaluation_is_no_best_to_rise_from(neighbours, expected):
    usual = noisy([1.2] * 12, 0.01)
    history = logs(eval_loss=usual + [1] + [1.01] * neighbours + usual)
    assert level("overfitting", history) == expected


@pytest.mark.parametrize(
    ("scores", "max_steps", "numbers"),
    [
        ({}, 1000, "200 200 1,000"),
        ({}, None, "200 200 600"),
        ({"eval_f1": [0.9, 0.8, 0.5, 0.5, 0.5, 0.5]}, 1000, "100 0.9 100 1,000"),
        ({"eval_f1": [0.5, 0.8, 0.5, 0.5, 0.5, 0.5]}, 1000, "200 0.8 200 1,000"),
        ({"eval_wer": [10, 20, 50, 50, 50, 50]}, 1000, "100 10 100 1,000"),
        ({"eval_f1": [0.81, 0.8, 0.6, 0.5, 0.6, 0.6]}, 1000, "200 0.8 0.81 100 200 1,000"),
    ],
    ids=["by loss", "no known end", "by score", "both agree", "by errors", "within noise"],
)
def test_the_advice_gives_the_checkpoint_and_the_length_of_the_next_run(scores, max_steps, numbers):
    found = finding("overfitting", logs(100, eval_loss=[2, 1] + [1.5] * 4, **scores), max_steps)
    assert facts_of(found)[1:] == ("eval_loss", 300, 600, "50% 1 200")
    assert numbers_in(found.advice) == numbers


def test_a_best_before_the_first_step_gives_no_length():
    assert "Stop early" in finding("overfitting", logs(100, 0, eval_loss=[1, 2, 2, 2])).advice


def test_an_error_rate_that_falls_has_improved():
    history = logs(100, eval_loss=[2, 1, 1.5, 1.5, 1.5], eval_wer=[50, 40, 30, 20, 10])
    assert "eval_wer has improved" in finding("overfitting", history).message


@either_side("low", {0.8: None, 0.79: "warning"})
def test_no_luck_explains_a_rise_of_a_quarter(low, expected):
    usual = noisy([0.99] * 12, 0.1)
    assert level("overfitting", logs(eval_loss=[*usual, low, *usual, 0.99, 0.99])) == expected


def test_a_clear_lead_in_an_error_rate_is_no_noise():
    history = logs(100, eval_loss=[2, 1] + [1.5] * 4, eval_wer=[50, 40, 30, 20, 20, 20])
    assert "by eval_wer, which was best at step 400" in finding("overfitting", history).advice


def test_a_best_before_the_first_loss_is_set_against_that_loss():
    history = with_evals(logs(first=30, loss=[1] * 9), 20, eval_loss=[1, 1.5, 1.5, 1.5])
    assert level("overfitting", history) is None


def test_a_score_that_skips_the_best_evaluation_still_chooses():
    history = logs(100, eval_loss=[2, 1] + [1.5] * 5, eval_f1=[0.5, NAN, 0.9] + [0.6] * 4)
    assert "best at step 300" in finding("overfitting", history).advice
