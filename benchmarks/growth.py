"""Inputs that grow in something other than their steps, each at any size."""

from functools import partial

from benchmarks import data
from tsmon.demo.writer import RunWriter, state_text

STEPS = 100
CRASH = (
    '\nTraceback (most recent call last):\n  File "train.py", line 9, in <module>\nOSError: lost\n'
)


def checkpoints(count, folder):
    """A run that saves at every step, and logs at every hundredth."""
    entries = data.history(count)
    for step in range(1, count + 1):
        logged = entries[:step:100]
        (saved := folder / f"checkpoint-{step}").mkdir()
        (saved / "trainer_state.json").write_text(state_text(logged, count, global_step=step))


def resumes(count, folder):
    """One console log of a run that crashes every 30 steps, and goes back ten."""
    entries = data.history(20 * count + STEPS)
    writer = RunWriter(folder, len(entries))
    for resumed_at in range(0, 20 * count, 20):
        writer.print(f"\r  0%|          | 0/{len(entries)} [00:00<?, ?it/s]")
        for entry in entries[resumed_at : resumed_at + 30]:
            writer.print_entry(entry, entry["step"] - resumed_at)
        writer.print(CRASH)


def logs_of_one_seed(count, folder):
    """Runs with equal losses. Their logs lie in a shared folder, and differ only in their times."""
    entries = data.history(STEPS)
    (logs := folder / "logs").mkdir()
    for number in range(count):
        run = folder / f"run{number:03}"
        writer = RunWriter(run, STEPS)
        for entry in entries:
            writer.print_entry(entry, entry["step"] + number)
        (run / "train.log").rename(logs / f"{number}.log")
        (saved := run / f"checkpoint-{STEPS // 2}").mkdir()
        (saved / "trainer_state.json").write_text(state_text(entries[: STEPS // 2], STEPS))


def metrics(count, folder):
    """A run that logs so many metrics at every step."""
    entries = [
        entry | {f"layer{number}": number + entry["grad_norm"] for number in range(count)}
        for entry in data.history(2 * STEPS)
    ]
    data.write_checkpoint(folder, entries, len(entries))


SIZES = {checkpoints: 200, resumes: 50, logs_of_one_seed: 20, metrics: 450}


def made(make, count):
    return data.made(f"{make.__name__}-{count}", partial(make, count))
