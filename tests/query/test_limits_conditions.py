"""What the conditions of a limit are held against."""

import pytest

from tests.support.builders import THEN
from tests.support.made_reports import points, report_of
from tsmon.model.expression import Threshold
from tsmon.query.limits import UnknownFields, follow_the_clock, holds, series_of

HISTORY = points([2.0, 3.0]) + points([7.0], "beta") + points([7.0], "size")
REPORT = report_of("sft", HISTORY, arguments={"learning_rate": 1e-4, "beta": 0.1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("eval_loss>2.5 running", True),
        ("eval_loss>2.5 !running", False),
        ("!eval_loss>2.5", False),
        ("!eval_loss>3.5", True),
        ("!eval_f1>0.5", False),
        ("lr>1e-5", True),
    ],
)
def test_every_condition_must_hold_and_a_missing_value_never_does(text, expected):
    assert holds(Threshold.parse(text), REPORT, THEN) is expected


def test_a_metric_named_lr_comes_before_the_rate_that_the_word_stands_for():
    report = report_of("sft", points([0.5], "lr"), arguments={"learning_rate": 1e-4})
    assert holds(Threshold.parse("lr=0.5"), report, THEN)


def test_only_a_latest_value_has_a_curve_to_mark():
    limit = Threshold.parse("eval_loss>1 last:beta>1 best:eval_loss>1 beta>1 size>1")
    found = [series_of(comparison, REPORT) for comparison in limit.comparisons]
    assert [series and series.name for series in found] == ["eval_loss", "beta", None, None, None]


@pytest.mark.parametrize(("text", "expected"), [("step>1 age>60", True), ("step>1", False)])
def test_an_age_follows_the_clock(text, expected):
    assert follow_the_clock([Threshold.parse(text)]) is expected


def test_an_unknown_field_is_said_once_all_is_read_and_keeps_its_wording():
    texts = "step>1", "lr>1 best:eval_loss>1 eval_los>1"
    unknown = UnknownFields(list(map(Threshold.parse, texts)))
    assert unknown.problems([REPORT], are_all_read=False) == []
    (problem,) = unknown.problems([report_of(), REPORT])
    assert "'eval_los'" in problem.message and "'eval_loss'" in problem.message
    assert str(problem.path) == "--flag-if"
    assert (problem.partial, problem.kind) == (True, "unknown-field")
    assert unknown.problems([report_of("other", points([1], "reward"))]) == [problem]
