"""The value of each field of a run."""

from pathlib import Path

import pytest

from tests.support.builders import NAN, THEN
from tests.support.made_reports import flag, points, report_of
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.outlook import Placing
from tsmon.model.report import State, Status
from tsmon.query.fields import QueryError, check_field, metrics, ranking_value, value_of

REPORT = report_of(
    "sft",
    points([3.0, 1.0, 2.0])
    + points([0.5, 0.7, 0.6], "eval_f1")
    + points([1.0, 3.0] * 50, "loss", every=2)
    + points([9.0, 8.0], "beta")
    + points([5.0, 4.0], "size")
    + points([NAN], "eval_wer"),
    flag("warning"),
    max_steps=1200,
    arguments={"beta": 0, "output_dir": "out"},
    epoch=1.5,
    wrote_at=THEN - 40,
    checkpoints=(Checkpoint(Path("a"), 100, THEN, 30), Checkpoint(Path("b"), 200, THEN, 12)),
)._replace(status=Status(State.RUNNING, ends_at=THEN + 70), placing=Placing("eval_f1", 1))
FILTERED = {
    "name": "sft",
    "state": "running",
    "step": 300,
    "epoch": 1.5,
    "progress": 25,
    "eta": 70,
    "age": 40,
    "best": 1,
    "size": 42,
    "flags": 1,
    "beta": 0,
    "last:beta": 8,
    "eval_loss": 2,
    "best:eval_loss": 1,
    "last:eval_loss": 2,
    "best:eval_wer": None,
    "loss": 3,
    "last:loss": 3,
    "output_dir": None,
    "unknown": None,
}


def test_a_filter_sees_a_built_in_field_then_an_argument_then_a_last_value():
    assert {field: value_of(REPORT, field, THEN) for field in FILTERED} == FILTERED


def test_the_table_differs_only_in_a_level_and_in_the_sweeps_best():
    shown = {field: ranking_value(REPORT, field, THEN) for field in FILTERED}
    assert shown == FILTERED | {"best": 0.7, "loss": pytest.approx(2)}


@pytest.mark.parametrize("field", ["epoch", "progress", "eta", "age", "best"])
def test_an_empty_run_has_blanks(field):
    empty = report_of(max_steps=None)
    assert (value_of(empty, field, THEN), ranking_value(empty, field, THEN)) == (None, None)


def test_the_metrics_of_all_runs_are_listed_once_with_the_most_useful_first():
    runs = [report_of("a", points([1], "grad_norm")), report_of("b", points([1], "loss"))]
    assert metrics(runs * 2) == ["loss", "grad_norm"]


@pytest.mark.parametrize(
    ("word", "reports", "field"),
    [
        ("beta", [REPORT], "beta"),
        ("best:eval_f1", [REPORT], "best:eval_f1"),
        ("lr", [REPORT], "learning_rate"),
        ("lr", [report_of("a", points([1], "lr"))], "lr"),
        ("optim", [report_of(arguments={"optim": "sgd"})], "optim"),
        ("anything", [], "anything"),
    ],
)
def test_a_word_stands_for_a_field_that_some_run_has(word, reports, field):
    assert check_field(word, reports) == field


def test_a_field_that_no_run_has_is_refused():
    with pytest.raises(QueryError, match="did you mean 'eval_f1'"):
        check_field("eval_f2", [REPORT])
