"""Placings and outlooks from one update to the next."""

import pytest

from tests.support.made_reports import falling_to, flag, points, report_of, scored
from tsmon.sweeps import outlooks as module
from tsmon.sweeps.outlooks import Outlooks

BERT = {"model": "bert"}


def placings(reports):
    return [report.placing for report in reports]


def test_each_rival_has_a_placing_and_a_run_alone_has_none():
    runs = [scored("c", 2), scored("alone", 3, model="t5"), scored("b", 1), scored("a", 0, flag())]
    found = placings(Outlooks().added_to(runs))
    assert found == [("eval_loss", 2), None, ("eval_loss", 1), ("eval_loss", None)]


@pytest.mark.parametrize(
    ("metric", "expected"), [("reward", [("reward", 2), ("reward", 1)]), ("loss", [None, None])]
)
def test_a_reward_earns_a_place_and_a_training_loss_does_not(metric, expected):
    runs = [report_of(f"at{n}", points([1, n], metric), arguments=BERT) for n in (1, 2)]
    assert placings(Outlooks().added_to(runs)) == expected


def test_an_update_in_which_nothing_changed_gives_the_same_reports():
    outlooks, runs = Outlooks(), [scored("a", 1), scored("b", 2)]
    before = outlooks.added_to(runs)
    assert list(map(id, outlooks.added_to(runs))) == list(map(id, before))


def test_places_follow_a_run_that_changes_and_the_other_reports_stay_the_same_objects():
    outlooks, first, second = Outlooks(), scored("a", 1), scored("b", 2)
    before = outlooks.added_to([first, second, scored("c", 3)])
    after = outlooks.added_to([first, second, scored("c", 1.5)])
    assert [report.placing.place for report in after] == [1, 3, 2]
    assert after[0] is before[0]


def test_a_run_that_changes_is_shown_anew_although_its_place_stays():
    outlooks, leader = Outlooks(), scored("a", 1)
    outlooks.added_to([leader, scored("b", 3)])
    _, changed = outlooks.added_to([leader, scored("b", 2)])
    assert (changed.best.value, changed.placing.place) == (2, 2)


def test_a_winner_loses_its_place_when_its_rival_goes():
    outlooks, leader = Outlooks(), scored("a", 1)
    outlooks.added_to([leader, scored("b", 2)])
    assert placings(outlooks.added_to([leader])) == [None]


def test_an_unchanged_run_is_judged_by_the_metric_that_its_rivals_come_to_share():
    history = falling_to(1, 400, slope=0.1) + points([1.0] * 4, "loss")
    outlooks, evaluated = Outlooks(), report_of("a", history, arguments=BERT)
    metrics = []
    for rival in (points([1.0], "loss"), history):
        judged, _ = outlooks.added_to([evaluated, report_of("b", rival, arguments=BERT)])
        metrics.append(judged.outlook.metric)
    assert metrics == ["loss", "eval_loss"]


def test_a_fault_in_the_verdicts_is_logged_and_costs_no_report(monkeypatch):
    faults, runs = [], [scored("a", 1), scored("b", 2)]
    monkeypatch.setattr(module, "outlooks", lambda sweep: 1 / 0)
    monkeypatch.setattr(module, "describe_fault", lambda error, where: faults.append(type(error)))
    assert Outlooks().added_to(runs) == runs
    assert faults == [ZeroDivisionError]
