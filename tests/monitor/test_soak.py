"""Runs go through all that can befall them, while keys are pressed and the window is resized."""

import contextlib
import random
import shutil
import time
from pathlib import Path

import psutil
import pytest

from tests.remote.test_hosts import far_ends, watching_hosts
from tests.support.builders import read_all
from tests.support.local_ssh import LocalSsh
from tests.support.recordings import GPU, IN_THE_LOADER, RankFile
from tests.support.screen import watching
from tests.support.shells import Tmux
from tests.support.soak import KEYS, OPERATIONS, SEEDS, World, check, contents, curves

LAST_STEP = 990
STAND_IN = Path(__file__).parents[1] / "support" / "stand_in.py"


async def fiddle(screen, rng):
    await screen.press(rng.choice(KEYS))
    if rng.random() < 0.05:
        await screen.resize((rng.randint(5, 170), rng.randint(2, 50)))


def last_saves(world):
    """After a save, no history that rotation has removed is left to be remembered."""
    for name in world.writers:
        world.now += 60
        world.save(name)
    fresh = curves(read_all(world.root).values())
    assert {name: curve[0][-1] for name, curve in fresh.items()} == {
        name: writer.history[-1]["step"] for name, writer in world.writers.items()
    }
    return fresh


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_files(tmp_path, seed):
    rng = random.Random(seed)
    world = World(tmp_path / "outputs", rng)
    async with watching(world.root, events=seed % 2 == 0) as screen:
        for _ in range(OPERATIONS):
            world.operate()
            await fiddle(screen, rng)
            check(screen.app.session.snapshot.reports, world)
        fresh = last_saves(world)
        before = contents(world.root)
        await screen.until(lambda: curves(screen.app.session.snapshot.reports) == fresh)
    assert contents(world.root) == before


class PaneJob:
    """A job that prints only to its tmux pane."""

    def __init__(self, folder, stack, rng):
        self._orders, self._rng, self.step, self._saved = folder / "orders", rng, 0, 0
        folder.mkdir()
        shutil.copy(STAND_IN, folder / "train.py")
        self._orders.touch()
        self._shell = stack.enter_context(Tmux(folder, JOB_FOLDER="out/pane", JOB_ORDERS="orders"))
        self._shell.type("python train.py --output_dir out/pane")

    def operate(self):
        self.step = min(LAST_STEP, self.step + self._rng.randint(1, 6))
        orders = [f"to {self.step}"]
        if self._rng.random() < 0.1:
            orders.append("print('\\nUserWarning: [bold] \\x1b[31m' + 'long ' * 60)")
        if self._rng.random() < 0.05 and self.step > self._saved:
            orders.append("save()")
            self._saved = self.step
        with open(self._orders, "a") as file:
            file.writelines(f"{order}\n" for order in orders)


class RecordedJob:
    """Two ranks on another node, which hang at times, and die and resume."""

    def __init__(self, folder, rng):
        self._folder, self._rng = folder, rng
        self._start(time.time() - 100 * OPERATIONS, 0)

    @property
    def step(self):
        return self._ranks[0].step

    def _start(self, began, step):
        self._ranks = [RankFile(self._folder, began, rank, 2, step=step) for rank in (0, 1)]

    def operate(self):
        luck = self._rng.random()
        if luck < 0.05:
            self._start(self._ranks[0].now + 60, self.step // 50 * 50)
        until = min(LAST_STEP, self.step + self._rng.randint(1, 12))
        for rank in self._ranks:
            if luck > 0.9:
                rank.stand(60, IN_THE_LOADER)
            rank.train(until, gpu=GPU)


def cut_the_link():
    for process in far_ends():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_a_pane_a_recording_and_a_host(tmp_path, monkeypatch, seed):
    rng, project = random.Random(seed), tmp_path.resolve() / "project"
    monkeypatch.setenv("PATH", LocalSsh(tmp_path / ".ssh").path)
    world = World(tmp_path / "far" / "outputs", rng)
    world.operate()

    def far_and_near():
        reports = screen.app.session.snapshot.reports
        near = [report for report in reports if report.run.name in ("pane", "recorded")]
        return [report for report in reports if report not in near], near

    def far_curves():
        found = curves(far_and_near()[0])
        return {name.removeprefix("box:"): curve for name, curve in found.items()}

    def near_steps():
        return {name: curve[0] for name, curve in curves(far_and_near()[1]).items()}

    with contextlib.ExitStack() as stack:
        jobs = {"pane": PaneJob(project, stack, rng)}
        jobs["recorded"] = RecordedJob(project / "out" / "recorded", rng)
        async with watching_hosts(str(project / "out"), f"box:{world.root}") as screen:
            for _ in range(OPERATIONS // 2):
                rng.choice([world, *jobs.values()]).operate()
                if rng.random() < 0.01:
                    cut_the_link()
                await fiddle(screen, rng)
                for report in screen.app.session.snapshot.reports:
                    assert not [one for one in report.run.problems if "internal" in one.message]
            fresh = last_saves(world)
            await screen.until(lambda: far_curves() == fresh, seconds=90)
            logged = {name: list(range(10, job.step + 1, 10)) for name, job in jobs.items()}
            await screen.until(lambda: near_steps() == logged)
