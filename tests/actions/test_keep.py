"""`tsmon keep`."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.builders import THEN, entries, hidden_nan, read_all, read_one, save, with_evals
from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import keep


@pytest.fixture
def run(tmp_path):
    """It is best at step 100, healthy up to 200, and ruined at 300."""
    history = with_evals(entries(300, **hidden_nan(250)), eval_loss=[1.0, 1.1, 1.2])
    for step in (100, 200, 300):
        save(tmp_path / "run", [one for one in history if one["step"] <= step], at=THEN + step)
    return tmp_path / "run"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def keep_first(run, tell=lambda done, total: None, *, is_live=False):
    return keep(run, read_one(run).run.checkpoints[0], None, tell, is_live=is_live)


@pytest.mark.parametrize(
    ("flags", "step"),
    [((), 300), (("--healthy",), 200), (("--best",), 100), (("--step", "200"), 200)],
)
def test_it_copies_the_chosen_one_and_lists_it_with_its_run(run, tsmon, flags, step):
    result = tsmon("keep", run, *flags)
    copy = run / "_tsmon" / f"kept-{step}"
    assert (result.status, result.out) == (0, f"{copy}\n")
    assert contents(copy) == contents(run / f"checkpoint-{step}")
    assert [one.path for one in read_one(run.parent).run.checkpoints if one.is_kept] == [copy]
    assert tsmon("keep", run, *flags).out == result.out
    assert os.listdir(run / "_tsmon") == [copy.name]


@pytest.mark.parametrize("watched", ["run", "."])
def test_a_copy_elsewhere_is_offered_once_rotation_has_taken_the_original(run, tsmon, watched):
    copy = tsmon("keep", run, "--healthy", "--to", run.parent / "safe").out.strip()
    assert Path(copy) == run.parent / "safe" / "run-kept-200"
    shutil.rmtree(run / "checkpoint-200")
    (report,) = read_all(run.parent / watched).values()
    assert report.findings[0].checkpoint_before.resolve() == Path(copy)


@pytest.mark.parametrize("has_links", [True, False])
def test_rotation_that_begins_meanwhile_does_no_harm(run, monkeypatch, has_links):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    original = contents(run / "checkpoint-100")
    copy = keep_first(run, lambda *_: shutil.rmtree(run / "checkpoint-100", ignore_errors=True))
    assert contents(copy) == original


def test_a_resume_that_saves_again_leaves_the_copy_alone_and_gets_its_own(run):
    first = keep_first(run)
    original = contents(first)
    save(run, entries(100, seed=5), at=THEN + 900)
    assert contents(first) == original
    second = keep_first(run)
    assert (second.name, contents(second)) == ("kept-100-2", contents(run / "checkpoint-100"))


def write_again(run):
    (run / "checkpoint-100" / "trainer_state.json").write_text("{}")


def press_ctrl_c(run):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("mishap", "error"), [(write_again, NotDoneError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_a_copy_that_goes_wrong_leaves_nothing(run, mishap, error):
    def tell(done, total):
        assert not list(run.glob("_tsmon/kept*"))
        mishap(run)

    with pytest.raises(error):
        keep_first(run, tell)
    assert os.listdir(run / "_tsmon") == []


def test_a_checkpoint_that_rotation_has_begun_on_is_not_copied(run):
    checkpoint = read_one(run).run.checkpoints[0]
    (checkpoint.path / "trainer_state.json").unlink()
    with pytest.raises(NotDoneError, match="being deleted"):
        keep(run, checkpoint, None, print, is_live=False)


@pytest.mark.parametrize(
    ("room", "is_live", "fits"),
    [(0.9, False, False), (1.1, False, True), (1.9, True, False), (2.1, True, True)],
)
def test_room_is_checked_first_and_left_for_the_jobs_next_save(
    run, monkeypatch, room, is_live, fits
):
    size = sum(map(len, contents(run / "checkpoint-100").values()))
    disk = SimpleNamespace(total=10**12, free=int(size * room))
    checkpoint = read_one(run).run.checkpoints[0]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    if fits:
        assert keep(run, checkpoint, None, print, is_live=is_live).is_dir()
    else:
        with pytest.raises(NotDoneError, match="is free"):
            keep(run, checkpoint, None, pytest.fail, is_live=is_live)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--step", "7"], "no checkpoint at step 7; it has 100, 200, 300"),
        (["--to", "{run}/checkpoint-safe"], "can delete any checkpoint-"),
        (["--to", "{run}/checkpoint-100/trainer_state.json/x"], "can delete any checkpoint-"),
        (["--to", f"{os.devnull}/x"], "Not a directory"),
    ],
)
def test_what_cannot_be_done_is_said(run, tsmon, flags, said):
    result = tsmon("keep", run, *(flag.format(run=run) for flag in flags))
    assert (result.status, result.out) == (1, "")
    assert said in result.err


def test_subfolders_are_copied(run):
    shard = run / "checkpoint-100" / "global_step100" / "deep" / "rank_0"
    shard.parent.mkdir(parents=True)
    shard.write_text("optimizer")
    assert contents(keep_first(run)) == contents(run / "checkpoint-100")


def test_a_new_save_with_the_same_sizes_and_times_gets_its_own_copy(run):
    first = keep_first(run)
    state = run / "checkpoint-100" / "trainer_state.json"
    state.write_text(state.read_text().replace('"max_steps": 1000', '"max_steps": 2000'))
    os.utime(state, (THEN + 100, THEN + 100))
    assert keep_first(run) == first.with_name("kept-100-2")


def test_links_stay_links_and_those_that_lead_outside_are_named(run, tsmon):
    (secret := run.parent / "token").write_text("private")
    targets = {"self": ".", "loop": "loop", "up": "..", "vocab.txt": secret}
    targets["best.safetensors"] = run / "checkpoint-300" / "model.safetensors"
    for name, target in targets.items():
        (run / "checkpoint-300" / name).symlink_to(target)
    result = tsmon("keep", run)
    copy = run / "_tsmon" / "kept-300"
    expected = [".", "loop", str(run), str(secret), "model.safetensors"]
    assert [os.readlink(copy / name) for name in targets] == expected
    assert result.err.count("is kept only as a link") == 2


def test_a_link_into_another_checkpoint_is_refused(run):
    (run / "checkpoint-100" / "base").symlink_to(run / "checkpoint-200" / "model.safetensors")
    with pytest.raises(NotDoneError, match="save_total_limit can delete too"):
        keep_first(run)


@pytest.mark.parametrize("private", [".", "checkpoint-300"])
def test_a_copy_is_no_more_open_than_the_original(run, tsmon, private):
    (run / "checkpoint-300" / "optimizer.pt").chmod(0o4600)
    (run / "checkpoint-300" / "notes").mkdir(0o700)
    (run / private).chmod(0o700)
    copy = Path(tsmon("keep", run, "--to", run.parent / "shared").out.strip())
    modes = [(copy / name).stat().st_mode & 0o7777 for name in (".", "notes", "optimizer.pt")]
    assert modes == [0o700, 0o700, 0o600]


def test_only_what_a_dead_keep_has_left_is_cleared(run):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as dead:
        pass
    here = os.uname().nodename
    owners = [f"{os.getpid()}@{here}", "7@far", f"{dead.pid}@{here}", "8@far"]
    folders = [run / "_tsmon" / f".tsmon-keep-{owner}@abc" for owner in owners]
    for folder in folders:
        (folder / "kept-200").mkdir(parents=True)
    os.utime(folders[-1], (THEN, THEN))
    copy = keep_first(run)
    assert set((run / "_tsmon").iterdir()) == {copy, *folders[:2]}


def test_two_at_once_give_one_copy(run):
    overtaking = []
    copy = keep_first(run, lambda *_: overtaking or overtaking.append(keep_first(run)))
    assert list((run / "_tsmon").iterdir()) == overtaking == [copy]


def test_copies_are_offered_when_nothing_else_is_left(run, tsmon):
    for step in (100, 200, 300):
        tsmon("keep", run, "--step", str(step))
    for checkpoint in run.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)
    for flag, step in (("--best", 100), ("--healthy", 200), ("--resumable", 300)):
        assert tsmon("checkpoints", run, flag).out == f"{run}/_tsmon/kept-{step}\n"
    assert [checkpoint.is_kept for checkpoint in read_one(run).run.checkpoints] == [True] * 3
