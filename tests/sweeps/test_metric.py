"""Which metric ranks some runs."""

import pytest

from tests.support.made_reports import report_of
from tsmon.sweeps.metric import direction_of, headline_metric, shared_metric


def logging(metrics, chosen=None, **fields):
    """A run that has logged each of the metrics once, or nothing at all."""
    history = [dict.fromkeys(metrics.split(), 0.5) | {"step": 10}] if metrics else []
    arguments = {"metric_for_best_model": chosen} if chosen else {}
    return report_of("run", history, arguments=arguments, **fields)


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        (["eval_loss eval_f1", "eval_loss eval_f1", "loss"], "eval_f1"),
        (["eval_loss eval_f1", "eval_loss eval_f1", "eval_loss"], "eval_loss"),
        (["eval_loss eval_reward", "eval_loss eval_reward"], "eval_reward"),
        (["reward eval_loss eval_reward", "reward eval_loss"], "eval_loss"),
        (["eval_f1", "eval_f1", "eval_wer"], "eval_f1"),
        (["loss eval_loss", "loss eval_loss", "loss"], "eval_loss"),
        (["loss eval_loss", "loss"], "loss"),
        (["loss reward", "loss reward"], "reward"),
        (["grad_norm", "loss", "loss"], "loss"),
        (["loss eval_loss", ""], "eval_loss"),
        (["eval_f1", "eval_wer"], None),
        ([""], None),
    ],
    ids=str,
)
def test_a_shared_score_comes_before_a_loss_and_an_evaluation_before_training(logged, expected):
    assert shared_metric(list(map(logging, logged))) == expected


def test_of_shared_scores_the_one_that_a_trainer_chooses_ranks():
    runs = [logging("eval_f1 eval_recall"), logging("eval_f1 eval_recall", chosen="recall")]
    assert shared_metric(runs) == "eval_recall"


def test_a_score_that_more_runs_log_comes_before_one_that_is_chosen():
    runs = [logging("eval_wer", chosen="wer"), logging("eval_f1"), logging("eval_f1")]
    assert shared_metric(runs) == "eval_f1"


def test_the_eval_loss_ranks_runs_that_each_choose_a_score_of_their_own():
    runs = [logging(f"loss eval_loss eval_{score}", chosen=score) for score in ("f1", "wer")]
    assert shared_metric([*runs, logging("loss")]) == "eval_loss"


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        (["loss eval_f1", "loss"], "loss"),
        (["grad_norm", "loss eval_f1", "eval_wer"], "eval_f1"),
        (["", "learning_rate grad_norm"], "grad_norm"),
        ([""], None),
    ],
    ids=str,
)
def test_the_headline_is_the_shared_metric_or_else_the_most_useful(logged, expected):
    assert headline_metric(list(map(logging, logged))) == expected


def test_the_first_run_that_knows_a_direction_gives_it():
    runs = [logging("eval_size"), logging("eval_size", directions={"eval_size": -1})]
    assert (direction_of(runs, "eval_size"), direction_of(runs[:1], "eval_size")) == (-1, 0)


def test_an_evaluations_reward_ranks_before_a_score_and_the_loss():
    assert shared_metric([logging("eval_loss eval_f1 eval_reward", chosen="loss")]) == "eval_reward"


def test_any_score_that_all_runs_log_comes_before_the_eval_loss():
    runs = [logging("eval_loss eval_f1 eval_recall"), logging("eval_loss eval_recall")]
    assert shared_metric(runs) == "eval_recall"
