"""Which event files of one folder are the trials of a search."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import complete, folder, log, place_at, recording
from tsmon.model.evidence import Process, Trial
from tsmon.model.recording import EVENTS
from tsmon.runs.group import Group
from tsmon.runs.grouping.trials import note_trials, trial_names

PRUNED = [*entries(20), {"eval_loss": 1.0, "step": 20}]


def opened(number, history=(), *, rate=1, within="runs/a", pid=1):
    """The event file that a process opened as its `number`th. Without a rate, it only evaluates."""
    fields = {"arguments": {"learning_rate": rate} if rate else {}, "began_at": THEN + number}
    name = f"{within}/events-{number}"
    return log(recording(history, name, kind=EVENTS, process=Process("host", pid, THEN), **fields))


def saved(name, seed):
    reading = folder(name, entries(50, seed=seed))
    return Group(reading.place, own=reading)


@pytest.mark.parametrize(
    ("first", "second", "are_trials"),
    [
        (opened(0, entries(20)), opened(1, entries(20), rate=2), True),
        (opened(0), opened(1, entries(20), rate=2), True),
        (opened(0, PRUNED), opened(1, entries(20)), True),
        (opened(0, entries(20)), opened(1, entries(20)), False),
        (opened(0, [*complete(0), {"eval_loss": 1.0, "step": 100}]), opened(1), False),
        (opened(0, PRUNED), opened(1, entries(40, first=30)), False),
        (opened(0, PRUNED), opened(1, within="runs/b"), False),
        (opened(0, PRUNED), opened(1, pid=2), False),
        (opened(0, PRUNED), opened(1, rate=None), False),
        (opened(0, PRUNED), replace(opened(0, PRUNED), place=place_at("runs/a/copy")), False),
    ],
    ids=[
        *("other values", "after an empty one", "after pruning", "a retry", "after the end"),
        *("a resume", "another Trainer", "another process", "an evaluation", "a copy"),
    ],
)
def test_one_trainer_that_begins_again_with_other_values_is_a_search(first, second, are_trials):
    names = {first.place.path: "run-0", second.place.path: "run-1"}
    assert trial_names([first, second], None, []) == (names if are_trials else {})


def test_a_search_may_draw_the_same_values_twice_at_its_start():
    files = [opened(number, entries(20), rate=rate) for number, rate in enumerate((1, 1, 2))]
    assert list(trial_names(files, None, []).values()) == ["run-0", "run-1", "run-2"]


def test_trials_are_counted_from_a_saved_one_and_the_folders_own_training_is_none():
    files = [opened(0, entries(20)), opened(1, entries(50, seed=1)), opened(2, rate=None)]
    files += [opened(3, entries(20, seed=3)), opened(4, entries(50, seed=4))]
    names = trial_names(files, saved("search", 4), [saved("search/run-6", 1)])
    found = [names.get(file.place.path) for file in files]
    assert found == ["run-5", "run-6", "run-6", "run-7", None]


def test_a_folder_with_a_run_of_its_own_needs_a_saved_trial_to_be_a_search():
    files = [opened(0, PRUNED), opened(1, entries(20), rate=2)]
    assert trial_names(files, saved("search", 4), [saved("search/run-6", 1)]) == {}


def test_a_trial_is_over_once_its_process_has_begun_another():
    logs = [[opened(0)], [opened(1), opened(3), opened(4, rate=None)], [opened(2, pid=2)], []]
    trials = [Group(place_at(f"run-{number}"), logs=files) for number, files in enumerate(logs)]
    note_trials(trials)
    assert [run.trial for run in trials] == [Trial(is_over=True), Trial(), Trial(), Trial()]
