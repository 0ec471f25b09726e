"""Writers that do all that real ones do, for the soak tests.

TSMON_SOAK_SEEDS and TSMON_SOAK_OPERATIONS make those longer: `make soak`.
"""

import os
import shutil
import time

from tests.support.builders import entries
from tsmon.demo.writer import RunWriter, state_text
from tsmon.ui import keys

SEEDS = int(os.environ.get("TSMON_SOAK_SEEDS", 2))
OPERATIONS = int(os.environ.get("TSMON_SOAK_OPERATIONS", 250))
KEYS = [
    key
    for action, entry in keys.BY_ACTION.items()
    if action not in ("quit", "suspend")
    for key in entry.keys
]
TOTAL = 100_000
CONSOLE_ROUNDING = 6e-4


class World:
    """Its clock moves on a minute with each operation, so that the order of files is clear."""

    def __init__(self, root, rng):
        self.root, self.rng = root, rng
        self.now = time.time() - 60 * (OPERATIONS + 10)
        self.writers = {}
        self.written = {}
        self.seeds = iter(range(10**9))

    def operate(self):
        self.now += 60
        name = self.rng.choice(["states", "events", "sweep/console"])
        if name not in self.writers:
            return self.start(name, [])
        operations = {
            self.log: 10,
            self.save: 5,
            self.save_and_die: 1,
            self.roll_back: 1,
            self.restart: 0.5,
            self.wipe: 0.2,
        }
        return self.rng.choices(list(operations), list(operations.values()))[0](name)

    def date(self, *paths):
        for path in paths:
            os.utime(path, (self.now, self.now))

    def start(self, name, history):
        self.writers[name] = writer = RunWriter(self.root / name, TOTAL, history)
        writer.seed = next(self.seeds)
        if name == "events":
            writer.open_events({}, self.now, "elsewhere")
        elif name != "states":
            writer.print(f"\n\r  0%|          | 0/{TOTAL} [00:00<?, ?it/s]")
        self.log(name)

    def log(self, name):
        writer = self.writers[name]
        last = writer.history[-1]["step"] if writer.history else 0
        for entry in entries(last + 10 * self.rng.randint(2, 5), first=last + 10, seed=writer.seed):
            self.written.setdefault((name, entry["step"]), []).append(entry["loss"])
            writer.log(entry, self.now)
            if name == "sweep/console":
                writer.print_entry(entry, entry["step"])
        self.date(*filter(None, [writer.events]), *writer.folder.glob("*.log"))

    def save_and_die(self, name):
        self.log(name)
        self.write_state(name, self.rng.random())
        self.roll_back(name)

    def save(self, name):
        self.log(name)
        self.write_state(name, 1)
        saved = sorted(
            self.writers[name].folder.glob("checkpoint-*"), key=lambda path: path.stat().st_mtime
        )
        for old in saved[:-3]:
            shutil.rmtree(old)

    def write_state(self, name, share):
        writer = self.writers[name]
        (folder := writer.folder / f"checkpoint-{writer.history[-1]['step']}").mkdir(exist_ok=True)
        text = state_text(writer.history, TOTAL)
        text = text[: int(len(text) * share)]
        with open(folder / "trainer_state.json", "w") as file:
            for start in range(0, len(text), 700):
                file.write(text[start : start + 700])
                file.flush()
        self.date(folder / "trainer_state.json", folder)

    def roll_back(self, name):
        self.now += 30
        history = self.writers[name].history
        saved = [
            int(path.name.removeprefix("checkpoint-"))
            for path in self.writers[name].folder.glob("checkpoint-*")
        ]
        step = self.rng.choice(sorted(saved) or [0])
        self.start(name, [entry for entry in history if entry["step"] <= step])

    def restart(self, name):
        self.start(name, [])

    def wipe(self, name):
        shutil.rmtree(self.root)
        self.writers.clear()


def curves(reports):
    found = {report.run.name: report.run.curves.loss for report in reports}
    return {
        name: (loss.steps.tolist(), loss.values.tolist()) if loss else ([], [])
        for name, loss in found.items()
    }


def contents(root):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
    }


def check(reports, world):
    """No fault of tsmon's own, and no point that was never written, or is out of order."""
    for report in reports:
        assert not [problem for problem in report.run.problems if "internal" in problem.message]
    for name, (steps, losses) in curves(reports).items():
        assert steps == sorted(set(steps))
        for step, loss in zip(steps, losses, strict=True):
            written = world.written.get((name, step), ())
            assert any(abs(loss / other - 1) < CONSOLE_ROUNDING for other in written), (name, step)
