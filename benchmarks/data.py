"""The benchmark's runs and rivals. Both are made once, under TSMON_BENCH_DIR (default .bench)."""

import json
import math
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.support.recordings import RankFile
from tsmon.demo.writer import RunWriter, state_text

WORK = Path(os.environ.get("TSMON_BENCH_DIR", ".bench")).absolute()
RIVALS = {
    "wandb": ["wandb==0.32.0"],
    "terminalboard": ["terminalboard==0.5.3", "plotext<6"],
    "losslint": ["losslint==0.4.1"],
    "nvitop": ["nvitop==1.7.2"],
}
OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
LONG_AGO = 1_700_000_000

WANDB_WRITER = """
import json, sys, wandb
for line in sys.stdin:
    settings = wandb.Settings(x_disable_stats=True, console="off")
    with wandb.init(dir=sys.argv[1], settings=settings) as run:
        for entry in json.loads(line):
            step, _ = entry.pop("step"), entry.pop("epoch")
            run.log({f"train/{name}": value for name, value in entry.items()}, step=step)
"""


def history(steps, seed=0):
    """A healthy, noisy run with four metrics at every step."""
    rng = random.Random(seed)
    return [
        {
            "loss": round((0.4 + 3 / (1 + 20 * step / steps)) * math.exp(rng.gauss(0, 0.06)), 4),
            "grad_norm": math.exp(rng.gauss(0, 0.2)),
            "learning_rate": 2e-5 * (seed + 1) * min(20 * step / steps, (steps + 1 - step) / steps),
            "accuracy": 0.9 - 0.5 / (1 + 20 * step / steps) + rng.gauss(0, 0.01),
            "epoch": 3 * step / steps,
            "step": step,
        }
        for step in range(1, steps + 1)
    ]


def made(name, make):
    """A folder under WORK, filled by `make` unless that has been done."""
    folder, done = WORK / name, WORK / f"{name}.done"
    if not done.exists():
        print(f"making {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        done.touch()
    return folder


def rival(name):
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *RIVALS[name]], check=True)

    return made(f"venv-{name}", install) / "bin" / name


def write_checkpoint(run, entries, max_steps):
    (folder := run / f"checkpoint-{entries[-1]['step']}").mkdir(parents=True)
    (folder / "trainer_state.json").write_text(state_text(entries, max_steps))
    os.utime(folder / "trainer_state.json", (LONG_AGO + len(entries),) * 2)


def states(runs, steps, checkpoints=1):
    def make(folder):
        for seed in range(runs):
            entries = history(steps, seed)
            for number in range(1, checkpoints + 1):
                write_checkpoint(
                    folder / f"run{seed:03}", entries[: steps * number // checkpoints], steps
                )

    return made(f"states-{runs}x{steps}x{checkpoints}", make)


def recent_runs(state, count):
    """Fill a state folder with the recordings of runs of 100 steps that have just ended."""
    (shelf := state / "tsmon/recent/recordings").mkdir(parents=True)
    for number in range(count):
        run = state / "outputs" / f"run{number:03}"
        address = {"output_dir": str(run), "real_output_dir": str(run), "trial": False}
        recording = RankFile(run, time.time() - 100, **address).train(100)
        recording.write("end", how="finished").path.rename(shelf / f"_tsmon-{number}.jsonl")
        recording.path.parent.rmdir()
    return state


def write_events(run, entries, max_steps, began=LONG_AGO):
    writer = RunWriter(run, max_steps)
    writer.open_events({}, began, "elsewhere")
    for entry in entries:
        writer.log(entry, began + entry["step"])
    return writer


def events(runs, steps):
    def make(folder):
        for seed in range(runs):
            write_events(folder / f"run{seed:03}", history(steps, seed), steps)

    return made(f"events-{runs}x{steps}", make)


def write_all_sources(run, entries, max_steps, began=LONG_AGO):
    """A state, tfevents and a console log, each with every entry."""
    write_checkpoint(run, entries, max_steps)
    writer = write_events(run, entries, max_steps, began)
    for entry in entries:
        writer.print_entry(entry, entry["step"])
    return writer


def all_sources(steps):
    return made(
        f"all-sources-{steps}",
        lambda folder: write_all_sources(folder / "run", history(steps), steps),
    )


def console_log(steps):
    def make(folder):
        writer = RunWriter(folder, steps)
        for entry in history(steps):
            writer.print_entry(entry, entry["step"])

    return made(f"console-{steps}", make)


def wandb_runs(runs, steps):
    def make(folder):
        lines = "".join(json.dumps(history(steps, seed)) + "\n" for seed in range(runs))
        command = [rival("wandb").with_name("python"), "-c", WANDB_WRITER, folder]
        subprocess.run(
            command,
            input=lines,
            text=True,
            env=os.environ | OFFLINE | {"HOME": str(WORK)},
            check=True,
        )

    return made(f"wandb-{runs}x{steps}", make) / "wandb"


def crowd():
    """1,000 finished runs beside 100,000 unrelated files in 1,000 folders."""

    def make(folder):
        for number in range(1000):
            write_checkpoint(folder / f"run{number:03}", history(100, number), 100)
            (shard := folder / "dataset" / str(number)).mkdir(parents=True)
            for row in range(100):
                (shard / f"{row}.txt").touch()

    return made("crowd", make)


def huge_log():
    """A run whose console log is 3 GB, nearly all of it progress bars."""

    def make(folder):
        entries, writer = history(3000), RunWriter(folder, 3000)
        write_checkpoint(folder, entries[:1000], 3000)
        for entry in entries:
            writer.print(
                f"\r 50%|#####     | {entry['step']}/3000 [00:01<00:01,  1.00it/s]" * 20_000
            )
            writer.print_entry(entry, entry["step"])

    return made("huge-log", make)
