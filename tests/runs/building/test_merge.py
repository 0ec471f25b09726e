import time

import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    in_memory,
    read_one,
    rules,
    save,
    steps,
    write_console,
    write_events,
)
from tsmon.model.checkpoint import Lineage
from tsmon.model.history import Precision
from tsmon.runs.building.assemble import assemble
from tsmon.runs.grouping.folders import group
from tsmon.sources import logs
from tsmon.sources.source import Context
from tsmon.sources.tree import Tree
from tsmon.storage import tail
from tsmon.storage.store import Store

BROKEN = entries(300, **hidden_nan(170))
RESUMED = entries(130, first=110, seed=1)


def test_the_state_wins_where_it_has_the_step_and_the_logs_add_the_rest(tmp_path):
    history = entries(180)
    save(tmp_path, history[:10], at=THEN + 100)
    write_events(tmp_path, history[:15])
    write_console(tmp_path, history, at=THEN + 180)
    report = read_one(tmp_path)
    merged, losses = report.run.curves.history, [entry["loss"] for entry in history]
    assert steps(report) == list(range(10, 181, 10))
    assert (
        merged.precisions.tolist()
        == [Precision.FULL] * 10 + [Precision.FLOAT32] * 5 + [Precision.DIGITS] * 3
    )
    assert merged["loss"].values[:10].tolist() == losses[:10]
    assert merged["loss"].values == pytest.approx(losses, rel=6e-4)
    assert merged.times[:15].tolist() == [THEN + step for step in range(10, 151, 10)]


@pytest.mark.parametrize("source", ["events", "console", "both", "events, with the old console"])
def test_a_resume_from_an_earlier_checkpoint_cuts_the_history(tmp_path, source):
    for step in (100, 200):
        save(tmp_path, BROKEN[: step // 10], at=THEN + step)
    if source != "console":
        write_events(tmp_path, BROKEN)
        write_events(tmp_path, RESUMED, THEN + 1000)
    if source != "events":
        write_console(tmp_path, BROKEN, at=THEN + 300)
    if source in ("console", "both"):
        write_console(tmp_path, RESUMED, at=THEN + 1030)
    report = read_one(tmp_path, now=THEN + 1040)
    assert (steps(report), report.run.step) == (list(range(10, 131, 10)), 130)
    assert (report.flags, report.status.state) == ([], "running")
    assert [checkpoint.lineage for checkpoint in report.run.checkpoints] == [
        Lineage.OWN,
        Lineage.ABANDONED,
    ]


def test_points_that_a_resume_abandoned_stay_out_after_its_next_save(tmp_path):
    write_events(tmp_path, BROKEN)
    write_console(tmp_path, BROKEN, at=THEN + 300)
    write_events(tmp_path, RESUMED, THEN + 1000)
    save(tmp_path, BROKEN[:10] + RESUMED[:2], at=THEN + 1020)
    report = read_one(tmp_path, now=THEN + 1040)
    assert (steps(report), report.flags) == (list(range(10, 131, 10)), [])


def test_the_files_of_an_earlier_run_in_the_folder_are_left_out(tmp_path):
    write_events(tmp_path, entries(900, seed=1))
    write_console(tmp_path, entries(900, seed=1), at=THEN + 900)
    save(tmp_path, entries(100), at=THEN + 5000)
    run = read_one(tmp_path).run
    assert (run.step, run.read_from) == (100, ("state file",))


def test_a_fresh_start_in_a_used_folder_shows_before_its_first_save(tmp_path):
    save(tmp_path, entries(1000, seed=1), at=THEN)
    write_events(tmp_path, entries(30), THEN + 5000, max_steps=500)
    report = read_one(tmp_path, now=THEN + 5040)
    assert (steps(report), report.run.max_steps, report.status.state) == (
        [10, 20, 30],
        500,
        "running",
    )
    assert rules(report)["mixed-runs"].severity == "warning"


@pytest.mark.parametrize(
    ("epoch", "epochs", "total"), [(20 / 40, 2.26, 91), (20 / 30, 3, 90), (60 / 64, 2, 44)]
)
def test_the_planned_steps_are_rounded_up_as_the_trainer_does(tmp_path, epoch, epochs, total):
    history = [entries(20)[-1] | {"epoch": epoch}]
    write_events(tmp_path, history, arguments={"num_train_epochs": epochs}, max_steps=-1)
    assert read_one(tmp_path).run.max_steps == total


def write_log_without_steps(folder, history):
    printed = ({"loss": round(entry["loss"], 4), "epoch": entry["epoch"]} for entry in history)
    (folder / "train.log").write_text("".join(f"{entry}\n" for entry in printed))


def test_a_log_that_lags_behind_the_state_takes_nothing_away(tmp_path):
    save(tmp_path, entries(200), at=THEN + 200)
    write_log_without_steps(tmp_path, entries(150))
    assert steps(read_one(tmp_path)) == list(range(10, 201, 10))


def test_a_log_with_no_steps_takes_them_from_the_state(tmp_path):
    save(tmp_path, entries(100), at=THEN)
    write_log_without_steps(tmp_path, entries(150))
    assert steps(read_one(tmp_path)) == list(range(10, 151, 10))


def test_an_early_stop_shows_in_the_events_although_only_the_best_checkpoint_is_left(tmp_path):
    save(tmp_path, entries(370), at=THEN + 370)
    summary = {
        "train_runtime": 450.0,
        "train_samples_per_second": 1.0,
        "train_loss": 1.0,
        "epoch": 0.45,
        "step": 450,
    }
    write_events(tmp_path, [*entries(450), summary])
    report = read_one(tmp_path)
    assert (report.status.state, report.run.step) == ("finished", 450)


def test_a_rerun_that_repeats_the_old_losses_keeps_its_new_checkpoints(tmp_path):
    write_events(tmp_path, entries(1000))
    save(tmp_path, entries(1000), at=THEN + 1000)
    write_events(tmp_path, entries(250), THEN + 5000)
    save(tmp_path, entries(200), at=THEN + 5200)
    run = read_one(tmp_path, now=THEN + 5260).run
    assert (run.step, [checkpoint.lineage for checkpoint in run.checkpoints]) == (
        250,
        [Lineage.OWN, Lineage.FOREIGN],
    )


def test_a_crash_is_forgotten_when_a_resume_takes_over_without_a_console(tmp_path):
    save(tmp_path, entries(100), at=THEN + 100)
    write_events(tmp_path, entries(170))
    write_console(tmp_path, entries(170)).print("\nTraceback (most recent call last):\nOSError\n")
    assert read_one(tmp_path).status.state == "crashed"
    # The log's time is now, as `touch` or a copy leaves it, so only the resume can tell.
    write_events(tmp_path, RESUMED, THEN + 1000)
    report = read_one(tmp_path, now=THEN + 1040)
    assert (report.run.step, report.status.state, report.findings) == (130, "running", ())


def steps_while_loading(folder, monkeypatch):
    """The run's step after each poll, while its log is read a piece at a time."""
    monkeypatch.setattr(tail, "_PIECE_BYTES", 2000)
    monkeypatch.setattr(logs, "_TURN_SECONDS", 0)
    write_console(folder, entries(600))
    context = Context(Store(), time.time, time.time(), is_single_look=True)
    tree, seen = Tree([folder], [], context), []
    while not seen or seen[-1].loading or seen[-1].step < 600:
        for source in list(tree.sources.values()):
            tree.accept(source, source.poll())
        seen += [assemble(found, {}) for found in group(tree.polls.values()).groups]
    assert sum(run.loading for run in seen) > 3
    return {run.step for run in seen}


def test_a_log_that_is_only_half_read_is_no_restart(tmp_path, monkeypatch):
    save(tmp_path, entries(500), at=THEN)
    assert steps_while_loading(tmp_path, monkeypatch) == {500, 600}


def test_a_half_read_log_shows_if_the_run_has_nothing_else(tmp_path, monkeypatch):
    assert any(0 < step < 600 for step in steps_while_loading(tmp_path, monkeypatch))


@pytest.mark.parametrize(
    ("history", "is_equal"),
    [
        (entries(100), True),
        (entries(120), False),
        (entries(90), False),
        (entries(50) + entries(100, first=60, seed=1), False),
        (entries(100, extra=lambda *_: 1.0), False),
    ],
    ids=["same", "longer", "shorter", "rolled back", "another metric"],
)
def test_a_history_that_is_read_again_is_known_by_its_entries(history, is_equal):
    old, new = (in_memory(one).run.curves.history for one in (entries(100), history))
    assert new.has_the_entries_of(old) is is_equal
