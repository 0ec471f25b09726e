"""The words of a filter."""

import pytest

from tests.support.builders import THEN
from tests.support.made_reports import flag, names, points, report_of
from tsmon.model.outlook import Outlook, Verdict
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching, matching_names

REPORTS = [
    report_of("BS=32", points([2.0]), flag("warning", "loss-spike"), flag("note")),
    report_of("poor", points([3.0]))._replace(outlook=Outlook("eval_loss", None, Verdict.STOP)),
    report_of("ended", state="stopped", arguments={"learning_rate": 1e-4}),
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("stop", ["poor"]),
        ("Stopped", ["ended"]),
        ("verdict=STOP", ["poor"]),
        ("!verdict=stop", ["BS=32", "ended"]),
        ("verdict!=stop", ["BS=32", "ended"]),
        ("spike", ["BS=32"]),
        ("warning", ["BS=32"]),
        ("warn", []),
        ("bs=32", ["BS=32"]),
        ("!eval_loss>2.5 running", ["BS=32"]),
        ("lr=1e-4", ["ended"]),
    ],
)
def test_a_word_is_part_of_a_name_or_a_whole_state_verdict_or_severity(text, expected):
    assert names(matching(REPORTS, text, THEN)) == expected


def test_an_unknown_verdict_is_refused():
    with pytest.raises(QueryError, match="did you mean 'leading'"):
        matching(REPORTS, "verdict=leadng", THEN)


def test_a_name_must_hold_every_word_in_any_case():
    assert matching_names(["Eval_Loss", "eval_f1", "loss"], "loss EVAL") == ["Eval_Loss"]
