"""The bounds of the folder of recent runs."""

import os
import time
from pathlib import Path

import pytest

from tests.support.builders import wait_for
from tsmon.recorder import recent
from tsmon.recorder.rank_files import RankFiles

HOUR, DAY = 3600, 86_400


def shelf_with(**ages):
    shelf = recent.shelf_path(recent.RECORDINGS)
    recent.make_shelf(shelf)
    for name, age in ages.items():
        with open(os.path.join(shelf, name), "w") as file:
            file.write("0123456789")
        os.utime(file.name, (time.time() - age,) * 2)
    return shelf


@pytest.mark.parametrize(
    ("bounds", "kept"),
    [
        ({}, ["live", "other_live", "today", "old"]),
        ({"MOST_FILES": 3}, ["live", "other_live", "today"]),
        ({"MOST_BYTES": 40}, ["live", "other_live", "today", "old"]),
        ({"MOST_BYTES": 39}, ["live", "other_live", "today"]),
        ({"MOST_BYTES": 1}, ["live", "other_live"]),
    ],
)
def test_the_oldest_files_go_first_and_never_a_live_one(monkeypatch, bounds, kept):
    shelf = shelf_with(live=0, other_live=HOUR - 60, today=HOUR + 60, old=29 * DAY, gone=31 * DAY)
    for name, value in bounds.items():
        monkeypatch.setattr(recent, name, value)
    assert [os.path.basename(file.path) for file in recent.prune(shelf, time.time())] == kept
    assert sorted(os.listdir(shelf)) == sorted(kept)


def test_a_job_prunes_and_closes_the_folder_though_no_tsmon_runs(tmp_path):
    shelf = shelf_with(gone=31 * DAY)
    os.chmod(os.path.dirname(shelf), 0o755)
    files = RankFiles(str(tmp_path), 0, None, is_trial=False)
    files.start()
    files.close()
    wait_for(lambda: [name[:7] for name in os.listdir(shelf)] == ["_tsmon-"])
    assert os.stat(os.path.dirname(shelf)).st_mode & 0o777 == 0o700


def test_an_old_draft_is_deleted_and_a_link_is_judged_by_itself(tmp_path):
    shelf = shelf_with()
    draft, link = os.path.join(shelf, "draft"), os.path.join(shelf, "link")
    os.makedirs(os.path.join(draft, "part"))
    os.symlink(tmp_path, link)
    os.utime(draft, (0, 0))
    os.utime(link, (0, 0), follow_symlinks=False)
    assert (recent.prune(shelf, time.time()), os.listdir(shelf)) == ([], [])
    assert tmp_path.exists()


@pytest.mark.parametrize(
    ("state", "folder"),
    [("/state", "/state"), ("state", "/home/me/.local/state"), ("", "/home/me/.local/state")],
)
def test_a_shelf_is_in_the_state_folder_unless_that_is_relative(monkeypatch, state, folder):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("XDG_STATE_HOME", state)
    assert recent.shelf_path(recent.JOBS) == f"{folder}/tsmon/recent/jobs"


def test_a_user_without_a_home_has_no_state_folder(monkeypatch):
    monkeypatch.setenv("HOME", "nowhere")
    monkeypatch.delenv("XDG_STATE_HOME")
    with pytest.raises(OSError, match="no home folder"):
        recent.state_folder()


def test_each_folder_that_is_made_for_a_shelf_is_private():
    shelf = Path(shelf_with())
    assert [path.stat().st_mode & 0o777 for path in (shelf, *shelf.parents[:2])] == [0o700] * 3
