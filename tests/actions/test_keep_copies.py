"""The name, room, times and permissions of a kept copy."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.builders import THEN
from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import keep, rescue
from tsmon.model.checkpoint import Checkpoint

FILES = {"model.bin": "1234567", "shards/first": "890"}


def saved_in(run):
    folder = run / "checkpoint-5"
    (folder / "shards").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
        os.utime(folder / name, (THEN, THEN))
    return Checkpoint(folder, 5, THEN)


@pytest.fixture
def checkpoint(tmp_path):
    return saved_in(tmp_path / "run")


def kept(checkpoint, to=None, on_progress=lambda *_: None, *, is_live=False):
    return keep(checkpoint.path.parent, checkpoint, to, on_progress, is_live=is_live)


def texts_in(copy):
    return {name: (copy / name).read_text() for name in FILES}


def set_room(monkeypatch, free, total=1000):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=free))


def test_progress_is_told_in_bytes_and_an_equal_copy_needs_none(checkpoint):
    progress = []
    copies = [kept(checkpoint, None, lambda *told: progress.append(told)) for _ in range(2)]
    assert progress == [(7, 10), (10, 10)]
    assert copies == [checkpoint.path.parent / "_tsmon" / "kept-5"] * 2
    assert (copies[0] / "model.bin").stat().st_mtime == THEN


@pytest.mark.parametrize(
    ("text", "written_at", "name"),
    [
        ("1234567", THEN + 0.5, "kept-5"),
        ("7654321", THEN + 1, "kept-5-2"),
        ("12", THEN, "kept-5-2"),
    ],
    ids=["within the second", "another time", "another size"],
)
def test_a_save_at_the_same_step_is_told_by_its_sizes_and_times(checkpoint, text, written_at, name):
    kept(checkpoint)
    (checkpoint.path / "model.bin").write_text(text)
    os.utime(checkpoint.path / "model.bin", (written_at, written_at))
    assert kept(checkpoint).name == name


def test_a_copy_that_lacks_a_file_is_not_taken_for_a_whole_one(checkpoint):
    (kept(checkpoint) / "model.bin").unlink()
    assert kept(checkpoint).name == "kept-5-2"


@pytest.mark.parametrize(("text", "written_at"), [("7654321", THEN + 0.5), ("12", THEN)])
def test_a_file_that_is_written_during_the_copy_spoils_it(checkpoint, text, written_at):
    def overwrite(*_):
        (checkpoint.path / "model.bin").write_text(text)
        os.utime(checkpoint.path / "model.bin", (written_at, written_at))

    with pytest.raises(NotDoneError, match=r"model\.bin: it was overwritten"):
        kept(checkpoint, None, overwrite)


def test_no_copy_has_a_name_that_rotation_would_take(tmp_path):
    assert kept(saved_in(tmp_path / "checkpoint"), tmp_path).name == "_checkpoint-kept-5"


def test_each_copy_elsewhere_has_one_link_in_its_run(tmp_path, checkpoint):
    run = checkpoint.path.parent
    copies = [kept(checkpoint, folder) for folder in (run / "safe", run / "safe", tmp_path)]
    links = {link.name: link.readlink() for link in (run / "_tsmon").iterdir()}
    assert links == {"kept-5": copies[0], "kept-5-2": tmp_path / "run-kept-5"}


def test_a_disk_that_reports_no_size_is_tried(checkpoint, monkeypatch):
    set_room(monkeypatch, free=0, total=0)
    assert texts_in(kept(checkpoint)) == FILES


@pytest.mark.parametrize(("is_live", "free"), [(False, 9), (True, 19)])
def test_the_next_save_is_blamed_for_a_lack_of_room_only_in_a_live_run(
    checkpoint, monkeypatch, is_live, free
):
    set_room(monkeypatch, free)
    with pytest.raises(NotDoneError, match=f"only {free} B is free") as refusal:
        kept(checkpoint, is_live=is_live)
    assert ("next save" in str(refusal.value)) == is_live
    set_room(monkeypatch, free + 1)
    assert texts_in(kept(checkpoint, is_live=is_live)) == FILES


@pytest.mark.parametrize(
    ("mode_of_run", "to", "mode"),
    [(0o755, "far", 0o755), (0o750, "far", 0o750), (0o700, "far", 0o700), (0o700, "run/in", 0o755)],
)
def test_a_copy_admits_those_who_could_reach_the_original(
    tmp_path, checkpoint, mode_of_run, to, mode
):
    checkpoint.path.chmod(0o755)
    checkpoint.path.parent.chmod(mode_of_run)
    assert kept(checkpoint, tmp_path / to).stat().st_mode & 0o777 == mode


def test_a_read_only_folder_is_copied_as_one_that_its_owner_can_delete(checkpoint):
    (checkpoint.path / "shards").chmod(0o550)
    assert (kept(checkpoint) / "shards").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(("free", "is_shared"), [(19, True), (20, False)])
def test_a_rescue_shares_the_files_unless_the_next_save_fits_too(
    checkpoint, monkeypatch, free, is_shared
):
    home = checkpoint.path.parent / "_tsmon"
    (abandoned := home / ".tsmon-keep-1@far@abc").mkdir(parents=True)
    os.utime(abandoned, (THEN, THEN))
    set_room(monkeypatch, free)
    copy, obstacle = rescue(home.parent, checkpoint)
    assert (list(home.iterdir()), copy, texts_in(copy)) == ([copy], home / "kept-5", FILES)
    assert [(copy / name).samefile(checkpoint.path / name) for name in FILES] == [is_shared] * 2
    assert ("is free" in obstacle) if is_shared else obstacle is None


def test_a_rescue_with_no_hard_links_leaves_room_for_the_next_save(checkpoint, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    set_room(monkeypatch, 19)
    with pytest.raises(NotDoneError, match="next save"):
        rescue(checkpoint.path.parent, checkpoint)


def test_a_copy_that_cannot_be_named_is_an_error(checkpoint, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(PermissionError):
        kept(checkpoint)


def test_a_second_rescue_leaves_a_finished_copy_as_it_is(checkpoint):
    run = checkpoint.path.parent
    inodes = [(rescue(run, checkpoint)[0] / "model.bin").stat().st_ino for _ in range(2)]
    assert inodes[0] == inodes[1]


@pytest.mark.parametrize("rescues", [False, True])
def test_tsmons_folder_is_as_private_as_the_run(checkpoint, rescues):
    run = checkpoint.path.parent
    run.chmod(0o710)
    copy = rescue(run, checkpoint)[0] if rescues else kept(checkpoint)
    assert copy.parent.stat().st_mode & 0o777 == 0o710


def test_a_private_folder_far_above_the_run_makes_a_copy_elsewhere_private(tmp_path):
    checkpoint = saved_in(tmp_path / "home" / "run")
    (tmp_path / "home").chmod(0o700)
    (checkpoint.path / "model.bin").chmod(0o640)
    copy = kept(checkpoint, tmp_path / "shared")
    assert [path.stat().st_mode & 0o777 for path in (copy, copy / "model.bin")] == [0o700, 0o640]


@pytest.mark.parametrize(("hours", "is_left"), [(23, True), (25, False)])
def test_another_hosts_unfinished_copies_are_cleared_after_a_day(
    tmp_path, checkpoint, hours, is_left
):
    parents = checkpoint.path.parent / "_tsmon", tmp_path / "safe"
    drafts = [parent / ".tsmon-keep-9999999@far@abc" for parent in parents]
    for draft in drafts:
        draft.mkdir(parents=True)
        os.utime(draft, (1, time.time() - 3600 * hours))
    kept(checkpoint, parents[1])
    assert [draft.exists() for draft in drafts] == [is_left] * 2
