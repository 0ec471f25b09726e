"""Recordings that lie among the user's recent runs, and not in their runs' folders."""

import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.builders import entries, read_all, read_one, save, steps
from tests.support.following import following
from tests.support.recordings import STORED, STORED_RECENT, RankFile
from tsmon.recorder import recent
from tsmon.sources import recent as recent_source
from tsmon.storage.birth import born_at

DAY = 86_400
MINE = {"mine": True, "attach": False}  # Other jobs may be running on this machine.


def shelf():
    recent.make_shelf(folder := recent.shelf_path(recent.RECORDINGS))
    return Path(folder)


def shelved(run, last_step=30, ago=0, **start):
    """Record a start that last wrote so many seconds ago."""
    address = {"output_dir": str(run), "real_output_dir": os.path.realpath(run), "trial": False}
    file = RankFile(run, time.time() - ago - last_step, **(address | start)).train(last_step)
    file.path = file.path.rename(shelf() / f"_tsmon-{len(os.listdir(shelf()))}.jsonl")
    (run / "_tsmon").rmdir()
    return file


@pytest.fixture
def old_folders(monkeypatch):
    monkeypatch.setattr(recent_source, "born_at", lambda path: None)


def test_a_recording_joins_its_folders_checkpoints_and_no_other_path(tmp_path):
    save(tmp_path / "outputs" / "a", entries(20))
    shelved(tmp_path / "outputs" / "a")
    shelved(tmp_path / "outputs-2")
    report = read_one(tmp_path / "outputs")
    assert (report.run.name, steps(report), len(report.run.checkpoints)) == ("a", [10, 20, 30], 1)


def test_a_folder_is_found_by_either_side_of_a_link(tmp_path):
    for name in ("scratch", "project"):
        (tmp_path / name).mkdir()
    (tmp_path / "project" / "outputs").symlink_to(tmp_path / "scratch")
    shelved(tmp_path / "project" / "outputs" / "a")
    assert list(read_all(tmp_path / "project")) == ["outputs/a"]
    assert list(read_all(tmp_path / "scratch")) == ["a"]


def test_mine_adds_the_runs_of_two_days_and_a_path_those_of_any_age(tmp_path, old_folders):
    shelved(tmp_path / "yesterday", ago=1.9 * DAY)
    save(tmp_path / "yesterday", entries(20), at=time.time() - 2 * DAY)
    shelved(tmp_path / "last_week", ago=7 * DAY)
    assert list(read_all(".")) == []
    reports = read_all(".", **MINE)
    assert (list(reports), len(reports["yesterday"].run.checkpoints)) == (["yesterday"], 1)
    assert list(read_all(tmp_path)) == ["last_week", "yesterday"]


def test_a_deleted_run_is_gone_unless_its_disk_may_be_another_nodes(tmp_path):
    shelved(tmp_path / "here", host=os.uname().nodename)
    shelved(tmp_path / "there")
    shelved(tmp_path / "search" / "run-0", host=os.uname().nodename, trial=True)
    for name in ("here", "there", "search/run-0"):
        (tmp_path / name).rmdir()
    assert list(read_all(tmp_path)) == ["search/run-0"]
    assert list(read_all(".", **MINE)) == ["run-0", "there"]


def test_a_folder_that_was_made_anew_does_not_inherit_the_old_run(tmp_path):
    if born_at(tmp_path) is None:
        pytest.skip("this file system does not tell when a folder was made")
    assert abs(born_at(tmp_path) - time.time()) < 60
    shelved(tmp_path / "out", ago=60)
    assert read_all(tmp_path) == {}


@pytest.mark.parametrize("content", [b"", b'{"type": "start", "ti', b"\0" * 99, b"[]\n"])
def test_a_damaged_file_is_named_and_costs_only_its_own_run(tmp_path, tsmon, content):
    shelved(tmp_path / "sound")
    damaged = shelved(tmp_path / "damaged").path
    damaged.write_bytes(content)
    os.utime(damaged, (time.time() - 100,) * 2)
    result = tsmon("check", "--json", tmp_path)
    assert (result.status, list(result.runs)) == (0, ["sound"])
    assert f"{damaged}: its first line is damaged" in result.err


def test_a_watcher_sees_a_recording_begin_grow_and_lose_its_folder(tmp_path):
    with following(tmp_path) as follower:
        file = shelved(tmp_path / "a")
        follower.until_run("a", lambda report: report.run.step == 30)
        file.train(60).write("end", how="raised", traceback="Traceback:\nKeyError: 'x'")
        follower.until_run("a", lambda report: report.run.step == 60)
        (tmp_path / "a").rmdir()
        follower.until(lambda: not follower.reports)


def test_a_stored_pointer_of_version_1_leads_to_its_run(tmp_path, old_folders):
    shutil.copytree(STORED, run := tmp_path / "outputs" / "lora-r8")
    pointer = STORED.with_name("pointer_version_1.jsonl").read_text()
    (shelf() / "_tsmon-1-7-rank0.pointer").write_text(pointer.replace("/home/me", str(tmp_path)))
    report = read_one(".", **MINE)
    assert (report.run.path, report.run.step, report.run.problems) == (run, 47, ())


def test_stored_recordings_of_version_1_open_whole():
    shutil.copytree(
        STORED_RECENT / "recordings", shelf(), copy_function=shutil.copy, dirs_exist_ok=True
    )
    report = read_one(".", **MINE)
    assert (report.run.path, report.run.problems) == (Path("/home/me/outputs/crash"), ())
    assert (report.status.state, report.run.step, steps(report)) == ("crashed", 14, [5, 10])
