"""What a poll costs, counted in file-system calls and not in time."""

import os

import pytest

from tests.support.builders import THEN, entries, save
from tests.support.polling import settled
from tsmon.monitor.pacing import Pacing
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.monitor.reports import Reports
from tsmon.settings import Settings
from tsmon.sources.checkpoints import saves, states
from tsmon.sources.source import Context
from tsmon.storage.store import Store

NOW = THEN + 1100
CONTEXT = Context(Store(), lambda: NOW, NOW)


@pytest.mark.parametrize("checkpoints", [5, 50])
def test_a_poll_makes_the_same_few_calls_however_many_checkpoints_there_are(
    tmp_path, monkeypatch, checkpoints
):
    for number in range(1, checkpoints + 1):
        save(tmp_path, entries(10 * number), at=THEN + number)
    tree, calls = settled(tmp_path, CONTEXT), []
    for call in (os.stat, os.scandir, os.open):
        monkeypatch.setattr(
            os, call.__name__, lambda *a, call=call: calls.append(call.__name__) or call(*a)
        )
    folder = tree.folder(tmp_path)
    assert folder.poll() is tree.polls[folder]
    assert set(calls) == {"stat"}
    assert len(calls) <= 9


def test_a_checkpoint_is_compared_with_the_history_once_however_many_turns_it_takes(
    tmp_path, monkeypatch
):
    for number in range(1, 13):
        save(tmp_path, entries(10 * number), at=THEN + 10 * number)
    compared = []
    monkeypatch.setattr(saves, "_INSPECTION_SECONDS", 0)
    monkeypatch.setattr(states, "agree", lambda _, end: compared.append(end) or True)
    tree = settled(tmp_path, CONTEXT)
    assert len(tree.polls[tree.folder(tmp_path)].checkpoints) == 12
    assert len(compared) == 2 * 11  # Both ends of each but the newest.


def test_finished_runs_and_unrelated_folders_are_looked_at_rarely(tmp_path):
    save(tmp_path / "done", entries(1000), at=THEN)
    for step in (100, 200):
        save(tmp_path / "live", entries(step), at=THEN + 5 * step)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows.txt").touch()
    os.utime(tmp_path / "data", (0, 0))
    (tmp_path / "starting.log").write_text("Loading the model\n")
    tree, probe_tasks, pacing = settled(tmp_path, CONTEXT), ProbeTasks(CONTEXT), Pacing(2)
    reports = Reports(Settings(), probe_tasks)
    reports.update(tree.polls.values(), {}, (), NOW)
    pacing.update(tree, probe_tasks, reports.runs.values(), None, NOW)
    periods = {one.place.path.name: pacing.period(one, poll) for one, poll in tree.polls.items()}
    often = dict.fromkeys((tmp_path.name, "live", "starting.log", "recordings"), 2)
    assert periods == often | {"done": 20, "data": 20}
