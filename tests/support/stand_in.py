"""Prints what a script with `from transformers import TrainingArguments` would, but starts at once.

It makes the folder that JOB_FOLDER names, and obeys the lines that are added to JOB_ORDERS: `to N`
trains up to a step, and any other is run as Python.
"""

import json
import os
import random
import sys
import time
from pathlib import Path

TOTAL, LOGGING_STEPS, STEPS_PER_EPOCH = 1000, 10, 400
folder = Path(os.environ["JOB_FOLDER"])
seed = os.environ.get("JOB_SEED", "0")
history = []
began = time.monotonic()
step = 0


def draw():
    minutes, seconds = divmod(int(time.monotonic() - began), 60)
    clock = f"{minutes:02}:{seconds:02}<09:00,  2.00it/s"
    sys.stderr.write(f"\r{100 * step // TOTAL:3}%|███       | {step}/{TOTAL} [{clock}]")
    sys.stderr.flush()


def log():
    loss = round(3 / (1 + step / 100) + random.Random(f"{seed} {step}").random() / 10, 3)
    entry = {"loss": loss, "learning_rate": 1e-4, "epoch": step / STEPS_PER_EPOCH}
    history.append(entry | {"step": step})
    sys.stderr.write(f"\r{' ' * 70}\r")
    sys.stderr.flush()
    print(entry)
    sys.stderr.write("\r")


def sum_up():
    sys.stderr.write(f"\r{' ' * 70}\r")
    sys.stderr.flush()
    summary = {"train_runtime": 1.0, "train_samples_per_second": 8.0, "train_loss": 2.0}
    print(summary | {"epoch": step / STEPS_PER_EPOCH}, flush=True)
    draw()
    print(flush=True)


def save():
    (checkpoint := folder / f"checkpoint-{step}").mkdir()
    header = b'{"weight": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}'
    weights = len(header).to_bytes(8, "little") + header + b"1"
    (checkpoint / "model.safetensors").write_bytes(weights)
    for name in ("optimizer.pt", "scheduler.pt"):
        (checkpoint / name).write_text("stand-in")
    state = {"global_step": step, "max_steps": TOTAL, "log_history": history}
    (checkpoint / "trainer_state.json").write_text(json.dumps(state, indent=2))


def train(last, pause=0):
    global step
    draw()
    while step < last:
        time.sleep(pause)
        step += 1
        if step % LOGGING_STEPS == 0:
            draw()
            log()
        draw()


folder.mkdir(parents=True, exist_ok=True)
with open(os.environ["JOB_ORDERS"]) as orders:
    while True:
        order = orders.readline()
        if order.startswith("to "):
            train(int(order[3:]))
        elif order:
            exec(order)
        else:
            time.sleep(0.02)
