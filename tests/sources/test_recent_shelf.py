"""Which files among the recent runs a watch follows, and to which folders they lead."""

import json
import time
from pathlib import Path

import pytest

from tests.support.watches import dated, made, watch_of, written
from tsmon.model.reading import Place
from tsmon.sources.logs import LogSource
from tsmon.sources.recent import RecentSource

DAY = 86_400


@pytest.fixture
def shelf(tmp_path):
    return made(tmp_path / "shelf")


def pointer(shelf, name, folder, ago=0, real_folder=None):
    record = {"type": "pointer", "time": time.time(), "host": "node-2", "trial": False}
    record |= {"output_dir": str(folder), "real_output_dir": str(real_folder or folder)}
    return written(shelf / name, f"{json.dumps(record)}\n", time.time() - ago)


def followed(source):
    return [child.place.path.name for child in source.poll().children]


def test_a_pointer_leads_to_the_real_folder_under_the_name_that_the_path_has(shelf, tmp_path):
    real = made(tmp_path / "scratch" / "a")
    file = pointer(shelf, "1.pointer", "/project/outputs/a", real_folder=real)
    (source,) = RecentSource(shelf, watch_of(Path("/project"))).poll().children
    home, poll = Place(real, Path("/project"), ("outputs", "a")), source.poll()
    assert (poll.home, [child.place for child in poll.children]) == (home, [home])
    assert (source.key, poll.recordings, poll.problems) == ((LogSource, file), (), ())


@pytest.mark.parametrize(
    ("paths", "home"),
    [
        (["/scratch/a"], Place(Path("/scratch/a"), Path("/scratch/a"))),
        (["/other", "/scratch"], Place(Path("/scratch/a"), Path("/scratch"), ("a",))),
        ([], Place(Path("/scratch/a"), Path("/scratch/a"))),
    ],
    ids=["the real folder", "a second PATH", "no PATH"],
)
def test_a_run_that_writes_through_a_link_is_found_at_its_real_folder(shelf, paths, home):
    file = pointer(shelf, "1.pointer", "/project/link", real_folder="/scratch/a")
    (source,) = RecentSource(shelf, watch_of(*map(Path, paths), mine=not paths)).poll().children
    assert source.place == home.child(file.name, file)


def test_a_folder_is_placed_below_the_outermost_path(shelf):
    pointer(shelf, "1.pointer", "/a/b/c/d/e/f/run")
    watch = watch_of(*Path("/a/b/c/d/e/f/run").parents[:-1])
    (source,) = RecentSource(shelf, watch).poll().children
    assert source.place.root == Path("/a")


def test_a_recent_run_brings_its_earlier_attempts_along(shelf):
    pointer(shelf, "new.pointer", "/link", ago=DAY, real_folder="/runs/a")
    pointer(shelf, "old.pointer", "/old-link", ago=9 * DAY, real_folder="/runs/a")
    pointer(shelf, "other.pointer", "/runs/b", ago=3 * DAY)
    assert followed(RecentSource(shelf, watch_of(mine=True))) == ["new.pointer", "old.pointer"]


def test_other_files_and_one_that_is_still_empty_are_no_problem(shelf):
    written(shelf / "notes.txt", "x", time.time())
    written(shelf / "_tsmon-1.jsonl", "", time.time())
    damaged = written(shelf / "_tsmon-2.jsonl", "x", time.time())
    poll = RecentSource(shelf, watch_of(mine=True)).poll()
    assert (poll.children, [problem.path for problem in poll.problems]) == ((), [damaged])


def test_a_path_that_comes_late_brings_its_runs(shelf):
    pointer(shelf, "1.pointer", "/runs/a")
    source = RecentSource(dated(shelf, time.time() - 99), watch_of())
    assert followed(source) == []
    source.context.roots.add(Path("/runs"))
    assert followed(source) == ["1.pointer"]


@pytest.mark.parametrize(("age", "is_begun"), [(0, False), (9, True)], ids=["file", "first line"])
def test_what_does_not_change_the_shelfs_time_is_still_seen(shelf, monkeypatch, age, is_begun):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    pointer(shelf, "1.pointer", "/runs/a", ago=5)
    if is_begun:
        written(shelf / "2.pointer", "", now)
    source = RecentSource(dated(shelf, now - age), watch_of(mine=True))
    stamp, stat = source.context.store.stat(shelf), source.context.store.stat
    source.context.store.stat = lambda path: stamp if path == shelf else stat(path)
    (first,) = source.poll().children
    pointer(shelf, "2.pointer", "/runs/b")
    assert followed(source) == ["2.pointer", "1.pointer"]
    assert source.poll().children[1] is first


@pytest.mark.parametrize(("seconds", "is_shown"), [(2, True), (3, False)])
def test_a_folder_that_was_made_after_the_last_line_is_another(
    shelf, tmp_path, monkeypatch, seconds, is_shown
):
    began = time.time() - 500
    record = json.loads(pointer(shelf, "_tsmon-1.jsonl", tmp_path).read_text()) | {"time": began}
    written(shelf / "_tsmon-1.jsonl", f"{json.dumps(record)}\n", int(began) + 50)
    monkeypatch.setattr("tsmon.sources.recent.born_at", lambda path: int(began) + 50 + seconds)
    (source,) = RecentSource(shelf, watch_of(mine=True, now=time.time())).poll().children
    assert (bool(source.poll().recordings), source.poll().promising) == (is_shown, not is_shown)
