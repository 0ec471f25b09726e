"""Which logs and folders are read for a job."""

from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.watches import watch_of
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Place
from tsmon.sources.jobs.leads import leads_of, writes_in_a_path

WATCHED, ELSEWHERE = Path("/outputs"), Path("/scratch")
WAITING = SlurmJob("7", "7", "sft", "PENDING", THEN)


def places(context, **facts):
    return [place for _, place in leads_of(Job("train.py", THEN, **facts), context)]


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"output_dir": WATCHED / "a"}, True),
        ({"output_dir": ELSEWHERE, "working_folder": WATCHED}, False),
        ({"output_dir": ELSEWHERE, "logs": (WATCHED / "a.log",)}, True),
        ({"working_folder": WATCHED}, True),
        ({"working_folder": ELSEWHERE, "new_folders": (WATCHED / "a",)}, True),
        ({"working_folder": WATCHED.parent}, False),
        ({}, False),
    ],
)
def test_a_job_concerns_a_path_by_its_log_or_a_folder_that_it_may_write_to(facts, expected):
    assert writes_in_a_path(Job("train.py", THEN, **facts), watch_of(WATCHED)) is expected


def test_a_log_is_placed_below_the_outermost_path_that_holds_it():
    inside, outside = WATCHED / "sweep" / "a.log", ELSEWHERE / "b.log"
    assert places(watch_of(WATCHED, WATCHED / "sweep"), logs=(inside, outside)) == [
        Place(inside, WATCHED, ("sweep", "a.log")),
        Place(outside, outside, ("b.log",), via_job=True),
    ]


@pytest.mark.parametrize(
    ("facts", "folders"),
    [
        ({"output_dir": ELSEWHERE, "new_folders": (ELSEWHERE / "a",)}, [ELSEWHERE]),
        ({"new_folders": (WATCHED / "a", ELSEWHERE / "a")}, [ELSEWHERE / "a"]),
        ({"output_dir": ELSEWHERE, "is_wanted": False}, []),
        ({"output_dir": ELSEWHERE, "is_a_trainers": False}, []),
        ({"output_dir": ELSEWHERE, "slurm": WAITING}, []),
    ],
)
def test_mine_adds_the_folders_of_a_training_that_no_path_holds(facts, folders):
    assert places(watch_of(WATCHED, mine=True), **facts) == [Place(path, path) for path in folders]
    assert places(watch_of(WATCHED), **facts) == []


def test_mine_adds_the_folder_of_a_slurm_job_that_has_started():
    running = SlurmJob("7", "7", "sft", "RUNNING", THEN, started_at=THEN)
    found = places(watch_of(mine=True), output_dir=ELSEWHERE, slurm=running)
    assert found == [Place(ELSEWHERE, ELSEWHERE)]


def test_each_path_below_a_jobs_folder_is_searched_for_its_new_folders():
    watch = watch_of(Path("/project/a"), Path("/project/b"), Path("/other"))
    assert watch.roots_below(Path("/project")) == [Path("/project/a"), Path("/project/b")]
