"""Where an attempt takes over the history, and what stays of those before it."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import NAN, THEN, entries
from tests.support.readings import bar, recording
from tsmon.model.attempt import Attempt
from tsmon.model.recording import EVENTS, STATE
from tsmon.runs.building.merge import Merger

SAVED = recording(entries(50), kind=STATE, at=THEN)


def merged(state, *recordings):
    return Merger(state, [Attempt((attempt,)) for attempt in recordings])


def later(first=None, last=0, seed=1, **fields):
    history = entries(last, first=first, seed=seed)
    return recording(history, kind=EVENTS, began_at=THEN + 50, **fields)


def spans(merger):
    return [(attempt.first_trained_step, attempt.last_step) for attempt in merger.attempts]


@pytest.mark.parametrize(
    ("attempt", "last_step", "restart", "left_state"),
    [
        (later(60, 70), 70, None, False),
        (later(50, 50), 50, 50, True),
        (later(), 50, None, False),
        (later(resumed_at=50), 50, None, False),
        (later(resumed_at=30), 30, 31, True),
        (later(resumed_at=0), 0, 0, True),
        (later(job_started_at=THEN + 9, clock=bar({5: 5})), 0, 0, True),
        (later(job_started_at=THEN + 9, clock=bar({35: 1})), 30, 36, True),
        (later(job_started_at=THEN - 9, clock=bar({5: 5})), 50, None, False),
        (later(job_started_at=THEN + 9, clock=bar({5: 5}, speed=None)), 50, None, False),
    ],
    ids=[
        *("after the state", "at its last step", "no step yet", "it says: at the end"),
        *("it says: earlier", "it says: afresh", "a fresh bar", "a resumed bar"),
        *("the bar of the job that saved", "no bar"),
    ],
)
def test_a_newer_attempt_cuts_the_history_where_it_began(attempt, last_step, restart, left_state):
    found = merged(SAVED, attempt)
    assert (found.history.last_step, found.restart) == (last_step, restart)
    assert found.left_state is left_state


def test_the_bar_of_any_recording_tells_where_an_attempt_began():
    console = recording(job_started_at=THEN + 9, clock=bar({5: 5}))
    assert Merger(SAVED, [Attempt((later(), console))]).restart == 0


def test_any_recording_can_state_the_step_that_an_attempt_resumed_at():
    assert Merger(SAVED, [Attempt((later(), recording(resumed_at=30)))]).restart == 31


def test_a_resume_cuts_every_attempt_that_got_further_and_drops_those_that_began_later():
    attempts = later(60, 90), later(80, 120, seed=2), later(110, 130, seed=3)
    found = merged(SAVED, *attempts)
    assert (spans(found), found.left_state) == ([(60, 70), (80, 100), (110, 130)], False)
    assert spans(merged(SAVED, *attempts, later(70, 80, seed=4))) == [(60, 60), (70, 80)]


def test_a_resume_from_before_several_attempts_drops_them_all():
    attempts = later(60, 90), later(100, 120, seed=2), later(130, 140, seed=3)
    assert spans(merged(SAVED, *attempts, later(80, 80, seed=4))) == [(60, 70), (80, 80)]


def test_a_state_that_was_left_stays_left():
    assert merged(SAVED, later(30, 90), later(80, 80, seed=2)).left_state


def test_of_the_attempts_that_led_to_the_state_only_what_it_has_kept_stays():
    first = recording([*entries(20), *entries(40, first=30, seed=1)], kind=EVENTS)
    found = merged(SAVED, first, later(), later(30, 60, seed=0))
    assert (spans(found), found.restart) == ([(10, 20), (30, 60)], None)


@pytest.mark.parametrize(
    ("began_at", "last", "has_saved"), [(-9, 10, True), (-9, 0, False), (9, 10, False)]
)
def test_a_state_with_no_entries_was_saved_by_the_attempt_that_ran_then(began_at, last, has_saved):
    early = recording(kind=STATE, at=THEN, reported_step=5)
    stranger = recording(entries(30, first=30, seed=1), kind=EVENTS, began_at=THEN - 90)
    attempt = recording(kind=EVENTS, began_at=THEN + began_at, reported_step=last, resumed_at=0)
    found = merged(early, replace(stranger, reported_step=0), attempt)
    assert (found.restart is None) is has_saved


def test_a_log_adds_its_times_and_each_metric_beyond_the_states_last_value():
    logged = [*entries(20, first=20), {"eval_loss": 1.0, "step": 20}, *entries(60, first=50)]
    events = recording(logged, kind=EVENTS, began_at=THEN - 50)
    events = replace(events, history=replace(events.history, times=np.array([2.0, 3, 5, 6])))
    history = merged(SAVED, events).history
    assert history["loss"].steps.tolist() == [10, 20, 30, 40, 50, 60]
    assert history.steps.tolist() == [10, 20, 20, 30, 40, 50, 60]
    np.testing.assert_array_equal(history.times, [NAN, 2, 3, NAN, NAN, 5, 6])


def test_a_rerun_with_the_states_seed_that_has_not_got_as_far_takes_over():
    found = merged(SAVED, later(10, 20, seed=0))
    assert (found.history.last_step, found.left_state, found.is_fresh_start) == (20, True, True)
