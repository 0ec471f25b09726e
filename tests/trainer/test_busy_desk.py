"""A night of several jobs in one project, with the real Trainer, and what the morning shows."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.builders import crash_of, read_all, wait_for
from tests.support.environments import Venv
from tests.support.following import following
from tests.support.shells import Tmux
from tsmon.settings import Settings

pytestmark = [pytest.mark.trainer, pytest.mark.slow]
PATIENCE = 300
DAY = 86_400
# The kernel lives on after its cell has failed, as it does in a browser's tab.
NOTEBOOK = """
import signal
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
client.execute_interactive("import train; train.train('notebook')")
signal.pause()
"""
FOLDS = ("fold0", "fold1", "fold2")
FINISHED = ("yesterday", "sft", "dpo", "ddp", *FOLDS)
ENDINGS = dict.fromkeys(FINISHED, "finished") | dict.fromkeys(("crash", "notebook"), "crashed")


class Desk:
    def __init__(self, folder, stack):
        self.folder = folder / "project"
        self.outputs = self.folder / "outputs"
        self.outputs.mkdir(parents=True)
        self.python = Venv(folder / "venv").with_real_trainer().python
        self._stack = stack
        shutil.copy(Path(__file__).with_name("desk_job.py"), self.folder / "train.py")
        (self.folder / "notebook.py").write_text(NOTEBOOK)

    def start(self, words):
        shell = self._stack.enter_context(Tmux(self.folder))
        shell.type(f"{self.python} {words}")
        return shell

    def let_go(self, *names, error=""):
        for name in names:
            (draft := self.folder / "draft").write_text(error)
            draft.rename(self.folder / f"{name}.go")

    def wait_for(self, ending, *names):
        paths = [self.folder / f"{name}.{ending}" for name in names]
        wait_for(lambda: all(path.exists() for path in paths), PATIENCE)

    def losses(self, name):
        """By their steps, as the Trainer itself had them."""
        values = (self.folder / f"{name}.losses").read_text().split()
        return {5 * count: float(value) for count, value in enumerate(values, start=1)}

    def trainings_shown_by(self, report):
        """The names of those that have all the losses of a row, each at its step."""
        shown = losses_of(report)
        return [
            name
            for name in ENDINGS
            if shown == pytest.approx({at: self.losses(name).get(at, 0) for at in shown}, 1e-3)
        ]


def losses_of(report):
    loss = report.run.metrics.get("loss")
    return dict(zip(loss.steps.tolist(), loss.values.tolist(), strict=True)) if loss else {}


def wait_for_the_exit(shell):
    wait_for(lambda: len(shell.server.children(recursive=True)) == 1, PATIENCE)


def spend_the_evening(desk):
    """Return the rows at the moment when tsmon is closed, with two jobs under way."""
    desk.let_go("fold0")
    with following(desk.outputs, settings=Settings(interval=0.2)) as follower:

        def rows_at_the_gate(count):
            places = [(row.status.state, row.run.step) for row in follower.reports.values()]
            return places.count(("running", 14)) == count

        sft, dpo = desk.start("train.py sft"), desk.start("train.py dpo")
        folds = desk.start(f"train.py {' '.join(FOLDS)}")
        desk.wait_for("waits", "sft", "dpo", "fold1")
        follower.until(lambda: rows_at_the_gate(3))

        desk.let_go("dpo")
        sft.tmux("send-keys", "C-c")
        for shell in (sft, dpo):
            wait_for_the_exit(shell)
        follower.until(lambda: rows_at_the_gate(1))
        (desk.folder / "sft.waits").unlink()
        sft.type(f"{desk.python} train.py sft")
        desk.wait_for("waits", "sft")
        follower.until(lambda: rows_at_the_gate(2))
        return follower.reports, [sft, folds]


def spend_the_night(desk, shells):
    desk.let_go("sft", "ddp", *FOLDS)
    desk.let_go("crash", "notebook", error="attention_mask")
    torchrun = "-m torch.distributed.run --standalone --nproc_per_node 2"
    shells += [desk.start("train.py crash"), desk.start(f"{torchrun} train.py ddp")]
    desk.start("notebook.py")
    desk.wait_for("losses", *ENDINGS)
    for shell in shells:
        wait_for_the_exit(shell)


def assert_nothing_is_false(desk, reports, states):
    for name, report in reports.items():
        trainings = desk.trainings_shown_by(report)
        if name in ENDINGS:
            trainings = [name] if name in trainings else []
        true_states = {states.get(training) for training in trainings}
        assert trainings, f"{name} shows losses that are not its own"
        assert report.status.state in (*true_states, "unfinished"), name


@pytest.mark.parametrize("is_enabled", [True, False], ids=["enabled", "plain"])
def test_the_morning_after_a_busy_night(tmp_path, tsmon, is_enabled):
    pytest.importorskip("ipykernel")
    with ExitStack() as stack:
        desk = Desk(tmp_path.resolve(), stack)
        desk.let_go("yesterday")
        shell = desk.start("train.py yesterday")
        desk.wait_for("losses", "yesterday")
        wait_for_the_exit(shell)
        for age, path in enumerate(sorted(desk.outputs.rglob("*"), reverse=True)):
            os.utime(path, (time.time() - DAY - age,) * 2)
        if is_enabled:
            assert tsmon("enable", "--python", desk.python).status == 0

        evening, shells = spend_the_evening(desk)
        spend_the_night(desk, shells)
        morning = read_all(desk.outputs)
        from_elsewhere = read_all(".", mine=True, attach=False)

    under_way = {"sft": "running", "fold1": "running"}
    assert_nothing_is_false(desk, evening, ENDINGS | under_way)
    assert_nothing_is_false(desk, morning, ENDINGS)
    assert {"yesterday", "sft", "dpo", "ddp"} <= morning.keys()
    if is_enabled:
        assert {name: report.status.state for name, report in morning.items()} == ENDINGS
        assert [name for name in ENDINGS if losses_of(morning[name]) != desk.losses(name)] == []
        causes = {crash_of(morning[name]) for name in ("crash", "notebook")}
        assert causes == {"KeyError: 'attention_mask'"}
        assert ENDINGS.keys() - from_elsewhere.keys() == {"yesterday"}
        assert list(desk.outputs.rglob("_tsmon*")) == []
