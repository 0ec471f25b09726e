"""What one recording, and the attempt that it is of, say of their start and their end."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from tests.support import readings
from tests.support.builders import THEN
from tests.support.made_reports import points
from tsmon.model.attempt import Attempt
from tsmon.model.evidence import Crash, Interruption, Process
from tsmon.model.evidence.ranks import Rank
from tsmon.model.recording import CONSOLE, EVENTS, RECORDER, Clock, Recording

SUMMARY = {"train_loss": 1.0, "train_runtime": 9.0, "step": 20}
CRASH = Crash("ValueError")


def recording(*steps, more=(), at=THEN, **fields):
    """A recording with a loss at each of the steps, and `more` entries after those."""
    losses = [{"loss": 1.0, "step": step} for step in steps]
    return readings.recording([*losses, *more], at=at, **fields)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [((10, 20), True), ((1, 1), True), ((11, 20, 40), False), ((10,), False), ((), False)],
)
def test_a_fresh_start_logs_first_after_one_interval(steps, expected):
    assert recording(*steps).trains_from_step_0 is expected


def test_a_training_entry_or_the_summary_shows_training():
    logs = [recording(10), recording(more=[SUMMARY]), recording(more=points([1.0]))]
    assert [log.has_trained for log in logs] == [True, True, False]


def test_a_later_attempt_leaves_the_earlier_entries_and_nothing_of_the_end():
    clock = Clock(np.array([10, 30]), np.array([1.0, 3.0]), np.array([7.0, 8.0]))
    ends = {"ending": CRASH, "process": Process("host", 1, THEN), "ranks": (Rank(),)}
    whole = recording(10, more=[SUMMARY, {"loss": 1, "step": 30}], clock=clock, **ends)
    left = replace(whole, reported_step=35, job_started_at=THEN).until(30)
    assert (left.history.steps.tolist(), left.clock.speeds.tolist()) == ([10], [7])
    assert left == Recording(CONSOLE, left.history, whole.origin, clock.before(30))
    assert (left.clock.steps.tolist(), left.clock.seconds.tolist()) == ([10], [1])


def test_an_attempt_begins_with_its_earliest_recording_and_ends_with_its_latest():
    events = recording(20, kind=EVENTS, began_at=THEN - 9, at=THEN + 1)
    attempt = Attempt((events, recording(), recording(10, 30, job_started_at=THEN - 20)))
    assert (attempt.first_trained_step, attempt.last_step) == (10, 30)
    assert (attempt.job_started_at, attempt.began_at) == (THEN - 20, THEN - 9)
    assert attempt.written_at == THEN + 1


@pytest.mark.parametrize(
    ("fullest", "lesser"),
    [
        (recording(10, 20, at=THEN + 9), recording(10, ending=CRASH)),
        (recording(20, ending=CRASH), recording(10, 20)),
        (recording(10, 20, at=THEN + 9), recording(20)),
        (recording(10), recording(10, at=THEN + 9)),
    ],
    ids=["the furthest", "with the ending", "with its head", "the original"],
)
def test_of_copies_the_one_that_shows_most_stands_for_the_attempt(fullest, lesser):
    for copies in ((fullest, lesser), (lesser, fullest)):
        assert Attempt(copies).fullest == {CONSOLE: fullest}


@pytest.mark.parametrize(
    ("step", "later", "ending"), [(20, 3, None), (20, 2, CRASH), (10, 3, CRASH)]
)
def test_an_ending_is_void_if_another_log_goes_on_in_steps_and_in_time(step, later, ending):
    beside = recording(step, kind=EVENTS, at=THEN + later)
    crashed = recording(10, ending=CRASH)
    assert [Attempt(logs).ending for logs in permutations((beside, crashed))] == [ending] * 2


def test_the_consoles_ending_comes_before_the_recorders():
    recorded = recording(10, kind=RECORDER, ending=Interruption(), ranks=(Rank(),))
    assert Attempt((recorded, recording(10, ending=CRASH))).ending == CRASH


def test_a_joined_attempt_has_the_precise_and_the_whole_recordings_first():
    in_order = recording(30, kind=EVENTS), recording(10, 20), recording(20)
    assert Attempt(in_order[2:]).joined(Attempt(in_order[1::-1])).recordings == in_order
