"""Which run each Slurm job is shown with, and which jobs get a row of their own."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import (
    ROOT,
    complete,
    folder,
    job,
    log,
    recording,
    slurm_job,
    sound,
    started,
)
from tsmon.model.evidence.ranks import Rank
from tsmon.model.reading import Place
from tsmon.model.recording import RECORDER
from tsmon.runs.grouping.grouper import Grouper

IN_A = {"output_dir": ROOT / "a"}
EARLIER_JOB = started(job(8, entries(10), states="a", ended_at=THEN - 100), -200)
LOGS = (ROOT / "train.log",)
HOPELESS = {"reason": "DependencyNeverSatisfied"}
OLD = folder("a", entries(100), at=THEN - 500)
UNWANTED = {"is_wanted": False}


def shown(jobs, *readings):
    """The path of each run below the PATH, or of its row, with the id of its Slurm job."""
    groups = sound(Grouper().group(readings, jobs)).groups
    return {
        str(run.place.path).removeprefix(f"{ROOT}/"): run.slurm and run.slurm.id for run in groups
    }


def queued(number="7", **fields):
    return slurm_job(number, "PENDING", **fields)


@pytest.mark.parametrize(
    ("listed", "has_a_row"),
    [
        (queued(), True),
        (queued(is_a_trainers=False), False),
        (queued(is_a_trainers=False, is_troubled=True, facts=HOPELESS), True),
        (queued(**UNWANTED), False),
        (queued(is_near=True, **UNWANTED), True),
        (queued(is_near=True, new_folders=(Path("/elsewhere"),), **UNWANTED), False),
        (queued(is_near=True, facts=HOPELESS, **UNWANTED), False),
        (slurm_job(state="TIMEOUT"), True),
        (slurm_job(state="TIMEOUT", is_near=True, **UNWANTED), False),
        (slurm_job(state="TIMEOUT", facts={"is_past": True}), False),
        (slurm_job(state="CANCELLED", facts={"is_own_cancel": True}), False),
        (slurm_job(state="CANCELLED", facts={"started_at": None}), False),
        (slurm_job(state="COMPLETED"), False),
    ],
    ids=[
        *("queued", "no trainer", "hopeless", "elsewhere", "near", "near but writing elsewhere"),
        *("near and hopeless", "cut", "near and cut", "cut long ago", "cancelled by the user"),
        *("cancelled in the queue", "completed"),
    ],
)
def test_a_job_that_has_shown_nothing_has_a_row_if_it_will_train_or_was_kept_from_it(
    listed, has_a_row
):
    assert shown([listed]) == ({"/slurm/7": "7"} if has_a_row else {})


def given(reading):
    return replace(reading, place=Place(reading.place.path, reading.place.path))


@pytest.mark.parametrize(
    ("reading", "changes", "has_a_row"),
    [
        (given(folder("a")), {}, True),
        (given(folder("a/deep")), {}, True),
        (given(folder("a")), {"is_near": False}, False),
        (given(folder("a")), {"is_troubled": False}, False),
        (given(folder("a")), {"working_folder": ROOT / "b"}, False),
        (given(OLD), {}, False),
        (given(log(recording(entries(10)))), {}, False),
        (folder("a"), {}, False),
    ],
    ids=[
        *("a project", "further down", "not near", "no trouble", "another", "one run"),
        *("one file", "no PATH"),
    ],
)
def test_a_troubled_job_is_shown_beside_the_runs_of_its_project(reading, changes, has_a_row):
    facts = {"is_near": True, "is_troubled": True, "working_folder": ROOT} | changes
    rows = shown([queued(facts=HOPELESS, **UNWANTED | facts)], folder("other"), reading)
    assert ("/slurm/7" in rows) is has_a_row


def waiting(number, submitted, reason="Dependency", **fields):
    return queued(number, facts={"submitted_at": THEN + submitted, "reason": reason}, **fields)


@pytest.mark.parametrize(("readings", "path"), [([OLD], ROOT / "a"), ([], Path("/slurm/1"))])
def test_the_next_job_of_a_chain_is_shown_and_the_later_ones_are_counted(readings, path):
    chain = [waiting(str(number), number, **IN_A) for number in (3, 1, 2)]
    (run,) = Grouper().group(readings, chain).groups
    assert (run.place.path, run.slurm.id, run.slurm.jobs_after) == (path, "1", 2)


@pytest.mark.parametrize(
    ("jobs", "readings", "expected"),
    [
        ([waiting("1", 1), waiting("2", 2)], [], {"/slurm/1": "1", "/slurm/2": "2"}),
        (
            [waiting("1", 1, **IN_A), waiting("2", 2, "Priority", **IN_A)],
            [OLD],
            {"a": "1", "/slurm/2": "2"},
        ),
        ([queued(facts=HOPELESS, **IN_A)], [OLD], {"a": None, "/slurm/7": "7"}),
        (
            [queued(facts=HOPELESS, **IN_A), waiting("2", 2, **IN_A)],
            [],
            {"/slurm/7": "7", "/slurm/2": "2"},
        ),
        (
            [waiting("1", 1, **IN_A)],
            [OLD, EARLIER_JOB, job(9, states="a")],
            {"a": None, "/slurm/1": "1"},
        ),
        ([slurm_job(state="TIMEOUT", **IN_A), waiting("2", 2, **IN_A)], [OLD], {"a": "2"}),
    ],
    ids=[
        *("no folders", "no chain", "it can never start", "after one that never can"),
        *("a process trains there", "after one that has ended"),
    ],
)
def test_a_run_takes_only_the_job_that_will_carry_it_on(jobs, readings, expected):
    assert shown(jobs, *readings) == expected


def later_job(seconds_after):
    return started(job(9, entries(10), states="a", ended_at=THEN + 900), seconds_after)


@pytest.mark.parametrize(
    ("readings", "slurm_id"),
    [
        ([folder("a", entries(100), at=THEN + 260)], "7"),
        ([folder("a", entries(100), at=THEN + 261)], None),
        ([OLD, later_job(199)], "7"),
        ([OLD, EARLIER_JOB, later_job(201)], None),
    ],
    ids=["saved at its end", "saved since", "a job before its end", "a job since"],
)
def test_a_job_that_has_ended_is_no_news_of_a_run_that_has_gone_on(readings, slurm_id):
    assert shown([slurm_job(state="TIMEOUT", **IN_A)], *readings)["a"] == slurm_id


def test_a_run_has_the_slurm_job_of_its_latest_training():
    first = slurm_job("1", "TIMEOUT", is_troubled=True, **IN_A)
    second = slurm_job("2", started_at=THEN + 300, **IN_A)
    assert shown([first, second], OLD) == {"a": "2"}


def test_a_recording_gives_a_job_its_run():
    ranks = (Rank(slurm_id="7", heard_at=THEN),)
    recorded = log(recording((), "a/_tsmon/rank0.jsonl", kind=RECORDER, ranks=ranks))
    assert shown([slurm_job()], folder("a"), recorded) == {"a": "7"}


def test_a_job_with_no_folder_is_known_by_its_log_if_a_path_leads_to_that():
    console, listed = log(recording(entries(20))), slurm_job(logs=LOGS)
    (run,) = Grouper().group([console], [listed]).groups
    assert (run.place, run.kind, run.slurm) == (console.place, "files", listed.slurm)
    by_the_job = replace(console, place=Place.of_job_log(*LOGS))
    assert shown([listed], by_the_job) == {"/slurm/7": "7"}


def test_only_the_current_training_of_a_job_has_slurms_word():
    console = log(recording(complete(0)), recording(entries(20, seed=1)))
    assert shown([slurm_job(logs=LOGS)], console) == {"train.log": None, "/slurm/7/2": "7"}


def test_a_later_training_does_not_take_the_name_of_the_log():
    console = log(recording(complete(0)), recording(entries(20, seed=1)))
    saved = folder("a", entries(100))
    assert shown([slurm_job(logs=LOGS)], saved, console) == {"a": None, "/slurm/7/2": "7"}


def test_a_log_that_names_an_earlier_run_does_not_name_the_job_too():
    console = log(recording(entries(50, seed=1)), recording(entries(20)))
    assert shown([slurm_job(logs=LOGS)], console) == {"train.log": None, "/slurm/7": "7"}


def test_the_rows_of_jobs_are_sorted_among_the_runs_by_name():
    assert list(shown([queued()], OLD, folder("z", entries(10)))) == ["a", "/slurm/7", "z"]


def test_a_link_is_remembered_until_the_next_update():
    grouper, saved = Grouper(), folder("a", entries(100))
    links = grouper.group([saved, job(1, entries(100))]).links
    assert links == {job(1).job.id: (ROOT / "a", False)}
    twins = [saved, job(1, entries(100)), job(2, entries(100))]
    assert (grouper.group(twins).links, Grouper().group(twins).links) == (links, {})
