"""Which rivals try one setting."""

import pytest

from tests.support.made_reports import names, report_of, scored
from tsmon.sweeps.repeats import differ_in_seed, repeat_groups


def grouped(*reports):
    return [names(group) for group in repeat_groups(reports)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("job-1234567", "job-1234568", True),
        ("sft-2026-01-02_10-00", "sft-2026-01-03_11-30", True),
        ("Run_1", "Run_2", True),
        ("s1", "s2", True),
        ("rerun1", "rerun2", False),
        ("len512", "len1024", False),
    ],
)
def test_a_counter_in_a_name_tells_no_setting(first, second, expected):
    assert (grouped(scored(first, 1), scored(second, 1)) == [[first, second]]) is expected


def test_any_argument_of_a_setting_splits_folds():
    settings = [{"lora_r": rank, "optim": optim} for rank in (8, 16) for optim in ("adam", "sgd")]
    runs = [scored(f"fold{at}", 1, **setting) for at, setting in enumerate(settings * 2)]
    assert sorted(grouped(*runs)) == [[f"fold{at}", f"fold{at + 4}"] for at in range(4)]


@pytest.mark.parametrize(("max_steps", "groups"), [(1200, 1), (1201, 2)])
def test_folds_may_differ_a_little_in_length(max_steps, groups):
    assert len(grouped(scored("fold0", 1), scored("fold1", 1, max_steps=max_steps))) == groups


@pytest.mark.parametrize(("steps", "groups"), [(119, 1), (121, 2)])
def test_folds_may_differ_a_little_in_the_steps_of_an_epoch(steps, groups):
    folds = [report_of(f"fold{at}", [{"epoch": 1, "step": at}]) for at in (100, steps)]
    assert len(grouped(*folds)) == groups


def test_each_run_is_in_one_group_and_bookkeeping_splits_none():
    runs = [scored("fold0", 1, transformers_version="4"), scored("brisk", 1, seed=1, optim="sgd")]
    runs += [scored("fold1", 1, transformers_version="5"), scored("calm", 1, seed=2, optim="sgd")]
    runs.append(scored("lone", 1, seed=3, optim="adam"))
    assert grouped(*runs) == [["fold0", "fold1"], ["brisk", "calm"], ["lone"]]


@pytest.mark.parametrize(
    ("second", "expected"),
    [({"seed": 2}, True), ({"seed": 1, "data_seed": 2}, True), ({"seed": 1}, False), ({}, False)],
)
def test_a_seed_counts_as_a_runs_own_only_if_it_is_known(second, expected):
    assert differ_in_seed([scored("a", 1, seed=1), scored("b", 1, **second)]) is expected
