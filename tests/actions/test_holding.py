"""A checkpoint's files are held so that they outlast its deletion."""

import os
import shutil
from pathlib import Path

import pytest

from tsmon.actions.errors import NotDoneError
from tsmon.actions.holding import holding
from tsmon.actions.scratch import clear_abandoned, scratch_folder
from tsmon.model.checkpoint import Checkpoint


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "checkpoint-1"
    (folder / "shards").mkdir(parents=True)
    (folder / "state").write_text("12")
    (folder / "shards" / "first").write_text("345")
    return Checkpoint(folder, 1, 0, size=5)


@pytest.mark.parametrize(("home", "names_of_a_file"), [(".", 1), ("missing", 0)])
def test_files_are_held_by_hard_links_or_else_open_and_then_let_go(
    tmp_path, checkpoint, home, names_of_a_file
):
    os.mkfifo(checkpoint.path / "pipe")
    with holding(checkpoint, tmp_path / home) as held:
        shutil.rmtree(checkpoint.path)
        contents = {str(file.name): file.source.read_text() for file in held.files}
        assert contents == {"state": "12", "shards/first": "345"}
        assert [file.source.stat().st_nlink for file in held.files] == [names_of_a_file] * 2
        assert (list(held.folders), held.size) == ([Path(), Path("shards")], 5)
    assert [file.source.exists() for file in held.files] == [False, False]


def test_a_link_is_held_as_a_link_and_its_target_does_not_count(tmp_path, checkpoint):
    targets = {"shards/inside": checkpoint.path / "state", "beside": tmp_path / "base"}
    targets["far"] = tmp_path.parent / "checkpoint-2"
    for name, target in targets.items():
        (checkpoint.path / name).symlink_to(target)
    with holding(checkpoint._replace(size=900), tmp_path) as held:
        links = {str(name): target for name, target in held.links.items()}
    assert links == targets | {"shards/inside": Path("../state")}


def test_a_checkpoint_that_is_gone_is_refused(tmp_path):
    with pytest.raises(NotDoneError, match="being deleted"):
        holding(Checkpoint(tmp_path / "checkpoint-1", 1, 0), tmp_path).__enter__()


def test_a_checkpoint_that_loses_a_file_while_it_is_listed_is_refused(
    tmp_path, checkpoint, monkeypatch
):
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: [*listdir(path), "vanished"])
    with pytest.raises(NotDoneError, match="being deleted"):
        holding(checkpoint._replace(size=0), tmp_path).__enter__()


def test_a_folder_in_use_and_one_that_is_not_tsmons_are_never_cleared(tmp_path):
    (foreign := tmp_path / ".tsmon-keep-notes").mkdir()
    os.utime(foreign, (1, 1))
    with scratch_folder(tmp_path) as scratch:
        assert scratch.name.startswith(f".tsmon-keep-{os.getpid()}@{os.uname().nodename}@")
        clear_abandoned(tmp_path)
        assert set(tmp_path.iterdir()) == {foreign, scratch}
