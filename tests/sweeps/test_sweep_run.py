"""One run as its sweep sees it."""

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import flag, points, report_of
from tsmon.sweeps.sweep_run import SweepRun, is_short_of_its_end


def seen(history=(), *findings, metric="eval_loss", direction=-1, **fields):
    return SweepRun(report_of("run", history, *findings, **fields), metric, direction)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"step": 999}, True),
        ({"step": 999, "state": "crashed"}, True),
        ({"step": 999, "max_steps": None}, True),
        ({"step": 1000}, False),
        ({"step": 500, "finished": True}, False),
        ({"state": "unreadable"}, False),
    ],
)
def test_a_run_has_steps_left_unless_it_is_done_or_unreadable(fields, expected):
    assert is_short_of_its_end(report_of(**fields)) is expected


def test_a_loss_is_negated_for_ranking_and_shown_as_logged():
    run = seen(points([9.0, 3.0, 2.0, 2.5, NAN], first=0))
    assert (run.score, run.first, run.progress) == (-2.0, -3.0, 0.3)
    assert run.format_value(run.score) == "2"


def test_a_run_without_the_metric_or_an_end_has_made_no_known_progress():
    run = seen(points([1.0], "loss"))
    assert (run.score, run.first, run.progress, run.trend) == (None, 0, 0, None)
    assert run.score_at(-1) is None
    assert seen(points([1.0]), max_steps=None).progress == 0


@pytest.mark.parametrize(
    ("progress", "expected"), [(0.05, None), (0.1, -3), (0.2, -2), (0.35, -2), (0.4, None)]
)
def test_an_earlier_score_is_the_best_evaluation_by_then(progress, expected):
    assert seen(points([3.0, 2.0, 2.5, 1.0])).score_at(progress) == expected


def test_an_earlier_score_of_a_training_loss_is_its_level_by_then():
    assert seen(points([3.0, 2.0, 2.5, 1.0], "loss"), metric="loss").score_at(0.35) == -2.5


def test_only_a_run_with_steps_left_and_a_direction_has_a_trend():
    history = points([3.0, 2.0, 1.0])
    assert seen(history).trend is not None
    assert seen(history, finished=True).trend is None
    assert seen(points([3.0, 2.0, 1.0], "eval_size"), metric="eval_size").trend is None


@pytest.mark.parametrize(
    ("finding", "has_error", "has_gone_wrong", "is_ruined"),
    [
        (flag(spoils=True), True, True, True),
        (flag(), True, False, False),
        (flag(active=False, spoils=True), False, False, False),
        (flag("warning", spoils=True), False, True, False),
        (flag("warning", spoils=True, is_past_its_best=True), False, False, False),
    ],
    ids=["ruined", "an error", "recovered", "a warning", "past its best"],
)
def test_what_a_finding_means_for_a_sweep(finding, has_error, has_gone_wrong, is_ruined):
    run = seen((), flag("note"), flag("warning"), finding)
    assert (run.has_error, run.has_gone_wrong) == (has_error, has_gone_wrong)
    assert run.fault is (finding if is_ruined else None)


@pytest.mark.parametrize(
    ("metric", "has_turned", "expected"),
    [("eval_loss", True, True), ("eval_f1", True, False), ("eval_loss", False, False)],
)
def test_a_run_is_overfitted_only_if_the_sweeps_metric_has_turned(metric, has_turned, expected):
    finding = flag("warning", metric=metric, is_past_its_best=has_turned)
    assert seen((), flag("warning"), finding).is_overfitted is expected


@pytest.mark.parametrize(
    ("rates", "expected"), [([3e-4, 2e-4, NAN], 2e-4), ([NAN], 0), ([], 0)], ids=str
)
def test_the_rate_is_the_latest_finite_one(rates, expected):
    assert seen(points(rates, "learning_rate")).rate == expected


@pytest.mark.parametrize(
    ("rates", "evaluations", "arguments", "expected"),
    [
        ([], 3, {"warmup_steps": 300}, True),
        ([], 3, {"warmup_steps": 299}, False),
        ([1, 2, 3, 2], 3, {}, True),
        ([1, 3, 2, 3], 3, {}, False),
        ([1, 2, 2.000001], 3, {}, False),
        ([1], 1, {}, False),
        ([1, 2], 0, {}, True),
        ([], 0, {}, False),
    ],
)
def test_a_warm_up_counts_as_of_the_latest_evaluation(rates, evaluations, arguments, expected):
    history = points(rates, "learning_rate") + points([1.0] * evaluations)
    assert seen(history, arguments=arguments).is_warming_up is expected
