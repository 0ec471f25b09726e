from dataclasses import replace

import pytest

from tests.support.builders import NAN, THEN, entries, hidden_nan, in_memory, with_evals
from tests.support.sweeps import history, member
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching
from tsmon.query.hyperparameters import comparable, differing, format_value
from tsmon.query.order import by_field, by_place, by_urgency
from tsmon.sweeps.outlooks import Outlooks

REPORTS = [
    in_memory(
        with_evals(entries(400), eval_f1=[0.5, 0.6, 0.7, 0.8]),
        name="old-10",
        learning_rate=1e-4,
        seed=1,
        bf16=True,
    ),
    in_memory(
        with_evals(entries(200), eval_f1=[0.6, 0.75]),
        name="old-9",
        learning_rate=3e-4,
        seed=1,
        bf16=False,
    ),
    in_memory(
        with_evals(entries(200, **hidden_nan(150)), eval_f1=[0.55, NAN]),
        name="lr=1e-5",
        learning_rate=1e-5,
    ),
    in_memory([], name="empty"),
]


def names(reports):
    return [report.run.name for report in reports]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OLD", ["old-10", "old-9"]),
        ("waiting", ["empty"]),
        ("zero-loss", ["lr=1e-5"]),
        ("!error !waiting", ["old-10", "old-9"]),
        ("learning_rate >= 1e-4 step<300", ["old-9"]),
        ("bf16=true", ["old-10"]),
        ("best:eval_f1>0.78", ["old-10"]),
        ("eval_f1=nan", ["lr=1e-5"]),
        ("lr=1e-5", ["lr=1e-5"]),
    ],
)
def test_the_filter(text, expected):
    assert names(matching(REPORTS, text, THEN)) == expected


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("lerning_rate>1", "did you mean 'learning_rate'"),
        ("loss>low", "not a number"),
        ("loss>", "needs a name"),
        ("!", "needs a word"),
    ],
)
def test_a_filter_that_cannot_be_understood_says_why(text, why):
    with pytest.raises(QueryError, match=why):
        matching(REPORTS, text, THEN)


def test_a_metric_sorts_in_its_better_direction_with_missing_values_last():
    usual = by_field(REPORTS, "eval_f1", reverse=False, now=THEN)
    assert names(usual) == ["old-10", "old-9", "empty", "lr=1e-5"]
    backwards = by_field(REPORTS, "eval_f1", reverse=True, now=THEN)
    assert names(backwards) == ["old-9", "old-10", "empty", "lr=1e-5"]


def test_live_runs_come_first_then_the_worst_then_by_name():
    assert names(by_urgency(REPORTS, THEN)) == ["empty", "lr=1e-5", "old-9", "old-10"]


def test_only_hyperparameters_that_differ_are_shown():
    assert differing(comparable(REPORTS)) == ["learning_rate", "bf16"]


def test_the_best_follows_the_trainers_metric_and_a_stated_lower_is_better():
    history = with_evals(entries(300), eval_brier_score=[0.3, 0.1, 0.2])
    chosen = {"metric_for_best_model": "brier_score", "greater_is_better": False}
    assert in_memory(history, **chosen).run.curves.best == ("eval_brier_score", 0.1, 200)
    assert in_memory(entries(300), metric_for_best_model="loss").run.curves.best is None


def test_when_to_log_evaluate_or_save_is_no_difference():
    runs = [in_memory([], eval_steps=n, save_steps=n, logging_steps=n, seed=n) for n in (1, 2)]
    assert differing(comparable(runs)) == ["seed"]


def decaying(rate, every, **arguments):
    logged = entries(1000, every, learning_rate=lambda step, _: rate * (1 - step / 1000))
    return in_memory(logged, **arguments)


def rates_shown(*reports):
    return [format_value(run.get("learning_rate"), "learning_rate") for run in comparable(reports)]


def test_an_estimated_rate_is_marked_and_makes_no_false_difference():
    runs = [decaying(3e-5, 10, learning_rate=3e-5), decaying(3e-5, 50), decaying(3e-5, 200)]
    assert rates_shown(*runs) == ["3e-5", "~3e-5", "~3e-5"]
    assert differing(comparable(runs)) == []
    assert rates_shown(decaying(4e-5, 100), decaying(3e-5, 100)) == ["~3.6e-5", "~2.7e-5"]


def test_a_rate_that_is_still_warming_up_is_unknown():
    warming = in_memory(entries(100, learning_rate=lambda step, _: 1e-7 * step))
    assert rates_shown(warming, decaying(3e-5, 10)) == ["", "~3e-5"]


@pytest.mark.parametrize(
    "in_order",
    [
        ["seed2", "seed10", "seed10b"],
        ["wd0.05", "wd0.1", "wd0.25", "wd0.3"],
        ["lr3e-05", "lr1e-4", "lr0.0003", "lr1E-3"],
        ["9" * 400 + "1", "9" * 400 + "2"],
    ],
)
def test_numbers_in_names_sort_by_value(in_order):
    runs = [in_memory([], name=name) for name in reversed(in_order)]
    assert names(by_field(runs, "name", reverse=False, now=THEN)) == in_order


def test_a_training_metric_sorts_by_its_level_and_filters_by_its_last_value():
    def run(name, rewards):
        return in_memory([{"reward": r, "step": n} for n, r in enumerate(rewards, 1)], name=name)

    runs = [run("lucky", [0, 0.2] * 50 + [1]), run("steady", [0.5, 0.7] * 50)]
    assert names(by_field(runs, "reward", reverse=False, now=THEN)) == ["steady", "lucky"]
    assert names(matching(runs, "reward>0.9", THEN)) == ["lucky"]


def test_a_loss_of_0_under_an_error_is_shown_as_0():
    faults = hidden_nan(390) | {"loss": lambda step, _: 0 if step >= 390 else 1 + step % 20 / 10}
    report = in_memory(entries(400, **faults))
    assert report.worst == "error"
    assert report.current("loss") == 0 < report.run.curves.current("loss")


def test_only_an_error_comes_before_a_winner_that_has_ended():
    broken = in_memory(history(3.0, 1000, **hidden_nan(500)), name="broken")
    warned = member("warned", 2.5, 1000)
    warned = warned._replace(findings=(replace(broken.flags[0], severity="warning"),))
    runs = Outlooks().added_to([member("a", 2.0, 1000), member("won", 1.0, 1000), warned, broken])
    later = THEN + 10**6
    rows = by_place(by_urgency(runs, later), later)
    assert [report.run.name for report in rows] == ["broken", "won", "warned", "a"]
