"""Runs with one script and one seed have the same losses."""

import os

import pytest

from tests.support.builders import THEN, entries, read_all, save, write_console
from tests.support.following import following
from tsmon.runs.grouping import logs as matching


def log(folder, name, history, at, speed="1.00"):
    """Written until `at`, at a second a step."""
    written = write_console(folder / "draft", history).folder / "train.log"
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_bytes(written.read_bytes().replace(b"1.00it/s", f"{speed}it/s".encode()))
    written.unlink()
    os.utime(path, (at, at))


def found(folder, now):
    reports = read_all(folder, now=now).items()
    return {name: (r.run.step, *(flag.rule for flag in r.flags)) for name, r in reports}


@pytest.mark.parametrize("a_has_a_log", [True, False])
@pytest.mark.parametrize("step", [10, 50, 190])
def test_a_twin_that_starts_later_is_a_run_of_its_own(tmp_path, a_has_a_log, step):
    for saved in (100, 200):
        save(tmp_path / "a", entries(saved), at=THEN + saved)
    if a_has_a_log:
        log(tmp_path, "slurm-1.out", entries(250), THEN + 250)
    log(tmp_path, "slurm-2.out", entries(step), THEN + 250, speed="1.01")
    expected = {"a": (250 if a_has_a_log else 200,), "slurm-2.out": (step,)}
    assert found(tmp_path, THEN + 251) == expected


def test_a_twin_that_has_passed_the_last_save_does_not_take_a_run_that_has_its_log(tmp_path):
    save(tmp_path / "a", entries(100), at=THEN + 100)
    log(tmp_path, "slurm-1.out", entries(180), THEN + 180)
    log(tmp_path, "slurm-2.out", entries(110), THEN + 180, speed="1.01")
    assert found(tmp_path, THEN + 181) == {"a": (180,), "slurm-2.out": (110,)}


def test_twins_that_have_saved_each_get_the_log_that_fits_in_time(tmp_path):
    for name, began, step in (("z", 0, 180), ("a", 40, 140), ("m", 60, 120)):
        save(tmp_path / name, entries(100), at=THEN + began + 100)
        log(tmp_path, f"{step}.out", entries(step), THEN + 180, speed=f"1.{began:02}")
    assert found(tmp_path, THEN + 181) == {"z": (180,), "a": (140,), "m": (120,)}


def test_an_earlier_attempt_stays_with_its_run_however_short(tmp_path):
    save(tmp_path / "a", entries(200), at=THEN + 900)
    log(tmp_path, "slurm-1.out", entries(10), THEN + 10)
    assert list(found(tmp_path, THEN + 901)) == ["a"]


@pytest.mark.parametrize("last", [10, 20])
@pytest.mark.parametrize("saved", [None, 20, 200])
def test_a_short_log_in_a_folder_of_its_own_is_no_other_folders(tmp_path, last, saved):
    if saved:
        save(tmp_path / "a", entries(saved), at=THEN)
    log(tmp_path, "a/train.log", entries(saved or 200), THEN)
    log(tmp_path, "b/train.log", entries(last), THEN)
    assert found(tmp_path, THEN + 1) == {"a": (saved or 200,), "b": (last,)}


def test_the_rate_tells_the_runs_of_a_sweep_apart_before_their_losses_do(tmp_path):
    save(tmp_path / "a", entries(30), at=THEN)
    log(tmp_path, "slurm-2.out", entries(50, learning_rate=lambda _, rate: 2 * rate), THEN + 20)
    assert found(tmp_path, THEN + 21) == {"a": (30,), "slurm-2.out": (50,)}


def test_no_alert_while_a_twin_starts(tmp_path):
    save(tmp_path / "a", entries(200))
    with following(tmp_path) as follower:
        save(tmp_path / "a", entries(300))
        follower.until_run("a", lambda report: report.run.step == 300)
        write_console(tmp_path, entries(50))
        follower.until_run("train.log", lambda report: report.run.step == 50)
        assert (follower.reports["a"].run.step, follower.alerts) == (300, [])


@pytest.mark.parametrize("kind", ["fresh", "no bar", "resumed", "just resumed"])
def test_many_logs_find_their_runs_with_a_few_comparisons_each(tmp_path, monkeypatch, kind):
    count, compared = 30, []
    for seed in range(count):
        history = entries(300, seed=seed, learning_rate=lambda _, rate, n=seed: rate / 1.5**n)
        history[0]["loss"] = 3.0
        save(tmp_path / f"r{seed}", history[:20], at=THEN + 200)
        first = {"resumed": 10, "just resumed": 20}.get(kind, 0)
        log(tmp_path, f"{seed}.out", history[first:], THEN + 300)
        if kind == "no bar":
            lines = (tmp_path / f"{seed}.out").read_text().splitlines()
            (tmp_path / f"{seed}.out").write_text("".join(f"{x}\n" for x in lines if "{" in x))
    agree = matching.agree
    monkeypatch.setattr(matching, "agree", lambda *pair: compared.append(1) or agree(*pair))
    assert [report.run.step for report in read_all(tmp_path).values()] == [300] * count
    assert len(compared) < 5 * count
