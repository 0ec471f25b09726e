"""Recordings as the recorder writes them, of a job on another node that makes a step a second."""

import json
import os
import time
from pathlib import Path

from tests.support.builders import entries, save, since, with_evals
from tsmon.recorder.names import TIME_USES

STORED = Path(__file__).parents[1] / "data" / "recording_version_1"
"""From a real job on two ranks. It must open in every release, so it is never written again."""
STORED_RECENT = STORED.with_name("recent_version_1")
"""The recent runs after a real job has crashed in a pane. These are never written again either."""
SITE = "/opt/venv/lib/python3.12/site-packages"
IN_THE_TRAINER = [
    ["/home/me/train.py", 70, "<module>"],
    [f"{SITE}/transformers/trainer.py", 9, "train"],
]
IN_THE_LOADER = [
    *IN_THE_TRAINER,
    [f"{SITE}/torch/utils/data/dataloader.py", 740, "__next__"],
    ["/home/me/data.py", 12, "__getitem__"],
]
IN_BACKWARD = [*IN_THE_TRAINER, [f"{SITE}/torch/autograd/graph.py", 860, "_engine_run_backward"]]
GPU = {
    "index": 0,
    "name": "H100",
    "utilization_percent": 97,
    "memory_used_bytes": 61 * 10**9,
    "memory_total_bytes": 85 * 10**9,
    "power_watts": 610.0,
    "temperature_celsius": 64,
}


class RankFile:
    def __init__(self, run, began, rank=0, ranks=1, *, control=False, step=0, **start):
        self.path = run / "_tsmon" / f"_tsmon-{began * 1000:.0f}-7-rank{rank}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.now = self._moved_at = self._phase_at = began
        self.step, self._rank, self._phase = step, rank, "training"
        self._seconds = dict.fromkeys(TIME_USES, 0.0)
        usual = {"version": 1, "host": "node-2", "pid": 7, "rank": rank, "ranks": ranks}
        usual["checks_weights"] = control
        arguments = {"logging_steps": 10, **start.pop("arguments", {})}
        self.write("start", **(usual | start), control=control)
        self.write("setup", step=step, max_steps=1000, arguments=arguments, model={})

    def write(self, kind, **fields):
        with open(self.path, "a") as file:
            file.write(json.dumps({"type": kind, "time": self.now, **fields}) + "\n")
        os.utime(self.path, (self.now, self.now))
        return self

    def train(self, until, data=0.1, nans=(), gpu=None, **overrides):
        while self.step < until:
            self.step += 1
            self.now = self._moved_at = self.now + 1
            self._seconds["data"] += data
            self._seconds["compute"] += 1 - data
            if self.step in nans:
                self.write("nan", step=self.step)
            if self._rank == 0 and self.step % 10 == 0:
                self.write("entry", entry=entries(self.step, first=self.step, **overrides)[0])
            if self.step % 3 == 0 or self.step == until:
                self.beat(gpu=gpu)
        return self

    def enter(self, phase):
        self._phase, self._phase_at = phase, self.now
        return self.beat()

    def stand(self, seconds, frames=None, events=0):
        self.now += seconds
        self.beat(events=events)
        return self.write("stack", frames=frames) if frames else self

    def beat(self, events=0, gpu=None):
        times = {"moved_at": self._moved_at, "phase_at": self._phase_at, "seconds": self._seconds}
        self.write("progress", step=self.step, events=events, phase=self._phase, **times)
        figures = {"gpu": gpu, "peak_gpu_bytes": 58 * 10**9} if gpu else {}
        return self.write("usage", cpu_seconds=self.now % 10**6, memory_bytes=10**9, **figures)


def rotating(run, limit, *, fault=False, spared=None, **start):
    """A job at step 90 that has saved at 20, its best, and at 40. A fault begins at step 50."""
    zeros = {"loss": since(50, 0.0), "grad_norm": since(50, 0.0)} if fault else {}
    history = with_evals(entries(40), every=20, eval_loss=[1.0, 1.01])
    arguments = {"save_total_limit": limit, **start.pop("arguments", {})}
    file = RankFile(run, time.time() - 90, control=True, arguments=arguments, **start)
    for step, evaluation in ((20, history[2]), (40, history[5])):
        file.train(step).write("entry", entry=evaluation)
        saved = [entry for entry in history if entry["step"] <= step]
        save(run, saved, at=file.now, best_model_checkpoint=spared)
    return file.train(90, **zeros)
