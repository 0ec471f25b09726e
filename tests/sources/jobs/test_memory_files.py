"""When a job's file is written, and what a later watcher makes of it."""

import os
import stat
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import THEN, entries
from tests.support.watches import dated, made, watch_of, written
from tsmon.formats.entries import to_history
from tsmon.formats.recent_job import RememberedJob, attempts_in, job_file, job_in
from tsmon.model.evidence import Crash, Interruption, Process
from tsmon.model.evidence.job import Job
from tsmon.model.history import Precision
from tsmon.model.reading import Place
from tsmon.model.recording import CONSOLE, Clock, Origin, Recording
from tsmon.recorder import recent
from tsmon.sources.jobs import memory
from tsmon.sources.jobs.memory import JobMemory, RememberedJobs

DAY = 86_400
HOST = os.uname().nodename
PROCESS = Process(HOST, 7, THEN - 500, is_sighted=True)
JOB = Job("train.py", THEN - 500, PROCESS, working_folder=Path("/project"))
SUMMARY = {"train_runtime": 9.0, "train_loss": 1.0, "step": 30}


@pytest.fixture(autouse=True)
def living(monkeypatch):
    """The ids of the processes that are alive. No folder tells when it was made."""
    pids = set()
    monkeypatch.setattr(memory.processes, "exists", lambda process: process.pid in pids)
    monkeypatch.setattr("tsmon.sources.recent.born_at", lambda path: None)
    return pids


def attempt(logged=(), began=THEN - 100, **fields):
    clock = Clock(np.array([5]), np.array([20.0]))
    history, origin = to_history(list(logged), Precision.DIGITS), Origin(written_at=began + 20)
    return Recording(CONSOLE, history, origin, clock, **{"max_steps": 1000} | fields)


def file_of(pid=7):
    return Path(recent.shelf_path(recent.JOBS), f"{HOST}-{pid}.jsonl")


def remember(*attempts, pid=7, host=HOST, folders=(), **facts):
    job = replace(JOB, process=replace(PROCESS, pid=pid, host=host), **facts)
    content = job_file(RememberedJob(job, THEN, folders), attempts)
    return written(file_of(pid), content, at=time.time() - pid)


def last_stored_step():
    return attempts_in(file_of().read_bytes(), file_of())[-1].last_step


def steps_in(attempts):
    return [recording.history.steps.tolist() for recording in attempts]


def polled(*roots, mine=True, **options):
    (source,) = RememberedJobs(watch_of(*roots, mine=mine, **options)).sources()
    return source.poll()


@pytest.mark.parametrize("states_its_folder", [True, False])
def test_a_job_is_stored_privately_with_the_folders_that_exist(tmp_path, states_its_folder):
    stated, new = made(tmp_path / "stated"), made(tmp_path / "new")
    output_dir = stated if states_its_folder else None
    job = replace(JOB, output_dir=output_dir, new_folders=(new, tmp_path / "gone"))
    JobMemory(PROCESS, watch_of()).keep(job, [])
    assert job_in(file_of().read_bytes()) == RememberedJob(job, THEN, (output_dir or new,))
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (file_of(), file_of().parent)]
    assert modes == [0o600, 0o700]


@pytest.mark.parametrize(
    ("is_a_trainers", "last_steps", "is_single_look", "is_stored"),
    [
        (True, [], False, True),
        (True, [30], True, False),
        (False, [0], False, False),
        (False, [30, 0], False, True),
    ],
    ids=["a training", "a single look", "another program", "one that has logged"],
)
def test_only_a_watcher_stores_and_only_a_training(
    is_a_trainers, last_steps, is_single_look, is_stored
):
    kept = JobMemory(PROCESS, watch_of(is_single_look=is_single_look))
    attempts = [attempt(entries(step)) for step in last_steps]
    kept.keep(replace(JOB, is_a_trainers=is_a_trainers), attempts)
    assert file_of().exists() is is_stored


@pytest.mark.parametrize(
    ("before", "job", "later", "stored_step"),
    [
        (10, JOB, [attempt(entries(30))], 10),
        (0, JOB, [attempt(entries(30))], 30),
        (10, JOB, [attempt([*entries(30), SUMMARY])], 30),
        (10, JOB, [attempt(entries(30), ending=Interruption())], 30),
        (10, JOB, [attempt(entries(10)), attempt(entries(30))], 30),
        (10, replace(JOB, ended_at=THEN), [attempt(entries(30))], 30),
    ],
    ids=["more entries", "first entry", "summary", "ending", "next attempt", "exit"],
)
def test_only_a_beginning_or_an_end_is_stored_at_once(monkeypatch, before, job, later, stored_step):
    monkeypatch.setattr(time, "monotonic", lambda: 100.0)
    kept = JobMemory(PROCESS, watch_of())
    kept.keep(JOB, [attempt(entries(before))])
    kept.keep(job, later)
    assert last_stored_step() == stored_step


@pytest.mark.parametrize(("cost", "rest"), [(0, 5), (0.125, 125)], ids=["cheap", "costly"])
def test_progress_is_stored_after_a_rest_that_grows_with_the_cost(monkeypatch, cost, rest):
    cpu_seconds = iter(np.arange(9) * cost + 1)
    monkeypatch.setattr(time, "thread_time", lambda: next(cpu_seconds))
    kept, stored = JobMemory(PROCESS, watch_of()), []
    for step, now in ((10, 100), (20, 99 + rest), (30, 100 + rest)):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        kept.keep(JOB, [attempt(entries(step))])
        stored.append(last_stored_step())
    assert stored == [10, 10, 30]


def test_a_job_with_no_news_is_not_stored_again(monkeypatch):
    kept = JobMemory(PROCESS, watch_of())
    kept.keep(JOB, [])
    file_of().unlink()
    monkeypatch.setattr(time, "monotonic", lambda: 1e12)
    kept.keep(JOB, [])
    assert not file_of().exists()


@pytest.mark.parametrize(("days", "is_kept"), [(29, True), (31, False)])
def test_a_watcher_that_begins_deletes_the_jobs_of_over_30_days_ago(days, is_kept):
    old = dated(remember(), time.time() - days * DAY)
    RememberedJobs(watch_of(mine=True)).sources()
    assert old.exists() is is_kept


def test_storing_a_job_deletes_those_of_over_30_days_ago():
    old = dated(remember(pid=8), time.time() - 31 * DAY)
    JobMemory(PROCESS, watch_of()).keep(JOB, [])
    assert (old.exists(), file_of().exists()) == (False, True)


def test_a_state_folder_that_cannot_be_made_costs_only_the_memory():
    written(Path(recent.state_folder()))
    JobMemory(PROCESS, watch_of()).keep(JOB, [])
    remembered = RememberedJobs(watch_of(mine=True))
    assert (remembered.sources(), remembered.problems) == ([], [])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [[10], [10, 20, 30, 40]]),
        ({"began": THEN - 86}, [[10], [10, 20, 30, 40]]),
        ({"began": THEN - 85}, [[30, 40]]),
        ({"began": THEN - 115}, [[30, 40]]),
        ({"max_steps": 500}, [[30, 40]]),
    ],
    ids=["same start", "about the same", "later", "earlier", "another total"],
)
def test_what_has_left_the_pane_is_added_only_to_the_same_attempt(changes, expected):
    remember(attempt(entries(10), max_steps=9), attempt(entries(30)))
    shown = attempt(entries(40, first=30), **changes)
    assert steps_in(JobMemory(PROCESS, watch_of()).completed([shown])) == expected


def test_the_remembered_entries_stay_with_their_attempt_as_the_pane_goes_on():
    remember(attempt(entries(30)))
    kept, older = JobMemory(PROCESS, watch_of()), attempt(entries(10), max_steps=9)
    assert steps_in(kept.completed([older, attempt()])) == [[10], [10, 20, 30]]
    pane = [older, attempt(entries(50, first=40)), attempt(entries(20), began=THEN)]
    completed = kept.completed(pane)
    assert steps_in(completed) == [[10], [10, 20, 30, 40, 50], [10, 20]]
    assert kept.completed(pane)[1].history is completed[1].history


@pytest.mark.parametrize("lack", ["file", "end", "attempts", "stored bar", "shown bar"])
def test_a_pane_stands_alone_if_nothing_ties_it_to_the_file(lack):
    no_bar = {"clock": Recording(CONSOLE).clock}
    stored = replace(attempt(entries(30)), **(no_bar if lack == "stored bar" else {}))
    shown = replace(attempt(entries(40, first=40)), **(no_bar if lack == "shown bar" else {}))
    if lack != "file":
        content = remember(*([] if lack == "attempts" else [stored])).read_bytes()
        file_of().write_bytes(content[:-1] if lack == "end" else content)
    assert steps_in(JobMemory(PROCESS, watch_of()).completed([shown])) == [[40]]


def test_the_jobs_of_this_host_that_are_gone_are_shown_the_latest_first(living):
    for pid in (9, 8, 7):
        remember(pid=pid)
    remember(pid=10, host="another")
    living.add(8)
    damaged = written(file_of(11), "{", at=time.time())
    written(file_of().with_name("notes.txt"), at=time.time())
    remembered = RememberedJobs(watch_of(mine=True))
    places = [Place(Path(path), Path(path), via_job=True) for path in ("/proc/7", "/proc/9")]
    for _ in range(2):
        assert [source.place for source in remembered.sources()] == places
    assert [problem.path for problem in remembered.problems] == [damaged]


def test_only_the_latest_jobs_are_shown(monkeypatch):
    monkeypatch.setattr(memory, "MOST_ENDED", 2)
    for pid in (7, 8, 9):
        remember(pid=pid)
    sources = RememberedJobs(watch_of(mine=True)).sources()
    assert [source.poll().job.process.pid for source in sources] == [7, 8]


@pytest.mark.parametrize(
    ("output_dir", "path", "mine", "days", "wanted"),
    [
        ("/scratch/a", "/other", True, 1.9, [True]),
        ("/scratch/a", "/other", True, 2.1, []),
        ("/scratch/a", "/other", False, 0, []),
        ("/scratch/a", "/scratch", False, 1.9, [True]),
        ("/scratch/a", "/scratch", False, 2.1, [False]),
        ("/scratch/a", "/project/outputs", False, 0, []),
        (None, "/project/outputs", False, 0, [False]),
        (None, "/other", False, 0, []),
    ],
)
def test_a_job_has_its_own_row_for_two_days_and_can_join_a_run_for_longer(
    output_dir, path, mine, days, wanted
):
    remember(output_dir=output_dir and Path(output_dir))
    sources = RememberedJobs(watch_of(Path(path), now=THEN + days * DAY, mine=mine)).sources()
    assert [source.poll().job.is_wanted for source in sources] == wanted


def test_a_path_that_comes_late_brings_its_jobs():
    remember()
    watch = watch_of()
    remembered = RememberedJobs(watch)
    assert remembered.sources() == []
    watch.roots.add(Path("/project"))
    assert len(remembered.sources()) == 1


@pytest.mark.parametrize(
    ("ended_at", "attempts", "is_end_seen"),
    [
        (THEN - 9, [], True),
        (None, [], False),
        (None, [attempt(entries(30))], False),
        (None, [attempt([*entries(30), SUMMARY])], True),
        (None, [attempt(ending=Interruption())], True),
        (None, [attempt(ending=Crash("x"))], True),
        (None, [attempt(ending=Crash("x", maybe_caught=True))], False),
        (None, [attempt(ending=Crash("x")), attempt()], False),
    ],
    ids=["exit", "no pane", "training", "summary", "Ctrl+C", "crash", "caught", "retry"],
)
def test_an_end_that_nobody_saw_is_marked_so(ended_at, attempts, is_end_seen):
    remember(*attempts, ended_at=ended_at)
    poll = polled()
    assert (poll.job.ended_at, poll.job.is_end_seen) == (ended_at or THEN, is_end_seen)
    assert steps_in(poll.recordings) == steps_in(attempts)


def test_a_log_that_was_written_to_later_is_not_the_jobs(tmp_path):
    same, later = written(tmp_path / "a.log", at=THEN + 5), written(tmp_path / "b.log", at=THEN + 6)
    remember(logs=(same, later, tmp_path / "gone.log"))
    (source,) = RememberedJobs(watch_of(mine=True)).sources()
    poll = source.poll()
    assert (poll.job.logs, source.context.job_logs) == ((same,), {same})
    assert [child.place for child in poll.children] == [Place.of_job_log(same)]


def test_a_job_goes_when_the_last_of_its_folders_is_deleted(tmp_path):
    folder = made(tmp_path / "a")
    remember(folders=(tmp_path / "gone", folder))
    assert polled().job is not None
    folder.rmdir()
    assert polled().job is None


def test_damage_after_the_first_line_is_a_problem_of_the_file():
    file_of_job = remember(attempt())
    file_of_job.write_bytes(file_of_job.read_bytes()[:-9])
    poll = polled()
    (problem,) = poll.problems
    assert (poll.job, poll.place.path, problem.path) == (None, file_of_job, file_of_job)
    assert "cut short" in problem.message


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("tsmon.limits.REFORMATTED_STATE_BYTES", 100)
    remember(attempt())
    (problem,) = polled().problems
    assert "limit" in problem.message
