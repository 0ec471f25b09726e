import os
import shutil

import pytest

from tests.support.builders import (
    THEN,
    crash_of,
    entries,
    hidden_nan,
    read_all,
    read_one,
    save,
    steps,
    write_console,
    write_state,
)
from tsmon import limits
from tsmon.formats.checkpoint import trainer_state
from tsmon.model.checkpoint import Lineage
from tsmon.model.run import Problem
from tsmon.sources.checkpoints import saves, states


def test_runs_are_named_by_their_way_from_the_root(tmp_path):
    for name in (
        "a",
        "sweep/lr[3e-4]",
        "runs/deep/er",
        ".hidden/x",
        "node_modules/x",
        "venv/lib/x",
    ):
        save(tmp_path / name, entries(50))
    (tmp_path / "venv/pyvenv.cfg").touch()
    assert set(read_all(tmp_path)) == {"a", "sweep/lr[3e-4]", "runs/deep/er"}


def test_a_path_may_be_a_run_a_checkpoint_or_a_file(tmp_path):
    first = save(tmp_path / "run", entries(50))
    save(tmp_path / "run", entries(100))
    found = [read_one(path).run for path in (tmp_path / "run", first, first / "trainer_state.json")]
    assert [(run.name, run.step) for run in found] == [
        ("run", 100),
        ("checkpoint-50", 50),
        ("checkpoint-50/trainer_state.json", 50),
    ]


def test_equal_names_get_their_root_in_front_and_overlapping_paths_count_once(tmp_path):
    for root in "xy":
        save(tmp_path / root / "run", entries(50))
    assert set(read_all(tmp_path / "x", tmp_path / "y", tmp_path / "x")) == {"x/run", "y/run"}


def test_links_are_followed_without_looping_or_doubling(tmp_path):
    save(tmp_path / "root/real", entries(50))
    save(tmp_path / "outside", entries(60))
    for name, target in {
        "latest": "real",
        "far": "../outside",
        "real/up": "..",
        "top": "..",
        "self": "self",
    }.items():
        (tmp_path / "root" / name).symlink_to(target)
    assert set(read_all(tmp_path / "root")) == {"real", "far"}


@pytest.mark.parametrize(("limit", "value"), [("FOLDER_DEPTH", 2), ("FOLDERS", 4)])
def test_a_search_that_gives_up_says_so(tsmon, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    save(tmp_path / "near", entries(50))
    save(tmp_path / "a/b/c/d/far", entries(50))
    result = tsmon("list", tmp_path, "--json")
    assert (set(result.runs), result.status) == ({"near"}, 2)
    assert "the search stopped at the limit" in result.err


def test_an_extra_folder_is_a_checkpoint_if_it_agrees_and_else_a_run(tmp_path):
    save(tmp_path / "run", entries(100))
    write_state(tmp_path / "run/final_model/trainer_state.json", entries(130))
    write_state(tmp_path / "run/other/trainer_state.json", entries(130, seed=1))
    reports = read_all(tmp_path)
    assert {name: report.run.step for name, report in reports.items()} == {
        "run": 130,
        "run/other": 130,
    }
    assert [checkpoint.path.name for checkpoint in reports["run"].run.checkpoints] == [
        "checkpoint-100",
        "final_model",
    ]


def test_of_states_that_agree_the_longest_is_current(tmp_path):
    save(tmp_path, entries(300), at=THEN)
    save(tmp_path, entries(100), at=THEN + 100)
    assert read_one(tmp_path).run.step == 300


def test_in_a_reused_folder_the_most_recent_state_is_current(tmp_path):
    save(tmp_path, entries(900, seed=1), at=THEN)
    os.utime(write_state(tmp_path / "trainer_state.json", entries(1000, seed=1)), (THEN, THEN))
    save(tmp_path, entries(100), at=THEN + 100)
    report = read_one(tmp_path, now=THEN + 101)
    assert (report.run.step, report.run.finished) == (100, False)
    assert [(f.rule, f.severity) for f in report.findings] == [("mixed-runs", "warning")]


def test_after_a_rollback_two_histories_are_never_spliced(tmp_path):
    save(tmp_path, entries(900), at=THEN)
    save(tmp_path, entries(300) + entries(400, first=310, seed=1), at=THEN + 100)
    report = read_one(tmp_path)
    assert steps(report) == list(range(10, 401, 10))
    assert [checkpoint.lineage for checkpoint in report.run.checkpoints] == [
        Lineage.OWN,
        Lineage.ABANDONED,
    ]


def test_when_a_copy_has_made_the_times_alike_the_higher_step_wins(tmp_path):
    save(tmp_path, entries(900, seed=1), at=THEN)
    save(tmp_path, entries(100), at=THEN + 1)
    assert read_one(tmp_path).run.step == 900


def test_fifty_checkpoints_cost_one_parse(tmp_path, monkeypatch):
    for step in range(20, 1001, 20):
        save(tmp_path, entries(step), at=THEN + step)
    parsed = []
    monkeypatch.setattr(
        states,
        "read_state",
        lambda file, earlier: (
            parsed.append(os.fstat(file.fileno()).st_ino) or trainer_state.read_state(file)
        ),
    )
    assert len(read_one(tmp_path).run.checkpoints) == 50
    assert parsed == [(tmp_path / "checkpoint-1000/trainer_state.json").stat().st_ino]


def test_a_cut_state_leaves_the_checkpoint_before_it(tmp_path):
    save(tmp_path, entries(100))
    os.truncate(cut := save(tmp_path, entries(200)) / "trainer_state.json", 900)
    run = read_one(tmp_path).run
    assert (run.step, run.problems) == (100, (Problem(cut, "cut off at byte 900"),))


def test_a_checkpoint_that_rotation_deletes_in_mid_look_is_not_incomplete(tmp_path, monkeypatch):
    save(tmp_path, entries(100))
    doomed, inspect = save(tmp_path, entries(200)), saves.inspect
    monkeypatch.setattr(
        saves,
        "inspect",
        lambda *where: shutil.rmtree(doomed, ignore_errors=True) or inspect(*where),
    )
    report = read_one(tmp_path)
    assert ([checkpoint.step for checkpoint in report.run.checkpoints], report.findings) == (
        [100],
        (),
    )


def test_checkpoints_with_no_state_say_what_is_missing(tmp_path):
    (save(tmp_path, entries(100), at=THEN) / "trainer_state.json").unlink()
    assert (
        "none of its checkpoints has a trainer_state.json"
        in read_one(tmp_path).run.problems[0].message
    )


def test_a_log_above_the_runs_joins_the_one_whose_losses_it_shows(tmp_path):
    for seed in range(3):
        save(tmp_path / f"run{seed}", entries(100, seed=seed))
    write_console(tmp_path, entries(150, seed=1))
    assert {name: report.run.step for name, report in read_all(tmp_path).items()} == {
        "run0": 100,
        "run1": 150,
        "run2": 100,
    }


def test_a_log_that_fits_no_run_is_its_own(tmp_path):
    save(tmp_path / "run", entries(100))
    write_console(tmp_path, entries(150, seed=7))
    assert set(read_all(tmp_path)) == {"run", "train.log"}


def test_slurm_logs_join_by_output_path_with_the_bar_and_traceback_from_the_err_file(tmp_path):
    save(tmp_path / "outputs/mine", entries(20), at=THEN)
    save(tmp_path / "outputs/twin", entries(20), at=THEN)
    dicts = "".join(
        f"{ {key: value for key, value in entry.items() if key != 'step'} }\n"
        for entry in entries(40)
    )
    (tmp_path / "slurm-7.out").write_text(f"output_dir=outputs/mine\n{dicts}")
    bars = "".join(
        f"\r{' ' * 40}\r\r  1%|#| {step}/1000 [00:{step}<00:00, 1.0it/s]"
        for step in (10, 20, 30, 40)
    )
    (tmp_path / "slurm-7.err").write_text(
        f"{bars}\nTraceback (most recent call last):\n  File x\nValueError: no\n"
    )
    reports = read_all(tmp_path / "outputs", logs=(str(tmp_path / "slurm-*"),))
    assert (steps(reports["mine"]), crash_of(reports["mine"])) == (
        [10, 20, 30, 40],
        "ValueError: no",
    )
    assert (set(reports), reports["twin"].run.step) == ({"mine", "twin"}, 20)


def test_the_log_of_a_loop_over_a_sweep_gives_each_run_its_own_attempt(tmp_path):
    summary = {
        "train_runtime": 9.0,
        "train_samples_per_second": 1.0,
        "train_loss": 1.0,
        "epoch": 1.0,
        "step": 1000,
    }
    second = entries(20) + entries(400, first=30, seed=1, **hidden_nan(300))
    save(tmp_path / "a", entries(1000), at=THEN)
    write_console(tmp_path, [*entries(1000), summary])
    writer = write_console(tmp_path, second[:2])
    assert {name: report.run.step for name, report in read_all(tmp_path).items()} == {
        "a": 1000,
        "train.log#2": 20,
    }
    save(tmp_path / "b", second[:20], at=THEN)
    for entry in second[2:]:
        writer.print_entry(entry, entry["step"])
    found = {name: (r.status.state, r.run.step, r.worst) for name, r in read_all(tmp_path).items()}
    assert found == {"a": ("finished", 1000, None), "b": ("running", 400, "error")}


def test_a_requeued_jobs_new_log_joins_its_run_before_it_saves_and_the_old_one_stays_with_it(
    tmp_path,
):
    out, resumed = tmp_path / "out", entries(200) + entries(400, first=210, seed=1)
    save(out / "run", entries(200), at=THEN)
    save(out / "other", entries(200, seed=2, learning_rate=lambda _, rate: 3 * rate), at=THEN)
    write_console(tmp_path / "job1", entries(250), at=THEN + 50)
    write_console(tmp_path / "job2", resumed[20:])
    for _ in range(2):
        reports = read_all(out, logs=(str(tmp_path / "job*/train.log"),))
        assert {name: report.run.step for name, report in reports.items()} == {
            "run": 400,
            "other": 200,
        }
        save(out / "run", resumed[:30], at=THEN + 500)
