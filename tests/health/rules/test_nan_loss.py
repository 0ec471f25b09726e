import pytest

from tests.support.builders import NAN, in_memory, rules
from tests.support.edges import either_side, finding, level, logs


def policy(values, metric="kl"):
    return logs(reward_std=[0.3] * len(values), **{metric: values})


def test_one_nan_fires_and_is_a_warning_once_it_has_passed():
    assert level("nan-loss", logs(loss=[1, NAN])) == "error"
    passed = finding("nan-loss", logs(loss=[1, NAN, 1]))
    assert (passed.severity, passed.message) == ("warning", "Loss was NaN at step 20.")


@pytest.mark.parametrize("metric", ["kl", "reward"])
@either_side("bad", {4: None, 5: "error"})
def test_a_policys_kl_or_reward_fires_on_five_nans(metric, bad, expected):
    assert level("nan-loss", policy([0.1, NAN] * bad, metric)) == expected


@either_side("gap", {15: "error", 16: None})
def test_the_five_must_lie_within_20_logs(gap, expected):
    assert level("nan-loss", policy([NAN] * 4 + [0.1] * gap + [NAN])) == expected


@either_side("since", {19: "error", 20: "warning"})
def test_they_are_over_after_20_finite_logs(since, expected):
    assert level("nan-loss", policy([NAN] * 5 + [0.1] * since)) == expected


def test_a_null_from_trl_is_nan():
    history = logs(reward_std=[0.3] * 10, kl=[0.1] * 5 + [None] * 5)
    assert level("nan-loss", history) == "error"


@either_side("beta", {0: None, 0.04: "error"})
def test_a_kl_that_was_always_null_counts_only_if_it_is_used(beta, expected):
    assert level("nan-loss", logs(reward_std=[0.3] * 9, kl=[None] * 9), beta=beta) == expected


def test_a_null_reward_of_a_plain_fine_tune_is_no_value():
    report = in_memory(logs(loss=[1] * 9, reward=[None] * 9))
    assert (rules(report), list(report.run.metrics)) == ({}, ["loss"])
