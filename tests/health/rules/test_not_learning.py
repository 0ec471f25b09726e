from dataclasses import replace
from math import log

import pytest

from tests.support.builders import NAN, THEN, in_memory, rules, with_evals
from tests.support.edges import either_side, finding, level, line_from, logs, noisy, policy_logs
from tests.support.findings import facts_of, numbers_in
from tsmon.health.judge import judge

FLAT = [5.0] * 60


def loss_level(loss, every=10, max_steps=1000, **arguments):
    return level("not-learning", logs(every, loss=loss), max_steps, **arguments)


def level_with_evals(**series):
    return level("not-learning", with_evals(logs(loss=FLAT), 40, **series))


def level_of_pairs(loss, every=10):
    return level("not-learning", logs(every, loss=loss, margin=[0] * len(loss)))


def says_chance(history, **arguments):
    found = finding("not-learning", history, **arguments)
    return found is not None and "chance level" in found.message


@either_side("count", {5: None, 6: "warning"})
def test_flatness_takes_six_logs(count, expected):
    assert loss_level([5] * count, every=100) == expected


@either_side("end", {5.09: "warning", 5.11: None})
def test_flat_is_within_2_percent(end, expected):
    assert loss_level([5] * 30 + [end] * 30) == expected


@either_side("noise", {0.17: "warning", 0.18: None})
def test_there_must_be_two_standard_errors_to_spare(noise, expected):
    # With 24 logs to a third, two standard errors are 0.58 of the noise.
    assert loss_level(noisy([5] * 72, noise)) == expected


@either_side("first", {5.19: "warning", 5.21: None})
def test_a_drop_of_2_percent_from_the_first_two_logs_is_learning(first, expected):
    assert loss_level([first, *FLAT]) == expected


@either_side("first", {5.19: "warning", 5.21: None})
def test_that_drop_must_be_twice_the_noise(first, expected):
    assert loss_level([first, first, *noisy([5] * 600, 0.1)], every=1) == expected


@either_side("max_steps", {790: "warning", 810: None})
def test_a_sure_fall_that_will_reach_2_percent_is_learning(max_steps, expected):
    # 1% in the 400 steps between the first third and the last.
    assert loss_level([5] * 30 + [4.95] * 30, max_steps=max_steps) == expected


@pytest.mark.parametrize(
    ("steps", "max_steps", "expected"),
    [
        (49, 49, None),
        (50, 50, "warning"),
        (99, 400, None),
        (100, 400, "warning"),
        (199, 1000, None),
        (200, 1000, "warning"),
        (1999, 100_000, None),
        (2000, 100_000, "warning"),
    ],
)
def test_a_run_gets_its_chance(steps, max_steps, expected):
    assert loss_level([5] * steps, every=1, max_steps=max_steps) == expected


@either_side("count", {39: None, 40: "warning"})
def test_it_gets_twice_its_warmup(count, expected):
    rate = [0.5] * 19 + [1] * (count - 19)
    assert level("not-learning", logs(loss=[5] * count, learning_rate=rate)) == expected


@either_side("early_rate", {0.989: None, 0.991: "warning"})
def test_the_warmup_is_over_at_99_percent_of_the_peak(early_rate, expected):
    rate = [early_rate] * 50 + [1] * 10
    assert level("not-learning", logs(loss=FLAT, learning_rate=rate)) == expected


@either_side("count", {99: None, 100: "warning"})
def test_a_run_of_unknown_length_gets_10000_steps_at_most(count, expected):
    history = logs(100, loss=[5] * count, learning_rate=list(range(count)))
    assert level("not-learning", history, max_steps=None) == expected


@either_side("first", {0.69313: "warning", 0.69315: None})
def test_an_untouched_policy_does_not_wait_for_its_chance(first, expected):
    assert level_of_pairs([first] + [0.693] * 9) == expected


@pytest.mark.parametrize(
    ("count", "every", "expected"),
    [(9, 10, None), (10, 10, "warning"), (49, 1, None), (50, 1, "warning")],
)
def test_an_untouched_policy_needs_ten_logs_and_50_steps(count, every, expected):
    assert level_of_pairs([0.693] * count, every) == expected


@either_side("later", {1.981: "warning", 1.979: None})
def test_an_eval_loss_that_fell_by_1_percent_is_learning(later, expected):
    assert level_with_evals(eval_loss=[2, later, later]) == expected


@either_side("low", {1: "warning", 2: None})
def test_that_fall_must_show_in_the_last_two_evaluations(low, expected):
    assert level_with_evals(eval_loss=[2, 2, 2] + [1.5] * low) == expected


@either_side("later", {11.9: "warning", 12.1: None})
def test_a_score_that_gained_a_fifth_is_learning(later, expected):
    assert level_with_evals(eval_bleu=[10] + [later] * 5) == expected


@either_side("noise", {1.3: None, 1.4: "warning"})
def test_that_gain_must_be_three_times_the_noise(noise, expected):
    assert level_with_evals(eval_bleu=[10, *noisy([14] * 12, noise)]) == expected


@either_side("high", {1: "warning", 2: None})
def test_that_gain_must_show_in_the_median_of_the_last_three(high, expected):
    assert level_with_evals(eval_bleu=[10] * 5 + [20] * high) == expected


@either_side("count", {2: None, 3: "warning"})
def test_chance_level_takes_three_logs(count, expected):
    assert loss_level([0.693] * count, every=300) == expected


@either_side("factor", {1.014: True, 1.016: False})
def test_chance_level_is_within_one_and_a_half_percent_of_ln_k(factor, expected):
    assert says_chance(logs(loss=[factor * log(3)] * 60), num_labels=3) == expected


@either_side("factor", {1.004: True, 1.006: False})
def test_with_no_known_classes_it_is_within_half_a_percent_of_ln_2(factor, expected):
    assert says_chance(logs(loss=[factor * log(2)] * 60)) == expected


@either_side("classes", {10: True, 11: False})
def test_a_classifier_is_taken_to_have_up_to_ten_classes(classes, expected):
    assert says_chance(with_evals(logs(loss=[log(classes)] * 60), eval_f1=[0.1])) == expected


@either_side("factor", {1.019: True, 1.021: False})
def test_the_middle_third_must_be_within_2_percent_too(factor, expected):
    assert says_chance(logs(loss=[factor * 0.693] * 40 + [0.693] * 20)) == expected


@either_side("factor", {1.19: True, 1.21: False})
def test_a_loss_that_came_from_a_fifth_above_may_be_passing_by(factor, expected):
    assert says_chance(logs(loss=[factor * 0.693] + [0.693] * 59)) == expected


@either_side("accuracy", {0.114: True, 0.116: False})
def test_unless_the_accuracy_is_within_15_percent_of_a_guess(accuracy, expected):
    history = with_evals(logs(loss=[9] + [log(10)] * 59), eval_accuracy=[accuracy])
    assert says_chance(history) == expected


@either_side("factor", {1.049: 10, 1.051: 110})
def test_the_stretch_begins_within_5_percent_of_chance_level(factor, expected):
    history = logs(loss=[factor * 0.693] * 10 + [0.693] * 50)
    assert finding("not-learning", history).first_step == expected


@either_side("above", {0.29: 10, 0.31: 110})
def test_or_within_three_times_the_noise(above, expected):
    history = logs(loss=noisy([log(10) + above] * 10 + [log(10)] * 350, 0.1))
    assert finding("not-learning", history, num_labels=10).first_step == expected


def test_a_regression_head_has_no_chance_level():
    assert "stayed at about 5" in finding("not-learning", logs(loss=FLAT), num_labels=1).message


@either_side("opening", {4.76: "warning", 4.74: "note"})
def test_a_loss_that_rose_at_the_start_has_not_stayed(opening, expected):
    found = finding("not-learning", logs(loss=[opening] * 2 + FLAT))
    assert (found.severity, "stayed" in found.message) == (expected, expected == "warning")


def test_a_late_fall_to_chance_level_is_dated():
    history = logs(loss=[0.693] * 5 + [0.5] * 20 + [0.693] * 35)
    assert finding("not-learning", history).first_step == 260


def at_chance_in_a_long_run(count, chance, **arguments):
    history = logs(1, loss=[log(chance)] * count, learning_rate=[1e-4] * count)
    return level("not-learning", history, 100_000, **arguments)


@either_side("count", {199: None, 200: "warning"})
def test_200_logs_at_the_vocabularys_chance_level_need_no_fair_chance(count, expected):
    assert at_chance_in_a_long_run(count, 50257, vocab_size=50257) == expected


def test_that_is_a_note_for_a_classifier_and_during_the_warmup():
    assert at_chance_in_a_long_run(200, 3, num_labels=3) == "note"
    history = logs(1, loss=[log(50257)] * 300, learning_rate=line_from(0, 1e-5, 300))
    assert level("not-learning", history, 100_000, vocab_size=50257) == "note"


def short_run_level(total, end=2.85, stated=-1, logged=None):
    history = logs(1, loss=line_from(3, end, total))[:logged]
    run = in_memory(history, total).run
    curves = replace(run.curves, arguments={"max_steps": stated})
    found = rules(judge(replace(run, curves=curves), THEN)).get("not-learning")
    return found and found.severity


@either_side("total", {49: "note", 50: None})
def test_epochs_that_hold_under_50_steps_are_too_few(total, expected):
    assert short_run_level(total) == expected


@pytest.mark.parametrize("case", [{"end": 2}, {"stated": 15}, {"logged": 14}])
def test_unless_the_loss_fell_or_the_steps_were_chosen_or_more_are_to_come(case):
    assert short_run_level(15, **case) is None


def reward_level(reward, every=20):
    return level("not-learning", policy_logs(every, reward=reward))


@either_side("count", {29: None, 30: "note"})
def test_a_flat_reward_takes_30_logs(count, expected):
    assert reward_level([0.5] * count) == expected


@either_side("count", {49: None, 50: "note"})
def test_and_half_of_the_run(count, expected):
    assert reward_level([0.5] * count, every=10) == expected


@either_side("later", {0.451: "note", 0.449: None, 0.53: None})
def test_a_flat_reward_is_within_a_tenth_and_has_not_gained(later, expected):
    assert reward_level([0.5] * 20 + [later] * 20) == expected


@either_side("later", {0.5: "note", 0.7: None})
def test_a_nan_among_the_rewards_changes_nothing(later, expected):
    assert reward_level([0.5] * 20 + [later] * 10 + [NAN] + [later] * 10) == expected


def test_a_reward_near_its_maximum_has_nowhere_to_go():
    assert reward_level([0.9] * 40) is None


@pytest.mark.parametrize(
    ("history", "arguments", "facts"),
    [
        (logs(loss=FLAT), {}, ("warning", "loss", 10, 600, "5 10")),
        (logs(loss=[4] * 2 + FLAT * 9), {}, ("note", "loss", 10, 5420, "4 5")),
        (logs(loss=[log(3)] * 60), {"num_labels": 3}, ("warning", "loss", 10, 600, "1.1 3 10")),
        (policy_logs(reward=[0.5] * 60), {}, ("note", "reward", 10, 600, "0.5 10")),
    ],
    ids=["flat", "risen", "at chance", "a flat reward"],
)
def test_it_gives_the_level_and_the_steps(history, arguments, facts):
    assert facts_of(finding("not-learning", history, **arguments)) == facts


@either_side("accumulation", {1: "3", 2: "3 2"})
def test_too_few_steps_are_given_with_the_arguments_that_would_add_some(accumulation, expected):
    arguments = {
        "max_steps": -1,
        "num_train_epochs": 3,
        "gradient_accumulation_steps": accumulation,
    }
    run = in_memory(logs(2, loss=line_from(3, 2.85, 7)), 15).run
    run = replace(run, curves=replace(run.curves, arguments=arguments))
    found = rules(judge(run, THEN))["not-learning"]
    assert facts_of(found) == ("note", "loss", 2, 14, "15 3 2.85")
    assert numbers_in(found.advice) == expected


def test_few_steps_are_enough_if_the_evaluation_improves():
    run = in_memory(logs(1, loss=line_from(3, 2.85, 15), eval_loss=line_from(3, 2, 15)), 15).run
    run = replace(run, curves=replace(run.curves, arguments={"max_steps": -1}))
    assert "not-learning" not in rules(judge(run, THEN))


@pytest.mark.parametrize(
    ("history", "max_steps"),
    [
        (policy_logs(reward=[0.5] * 60), None),
        (policy_logs(reward=[0.5] * 90)[50:], 1000),
        (policy_logs(reward=[0.5] * 60, learning_rate=line_from(0, 1e-6, 60)), 1000),
        (policy_logs(reward=noisy([0.5] * 60, 0.2)), 1000),
        (policy_logs(reward=[0.44] * 10 + [0.5] * 290), 5000),
        (policy_logs(reward=[0.56] * 10 + [0.5] * 290), 5000),
        (policy_logs(reward=[0.5] * 10 + [0.7] * 90 + [0.5] * 200), 5000),
    ],
    ids=[
        "no known end",
        "a resume",
        "a long warmup",
        "noisy",
        "an early gain",
        "an early loss",
        "a hump",
    ],
)
def test_a_reward_must_be_proved_flat_from_its_start(history, max_steps):
    assert level("not-learning", history, max_steps) is None


def test_a_negative_reward_can_be_flat_too():
    assert reward_level([-0.5] * 40) == "note"


def test_a_level_has_three_digits():
    histories = logs(loss=[5.4321] * 60), policy_logs(reward=[0.54321] * 60)
    found = [finding("not-learning", history) for history in histories]
    assert [numbers_in(flat.message) for flat in found] == ["5.43 10", "0.543 10"]
    assert "labels match" in found[0].advice


@either_side("warmup", {101: "warning", 103: "note"})
def test_the_200_logs_at_chance_must_follow_the_warmup(warmup, expected):
    rates = [1e-6] * (warmup - 1) + [1e-4] * (301 - warmup)
    history = logs(1, loss=[log(50257)] * 300, learning_rate=rates)
    assert level("not-learning", history, 100_000, vocab_size=50257) == expected


def test_two_finite_losses_are_too_few_to_judge():
    assert loss_level([5, 5, NAN, NAN]) is None
