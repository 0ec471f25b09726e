"""Copies, renames, syncs and wrong clocks, under the real monitor."""

import os
import random
import shutil
import time

import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    read_all,
    read_one,
    rules,
    save,
    wait_for,
    write_console,
)
from tests.support.guarded import checking

BROKEN = entries(250, seed=1, **hidden_nan(150))
TRACEBACK = "\nTraceback (most recent call last):\n  File x\nOSError: no\n"


def failed_run(folder, at=THEN):
    for step in (100, 200):
        save(folder, BROKEN[: step // 10], at=at + step)
    write_console(folder, BROKEN).print(TRACEBACK)
    os.utime(folder / "train.log", (at + 250,) * 2)
    return folder


def copy(source, target):
    """As `cp -r` does it, with new times. The copy is moved in once it is whole."""
    staged = shutil.copytree(source, target.with_name(".staged"), copy_function=shutil.copyfile)
    for path in staged.rglob("*"):
        os.utime(path)
    staged.rename(target)


def sync(source, target, files):
    """As `rsync -a` does it: each file under a hidden name first, and with all times kept."""
    for file in files:
        goal = target / file.relative_to(source)
        goal.parent.mkdir(parents=True, exist_ok=True)
        os.rename(shutil.copy2(file, goal.with_name(".draft")), goal)
        shutil.copystat(file.parent, goal.parent)


def verdicts(reports):
    return {
        name: (report.status.state, report.run.step, sorted(rules(report)))
        for name, report in reports.items()
    }


@pytest.mark.parametrize("seed", range(4))
def test_churn_raises_no_alert_and_leaves_what_a_fresh_check_says(tmp_path, seed):
    rng = random.Random(seed)
    failed_run(tmp_path / "failed")
    for step in (900, 1000):
        save(tmp_path / "done", entries(step), at=THEN + step)
    with checking(tmp_path, "--no-attach", "--until", "finished", "--guard") as check:
        for number in range(6):
            source, target = rng.choice(sorted(tmp_path.iterdir())), tmp_path / f"run{number}"
            operation = rng.choice(["copy", "rename", "sync"])
            if operation == "sync":
                files = sorted(path for path in source.rglob("*") if path.is_file())
                for file in rng.sample(files, len(files)):
                    sync(source, target, [file])
                    time.sleep(rng.random() / 50)  # So that polls fall between the files.
            else:
                (copy if operation == "copy" else os.rename)(source, target)
            check.until_run(target.name)
        expected = verdicts(read_all(tmp_path, attach=False))
        try:
            wait_for(lambda: verdicts(check.reports) == expected, 10)
        finally:
            assert verdicts(check.reports) == expected
    assert (check.alerts, check.status) == ([], None)
    assert not list(tmp_path.glob("*/_tsmon"))


def test_a_download_does_not_end_a_gate_and_a_backup_does_not_hold_it(tmp_path):
    save(tmp_path / "live", entries(100), at=time.time() - 100)
    with checking(tmp_path, "--no-attach", "--until", "finished") as check:
        save(tmp_path / "base", entries(1000, seed=7))
        check.until_step("base", 1000)
        save(tmp_path / "live", entries(200))
        check.until_step("live", 200)
        shutil.copytree(tmp_path / "live", tmp_path / "backup")
        assert check.until_step("backup", 200).status.state == "running"
        assert check.status is None
        save(tmp_path / "live", entries(1000))
        wait_for(lambda: check.status == 0)
    assert check.alerts == ["live: finished"]


def test_a_renamed_run_keeps_its_alerts_and_its_place_in_the_gate(tmp_path):
    save(tmp_path / "old-name", BROKEN[:10], at=time.time() - 100)
    with checking(tmp_path, "--no-attach", "--until", "finished") as check:
        save(tmp_path / "old-name", BROKEN[:20])
        wait_for(lambda: check.alerts)
        (tmp_path / "old-name").rename(tmp_path / "new-name")
        wait_for(lambda: list(check.reports) == ["new-name"])
        save(tmp_path / "new-name", entries(1000, seed=1, **hidden_nan(150)))
        wait_for(lambda: check.status == 1)
    assert check.alerts == ["old-name: zero-loss", "new-name: finished"]


def test_weights_that_are_synced_after_their_state_are_seen(tmp_path):
    far, near = tmp_path / "far", tmp_path / "near"
    for step in (100, 200):
        last = save(far, entries(step), at=THEN + step)
    files = sorted(path for path in far.rglob("*") if path.is_file())
    sync(far, near, [file for file in files if file.parent != last or file.suffix == ".json"])
    with checking(near, "--no-attach") as check:
        check.until_run("near", lambda report: "incomplete-checkpoint" in rules(report))
        sync(far, near, [file for file in last.iterdir() if file.suffix != ".json"])
        check.until_run("near", lambda report: "incomplete-checkpoint" not in rules(report))


@pytest.mark.parametrize("behind", [3600, -7200])
def test_a_growing_run_is_running_by_any_clock_and_stops_by_ours(tmp_path, behind):
    ahead = [0]
    writer = write_console(tmp_path / "run", entries(100), at=time.time() - behind)
    log = tmp_path / "run" / "train.log"
    assert read_one(tmp_path).status.state == ("stopped" if behind > 0 else "unfinished")
    flags = "--no-attach", "--until", "done"
    with checking(tmp_path, *flags, clock=lambda: time.time() + ahead[0]) as check:
        writer.folder = shutil.copytree(log.parent, tmp_path / ".draft")
        writer.print_entry(entries(110)[-1], 110)
        os.utime(writer.folder / log.name, (time.time() - behind,) * 2)
        (writer.folder / log.name).replace(log)
        assert check.until_step("run", 110).status.state == "running"
        ahead[0] = 600
        wait_for(lambda: check.status is not None)
    assert check.alerts == ["run: run-stopped"]


def test_the_last_checkpoint_of_a_hub_clone_can_be_resumed(tmp_path, tsmon):
    last = save(tmp_path / "clone", entries(300)).rename(tmp_path / "clone" / "last-checkpoint")
    assert tsmon("checkpoints", last.parent, "--resumable").out == f"{last}\n"


def test_a_backup_of_a_log_does_not_take_its_runs_name(tmp_path):
    write_console(tmp_path / "backup", entries(120), at=THEN)
    write_console(tmp_path / "live", entries(140), at=THEN + 20)
    assert list(read_all(tmp_path)) == ["live"]
