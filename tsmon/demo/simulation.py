"""A small sweep that trains in fast motion. Within half a minute, four of its runs have gone wrong."""

import math
import random
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from tsmon.demo.writer import RunWriter

_STEPS = 6000
_WARMUP, _LOG, _EVAL, _SAVE, _KEPT = 200, 10, 100, 400, 3
_TRACEBACK = """
Traceback (most recent call last):
  File "train.py", line 88, in <module>
    trainer.train()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (simulated)
"""


class _Plan(NamedTuple):
    rate: float
    batch: int
    floor: float
    fault: str = ""
    onset: int = _STEPS + 1


_PLANS = {
    "lr-1e-4": _Plan(1e-4, 16, 0.95),
    "lr-3e-4": _Plan(3e-4, 16, 0.70),
    "lr-3e-4-fp16": _Plan(3e-4, 16, 0.74, "overflow", 1050),
    "lr-3e-4-batch-64": _Plan(3e-4, 64, 0.66, "crash", 1700),
    "lr-1e-3": _Plan(1e-3, 16, 0.85, "diverge", 1250),
    "small-data": _Plan(3e-4, 8, 0.90, "overfit", 700),
}


class Simulation:
    def __init__(self, folder: Path, head_start: int = 800, seconds_per_log: float = 0.25) -> None:
        self._head_start, self._pace = head_start, seconds_per_log
        self.step = 0
        self._random = random.Random(0)
        self._began = time.time() - self._head_start // _LOG * self._pace
        self._writers = {name: RunWriter(folder / name, _STEPS) for name in _PLANS}
        for name, plan in _PLANS.items():
            arguments = {
                "learning_rate": plan.rate,
                "per_device_train_batch_size": plan.batch,
                "warmup_steps": _WARMUP,
                "lr_scheduler_type": "cosine",
                "fp16": plan.fault == "overflow",
                "save_total_limit": _KEPT,
                "logging_steps": _LOG,
                "eval_strategy": "steps",
                "eval_steps": _EVAL,
                "save_steps": _SAVE,
            }
            self._writers[name].open_events(arguments, self._began)
        while self.step < self._head_start:
            self.advance()

    def run(self, stop: threading.Event) -> None:
        while self.step < _STEPS and not stop.wait(self._pace):
            self.advance()

    def advance(self) -> None:
        self.step += _LOG
        when = (
            time.time()
            if self.step > self._head_start
            else self._began + self.step // _LOG * self._pace
        )
        for name, plan in _PLANS.items():
            writer = self._writers[name]
            if plan.fault == "crash" and self.step >= plan.onset:
                if self.step == plan.onset:
                    writer.print(_TRACEBACK)
                continue
            for entry in self._entries(plan):
                writer.log(entry, when)
                writer.print_entry(entry, when - self._began)
            if self.step % _SAVE == 0:
                writer.save(_KEPT)

    def _entries(self, plan: _Plan) -> list[dict[str, Any]]:
        step, gauss = self.step, self._random.gauss
        since = max(0, step - plan.onset)
        train = held_out = plan.floor + 2.0 / (1 + step * plan.rate**0.5 / 3)
        gradient = (0.5 + train / 3) * math.exp(gauss(0, 0.15))
        if plan.fault == "diverge":
            train = held_out = train + 4 * (1 - math.exp(-since / 200))
            gradient *= 1 + since / 20
        elif plan.fault == "overfit":
            train, held_out = (
                train * math.exp(-since / 900),
                held_out + 1.5 * (1 - math.exp(-since / 1200)),
            )
        loss, eval_loss = (
            train * math.exp(gauss(0, 0.25 / plan.batch**0.5)),
            held_out + 0.05 + gauss(0, 0.004),
        )
        if plan.fault == "overflow" and since:
            loss, gradient, eval_loss = 0.0, math.nan, math.nan
        rate = plan.rate * min(
            step / _WARMUP, (1 + math.cos(math.pi * (step - _WARMUP) / (_STEPS - _WARMUP))) / 2
        )
        place = {"epoch": 3 * step / _STEPS, "step": step}
        entries = [{"loss": loss, "grad_norm": gradient, "learning_rate": rate, **place}]
        if step % _EVAL == 0:
            accuracy = 0.0 if math.isnan(eval_loss) else math.exp(-eval_loss / 3)
            entries.append(
                {
                    "eval_loss": eval_loss,
                    "eval_accuracy": accuracy,
                    "eval_runtime": 4 + gauss(0, 0.1),
                    **place,
                }
            )
        return entries
