"""Runs for tests, on disk and in memory."""

import math
import os
import random
import time
from pathlib import Path

from tsmon.demo.writer import RunWriter, state_text
from tsmon.formats.entries import to_history
from tsmon.health.judge import judge
from tsmon.model.curves import Curves
from tsmon.model.evidence import Crash
from tsmon.model.history import Precision
from tsmon.model.recording import STATE, Recording
from tsmon.model.run import Run
from tsmon.monitor.load import load
from tsmon.settings import Settings

SAMPLES = Path(__file__).parents[2] / "sample_runs"
NAN = math.nan
# A time well in the past, for files whose order matters.
THEN = 1_700_000_000.0


def entries(last, every=10, first=None, seed=0, total=1000, **overrides):
    """A healthy run's entries. Each override is a function of the step and the healthy value."""
    found = []
    for step in range(first or every, last + 1, every):
        rng = random.Random(f"{seed}-{step}")
        entry = {
            "loss": (0.5 + 2.5 * math.exp(-5 * step / total)) * rng.lognormvariate(0, 0.03),
            "grad_norm": rng.lognormvariate(0, 0.2),
            "learning_rate": 1e-4 * (1 - step / (total + 1)),
        }
        entry |= {name: change(step, entry.get(name)) for name, change in overrides.items()}
        found.append(
            {name: value for name, value in entry.items() if value is not None}
            | {"epoch": step / total, "step": step}
        )
    return found


def since(onset, value):
    return lambda step, healthy: value if step >= onset else healthy


def hidden_nan(onset):
    return {"loss": since(onset, 0.0), "grad_norm": since(onset, NAN)}


def with_evals(history, every=100, **series):
    """Put an evaluation after every so many steps, with the values of each series in turn."""
    rows = enumerate(zip(*series.values(), strict=True), 1)
    evals = [
        dict(zip(series, values, strict=True)) | {"step": index * every} for index, values in rows
    ]
    return sorted([*history, *evals], key=lambda entry: entry["step"])


def save(folder, history, max_steps=1000, at=None, keep=None, **fields):
    """Write a checkpoint, with its files dated `at`."""
    checkpoint = RunWriter(folder, max_steps, history).save(keep, **fields)
    for path in (*checkpoint.iterdir(), checkpoint) if at else ():
        os.utime(path, (at, at))
    return checkpoint


def write_state(path, history, max_steps=1000, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(state_text(history, max_steps, **fields))
    return path


def write_events(
    folder, history, began=THEN, pace=1.0, arguments=None, max_steps=1000, host="elsewhere", pid=1
):
    """One attempt's event file, with `pace` seconds to a step."""
    writer = RunWriter(folder, max_steps)
    writer.open_events(arguments or {}, began, host, pid)
    when = began
    for entry in history:
        writer.log(entry, when := began + (entry["step"] - history[0]["step"] + 10) * pace)
    os.utime(writer.events, (when, when))
    return writer


def write_console(folder, history, max_steps=1000, at=None):
    writer = RunWriter(folder, max_steps)
    writer.print(f"\r  0%|          | 0/{max_steps} [00:00<?, ?it/s]")
    for entry in history:
        writer.print_entry(entry, entry["step"] - history[0]["step"] + 10)
    if at:
        os.utime(folder / "train.log", (at, at))
    return writer


def read_all(*paths, now=None, **settings):
    runs, _ = load(paths, Settings(**settings), (lambda: now) if now else time.time)
    return {run.name: judge(run, now or time.time()) for run in runs}


def read_one(*paths, **options):
    (report,) = read_all(*paths, **options).values()
    return report


def in_memory(history, max_steps=1000, name="run", **arguments):
    curves = Curves(to_history(history, Precision.FULL), arguments, max_steps)
    recordings, step = (Recording(STATE, curves.history),), curves.history.last_step
    return judge(Run(Path("/runs", name), name, curves, recordings=recordings, step=step), THEN)


def rules(report):
    return {finding.rule: finding for finding in report.findings}


def crash_of(report):
    crash = report.run.find(Crash)
    return crash and crash.cause


def steps(report, metric="loss"):
    return report.run.metrics[metric].steps.tolist()


def wait_for(condition, seconds=30):
    """Poll until a condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.01)
    return result
