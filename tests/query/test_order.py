"""The order of the table's rows."""

import pytest

from tests.support.builders import NAN, THEN
from tests.support.made_reports import flag, names, points, report_of
from tsmon.model.outlook import Placing
from tsmon.query.order import by_field, by_place, by_urgency, falling

HOUR = 3600


def live(name, *findings):
    return report_of(name, (), *findings)


def ended(name, hours_ago, *findings, **fields):
    wrote_at = THEN - hours_ago * HOUR
    return report_of(name, (), *findings, state="finished", wrote_at=wrote_at, **fields)


def test_recent_runs_come_first_and_among_them_errors_then_live_runs_then_warnings():
    in_order = [
        live("z", flag()),
        ended("y", 11.9, flag()),
        live("x", flag("warning")),
        live("w9", flag("note")),
        live("w10"),
        ended("v", 1, flag("warning")),
        ended("u", 1),
        ended("t", 12.1, flag()),
        ended("s", 13, flag("warning")),
        ended("copied", 1, copied=True),
        report_of("undated", state="finished"),
    ]
    assert by_urgency(in_order[::-1], THEN) == in_order


def placed(report, place):
    return report._replace(placing=Placing("eval_loss", place))


def test_equally_urgent_runs_go_by_their_place_and_a_winner_that_has_ended_leads_them():
    in_order = [
        live("broken", flag()),
        ended("failed", 1, flag()),
        placed(live("warned", flag("warning")), 3),
        placed(live("leader"), 1),
        placed(live("chaser"), 2),
        live("alone"),
        placed(ended("winner", 1), 1),
        placed(ended("loser", 1, flag("warning")), 4),
        placed(ended("second", 1), 2),
        placed(ended("blank", 1), None),
        ended("old-failure", 24, flag()),
        placed(ended("old-winner", 24), 1),
    ]
    assert names(by_place(by_urgency(in_order, THEN), THEN)) == names(in_order)


@pytest.mark.parametrize(("reverse", "expected"), [(False, "dacfbeg"), (True, "bfacdeg")])
def test_numbers_come_before_texts_equals_go_by_name_and_blanks_stay_last(reverse, expected):
    values = {"g": NAN, "f": "auto9", "d": 2, "c": 10, "b": "auto10", "a": 10}
    runs = [report_of(name, arguments={"batch": value}) for name, value in values.items()]
    found = by_field([*runs, report_of("e")], "batch", reverse=reverse, now=THEN)
    assert "".join(names(found)) == expected


def test_a_score_flags_and_size_fall_and_all_else_rises():
    evaluated = report_of("b", points([1]) + points([1], "eval_f1") + points([1], "grad_norm"))
    fields = [
        "eval_f1",
        "best:eval_f1",
        "flags",
        "size",
        "best",
        "eval_loss",
        "grad_norm",
        "step",
        "name",
    ]
    assert [field for field in fields if falling([report_of(), evaluated], field)] == fields[:4]
    assert falling([report_of(), evaluated._replace(placing=Placing("eval_f1", 1))], "best")
