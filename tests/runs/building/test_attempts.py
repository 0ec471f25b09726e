"""Which recordings are of one attempt, and in which order the attempts came."""

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import bar, log, recording
from tsmon.model.recording import EVENTS, JSONL
from tsmon.runs.building.attempts import attempts
from tsmon.runs.building.timeline import timeline


def last_steps(*recordings):
    return [[part.last_step for part in found.recordings] for found in attempts(recordings)]


@pytest.mark.parametrize(
    ("first", "second", "seed", "count"),
    [(THEN, THEN, 1, 1), (THEN, THEN + 1, 0, 2), (THEN, None, 0, 1), (None, THEN, 0, 1)],
)
def test_a_job_tells_attempts_apart_before_their_losses_do(first, second, seed, count):
    pane = recording(entries(30), "a", job_started_at=first)
    file = recording(entries(30, seed=seed), "b", job_started_at=second)
    assert len(last_steps(pane, file)) == count


def test_two_consoles_must_be_copies_but_another_kind_need_only_agree():
    first, rerun = (
        recording(entries(30), name, clock=bar({30: len(name)})) for name in ("a", "bb")
    )
    assert last_steps(first, rerun) == [[30], [30]]
    assert last_steps(recording(entries(30), kind=EVENTS, began_at=THEN), rerun) == [[30, 30]]


def test_a_log_joins_an_attempt_that_any_of_its_recordings_shows():
    events = recording(kind=EVENTS, began_at=THEN)
    lines = recording(entries(30), "b", kind=JSONL, began_at=THEN)
    assert last_steps(events, lines, recording(entries(30), "c")) == [[0, 30, 30]]


def test_a_log_joins_its_own_attempt_although_another_came_after_that():
    first = recording(entries(30), "a", kind=EVENTS, began_at=THEN)
    second = recording(entries(20, seed=1), "b", kind=EVENTS, began_at=THEN + 50)
    assert last_steps(first, second, recording(entries(30))) == [[30, 30], [20]]


def test_an_attempt_that_its_file_has_left_comes_before_one_of_another_kind():
    console = log(recording(entries(10, seed=1)), recording(entries(30, seed=2)))
    events = recording(entries(20), "events", kind=EVENTS, began_at=THEN, at=THEN + 50)
    assert last_steps(*console.recordings, events) == [[10], [20], [30]]


def test_the_timeline_is_that_of_the_most_precise_log_over_the_attempts_that_have_it():
    console = recording(entries(20, seed=1), clock=bar({10: 20, 20: 40}), at=THEN - 9)
    clock = bar({30: THEN, 40: THEN + 10}, speed=None)
    events = recording(entries(40, first=30), "events", kind=EVENTS, began_at=THEN, clock=clock)
    found = timeline(attempts([console, events]), None, last_save=0)
    assert (found.steps.tolist(), found.seconds.tolist()) == ([30, 40], [30, 40])
