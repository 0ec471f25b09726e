"""Each sign that a run has news, on either side of its condition."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, with_evals
from tests.support.stated_reports import (
    ALIVE,
    DEAD,
    JOB,
    SLURM_JOB,
    curves_of,
    healthy_curves,
    report_at,
    run_at,
)
from tsmon.alerts import news
from tsmon.model.evidence import Crash, Interruption
from tsmon.model.evidence.remote import Remote
from tsmon.model.recording import CONSOLE, EVENTS, STATE, Origin, Recording
from tsmon.model.report import State

CRASH = Crash("ValueError")
FAILED = replace(SLURM_JOB, state="FAILED")
JOBS = {
    "none": ((), False, False),
    "only a heartbeat": ((ALIVE,), False, False),
    "live": ((JOB,), True, False),
    "ended since": ((replace(JOB, ended_at=THEN + 1),), True, True),
    "ended before": ((replace(JOB, ended_at=THEN - 1),), False, False),
    "running in Slurm": ((SLURM_JOB,), True, False),
    "seen to fail": ((replace(FAILED, ends_at=THEN - 1),), True, True),
    "failed since": ((replace(FAILED, is_past=True, ends_at=THEN + 1),), True, True),
    "failed before": ((replace(FAILED, is_past=True, ends_at=THEN - 1),), False, False),
    "failed at no known time": ((replace(FAILED, is_past=True),), False, False),
}


@pytest.mark.parametrize(("evidence", "has_had_one", "has_lost_it"), JOBS.values(), ids=JOBS)
def test_a_job_counts_if_it_has_lived_since_the_start(evidence, has_had_one, has_lost_it):
    run = run_at(100, *evidence)
    assert news.has_had_a_job(run, THEN) == has_had_one
    assert news.was_trained_since(run, THEN, has_appeared=False) == has_lost_it


def event_file(began_at, folder="run"):
    origin = Origin(Path(folder, "events"))
    return (Recording(EVENTS, healthy_curves(100).history, origin, began_at=began_at),)


BEGUN = event_file(THEN + 1)
FIRST_SIGHTS = {
    "began since": (run_at(100, recordings=event_file(THEN - 1) + BEGUN), False, True),
    "began before": (run_at(100, recordings=event_file(THEN - 1)), True, False),
    "is only starting": (run_at(100, recordings=BEGUN, starting=True), True, False),
    "crashed in starting": (run_at(100, CRASH, recordings=BEGUN, starting=True), True, True),
    "appeared with a live job": (run_at(100, JOB, ALIVE), True, True),
    "was there with a live job": (run_at(100, JOB, ALIVE), False, False),
    "appeared with a heartbeat": (run_at(100, ALIVE), True, False),
    "appeared with a queued job": (run_at(100, replace(SLURM_JOB, state="PENDING")), True, False),
}


@pytest.mark.parametrize(("run", "has_appeared", "is_new"), FIRST_SIGHTS.values(), ids=FIRST_SIGHTS)
def test_a_run_is_new_at_first_sight_only_by_its_job_or_its_records(run, has_appeared, is_new):
    assert news.was_trained_since(run, THEN, has_appeared=has_appeared) == is_new


def evaluated(runtime=4.0, **overrides):
    return curves_of(with_evals(entries(100, **overrides), eval_loss=[1], eval_runtime=[runtime]))


COPIES = {
    "all of it": (run_at(100, CRASH, curves=evaluated(), recordings=event_file(1, "copy")), True),
    "a part of it": (run_at(50), True),
    "further on": (run_at(110), False),
    "another ending": (run_at(100, Interruption()), False),
    "begun at another time": (run_at(100, recordings=event_file(2, "rerun")), False),
    "other losses": (run_at(100, seed=1), False),
    "no losses": (run_at(0), False),
    "another rate": (run_at(100, curves=evaluated(learning_rate=lambda *_: 1e-3)), False),
    "a slower evaluation": (run_at(100, curves=evaluated(5.0)), False),
}


@pytest.mark.parametrize(("run", "is_copy"), COPIES.values(), ids=COPIES)
def test_a_copy_shows_nothing_that_its_original_lacks(run, is_copy):
    original = run_at(
        100, CRASH, curves=evaluated(), recordings=(Recording(CONSOLE), *event_file(1))
    )
    assert news.is_copy(run, original) == is_copy


def watched(step, **fields):
    return run_at(step, changed_while_watched=True, **fields)


GROWTH = {
    "a job's bar moves": (run_at(100), run_at(101), True, True),
    "a bar with no job": (run_at(100), watched(101), False, False),
    "a job stands still": (run_at(100), watched(100), True, False),
    "a job's files are first read": (run_at(0), run_at(100), True, False),
    "a job's first log": (run_at(0), watched(10), True, True),
    "a new log": (run_at(100), watched(110), False, True),
    "more of an old file is read": (run_at(100), run_at(110), False, False),
    "a link is back": (run_at(100, Remote("box", is_stale=True)), run_at(110), False, True),
    "an empty folder is filled": (run_at(0), watched(100), False, False),
    "an empty log is written": (
        run_at(0, recordings=(Recording(STATE), *BEGUN)),
        watched(10),
        False,
        True,
    ),
    "an evaluation": (run_at(100), watched(100, curves=evaluated()), False, True),
    "fewer but later logs": (
        run_at(100),
        watched(200, curves=curves_of(entries(200, 100))),
        False,
        True,
    ),
    "a rerun with other losses": (run_at(100), watched(50, seed=1), False, True),
    "a log is cut": (run_at(100), watched(50), False, False),
    "a log is emptied": (run_at(100), watched(0), False, False),
}


@pytest.mark.parametrize(("before", "after", "has_a_job", "has_grown"), GROWTH.values(), ids=GROWTH)
def test_a_run_grows_by_what_is_written_while_it_is_watched(before, after, has_a_job, has_grown):
    assert news.has_grown(before, after, has_a_job=has_a_job) == has_grown


ENDINGS = {
    "a crash": ((State.CRASHED, CRASH, DEAD), (True, False)),
    "a crash in Slurm": ((State.CRASHED, CRASH, FAILED), (True, False)),
    "an old one": ((State.CRASHED, CRASH, replace(FAILED, is_past=True)), (False, False)),
    "it may be caught": ((CRASH, ALIVE), (False, False)),
    "a death": ((State.STOPPED, DEAD), (False, True)),
    "a process never seen": ((State.STOPPED, replace(DEAD, seen=False)), (False, False)),
    "mere silence": ((State.STOPPED,), (False, False)),
}


@pytest.mark.parametrize(("facts", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_a_crash_or_a_death_is_news_only_if_it_was_witnessed(facts, expected):
    report = report_at(100, *facts)
    assert (news.has_crashed(report), news.has_died(report)) == expected
