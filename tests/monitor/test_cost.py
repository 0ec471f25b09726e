"""What a poll costs, counted in file-system calls and not in time."""

import os

import pytest

from tests.builders import THEN, entries, save
from tsmon.health.judge import judge
from tsmon.monitor.pacing import Pacing
from tsmon.runs.assemble import assemble
from tsmon.runs.found import Context
from tsmon.runs.grouping import group
from tsmon.sources.tree import Tree

NOW = THEN + 1100


def settled(root):
    tree = Tree([root], [], Context(lambda: NOW, NOW, 3))
    for _ in range(8):
        for node in list(tree.nodes.values()):
            tree.accept(node, node.visit())
    return tree


@pytest.mark.parametrize("checkpoints", [5, 50])
def test_a_poll_makes_the_same_few_calls_however_many_checkpoints_there_are(
    tmp_path, monkeypatch, checkpoints
):
    for number in range(1, checkpoints + 1):
        save(tmp_path, entries(10 * number), at=THEN + number)
    tree, calls = settled(tmp_path), []
    for call in (os.stat, os.scandir, os.open):
        monkeypatch.setattr(
            os, call.__name__, lambda *a, call=call: calls.append(call.__name__) or call(*a)
        )
    (folder,) = (node for node in tree.nodes.values() if node not in tree.roots)
    assert folder.visit() is tree.found[folder]
    assert set(calls) == {"stat"}
    assert len(calls) <= 9


def test_finished_runs_and_unrelated_folders_are_looked_at_rarely(tmp_path):
    save(tmp_path / "done", entries(1000), at=THEN)
    for step in (100, 200):
        save(tmp_path / "live", entries(step), at=THEN + 5 * step)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows.txt").touch()
    os.utime(tmp_path / "data", (0, 0))
    (tmp_path / "starting.log").write_text("Loading the model\n")
    tree, pacing = settled(tmp_path), Pacing(2)
    pacing.update(
        tree,
        [(judge(assemble(one, {}), NOW), one.nodes) for one in group(tree.found)[0]],
        None,
        NOW,
    )
    periods = {
        node.target.path.name: pacing.period(node, found) for node, found in tree.found.items()
    }
    assert periods == {tmp_path.name: 2, "live": 2, "starting.log": 2, "done": 20, "data": 20}
