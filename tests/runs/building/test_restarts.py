"""The summary of each attempt of a run."""

from pathlib import Path

import pytest

from tests.support.builders import THEN, entries
from tests.support.made_reports import report_of
from tests.support.readings import bar, complete, recording
from tsmon.model.attempt import Attempt
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Crash, RequestedStop, Trial
from tsmon.model.restarts import AttemptSummaries
from tsmon.runs.building.restarts import with_attempt_summaries

CRASH = Crash("ValueError")
CRASHED = recording(entries(50), ending=CRASH)
DONE = recording(complete(0))
RESUMED = recording(entries(80, first=50))
EVALUATION = recording([{"eval_loss": 1.0, "step": 100}])


def attempt(*recordings):
    return Attempt(recordings)


def summed_up(attempts, kept=slice(None), history=(), **fields):
    run = with_attempt_summaries(report_of("run", history, **fields).run, attempts, attempts[kept])
    return [summary[:3] for summary in run.find(AttemptSummaries).all]


@pytest.mark.parametrize(
    ("logs", "step", "expected"),
    [
        ([CRASHED, RESUMED], 80, [(0, 50, "crashed"), (40, 80, "stopped")]),
        ([CRASHED, CRASHED], 50, [(0, 50, "crashed")] * 2),
        ([CRASHED, DONE, CRASHED], 50, [(0, 50, "crashed")]),
        ([DONE, RESUMED], 80, [(0, 100, "finished"), (40, 80, "stopped")]),
        ([DONE, EVALUATION], 100, [(0, 100, "finished")]),
        ([CRASHED, recording()], 50, [(0, 50, "crashed"), (None, None, "stopped")]),
        ([RESUMED], 90, [(40, 90, "stopped")]),
        ([RESUMED], 70, [(40, 80, "stopped")]),
        ([CRASHED], 90, [(0, 50, "crashed"), (None, 90, None)]),
    ],
    ids=[
        *("a resume", "a retry", "another training", "a resume after the end", "an evaluation"),
        *("no step yet", "a save ahead of the log", "a log ahead", "a resume that no log shows"),
    ],
)
def test_each_attempt_of_the_current_training_has_its_steps_and_its_ending(logs, step, expected):
    assert summed_up(list(map(attempt, logs)), step=step) == expected


def test_a_resume_began_no_later_than_the_attempt_just_before_it_got():
    logs = recording(entries(10)), CRASHED, recording(entries(70, every=20, first=50))
    saved = (Checkpoint(Path("checkpoint-45"), 45, THEN),)
    assert summed_up(list(map(attempt, logs)), checkpoints=saved)[2][0] == 45


def test_a_requested_stop_is_no_finish_although_the_trainer_sums_up():
    stopped = attempt(DONE, recording(entries(100), ending=RequestedStop()))
    assert summed_up([stopped]) == [(0, 100, "stopped")]


def test_attempts_after_the_last_one_of_the_history_are_left_out():
    attempts = list(map(attempt, (CRASHED, RESUMED, DONE)))
    assert len(summed_up(attempts, slice(2))) == 2
    run = report_of(evidence=(Trial(),)).run
    assert with_attempt_summaries(run, attempts, []) is run
    assert with_attempt_summaries(run, attempts, attempts).evidence[0] == Trial()


@pytest.mark.parametrize(("speed", "first_step"), [(1, 40), (None, None)])
def test_only_a_bar_shows_a_start_before_the_first_entry(speed, first_step):
    resumed = attempt(recording(), recording(clock=bar({0: 0, 41: 1}, speed)))
    saved = (Checkpoint(Path("checkpoint-40"), 40, THEN),)
    assert summed_up([attempt(CRASHED), resumed], checkpoints=saved)[1][0] == first_step


@pytest.mark.parametrize(("last", "first_step"), [(100, 40), (70, 60)])
def test_an_attempt_began_one_of_its_own_or_else_the_runs_intervals_before_its_first_entry(
    last, first_step
):
    resumed = attempt(recording(), recording(entries(last, every=30, first=70)))
    assert summed_up([resumed], history=entries(50))[0][0] == first_step
