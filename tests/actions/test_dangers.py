"""The facts on which the guard keeps a checkpoint, asks for a save or ends a job."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import NAN, THEN, with_evals
from tests.support.edges import logs
from tests.support.stated_reports import (
    FAULT,
    HALT,
    JOB,
    SLURM_JOB,
    curves_of,
    flag,
    recorded,
    report_at,
    run_at,
)
from tsmon.actions import dangers
from tsmon.model.evidence.machine import Samples
from tsmon.model.evidence.ranks import time_series
from tsmon.model.report import State, Status, Traits
from tsmon.model.run import Timeline

WEIGHTS = {
    "sound": ((), {"loss": [1, 1]}, (False, False)),
    "found by the recorder": ((recorded(nan_weights_step=5),), {"loss": [1, 1]}, (True, True)),
    "checked by the recorder": ((recorded(),), {"loss": [1, 1]}, (False, False)),
    "only a warning": ((replace(FAULT, severity="warning"),), {"loss": [1, NAN]}, (False, False)),
    "a harmless error": ((HALT,), {"loss": [1, NAN]}, (False, False)),
    "NaN loss": ((HALT, FAULT), {"loss": [1, NAN]}, (True, True)),
    "no loss": ((FAULT,), {"grad_norm": [1, NAN]}, (True, False)),
    "only a NaN gradient": ((FAULT,), {"loss": [1, 2], "grad_norm": [1, NAN]}, (True, False)),
    "a lone 0": ((FAULT,), {"loss": [1, 0]}, (True, False)),
    "0 and a NaN gradient": ((FAULT,), {"loss": [1, 0], "grad_norm": [1, NAN]}, (True, True)),
    "0 and a gradient": ((FAULT,), {"loss": [1, 0], "grad_norm": [NAN, 0]}, (True, False)),
    "0 and a NaN evaluation": ((FAULT,), {"loss": [1, 0], "eval_loss": [1, NAN]}, (True, True)),
}


@pytest.mark.parametrize(("facts", "series", "expected"), WEIGHTS.values(), ids=WEIGHTS)
def test_weights_are_spoiled_by_an_error_and_lost_only_to_a_proven_nan(facts, series, expected):
    report = report_at(20, *facts, curves=curves_of(logs(**series)))
    assert (dangers.is_spoiled(report), dangers.is_lost_to_nan(report)) == expected


def test_only_training_logs_after_a_step_are_counted():
    history = with_evals(logs(loss=[4, 3, 2, 1]), 15, eval_loss=[2, 1])
    assert dangers.logs_since(run_at(40, curves=curves_of(history)), 20) == 2


HANGS = {
    "hung": ((State.HUNG, FAULT, HALT), True),
    "its rule is ignored": ((State.HUNG, FAULT), False),
    "crashed": ((State.CRASHED, HALT), False),
    "suspended": ((State.HUNG, HALT, replace(JOB, is_suspended=True)), False),
}


@pytest.mark.parametrize(("facts", "is_stuck"), HANGS.values(), ids=HANGS)
def test_a_job_is_stuck_only_if_it_is_flagged_as_hung(facts, is_stuck):
    assert dangers.is_stuck(report_at(100, *facts)) == is_stuck


def test_steps_are_seen_in_a_timed_log_or_a_recording_but_not_in_saves():
    by_logs = Timeline(np.array([10, 20]), np.array([0.0, 9.0]), from_saves=False, longest_gap=9)
    runs = [
        run_at(20, timeline=timeline) for timeline in (by_logs, replace(by_logs, from_saves=True))
    ]
    runs += [run_at(20, recorded()), run_at(20)]
    assert [dangers.shows_its_steps(run) for run in runs] == [True, False, True, False]


CUT_SHORT = flag("time-limit", traits=Traits(spoils=False, is_about_the_time_limit=True))
LIMITED = replace(SLURM_JOB, ends_at=THEN)


@pytest.mark.parametrize(
    ("seconds_so_far", "steps_per_second", "seconds_before"),
    [
        ({}, None, 2 * 150 + 60),
        ({"saving": [40, 50]}, None, 2 * 40 + 60),
        ({"saving": [90, 120, 130, 130, 130, 150]}, None, 2 * 30 + 60),
        ({"saving": [40], "evaluating": [7]}, 0.2, 2 * 40 + 7 + 5 + 60),
    ],
    ids=["untimed", "the longest save", "of the last three", "an evaluation and a step first"],
)
def test_a_save_is_asked_for_with_the_time_of_two_saves_and_a_minute_left(
    seconds_so_far, steps_per_second, seconds_before
):
    figures = {time_series(use): np.array(sums, float) for use, sums in seconds_so_far.items()}
    report = report_at(
        100, FAULT, CUT_SHORT, LIMITED, recorded(time_spent=Samples(figures=figures))
    )
    report = report._replace(status=Status(State.RUNNING, steps_per_second))
    assert dangers.must_save_now(report, THEN - seconds_before)
    assert not dangers.must_save_now(report, THEN - seconds_before - 1)


@pytest.mark.parametrize(
    "facts",
    [
        (CUT_SHORT, recorded()),
        (CUT_SHORT, SLURM_JOB, recorded()),
        (CUT_SHORT, LIMITED),
        (CUT_SHORT, LIMITED, recorded(has_control=False)),
        (FAULT, LIMITED, recorded()),
    ],
    ids=["no Slurm", "no limit", "no recorder", "no control", "it will finish in time"],
)
def test_no_other_job_is_asked_to_save(facts):
    assert not dangers.must_save_now(report_at(100, *facts), THEN - 1)
