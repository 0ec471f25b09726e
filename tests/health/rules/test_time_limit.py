from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import THEN, entries, read_one, rules, save
from tests.support.edges import either_side, write_timed
from tests.support.findings import numbers_in
from tests.support.stated_reports import ALIVE, SLURM_JOB, curves_of, run_at, saved_at
from tsmon.health.judge import judge
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.recording import CONSOLE, Clock, Recording
from tsmon.model.run import Timeline

TOTAL = 100_000


def finding(folder, left, logs=100, state="RUNNING", **arguments):
    """Of a job that began 50 s before its first log, and makes a step a second."""
    now = write_timed(folder, [10] * (logs - 1), **arguments)
    job = SlurmJob("7", "7", "sft", state, THEN - 99, THEN - 50, left and now + left)
    run = read_one(folder, now=now).run
    return rules(judge(replace(run, evidence=(job,)), now)).get("time-limit")


def test_it_names_the_cut_the_last_save_the_loss_and_a_limit_that_would_do(tmp_path):
    found = finding(tmp_path, 3300, save_steps=2000)
    assert (found.severity, found.message) == (
        "warning",
        "The time limit will end the job at about step 4300 of 100000. "
        "The last save is at step 4000: 300 steps (5m) will be lost.",
    )
    assert found.advice.startswith("--time=1-06:35:00 would have been enough.")


@either_side("save_steps", {4300: "warning", 4301: "error"})
def test_no_save_before_the_cut_is_an_error(tmp_path, save_steps, expected):
    assert finding(tmp_path, 3300, save_steps=save_steps).severity == expected


def test_a_run_that_never_saves_loses_all(tmp_path):
    found = finding(tmp_path, 3300, save_strategy="no")
    assert (found.severity, "4300 steps" in found.message) == ("error", True)


def test_a_save_of_an_earlier_job_does_not_count(tmp_path):
    save(tmp_path, entries(600, total=TOTAL), TOTAL, at=THEN - 500)
    found = finding(tmp_path, 100, save_steps=600)
    assert (found.severity, "500 steps" in found.message) == ("error", True)


def test_with_unknown_saves_it_claims_no_loss_in_steps(tmp_path):
    found = finding(tmp_path, 3300)
    assert (found.severity, "after its last save" in found.message) == ("warning", True)


def test_a_save_at_the_signal_is_no_error(tmp_path):
    found = finding(tmp_path, 3300, save_strategy="no", enable_jit_checkpoint=True)
    assert found.severity == "warning"


@either_side("left", {97_000: True, 97_100: False})
def test_a_settled_pace_is_trusted_to_two_percent(tmp_path, left, expected):
    assert bool(finding(tmp_path, left)) == expected


@either_side("left", {79_900: True, 80_000: False})
def test_an_early_pace_is_trusted_to_a_quarter(tmp_path, left, expected):
    assert bool(finding(tmp_path, left, logs=10)) == expected


@either_side("logs", {2: False, 3: True})
def test_the_pace_needs_fifteen_seconds(tmp_path, logs, expected):
    assert bool(finding(tmp_path, 60, logs)) == expected


def test_a_job_with_no_limit_is_quiet(tmp_path):
    assert finding(tmp_path, None) is None


def test_a_job_that_has_ended_is_quiet(tmp_path):
    assert finding(tmp_path, 60, state="COMPLETED") is None


LIMITED = replace(SLURM_JOB, ends_at=THEN + 100)


def timeline(steps, seconds):
    return Timeline(
        np.array([100 - steps, 100]), np.array([7.0, 7 + seconds]), from_saves=False, longest_gap=9
    )


def at_step_100(job=LIMITED, save_steps=50, **fields):
    """Of a run of 1000 steps that makes a step a second, and has 100 s left."""
    usual = {"timeline": timeline(20, 20), "curves": curves_of(entries(100), save_steps=save_steps)}
    return rules(judge(run_at(100, job, ALIVE, **usual | fields), THEN)).get("time-limit")


@pytest.mark.parametrize(
    "fields",
    [
        {"timeline": None},
        {"timeline": timeline(4, 20)},
        {"timeline": timeline(5, 14)},
        {"timeline": timeline(5, 0)},
        {"starting": True},
        {"job": replace(LIMITED, started_at=THEN + 1)},
        {"job": replace(LIMITED, started_at=None)},
        {"curves": replace(curves_of(entries(100)), max_steps=None)},
    ],
    ids=[
        "untimed",
        "4 steps",
        "14 s",
        "no time",
        "starting",
        "an earlier job's",
        "no start",
        "no end",
    ],
)
def test_it_needs_this_jobs_own_pace_and_the_runs_end(fields):
    assert at_step_100(**fields) is None


@pytest.mark.parametrize(
    ("first", "last", "seconds", "speeds", "cut"),
    [
        (60, 100, 20, [1], "300"),
        (60, 100, 80, [1], "200"),
        (96, 100, 20, [1], None),
        (95, 100, 15, [1], "200"),
        (60, 90, 20, [1], None),
        (60, 100, 20, [], None),
    ],
    ids=["faster", "a slow start", "4 steps", "5 steps", "an old bar", "no bar"],
)
def test_a_short_timeline_is_helped_out_by_the_bar(first, last, seconds, speeds, cut):
    clock = Clock(np.array([first, last]), np.array([1.0, seconds]), np.array(speeds))
    bar = Recording(CONSOLE, clock=clock, reported_step=last, first_bar_step=first)
    found = at_step_100(timeline=timeline(2, 2), recordings=(Recording(CONSOLE), bar))
    assert (found and numbers_in(found.message).split()[0]) == cut


@either_side("save_steps", {50: "note", 500: "error"})
def test_a_job_queued_after_it_excuses_the_cut_only_if_a_save_comes_first(save_steps, expected):
    assert at_step_100(replace(LIMITED, jobs_after=1), save_steps).severity == expected


def test_the_steps_lost_count_from_where_this_job_began():
    checkpoints = (
        saved_at(10, written_at=THEN - 3000),
        saved_at(30, written_at=THEN - 2000),
        saved_at(90),
    )
    found = at_step_100(save_steps=500, checkpoints=checkpoints)
    assert numbers_in(found.message).startswith("200 1000 170 ")


@either_side("seconds", {599: False, 600: True})
def test_a_pace_is_settled_after_ten_minutes_of_timing(seconds, expected):
    needed = 900 * seconds / 100
    job = replace(LIMITED, ends_at=THEN + needed / 1.1)
    assert bool(at_step_100(job, timeline=timeline(100, seconds))) == expected


@pytest.mark.parametrize(
    ("jobs_after", "save_steps", "phrase"),
    [
        (0, 50, "Resume in a new job"),
        (1, 50, "queued after this one"),
        (0, 500, "Submit it again"),
        (1, 500, "Submit it again"),
    ],
)
def test_resuming_is_advised_only_if_a_save_comes_first(jobs_after, save_steps, phrase):
    assert phrase in at_step_100(replace(LIMITED, jobs_after=jobs_after), save_steps).advice
