from dataclasses import replace

import pytest

from tests.support.builders import NAN, in_memory, rules
from tests.support.edges import either_side, finding, findings_with, level, line_from, logs
from tests.support.findings import numbers_in
from tests.support.stated_reports import curves_of
from tsmon.model.curves import NanSteps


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


def recorded_nan(history, nans):
    return findings_with(curves=replace(curves_of(history), nans=nans))["nan-loss"]


@pytest.mark.parametrize(
    ("norms", "nans", "first_step", "last_good_step"),
    [
        ([1, 1, 1, 1], None, 13, None),
        ([1, NAN, NAN, NAN], None, 11, None),
        ([1, 1, 1, 1], NanSteps(13, 13, 1, 13), 13, 11),
        ([1, 1, 1, 1], NanSteps(5, 13, 2, 13), 13, 11),
        ([1, 1, 1, 1], NanSteps(5, 5, 1, 5), 13, None),
        ([1, NAN, NAN, NAN], NanSteps(13, 15, 2, 15), 11, 10),
    ],
    ids=["logged", "norms first", "recorded", "a later streak", "other steps", "both"],
)
def test_a_logged_nan_is_dated_by_its_first_sign(norms, nans, first_step, last_good_step):
    found = recorded_nan(logs(1, 10, loss=[1, 1, 1, NAN], grad_norm=norms), nans)
    assert (found.first_step, found.last_good_step) == (first_step, last_good_step)


@either_side("step", {1: 0, 25: 23})
def test_the_update_before_a_recorded_nan_is_not_trusted(step, expected):
    nans = NanSteps(step, step, 1, step)
    assert recorded_nan(logs(loss=[1, 1, 1]), nans).last_good_step == expected
    assert recorded_nan(logs(1, loss=[1] * (step - 1) + [NAN]), nans).last_good_step == expected


def test_the_latest_stretch_is_given_by_its_last_value():
    message = finding("nan-loss", logs(loss=[NAN, 1, NAN, float("inf")])).message
    assert message.startswith("Loss is inf since step 30")


def test_a_bad_batch_is_sought_at_the_step_of_the_nan():
    history = logs(loss=[1] * 9 + [NAN], learning_rate=line_from(1e-4, 1e-5, 10))
    assert numbers_in(finding("nan-loss", history, bf16=True).advice) == "100"


@either_side("fp16", {False: False, True: True})
def test_a_passing_nan_points_to_its_batch_and_in_fp16_to_an_overflow_too(fp16, expected):
    curves = replace(curves_of(logs(loss=[1, 1, 1]), fp16=fp16), nans=NanSteps(5, 5, 1, 5))
    advice = findings_with(curves=curves)["nan-loss"].advice
    assert ("labels are masked" in advice, "use bf16" in advice) == (True, expected)
