"""Which scores count towards a setting, and which run wins."""

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import flag, names, points, report_of, scored, sweep_of
from tsmon.sweeps.sweep import mean_of, sweeps_of

GONE_WRONG = flag("warning", spoils=True)


def test_a_mean_does_not_overflow():
    assert mean_of([1e308, 1.5e308]) == 1.25e308


def test_a_setting_sums_up_its_repeats():
    repeats = [scored(f"seed{n}", loss, last=500 - n) for n, loss in enumerate([3, 1, 2])]
    (setting,) = sweep_of(*repeats).settings
    assert (setting.mean, setting.spread, setting.share_done) == pytest.approx((-2, 1, 0.5))
    assert setting.best_run.name == "seed1"
    assert sweep_of(repeats[0]).settings[0].spread == 0


@pytest.mark.parametrize(
    ("repeats", "counted"),
    [
        ([scored("seed1", 1), scored("seed2", 2, last=910)], [-1, -2]),
        ([scored("seed1", 1), scored("seed2", 2, last=890)], [-1]),
        ([scored("seed1", 1), report_of("seed2", points([2]), finished=True)], [-1, -2]),
        ([scored("seed1", 1, last=500), scored("seed2", 2, flag())], [-1]),
        ([scored("seed1", 1, last=500), scored("seed2", NAN)], [-1]),
        ([scored("seed1", 1), scored("seed2", 2, GONE_WRONG)], [-1]),
        ([scored("seed1", 1, GONE_WRONG), scored("seed2", 2, GONE_WRONG)], [-1, -2]),
    ],
    ids=["near", "behind", "stopped early", "an error", "NaN", "gone wrong", "all gone wrong"],
)
def test_the_sound_repeats_that_are_furthest_along_count(repeats, counted):
    (setting,) = sweep_of(*repeats).settings
    assert list(setting.scores.values()) == counted


def places(*reports):
    return {run_id.path.name: place for run_id, place in sweep_of(*reports).places.items()}


def test_places_go_by_the_mean_and_then_by_the_score_and_a_tie_shares_one():
    repeats = [scored("seed1", 4), scored("seed2", 1), scored("seed3", 0.1, flag())]
    singles = [scored("a", 3), scored("b", 2), scored("c", 2), scored("broken", 0.5, flag())]
    found = places(*repeats, scored("seed4", NAN), *singles)
    assert found == {"b": 1, "c": 1, "seed2": 2, "seed1": 3, "a": 4}


@pytest.mark.parametrize(
    ("reports", "can_be_won", "expected"),
    [
        ([scored("a", 1)], True, {}),
        ([scored("a", 1), scored("b", 1), scored("c", NAN)], True, {}),
        ([scored("a", 1, flag()), scored("b", 2, flag())], False, {}),
        ([scored("fold0", 1), scored("fold1", 2)], False, {}),
        ([scored("s1", 2, seed=1), scored("s2", 1, seed=2)], True, {"s2": 1, "s1": 2}),
    ],
    ids=["alone", "level", "all broken", "folds", "seeds"],
)
def test_there_are_places_only_if_some_run_is_fairly_ahead(reports, can_be_won, expected):
    assert (sweep_of(*reports).can_be_won, places(*reports)) == (can_be_won, expected)


@pytest.mark.parametrize("argument", ["beta", "loss_type", "label_smoothing_factor"])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("eval_loss", [["a"], ["b"]]),
        ("eval_perplexity", [["a"], ["b"]]),
        ("eval_f1", [["a", "b"]]),
        ("eval_runtime", []),
    ],
)
def test_a_metric_ranks_the_runs_that_define_it_alike(argument, metric, expected):
    runs = [report_of(name, points([1], metric), arguments={argument: name}) for name in "ab"]
    found = sweeps_of(runs, metric)
    assert [names(run.report for run in sweep.runs) for sweep in found] == expected


def test_a_metric_that_is_named_comes_before_the_shared_one():
    runs = [report_of(name, points([1]) + points([1], "loss")) for name in "ab"]
    assert [sweeps_of(runs, metric)[0].metric for metric in ("loss", None)] == ["loss", "eval_loss"]
    assert sweeps_of([report_of()]) == []
