"""Where each rank's recording goes, and what its first line says."""

import os
import re
import sys
import time
from pathlib import Path

import pytest

from tests.support.recorded_trainer import journals_in_memory
from tsmon.recorder import recent
from tsmon.recorder.rank_files import RankFiles


@pytest.fixture
def journals(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    return journals_in_memory(monkeypatch)


def start(rank, mode, *, is_trial=False):
    files = RankFiles("out", rank, mode, is_trial=is_trial)
    files.start(ranks=4)
    files.close()
    return files


def writer(rank, *, is_trial):
    process = {"host": os.uname().nodename, "pid": os.getpid()}
    return {"version": 1, **process, "rank": rank, "trial": is_trial}


def linked_folders():
    os.symlink("disk", "out")
    return {"output_dir": os.path.abspath("out"), "real_output_dir": os.path.realpath("disk")}


def shelf():
    return Path(recent.shelf_path(recent.RECORDINGS))


def test_an_enabled_job_writes_one_file_on_the_shelf_that_names_its_folder(journals):
    folders = linked_folders()
    start(2, None, is_trial=True)
    (journal,) = journals
    name = re.fullmatch(rf"_tsmon-(\d+)-{os.getpid()}-rank2\.jsonl", Path(journal.path).name)
    assert int(name[1]) / 1000 == pytest.approx(time.time(), abs=600)
    assert (Path(journal.path).parent, journal.actions) == (shelf(), ())
    first_line = {"type": "start", **writer(2, is_trial=True), "ranks": 4, "slurm_job": None}
    assert journal.records == [first_line | folders]


def test_a_job_that_was_asked_to_writes_in_its_folder_and_leaves_a_pointer(journals):
    folders = linked_folders()
    start(0, "record")
    journal, pointer = journals
    assert Path(journal.path).parent == Path("out/_tsmon").absolute()
    assert Path(pointer.path) == shelf() / Path(journal.path).with_suffix(".pointer").name
    first_line = {"type": "start", **writer(0, is_trial=False), "ranks": 4, "slurm_job": None}
    assert journal.records == [first_line]
    assert pointer.records == [{"type": "pointer", **writer(0, is_trial=False), **folders}]


@pytest.mark.parametrize(
    ("rank", "mode", "actions"),
    [(0, "control", [("save", "stop"), ()]), (0, "record", [(), ()]), (1, "control", [()])],
)
def test_only_the_first_rank_has_a_pointer_and_takes_requests(journals, rank, mode, actions):
    start(rank, mode)
    assert [journal.actions for journal in journals] == actions


def test_the_pointer_is_repeated_every_half_hour(journals, monkeypatch):
    now = 5
    monkeypatch.setattr(time, "monotonic", lambda: now)
    files, lines = start(0, "record"), []
    for now in (1800, 1810, 3600, 3620):  # noqa: B007
        files.keep_pointer_fresh()
        lines.append(len(journals[1].queued))
    assert lines == [1, 2, 2, 3]


@pytest.mark.parametrize(
    ("terminals", "is_notebook", "job"),
    [((), False, "81"), ((), True, None), *(((stream,), False, None) for stream in range(3))],
    ids=["a batch job", "a notebook", "stdin", "stdout", "stderr"],
)
def test_a_persons_slurm_session_is_not_the_job(journals, monkeypatch, terminals, is_notebook, job):
    monkeypatch.setenv("SLURM_JOB_ID", "81")
    monkeypatch.setattr(os, "isatty", terminals.__contains__)
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    if not is_notebook:
        monkeypatch.delitem(sys.modules, "ipykernel")
    assert start(0, None).journal.records[0]["slurm_job"] == job


def test_a_missing_output_folder_is_made_and_gives_the_files_their_mode(journals):
    journal = start(1, "record").journal
    journal.make_folder("out/_tsmon")
    os.chmod("out", 0o750)
    assert (journal.make_folder("out/_tsmon"), os.listdir("out")) == (0o640, ["_tsmon"])


@pytest.mark.parametrize(("rank", "left"), [(0, ["current"]), (1, ["current", "expired"])])
def test_only_the_first_rank_prunes_the_shelf(journals, rank, left):
    shelf().mkdir(parents=True)
    (shelf() / "current").touch()
    (shelf() / "expired").touch()
    os.utime(shelf() / "expired", (0, 0))
    assert start(rank, None).journal.make_folder(str(shelf())) == 0o600
    assert sorted(os.listdir(shelf())) == left
