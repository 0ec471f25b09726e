"""The leaderboard."""

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import flag, names, points, report_of, scored
from tsmon.model.outlook import Outlook, Verdict
from tsmon.query.fields import QueryError
from tsmon.sweeps.ranking import in_order_of, ranked, ranked_as_asked, ranked_as_judged, value_at


def names_in(entries):
    return names(entry.report for entry in entries)


def test_the_best_comes_first_then_those_with_an_error_and_last_those_with_no_value():
    runs = [report_of("empty"), scored("bad", 0.6, flag()), scored("worse", 2, optim="sgd")]
    runs += [scored("broken", 0.5, flag()), scored("best", 1, optim="adam")]
    ranking = ranked(runs, "eval_loss", ["loss"])
    assert names_in(ranking.entries) == ["best", "worse", "broken", "bad", "empty"]
    assert ranking.scored == list(ranking.entries[:4])
    assert (ranking.others, ranking.differing, len(ranking.sweeps)) == (("loss",), ("optim",), 1)
    best = runs[-1]
    assert ranking.winner == (best, ("eval_loss", 1, 1000), None, None, best.run.arguments)


@pytest.mark.parametrize(
    "reports",
    [
        [scored("a", 1), scored("b", 2, model="t5")],
        [scored("fold0", 1), scored("fold1", 2)],
        [scored("a", NAN)],
    ],
    ids=["two experiments", "folds", "no score"],
)
def test_only_one_fair_sweep_has_a_winner(reports):
    assert ranked(reports, "eval_loss").winner is None


@pytest.mark.parametrize(
    ("metric", "direction", "sense", "measure"),
    [
        ("eval_f1", 1, "higher", "best eval_f1"),
        ("loss", -1, "lower", "level of loss"),
        ("eval_runtime", -1, "lower", "best eval_runtime"),
    ],
)
def test_a_ranking_says_what_it_goes_by(metric, direction, sense, measure):
    ranking = ranked([report_of("a", points([1], metric))], metric)
    assert (ranking.direction, ranking.measure) == (direction, measure)
    assert ranking.sense.startswith(sense)


def test_the_order_may_change_while_any_run_has_an_outlook():
    assert ranked([scored("a", 1), scored("b", 2, last=500)], "eval_loss").is_under_way
    assert not ranked([scored("a", 1), scored("b", 2)], "eval_loss").is_under_way


def test_every_run_under_way_has_its_verdict_although_the_first_has_no_score():
    runs = [scored(name, loss, last=500) for name, loss in (("a", NAN), ("b", 1), ("c", 2))]
    ranking = ranked(runs, "eval_loss")
    verdicts = [entry.outlook.verdict for entry in ranking.entries]
    assert (verdicts, ranking.winner.report) == (["leading", "continue", "continue"], runs[1])


def test_each_experiment_has_its_own_leader():
    runs = [scored(f"{model}{n}", n, last=500, model=model) for model in "ab" for n in (1, 2)]
    entries = ranked(runs, "eval_loss").entries
    assert names_in(entry for entry in entries if entry.outlook.verdict == "leading") == [
        "a1",
        "b1",
    ]


def test_a_judged_outlook_is_shown_only_under_its_own_metric():
    outlooks = [Outlook(metric, None, Verdict.STOP) for metric in ("eval_f1", "eval_loss")]
    runs = [scored(name, 1)._replace(outlook=outlooks[at]) for at, name in enumerate("ab")]
    entries = ranked_as_judged(runs, "eval_loss", ()).entries
    assert [entry.outlook for entry in entries] == [None, outlooks[1]]


def test_a_repeat_shows_the_mean_of_its_setting_unless_it_has_failed():
    gone_wrong = flag("warning", spoils=True)
    runs = [scored(f"seed{loss}", loss) for loss in (1, 2, 3)] + [scored("seed4", 4, last=100)]
    runs += [scored("seed5", 5, gone_wrong), scored("single", 6), scored("seed7", 7, flag())]
    found = [entry.repeats for entry in ranked(runs, "eval_loss").entries]
    assert found == [pytest.approx((3, 2, 1))] * 4 + [None] * 3
    all_wrong = [scored(f"seed{loss}", loss, gone_wrong) for loss in (1, 2, 3)]
    assert ranked(all_wrong, "eval_loss").entries[0].repeats == pytest.approx((3, 2, 1))


def test_each_setting_of_each_experiment_has_its_own_mean():
    losses = {("bert", "a"): (1, 3), ("bert", "b"): (4, 8), ("t5", "c"): (10, 16)}
    runs = [
        scored(f"{name}-seed{loss}", loss, model=model)
        for (model, name), pair in losses.items()
        for loss in pair
    ]
    found = [entry.repeats for entry in ranked(runs, "eval_loss").entries[::2]]
    expected = [(2, 2, 2**0.5), (2, 6, 8**0.5), (2, 13, 18**0.5)]
    assert found == list(map(pytest.approx, expected))


EVALUATED = [report_of("a", points([1], "eval_loss") + points([1], "loss") + points([1], "size"))]


@pytest.mark.parametrize(
    ("asked", "metric", "others"),
    [([], "eval_loss", ()), (["loss", "size", "loss", "size"], "loss", ("size",))],
)
def test_the_first_metric_that_is_named_ranks_and_the_others_are_shown_once(asked, metric, others):
    ranking = ranked_as_asked(EVALUATED, asked)
    assert (ranking.metric, ranking.others) == (metric, others)


@pytest.mark.parametrize(
    ("reports", "asked", "why"),
    [
        (EVALUATED, ["loss", "sise"], "did you mean 'size'"),
        (EVALUATED, ["size"], "higher or lower"),
        ([report_of()], [], "no run has logged"),
        ([report_of("a", [{"grad_norm": 1, "size": 1, "step": 1}])], [], "such as 'grad_norm'"),
    ],
)
def test_a_ranking_that_cannot_be_made_says_why(reports, asked, why):
    with pytest.raises(QueryError, match=why):
        ranked_as_asked(reports, asked)


@pytest.mark.parametrize(("direction", "expected"), [(1, "dbac"), (-1, "bdac")])
def test_rows_with_no_value_come_last_in_either_direction(direction, expected):
    values = {"a": NAN, "b": -2, "c": None, "d": 3}
    assert "".join(in_order_of(values, values.get, direction)) == expected


def test_a_metric_stood_at_its_last_evaluation_or_at_its_level():
    noisy = [1.0, 3.0] * 50 + [9.0]
    report = report_of("a", points(noisy, every=1) + points(noisy, "loss", every=1))
    assert value_at(report, "eval_loss", 100) == 3
    assert value_at(report, "loss", 100) == pytest.approx(2)
    assert (value_at(report, "loss", 0), value_at(report, "eval_f1", 100)) == (None, None)
