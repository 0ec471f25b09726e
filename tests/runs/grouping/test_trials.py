"""The files of a hyperparameter search, and of other runs whose event files lie elsewhere."""

import os

import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    read_all,
    save,
    with_evals,
    write_console,
    write_events,
)

SUMMARY = {"train_runtime": 9.0, "train_samples_per_second": 1.0, "train_loss": 1.0, "epoch": 0.3}
# The last step of each trial of 300. It evaluates and then saves at every 100th.
LAST_STEPS = (300, 100, 300, 200, 100)
EXPECTED = ["finished", "pruned", "finished", "pruned", "pruned"]


def search(root, name="run-{}", *, last_steps=LAST_STEPS, saves=True, logs="events", first=0):
    out = root / "out"
    out.mkdir(exist_ok=True)
    for number, last in enumerate(last_steps, first):
        began, trial = THEN + 1000 * number, name.format(number)
        history = with_evals(entries(last, seed=number), eval_loss=[3, 2, 1][: last // 100])
        saved_step = last if last == 300 else (last - 1) // 100 * 100
        if saves and saved_step:
            saved = [entry for entry in history if entry["step"] <= saved_step]
            save(out / trial, saved, 300, at=began + saved_step, is_hyper_param_search=True)
        history += [SUMMARY | {"step": 300}] * (last == 300)
        if logs == "console":
            pruned = f"\n[I 2026-01-01] Trial {number} pruned. \n" * (last < 300)
            write_console(root, history, 300).print(pruned)
        elif logs:
            arguments = {"output_dir": "out", "learning_rate": 1e-4 * (number + 1)}
            events = write_events(root / ".draft", history, began, 1, arguments, 300).events
            folder = root / "logs" if logs == "elsewhere" else out / "runs/Jan01_07-00-00_host"
            folder = folder if name == "run-{}" else folder / trial
            os.renames(events, folder / f"{events.name[:-1]}{number - first}")


def states(root, now=THEN + 10**5):
    return {name: report.status.state for name, report in read_all(root, now=now).items()}


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"name": "lr_{}"},
        {"saves": False},
        {"logs": "elsewhere"},
        {"logs": "console"},
        {"first": 7},
    ],
    ids=str,
)
def test_each_trial_is_a_run_and_the_folder_of_the_search_is_none(tmp_path, how):
    search(tmp_path, **how)
    names = (f"out/{how.get('name', 'run-{}').format(how.get('first', 0) + n)}" for n in range(5))
    assert states(tmp_path) == dict(zip(names, EXPECTED, strict=True))


def test_a_trial_is_pruned_as_soon_as_the_next_has_begun(tmp_path):
    search(tmp_path, last_steps=(200, 50))
    assert states(tmp_path, THEN + 1051) == {"out/run-0": "pruned", "out/run-1": "running"}


def test_two_trials_that_save_nothing_are_a_search(tmp_path):
    search(tmp_path, last_steps=(100, 300), saves=False)
    assert states(tmp_path) == {"out/run-0": "pruned", "out/run-1": "finished"}


def test_a_pruned_trial_fails_no_check_whatever_its_curves(tsmon, tmp_path):
    save(tmp_path / "run-0", entries(300, **hidden_nan(200)), is_hyper_param_search=True)
    writer = write_console(tmp_path, entries(400, **hidden_nan(200)))
    assert tsmon("check", tmp_path).status == 1
    writer.print("\n[I 2026-01-01] Trial 0 pruned. \n")
    assert tsmon("check", tmp_path, "--fail-on", "warning").status == 0


def test_a_last_trial_that_dies_between_two_evaluations_has_stopped(tmp_path):
    search(tmp_path, last_steps=(300, 150))
    assert states(tmp_path)["out/run-1"] == "stopped"


def test_with_states_alone_a_trial_is_pruned_once_it_is_overdue_and_overtaken(tmp_path):
    search(tmp_path, last_steps=(200, 300, 200), logs=None)
    assert list(states(tmp_path).values()) == ["pruned", "finished", "unfinished"]


def test_a_last_training_in_the_folder_of_the_search_is_a_run_beside_the_trials(tmp_path):
    search(tmp_path, last_steps=(300, 100))
    write_events(tmp_path / "out", entries(150, seed=9), THEN + 9000)
    save(tmp_path / "out", entries(100, seed=9), at=THEN + 9100)
    steps = {name: report.run.step for name, report in read_all(tmp_path).items()}
    assert steps == {"out": 150, "out/run-0": 300, "out/run-1": 100}


def test_two_attempts_before_the_first_save_are_no_search(tmp_path):
    write_events(tmp_path / "out", entries(50), arguments={"learning_rate": 1e-3})
    write_events(
        tmp_path / "out", entries(30, seed=1), THEN + 900, arguments={"learning_rate": 1e-4}
    )
    assert list(states(tmp_path)) == ["out"]


@pytest.mark.parametrize("has_saved", [True, False])
def test_events_that_an_evaluation_has_opened_in_the_working_folder(tmp_path, has_saved):
    (tmp_path / "out").mkdir()
    if has_saved:
        save(tmp_path / "out", entries(100), at=THEN + 100)
    write_events(tmp_path, entries(180), arguments={"output_dir": "./out"})
    assert {name: report.run.step for name, report in read_all(tmp_path).items()} == {"out": 180}
