"""Which run each log, each part of a log and each problem goes to."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import (
    ROOT,
    complete,
    events,
    folder,
    job,
    log,
    place_at,
    recording,
    rows,
    sound,
    with_attempts,
)
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import EVENTS, RECORDER
from tsmon.model.run import Problem
from tsmon.runs.grouping.folders import group

LOGS = (ROOT / "train.log",)


def attempts_by_run(*readings):
    """For the end of each run's path, the last step of each attempt in each of its logs."""
    return {
        str(run.place.path).removeprefix(f"{ROOT}/"): [
            [attempt.last_step for attempt in part.recordings] for part in run.logs
        ]
        for run in sound(group(readings)).groups
    }


def by_a_job(reading):
    return replace(reading, place=Place.of_job_log(reading.place.path))


def two_trainings(name="train.log"):
    return log(recording(complete(0)), recording(entries(20, seed=1), name))


def test_a_folder_names_the_first_training_of_its_only_console():
    found = attempts_by_run(folder("a"), two_trainings("a/train.log"))
    assert found == {"a": [[100]], "a/train.log#2": [[20]]}


def test_a_folder_names_no_log_of_two_and_none_that_the_user_named():
    first, second = (log(recording(entries(10, seed=name), f"a/{name}")) for name in "xy")
    assert list(attempts_by_run(folder("a"), first, second)) == ["a/x", "a/y"]
    given = replace(first, place=Place(first.place.path, first.place.path))
    assert list(attempts_by_run(folder("a"), given)) == ["a/x"]


def test_each_folder_names_its_own_log():
    logs = (log(recording(entries(10, seed=name), f"{name}/train.log")) for name in "ab")
    assert list(attempts_by_run(folder("a"), folder("b"), *logs)) == ["a", "b"]


def test_a_folder_names_a_log_whose_copy_lies_beside_it():
    copies = (log(recording(entries(30), f"a/{name}")) for name in "xy")
    assert attempts_by_run(folder("a"), *copies) == {"a": [[30], [30]]}


def test_the_original_names_a_run_and_not_its_copy():
    copies = (log(recording(entries(30), name)) for name in ("backup/a/x", "a/x"))
    assert attempts_by_run(folder("a"), folder("backup/a"), *copies) == {"a": [[30], [30]]}


def test_beside_an_event_file_all_trainings_of_a_console_are_one_run():
    file = log(recording(entries(20, seed=1), "a/events", kind=EVENTS))
    found = attempts_by_run(folder("a"), two_trainings("a/train.log"), file)
    assert found == {"a": [[100, 20], [20]]}


def test_an_event_file_in_no_folder_is_one_run_and_joins_no_console():
    file = log(recording(complete(5), kind=EVENTS), recording(entries(10), "events", kind=EVENTS))
    found = attempts_by_run(file, two_trainings())
    assert found == {"events": [[100, 10]], "train.log": [[100]], "train.log#2": [[20]]}


def test_a_training_that_its_console_has_left_is_over_and_has_no_time_of_the_next():
    first, second = group([two_trainings()]).groups
    (ended,), (going_on,) = first.logs[0].recordings, second.logs[0].recordings
    assert (first.is_over, ended.written_at, ended.origin.superseded) == (True, 0, False)
    assert (second.is_over, going_on.written_at) == (False, THEN + 101)


@pytest.mark.parametrize(("saved_at", "dated"), [(THEN + 50, THEN + 60), (THEN + 70, THEN + 70)])
def test_a_runs_part_of_a_shared_log_is_dated_by_its_own_files(saved_at, dated):
    older = log(recording((), "a/_tsmon/rank0.jsonl", kind=RECORDER, at=THEN + 55))
    saved = folder("a", entries(100), at=saved_at)
    run, _ = group([saved, older, events("a"), two_trainings()]).groups
    assert run.logs[-1].recordings[0].written_at == dated


def test_a_training_that_a_folder_has_taken_gets_no_row_from_its_log():
    found = attempts_by_run(folder("a", entries(100)), two_trainings())
    assert found == {"a": [[100]], "train.log#2": [[20]]}


def test_a_recording_that_is_kept_elsewhere_makes_a_run_of_its_home():
    kept = log(recording(entries(10), "state/rank0.jsonl", kind=RECORDER), home=place_at("a"))
    assert attempts_by_run(kept) == {"a": [[10]]}
    found = replace(folder("a"), place=Place(ROOT / "a", ROOT / "a"))
    assert group([found, kept]).groups[0].place == found.place


def test_a_jobs_log_is_only_in_its_run_and_earlier_attempts_may_be_another_runs():
    saved = folder("old", entries(100), at=THEN - 1)
    console = log(recording(entries(100), max_steps=1000), recording(entries(20, seed=1)))
    mine = job(1, logs=LOGS)
    assert attempts_by_run(saved, mine, by_a_job(console)) == {
        "old": [[100]],
        "/proc/1": [[0], [20]],
    }
    assert attempts_by_run(mine, by_a_job(console)) == {"/proc/1": [[0], [20]]}


def test_a_job_has_both_of_its_logs_although_no_path_leads_to_them():
    output, errors = log(recording(entries(20))), log(recording((), "train.err", reported_step=25))
    mine = job(1, logs=(*LOGS, errors.place.path))
    assert attempts_by_run(mine, by_a_job(output), by_a_job(errors)) == {
        "/proc/1": [[0], [20], [25]]
    }


def test_a_log_that_a_folder_already_has_is_not_added_again_by_its_job():
    console = log(recording(entries(20), "a/_tsmon/rank0.jsonl", kind=RECORDER))
    mine = job(1, states="a", logs=(console.place.path,))
    assert attempts_by_run(folder("a"), console, mine) == {"a": [[20], [0]]}


def test_a_problem_of_a_jobs_log_is_told_once():
    problem = Problem(*LOGS, "a line is too long")
    console = log(recording(entries(50)), recording(entries(20)), problems=(problem,))
    (run,) = group([job(1, logs=LOGS), console]).groups
    assert [part.problems for part in run.logs] == [(), (), (problem,)]


def test_a_job_takes_the_attempts_that_it_retries_and_leaves_an_earlier_training():
    retried = recording(entries(50, seed=2), max_steps=1000)
    attempts = recording(complete(1)), retried, recording(entries(20), max_steps=1000)
    found = attempts_by_run(job(1, logs=LOGS), log(*attempts))
    assert found == {"train.log": [[100]], "/proc/1": [[0], [50], [20]]}


def test_each_job_has_its_own_row_with_the_attempts_that_it_retries():
    readings = []
    for pid in (1, 2):
        attempts = (
            recording(entries(last, seed=(pid, last)), f"{pid}.log", max_steps=1000)
            for last in (50, 10 * pid)
        )
        readings += [job(pid, logs=(ROOT / f"{pid}.log",)), log(*attempts)]
    found = attempts_by_run(*readings)
    assert found == {"/proc/1": [[0], [50], [10]], "/proc/2": [[0], [50], [20]]}


def test_earlier_attempts_go_to_the_first_training_of_a_job():
    first = recording(complete(0), max_steps=1000)
    attempts = recording(entries(50, seed=2), max_steps=1000), first, recording(entries(20, seed=1))
    found = attempts_by_run(replace(job(1, logs=LOGS), recordings=()), log(*attempts))
    assert found == {"/proc/1": [[50], [100]], "/proc/1/2": [[], [20]]}


def test_a_job_whose_end_nobody_saw_has_rows_only_for_the_trainings_that_it_finished():
    loop = with_attempts(job(1, entries(20, seed=1), is_end_seen=False), complete(0))
    assert rows(loop) == {"t.py (pid 1)": "1"}


def test_a_file_with_no_data_is_a_problem_of_its_run_or_of_none_unless_only_a_job_names_it():
    inside, outside, of_a_job = (
        Reading(place, problems=(Problem(place.path, "unreadable"),))
        for place in (place_at("a/x.log"), place_at("y.log"), Place.of_job_log(ROOT / "z.log"))
    )
    (run,), problems, _ = group([folder("a", entries(10)), inside, outside, of_a_job])
    assert (run.problems, problems) == (list(inside.problems), list(outside.problems))


def test_the_problem_of_a_log_with_data_stays_with_that_log():
    console = log(recording(entries(10)), problems=(Problem(*LOGS, "a line is too long"),))
    (run,) = sound(group([console])).groups
    assert (run.logs, run.problems) == ([console], [])


def trial(number):
    saved = folder(f"search/run-{number}", entries(50, seed=number))
    return replace(saved, recordings=(replace(saved.recordings[0], is_trial=True),))


@pytest.mark.parametrize("states", ["search", None])
def test_a_search_is_at_its_latest_trial_and_the_earlier_ones_keep_their_attempts(states):
    search = with_attempts(job(1, entries(20, seed=2), states=states), complete(0), complete(1))
    readings = folder("search"), trial(0), trial(1), search
    assert rows(*readings) == {"search/run-0": "", "search/run-1": "", "search/run-2": "1"}
    assert list(attempts_by_run(*readings).values()) == [[[100]], [[100]], [[20]]]


def test_a_search_is_followed_in_its_log_although_its_pane_shows_nothing():
    console = log(recording(complete(0)), recording(complete(1)), recording(entries(20, seed=2)))
    search = job(1, states="search", logs=LOGS)
    readings = folder("search"), trial(0), trial(1), search, console
    assert rows(*readings)["search/run-2"] == "1"
    assert attempts_by_run(*readings)["search/run-2"] == [[0], [20]]


def test_a_trial_that_an_event_file_names_has_only_the_last_attempt_of_its_job():
    search = with_attempts(job(1, entries(50, seed=1)), entries(50))
    file = events("search/run-1", history=entries(50, seed=1))
    found = attempts_by_run(folder("search"), trial(0), trial(1), file, search)
    assert found == {"search/run-0": [[50]], "search/run-1": [[50], [50]]}


def test_the_trainings_of_a_job_that_is_no_search_keep_their_own_folders():
    loop = with_attempts(job(1, entries(50, seed=1)), complete(0))
    saved = folder("a", entries(100)), folder("b", entries(50, seed=1))
    assert rows(*saved, loop) == {"a": "1?", "b": "1?"}
