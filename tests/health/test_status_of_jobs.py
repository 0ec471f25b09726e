"""The state of a run by its job: queued in Slurm, waiting, suspended, or out of sight."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import THEN
from tests.support.stated_reports import ALIVE, DEAD, JOB, SLURM_JOB, recorded, run_at
from tsmon.health.queue import is_queued
from tsmon.health.status import status
from tsmon.model.evidence import Crash, Interruption
from tsmon.model.evidence.job import NoConsoleReason
from tsmon.model.recording import CONSOLE, Clock, Origin, Recording
from tsmon.model.report import State, Status
from tsmon.model.run import Timeline

PENDING, CHAINED = replace(SLURM_JOB, state="PENDING"), replace(SLURM_JOB, jobs_after=1)
REQUEUE, TIME_LIMIT, ERROR = Crash("JOB REQUEUE"), Crash("TIME LIMIT"), Crash("ValueError")
QUEUES = {
    "being requeued": (run_at(100, SLURM_JOB, REQUEUE), True),
    "requeued, and then ended": (run_at(100, replace(SLURM_JOB, state="FAILED"), REQUEUE), False),
    "requeued at its end": (run_at(100, SLURM_JOB, REQUEUE, finished=True), False),
    "cut, with a job after it": (run_at(100, CHAINED, TIME_LIMIT), True),
    "cut, with none": (run_at(100, SLURM_JOB, TIME_LIMIT), False),
    "failed, with a job after it": (run_at(100, CHAINED, ERROR), False),
    "sound, with a job after it": (run_at(100, CHAINED), False),
    "the next waits after a cut": (run_at(100, PENDING, TIME_LIMIT), True),
    "the next waits after a failure": (run_at(100, PENDING, ERROR), False),
    "the next waits after no known cause": (run_at(100, PENDING), False),
    "submitted after a failure": (run_at(100, replace(PENDING, submitted_at=THEN), ERROR), True),
}


@pytest.mark.parametrize(("run", "expected"), QUEUES.values(), ids=QUEUES)
def test_a_crashed_run_is_queued_only_if_a_job_will_carry_it_on(run, expected):
    assert is_queued(run, State.CRASHED) == expected


@pytest.mark.parametrize(
    ("job", "seconds", "silence"),
    [
        (SLURM_JOB, 7199, 0),
        (SLURM_JOB, 7200, 7200),
        (SLURM_JOB, 7319, 7260),
        (replace(SLURM_JOB, state="COMPLETED"), 7200, 0),
        (replace(SLURM_JOB, started_at=None), 7200, 0),
        (JOB, 7200, 0),
    ],
)
def test_a_slurm_job_may_run_for_two_hours_before_its_first_step(job, seconds, silence):
    now = SLURM_JOB.started_at + seconds
    assert status(run_at(0, job), now) == Status(State.WAITING, silence=silence)


# Two steps a second, and a log every 50 s.
PACE = Timeline(np.array([0, 100]), np.array([0.0, 50.0]), from_saves=False, longest_gap=50)


@pytest.mark.parametrize(
    ("fields", "ends_at"),
    [
        ({}, THEN + 450),
        ({"is_suspended": True}, None),
        ({"is_suspended": True, "ended_at": 1}, THEN + 450),
    ],
    ids=["running", "suspended", "an earlier job was"],
)
def test_a_suspended_job_has_no_eta(fields, ends_at):
    run = run_at(100, replace(JOB, **fields), timeline=PACE)
    assert status(run, THEN) == Status(State.RUNNING, 2, 50, ends_at)


def written(seconds):
    return Recording(CONSOLE, origin=Origin(written_at=THEN + seconds))


UNSEEN, HIDDEN = (
    replace(JOB, is_end_seen=False),
    replace(JOB, no_console_reason=NoConsoleReason.NOWHERE),
)
STATES = {
    "no step": (run_at(0, JOB, ALIVE), 0, State.WAITING),
    "only a bar": (run_at(5, JOB, ALIVE), 0, State.RUNNING),
    "only a log at step 0": (replace(run_at(10, ALIVE), step=0), 0, State.RUNNING),
    "no console to show a step": (run_at(0, HIDDEN, ALIVE), 0, State.RUNNING),
    "dead before a step": (run_at(0, JOB, DEAD), 0, State.STOPPED),
    "gone": (run_at(100, DEAD), 0, State.STOPPED),
    "gone unseen": (run_at(100, UNSEEN, DEAD), 0, State.UNFINISHED),
    "unseen, but interrupted": (run_at(100, UNSEEN, DEAD, Interruption()), 0, State.STOPPED),
    "unseen, but recorded": (run_at(100, UNSEEN, DEAD, recorded()), 0, State.STOPPED),
    "a silent job": (run_at(100, JOB, ALIVE), 3601, State.HUNG),
    "a silent recording": (run_at(100, recorded(), ALIVE), 3601, State.HUNG),
    "a silent folder": (run_at(100), 3601, State.UNFINISHED),
    "seen to grow": (run_at(100, changed_while_watched=True), 3601, State.RUNNING),
    "past its rhythm": (run_at(100, timeline=PACE), 301, State.STOPPED),
    "a minute ahead": (
        run_at(100, timeline=PACE, recordings=(written(60), written(99))),
        0,
        State.RUNNING,
    ),
    "further ahead": (run_at(100, timeline=PACE, recordings=(written(61),)), 0, State.UNFINISHED),
}


@pytest.mark.parametrize(("run", "seconds", "state"), STATES.values(), ids=STATES)
def test_the_state_follows_from_what_is_known_of_the_job(run, seconds, state):
    assert status(run, THEN + seconds).state == state


@pytest.mark.parametrize(("seconds", "state"), [(29, State.RUNNING), (30, State.CRASHED)])
def test_a_live_jobs_crash_is_timed_by_the_log_that_shows_it(seconds, state):
    crashed = Recording(CONSOLE, origin=Origin(moved_at=THEN - seconds), ending=ERROR)
    other = Recording(CONSOLE, origin=Origin(moved_at=THEN))
    run = run_at(100, ALIVE, ERROR, timeline=PACE, recordings=(other, crashed))
    assert status(run, THEN).state == state


@pytest.mark.parametrize(
    ("speeds", "step", "is_silent"), [([2.0], 100, True), ([2.0], 90, False), ([], 100, False)]
)
def test_only_a_current_bar_makes_a_pause_between_two_logs_a_silence(speeds, step, is_silent):
    clock = Clock(np.array([step]), np.array([50.0]), np.array(speeds))
    logs = written(0), Recording(CONSOLE, clock=clock, reported_step=step)
    assert (
        status(run_at(100, ALIVE, timeline=PACE, recordings=logs), THEN + 31).is_silent == is_silent
    )
