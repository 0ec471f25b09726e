"""Which folder a job is given, where several jobs or folders could fit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import (
    ROOT,
    complete,
    events,
    folder,
    job,
    rows,
    with_attempts,
    with_bar,
)
from tsmon.formats.entries import to_history
from tsmon.model.history import Precision
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import JSONL, Clock, Origin, Recording
from tsmon.runs.building.assemble import assemble
from tsmon.runs.grouping.folders import group


def test_a_new_folder_is_no_evidence():
    assert rows(folder("a"), job(1, new="a")) == {"t.py (pid 1)": "1"}
    assert rows(folder("a", entries(100)), job(1, new="a")) == {"a": "", "t.py (pid 1)": "1"}


def test_one_folder_is_given_to_neither_of_two_jobs():
    assert "a" not in rows(folder("a"), job(1, states="a"), job(2, states="a"))


@pytest.mark.parametrize(
    ("writer", "jobs"),
    [({}, "1"), ({"host": "other"}, ""), ({"at": THEN - 500}, ""), ({"pid": 2}, "")],
    ids=["its own", "on another host", "an earlier one of its id", "another"],
)
def test_an_event_file_links_only_the_very_process_that_it_names(writer, jobs):
    assert rows(folder("a"), events("a", **writer), job(1))["a"] == jobs


@pytest.mark.parametrize("copy", ["a", "c"])
def test_a_copy_of_the_event_file_does_not_take_the_job(copy):
    original = folder("b"), events("b")
    both = *original, folder(copy), events(copy)
    assert rows(*both, job(1, states="b")) == {"b": "1", copy: ""}
    assert rows(*both, job(1), earlier=group([*original, job(1)]).links) == {"b": "1", copy: ""}
    assert rows(*both, job(1))[copy] == ""


def test_a_console_in_the_folder_of_a_run_is_proof_unless_the_command_names_another():
    old, logs = folder("a", entries(100), at=THEN - 1), (ROOT / "a" / "out.txt",)
    assert rows(old, job(1, logs=logs)) == {"a": "1"}
    assert rows(old, job(1, logs=logs, states="b")) == {"a": "", "t.py (pid 1)": "1"}


def test_a_twin_whose_command_names_another_folder_is_no_match():
    assert rows(folder("a", entries(100)), job(1, entries(120), states="b"))["a"] == ""


@pytest.mark.parametrize(
    "contradiction",
    [
        [folder("a", entries(100)), events("a", pid=2, history=entries(100))],
        [folder("a", entries(100, seed=1))],
        [folder("a", entries(100), total=500)],
    ],
    ids=["another process", "other losses", "another total"],
)
def test_a_contradiction_undoes_a_match(contradiction):
    mine = job(1, entries(120))
    links = group([folder("a", entries(100)), mine]).links
    assert links
    assert rows(*contradiction, mine, earlier=links) == {"a": "", "t.py (pid 1)": "1"}


def test_a_stated_folder_is_given_up_to_another_process_of_this_host_with_other_losses():
    def jobs(**writer):
        return rows(folder("a"), events("a", 2, **writer), job(1, entries(50), states="a"))["a"]

    assert jobs(history=entries(50, seed=1)) == ""
    assert jobs(history=entries(50)) == jobs(host="node-2") == jobs(at=THEN - 500) == "1"


def test_a_job_that_begins_at_the_newest_checkpoint_of_one_folder_is_a_match():
    a, b = (folder(name, entries(100), at=THEN - 1) for name in "ab")
    resumed = job(1, entries(130, first=110))
    assert rows(a, resumed) == {"a": "1?"}
    assert rows(a, with_bar(job(1), 140, 1000, first=101)) == {"a": "1?"}
    for stranger in (
        job(1, entries(130, seed=1)),
        job(1, entries(130, first=120)),
        with_bar(resumed, 130, 2000),
        with_bar(resumed, 130, 1000, first=1),
        with_bar(job(1), 101, 1000),
    ):
        assert rows(a, stranger)["a"] == ""
    assert rows(a, b, resumed) == {"a": "", "b": "", "t.py (pid 1)": "1"}


@pytest.mark.parametrize(("saved_at", "jobs"), [(THEN - 1, "1?"), (THEN + 100, "")])
def test_a_job_cannot_have_resumed_from_a_checkpoint_that_is_younger_than_it(saved_at, jobs):
    resumed = with_bar(job(1), 140, 1000, first=101)
    assert rows(folder("a", entries(100), at=saved_at), resumed)["a"] == jobs


@pytest.mark.parametrize(
    ("mine", "pid"),
    [
        (job(1, entries(120), states="a"), 1),
        (job(1, entries(120)), None),
        (job(1, entries(120), states="a", ended_at=THEN + 200), None),
    ],
    ids=["proof", "a match", "ended"],
)
def test_only_proof_names_a_process_to_signal(mine, pid):
    (found,) = group([folder("a", entries(100)), mine]).groups
    process = assemble(found, {}).proven_process
    assert (process and process.pid) == pid


def test_each_training_of_a_job_finds_its_own_folder_or_has_its_own_row():
    loop = with_attempts(job(1, entries(20, seed=2)), complete(0), complete(1))
    assert rows(folder("fold1", entries(100, seed=1)), loop) == {
        "t.py (pid 1)": "1",
        "fold1": "1?",
        "t.py (pid 1) #3": "1",
    }


def test_a_retry_and_the_trainings_in_a_stated_folder_are_attempts():
    assert rows(with_attempts(job(1, entries(20)), entries(50))) == {"t.py (pid 1)": "1"}
    loop = with_attempts(job(1, entries(20, seed=2), states="a"), complete(0))
    assert rows(folder("a", entries(100)), loop) == {"a": "1 1"}


def test_jobs_that_follow_each_other_share_a_folder():
    first = job(1, entries(50), states="a", ended_at=THEN)
    assert rows(folder("a"), first, job(2, states="a")) == {"a": "1 2"}


def test_a_stated_folder_holds_until_its_new_state_disagrees():
    mine = job(1, entries(100), states="a")
    assert rows(folder("a", entries(100, seed=1), at=THEN - 1), mine) == {"a": "1"}
    assert rows(folder("a", entries(100, seed=1)), mine) == {"a": "", "t.py (pid 1)": "1"}


def test_a_folder_below_the_stated_one_is_the_jobs_once_it_has_the_jobs_losses():
    mine = job(1, entries(120), states="a", new="a/v0")
    assert rows(folder("a"), folder("a/v0"), mine) == {"a": "1"}
    assert rows(folder("a"), folder("a/v0", entries(100)), mine) == {"a/v0": "1?"}


def test_the_losses_link_a_job_to_a_new_state_and_not_to_an_old_one_of_its_seed():
    old, new = folder("old", entries(100), at=THEN - 1), folder("new", entries(100))
    assert rows(old, new, job(1, entries(120))) == {"new": "1?", "old": ""}


def test_of_two_jobs_with_one_seed_only_one_that_has_got_that_far_can_have_saved():
    saved = folder("a", entries(100))
    assert rows(saved, job(1, entries(100)), job(2, entries(50)))["a"] == "1?"
    assert rows(saved, job(1, entries(100)), job(2, entries(100)))["a"] == ""


@pytest.mark.parametrize(("seconds_before", "jobs"), [(1.5, ""), (0.5, "1?"), (60, "1?")])
def test_a_twin_that_may_have_got_to_the_save_since_it_was_read_leaves_a_doubt(
    seconds_before, jobs
):
    twin = job(2, entries(90))
    (pane,) = twin.recordings
    ten_a_second = Clock(np.array([90]), np.array([9.0]), np.array([10.0]))
    origin = replace(pane.origin, written_at=THEN + 100 - seconds_before)
    twin = replace(twin, recordings=(replace(pane, clock=ten_a_second, origin=origin),))
    assert rows(folder("a", entries(100)), job(1, entries(100)), twin)["a"] == jobs


def test_a_settled_link_outlasts_a_twin_that_catches_up():
    links = group([folder("a", entries(100)), job(1, entries(100)), job(2, entries(50))]).links
    twins = [folder(name, entries(100)) for name in "ab"]
    found = rows(*twins, job(1, entries(100)), job(2, entries(100)), earlier=links)
    assert found == {"a": "1?", "b": "2?"}


def test_a_job_elsewhere_or_one_that_may_only_infer_is_no_run():
    assert rows(job(1, entries(50), is_wanted=False), job(2, is_a_trainers=False)) == {}


def test_a_script_that_only_evaluates_leaves_the_run_that_it_names_alone():
    old = folder("a", entries(100), at=THEN - 1)
    assert rows(old, with_bar(job(1, states="a"), 5, 40))["a"] == ""
    assert rows(old, with_bar(job(1, states="a"), 5, 1000))["a"] == "1"


def test_a_program_that_leaves_some_loop_early_is_no_stopped_run():
    left = with_bar(job(1, new="a", is_a_trainers=False, ended_at=THEN + 200), 5, 40)
    assert rows(folder("a"), left) == {}


def test_the_full_bar_of_a_first_evaluation_is_no_finish():
    baseline = with_bar(job(1, [{"eval_loss": 2.0, "step": 0}], states="a"), 25, 25)
    (one,) = group([folder("a"), baseline]).groups
    assert not assemble(one, {}).finished


def test_the_log_of_a_job_elsewhere_is_not_given_to_a_run_with_its_seed():
    path = Path("/elsewhere/train.log")
    stranger = job(1, is_wanted=False, logs=(path,))
    (printed,) = job(1, entries(200)).recordings
    log = Reading(Place.of_job_log(path), (printed,))
    (one,) = group([folder("a", entries(100), at=THEN - 1), stranger, log]).groups
    assert one.logs == []


@pytest.mark.parametrize(("seed", "linked"), [(0, "1?"), (1, "")])
def test_a_log_below_its_output_dir_is_a_jobs_if_it_has_its_losses(seed, linked):
    place = Place(ROOT / "out/v0/logging.jsonl", ROOT, ("out", "v0", "logging.jsonl"))
    history = to_history(entries(100, seed=seed), Precision.DECIMALS)
    log = Reading(place, (Recording(JSONL, history, Origin(place.path, THEN + 100)),))
    version = Reading(Place(place.path.parent, ROOT, place.parts[:2]), is_folder=True)
    assert rows(folder("out"), version, log, job(1, entries(100), states="out"))["out/v0"] == linked


@pytest.mark.parametrize(("first", "total", "runs"), [(110, 1000, 1), (10, 1000, 1), (10, 500, 2)])
def test_a_job_with_no_folder_has_the_attempt_of_its_log_that_it_resumes_or_retries(
    first, total, runs
):
    path = ROOT / "train.log"
    before = job(0, entries(200)).recordings[0]
    before = replace(before, origin=Origin(path, THEN + 101, THEN + 101, superseded=True))
    own = job(0, entries(300, first=first, seed=1)).recordings[0]
    own = replace(own, origin=Origin(path, THEN + 101, THEN + 101), max_steps=total)
    log = Reading(Place(path, path), (before, own))
    writer = replace(job(1, logs=(path,), is_wanted=True), recordings=())

    groups = group([log, writer]).groups
    assert len(groups) == runs
    assert sum(len(part.recordings) for run in groups for part in run.logs) == 2
