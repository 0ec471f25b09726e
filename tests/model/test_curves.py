import math
from dataclasses import replace

import pytest

from tests.support.builders import entries, in_memory, with_evals
from tests.support.made_reports import points, report_of
from tsmon.model.curves import NanSteps

RISING = [0.2, 0.5, 0.7, 0.8, 0.9]


def curves_of(history, **arguments):
    return in_memory(history, **arguments).run.curves


def with_metrics(*names, **arguments):
    return curves_of([dict.fromkeys(names, 1.0) | {"step": 10}], **arguments)


@pytest.mark.parametrize(
    "name", ["eval_error_detection_f1", "eval_ms_marco_ndcg@10", "eval_step_accuracy"]
)
@pytest.mark.parametrize("chosen", [True, False])
def test_a_rising_score_is_best_at_its_end_whatever_its_task_is_called(name, chosen):
    arguments = {"metric_for_best_model": name, "greater_is_better": True} if chosen else {}
    report = in_memory(with_evals(entries(500), **{name: RISING}), **arguments)
    assert report.findings == ()
    assert report.run.curves.best == (name, 0.9, 500)


@pytest.mark.parametrize(
    ("name", "greater_is_better", "direction"),
    [
        ("eval_wer", True, -1),  # The Trainer's default, which the user may never have seen.
        ("eval_f1", False, -1),
        ("eval_toxicity", True, 1),
        ("eval_toxicity", False, -1),
    ],
)
def test_greater_is_better_counts_if_it_was_chosen_or_the_name_says_nothing(
    name, greater_is_better, direction
):
    curves = with_metrics(
        name, "eval_bleu", metric_for_best_model=name, greater_is_better=greater_is_better
    )
    assert (curves.direction(name), curves.direction("eval_bleu")) == (direction, 1)


def test_the_users_settings_overrule_a_name():
    curves = replace(with_metrics("eval_f1"), directions={"eval_f1": -1})
    assert curves.direction("eval_f1") == -1


def test_the_best_is_by_the_trainers_own_metric_and_else_by_eval_loss():
    history = with_evals(entries(300), eval_loss=[2, 1, 1.1], eval_f1=[0.5, 0.6, 0.7])
    assert curves_of(history).best == ("eval_loss", 1, 200)
    assert curves_of(history, metric_for_best_model="f1").best == ("eval_f1", 0.7, 300)
    assert replace(curves_of(history), recorded_best=0.6).best == ("eval_f1", 0.7, 300)


def test_metrics_are_listed_as_an_engineer_looks_at_them():
    names = (
        *("loss", "eval_loss"),
        *("eval_overall_f1", "eval_accuracy", "eval_PER_f1", "accuracy"),
        *("kl", "grad_norm", "learning_rate", "aux_loss", "entropy", "num_tokens", "eval_runtime"),
    )
    assert with_metrics(*sorted(names)).names == names


def test_a_policys_reward_and_kl_come_before_its_loss():
    names = ("reward", "kl", "grad_norm", "learning_rate", "loss", "reward_std")
    assert with_metrics(*sorted(names)).names == names


def test_a_metric_shares_a_chart_with_its_evaluations():
    families = with_metrics("eval_accuracy", "accuracy", "eval_loss", "loss").families
    assert families == {"loss": ("loss", "eval_loss"), "accuracy": ("accuracy", "eval_accuracy")}


def test_the_summary_and_the_evaluation_after_it_are_no_part_of_a_trend():
    ending = [{"train_loss": 1.5, "step": 200}, {"eval_loss": 9, "step": 200}]
    curves = curves_of(with_evals(entries(200), eval_loss=[2, 1]) + ending)
    assert curves.get("eval_loss").values.tolist() == [2, 1]
    assert (curves.get("train_loss"), curves.latest("train_loss")) == (None, 1.5)


@pytest.mark.parametrize(
    ("series", "usual", "other"),
    [
        ("loss", "loss", "embedding_loss"),
        ("grad_norm", "grad_norm", "gradient_norm"),
        ("learning_rate", "learning_rate", "lr"),
        ("reward", "reward", "objective/scores"),
    ],
)
def test_a_curve_is_found_under_its_usual_name_and_else_under_another(series, usual, other):
    assert getattr(with_metrics(usual, other), series).name == usual
    assert getattr(with_metrics(other), series).name == other
    assert getattr(with_metrics("eval_loss"), series) is None


def test_without_a_plain_eval_loss_one_other_stands_in():
    others = ("eval_nll_loss", "eval_nll_aux_loss")
    assert [loss.name for loss in with_metrics(*others).eval_losses] == ["eval_nll_loss"]
    assert [loss.name for loss in with_metrics("eval_loss", *others).eval_losses] == ["eval_loss"]


def test_the_kind_of_training_shows_in_its_trainer_or_its_metrics():
    assert with_metrics("loss", trainer="GRPOTrainer").reinforcement
    assert with_metrics("objective/kl").reinforcement
    assert with_metrics("loss", trainer="DPOTrainer").preference
    assert with_metrics("rewards/margins").preference
    plain = with_metrics("loss", trainer="SFTTrainer")
    assert (plain.reinforcement, plain.preference) == (False, False)


def test_the_peak_rate_has_two_digits():
    assert curves_of(entries(100)).peak_rate == 9.9e-5
    assert with_metrics("loss").peak_rate is None


def test_a_recorded_best_is_looked_for_among_the_evaluations_only():
    history = with_evals(entries(200, loss=lambda *_: 0.6), eval_f1=[0.5, 0.6])
    assert replace(curves_of(history), recorded_best=0.6).best == ("eval_f1", 0.6, 200)


@pytest.mark.parametrize(
    ("logged", "main"),
    [
        (("accuracy", "f1", "precision", "recall"), "f1"),
        (("overall_accuracy", "overall_f1", "PER_f1"), "overall_f1"),
        (("accuracy", "macro_f1"), "macro_f1"),
        (("accuracy", "PER_f1"), "accuracy"),
        (("cer", "wer"), "wer"),
        (("rewards/margins", "rewards/accuracies"), "rewards/accuracies"),
    ],
)
def test_the_first_score_is_the_one_that_a_task_is_reported_by(logged, main):
    curves = with_metrics("eval_loss", *(f"eval_{name}" for name in logged))
    assert curves.eval_scores[0].name == f"eval_{main}"


@pytest.mark.parametrize("name", ["eval_mean_token_accuracy", "eval_margin", "eval_perplexity"])
def test_an_echo_of_the_loss_is_no_task_score_unless_the_user_chose_it(name):
    assert with_metrics("eval_loss", name).eval_scores == []
    assert with_metrics("eval_loss", name, metric_for_best_model=name).eval_scores[0].name == name


@pytest.mark.parametrize(
    ("steps", "expected"),
    [([5], (5, 5, 1, 5)), ([5, 8, 9, 10], (5, 10, 4, 8)), ([5, 8, 8, 9], (8, 9, 2, 8))],
    ids=["one", "a streak", "a restart"],
)
def test_nan_steps_are_counted_with_the_start_of_their_streak(steps, expected):
    known = None
    for step in steps:
        known = NanSteps.with_another(known, step)
    assert known == NanSteps(*expected)


@pytest.mark.parametrize(
    ("epochs", "every", "steps"),
    [([0.25, 0.6, math.nan], 100, 333), ([0.1, 0.19], 100, None), ([1], 0, None)],
)
def test_the_steps_of_an_epoch_come_from_the_latest_telling_entry(epochs, every, steps):
    assert report_of("run", points(epochs, "epoch", every)).run.curves.steps_per_epoch == steps


@pytest.mark.parametrize(("metric", "current", "step"), [("loss", 2, 100), ("eval_loss", 3, 1)])
def test_a_training_metric_stands_at_its_level_and_an_evaluation_as_logged(metric, current, step):
    curves = report_of("run", points([1.0, 3.0] * 50, metric, every=1)).run.curves
    assert (curves.latest(metric), curves.current(metric)) == (3, pytest.approx(current))
    assert curves.best_of(metric) == (metric, pytest.approx(1 if step == 1 else 2), step)


def test_a_reward_alone_shows_a_policy_unless_pairs_are_compared():
    assert with_metrics("reward").reinforcement
    assert not with_metrics("reward", "rewards/margins").reinforcement


def test_a_margin_leads_the_scores_and_half_a_score_comes_last():
    in_order = "eval_rewards/margins", "eval_f1", "eval_spearman", "eval_precision"
    assert with_metrics(*sorted(in_order)).names == in_order


def test_a_score_of_one_class_comes_after_the_whole_and_an_average_does_not():
    in_order = "eval_macro_f1", "eval_recall", "eval_cat_f1"
    assert with_metrics(*sorted(in_order)).names == in_order
