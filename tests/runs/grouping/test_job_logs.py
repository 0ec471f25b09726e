"""What each job has printed, training by training."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, bar, complete, job, log, recording, slurm_job
from tsmon.model.evidence import Crash
from tsmon.model.evidence.job import NoConsoleReason
from tsmon.runs.grouping.job_logs import Training, job_outputs

LOGS = (ROOT / "train.log",)
ENDED = {"ended_at": THEN + 200}
NO_TRAINER = {"is_a_trainers": False}
CRASHED = recording(ending=Crash("ValueError"))
HALF_A_BAR = recording(reported_step=5, max_steps=10)


def training(*recordings, **facts):
    return Training(
        job(1, **facts).job, [*map(log, recordings), replace(job(1), recordings=())], []
    )


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (training(recording(), recording(entries(10)), **NO_TRAINER, **ENDED), True),
        (training(is_troubled=True, **NO_TRAINER, **ENDED), True),
        (training(is_troubled=True, **NO_TRAINER), False),
        (training(), True),
        (training(HALF_A_BAR, new="a", **NO_TRAINER), True),
        (training(HALF_A_BAR, **NO_TRAINER), False),
        (training(new="a", **NO_TRAINER), False),
        (training(recording(), **ENDED), False),
        (training(recording(), CRASHED, **ENDED), True),
        (training(CRASHED, **NO_TRAINER, **ENDED), False),
        (training(HALF_A_BAR, **ENDED), True),
        (training(recording(reported_step=10, max_steps=10), **ENDED), False),
        (training(recording(max_steps=10), **ENDED), False),
        (training(no_console_reason=NoConsoleReason.NOWHERE, **ENDED), True),
    ],
    ids=[
        *("it has trained", "Slurm's failure", "troubled but not ended", "a Trainer that loads"),
        *("a bar and a new folder", "only a bar", "only a folder", "gone in silence", "a crash"),
        *("another program's crash", "gone in mid-bar", "a full bar", "a bar at 0", "unseen"),
    ],
)
def test_a_job_is_a_run_if_there_is_reason_to_think_that_it_trains(found, expected):
    assert found.is_a_run is expected


def test_a_training_is_as_far_as_the_last_attempt_in_any_of_its_logs():
    earlier = recording(entries(90), max_steps=500)
    readings = [log(earlier, recording(entries(20), max_steps=1000)), log(recording(entries(30)))]
    found = Training(job(1).job, readings, [])
    assert (found.last_step, found.totals) == (30, {1000})


def steps_by_training(output):
    """For each training, the last step of each attempt in each reading."""
    return [
        [[attempt.last_step for attempt in reading.recordings] for reading in found.readings]
        for found in output.trainings
    ]


def for_seconds(seconds, history, **fields):
    return recording(history, at=THEN + 1000, clock=bar({0: 0, 1: seconds}), **fields)


@pytest.mark.parametrize(("second_start", "writer"), [(904, "2"), (906, "1")])
def test_a_shared_log_is_of_the_latest_job_that_was_there_when_its_last_attempt_began(
    second_start, writer
):
    first = slurm_job("1", logs=(ROOT / "1.err", *LOGS))
    jobs = [slurm_job("2", started_at=THEN + second_start, logs=LOGS), first]
    shared = log(for_seconds(10, complete(0)), for_seconds(100, entries(20)))
    outputs = job_outputs([shared, log(recording(entries(10), "other.log"))], jobs)
    found = {output.trainings[0].job.slurm_id: steps_by_training(output) for output in outputs}
    assert list(found) == ["1", "2"]
    assert found == {"1": [[]], "2": [[]]} | {writer: [[[20]]]}


def test_an_empty_log_and_a_log_of_one_whole_training_give_a_job_one_training():
    empty = replace(log(recording()), recordings=())
    for reading, expected in ((empty, [[]]), (log(recording(complete(0))), [[[100]]])):
        (output,) = job_outputs([reading], [slurm_job(logs=LOGS)])
        assert steps_by_training(output) == expected


def test_a_log_with_no_bar_that_is_older_than_the_job_is_not_its_own():
    (output,) = job_outputs([log(recording(entries(10), at=THEN - 1))], [slurm_job(logs=LOGS)])
    assert output.readings == []


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ([for_seconds(900, complete(0))], [[[100]], [[20]]]),
        ([for_seconds(910, complete(0))], [[[20]]]),
        ([for_seconds(10, entries(50))], [[[20]]]),
        ([for_seconds(10, complete(0)), for_seconds(10, entries(50))], [[[20]]]),
        ([for_seconds(500, complete(0))] * 2, [[[100]], [[20]]]),
    ],
    ids=["within its life", "before it", "cut short", "before one that was", "one of two"],
)
def test_a_job_has_the_whole_trainings_in_its_log_that_fit_into_its_life(before, expected):
    (output,) = job_outputs([log(*before, for_seconds(100, entries(20)))], [slurm_job(logs=LOGS)])
    assert steps_by_training(output) == expected


def in_a_pane(*attempts, **facts):
    return replace(job(0, **facts), recordings=log(*attempts).recordings)


def test_each_training_of_a_job_has_its_own_start_and_end():
    last = for_seconds(103, entries(20), last_bytes=(b"text",))
    failed = for_seconds(7, entries(50), max_steps=1000)
    pane = in_a_pane(failed, for_seconds(200, complete(0)), for_seconds(400, complete(1)), last)
    (output,) = job_outputs([pane], [])
    assert steps_by_training(output) == [[[50, 100]], [[100]], [[20]]]
    lives = [
        (job.trainings_done, job.started_at - THEN, job.ended_at, job.has_moved_on)
        for job in (found.job for found in output.trainings)
    ]
    assert lives == [(0, 0, THEN + 510, True), (1, 207, THEN + 910, True), (2, 607, None, False)]
    assert all(found.all_of_job == list(pane.recordings) for found in output.trainings)

    retried, finished = output.trainings[0].readings[0].recordings
    ended = replace(last.origin, written_at=THEN + 510, moved_at=THEN + 510, last_bytes=())
    assert (retried.origin, finished.origin) == (replace(ended, superseded=True), ended)
    named = replace(last, process=pane.job.process, job_started_at=THEN + 607)
    assert output.trainings[2].recordings == [named]


def test_a_finished_training_keeps_all_its_retries():
    retries = [recording(entries(last), max_steps=1000) for last in (30, 50)]
    (output,) = job_outputs(
        [in_a_pane(*retries, recording(complete(0)), recording(entries(20)))], []
    )
    assert steps_by_training(output) == [[[30, 50, 100]], [[20]]]


def test_the_end_of_a_job_does_not_redate_its_last_training():
    (output,) = job_outputs([in_a_pane(*[recording(entries(20))] * 2, **ENDED)], [])
    attempts = output.trainings[0].readings[0].recordings
    assert [attempt.written_at for attempt in attempts] == [THEN + 101] * 2


def test_a_pane_and_a_log_are_lined_up_from_their_last_trainings():
    pane = in_a_pane(recording(entries(20)), logs=LOGS)
    whole = log(recording(complete(0)), recording(entries(30)))
    (output,) = job_outputs([pane, whole], [])
    assert steps_by_training(output) == [[[100]], [[20], [30]]]
    (output,) = job_outputs([replace(pane, recordings=()), whole], [])
    assert steps_by_training(output) == [[[100]], [[30], []]]


COUNTED = [{"loss": 1.0, "epoch": count / 10, "step": count} for count in (1, 2, 3)]


@pytest.mark.parametrize(
    ("printed", "bar_step", "steps"),
    [
        (recording(COUNTED, guessed=True), 150, [50, 100, 150]),
        (recording(COUNTED, guessed=True), 0, [1, 2, 3]),
        (recording(COUNTED, guessed=True, reported_step=3), 150, [1, 2, 3]),
        (recording(COUNTED), 150, [1, 2, 3]),
    ],
    ids=["guessed steps", "no bar", "a bar of its own", "known steps"],
)
def test_the_bar_in_a_pane_places_the_entries_in_the_jobs_log(printed, bar_step, steps):
    pane = in_a_pane(recording(reported_step=bar_step), logs=LOGS, arguments={"logging_steps": 50})
    (output,) = job_outputs([pane, log(printed)], [])
    assert output.readings[1].recordings[0].history.steps.tolist() == steps


@pytest.mark.parametrize(
    ("facts", "is_all_there"),
    [({}, True), ({"is_buffered": True}, False), ({"is_buffered": True, **ENDED}, True)],
)
def test_a_buffered_log_may_lag_behind_the_bar_until_its_job_has_ended(facts, is_all_there):
    pane = in_a_pane(recording(reported_step=3000), logs=LOGS, **facts)
    (output,) = job_outputs([pane, log(recording(COUNTED, guessed=True))], [])
    assert (output.readings[1].recordings[0].last_step > 2000) is is_all_there


def test_the_bar_in_a_jobs_error_file_places_the_entries_in_its_output_file():
    logs = log(recording(COUNTED, guessed=True)), log(recording((), "train.err", reported_step=150))
    listed = slurm_job(logs=(*LOGS, ROOT / "train.err"), arguments={"logging_steps": 50})
    (output,) = job_outputs(logs, [listed])
    entries_only, bar_only = output.trainings[0].recordings
    assert (entries_only.history.steps.tolist(), bar_only.last_step) == ([50, 100, 150], 150)
