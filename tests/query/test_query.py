import pytest

from tests.support.builders import NAN, THEN, entries, hidden_nan, in_memory, with_evals
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching
from tsmon.query.hyperparameters import comparable, differing
from tsmon.query.order import by_field, by_urgency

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
        ("loss>", "needs one name"),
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
