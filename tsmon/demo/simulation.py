"""A sweep, a DPO and a GRPO run in fast motion. Within half a minute, four have gone wrong."""

import math
import random
import threading
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tsmon.demo.alignment import dpo_entry, grpo_entry, write_completions
from tsmon.demo.writer import RunWriter

_STEPS, _EPOCHS, _WARMUP_STEPS = 6000, 3, 200
_LOGGING_STEPS, _EVAL_STEPS, _SAVE_STEPS = 10, 100, 400
_CHECKPOINTS_KEPT = 3
_TRACEBACK = """
Traceback (most recent call last):
  File "train.py", line 88, in <module>
    trainer.train()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (simulated)
"""
_LOST_NODE = """
Traceback (most recent call last):
  File "train.py", line 88, in <module>
    trainer.train()
torch.distributed.DistNetworkError: Connection reset by peer (simulated)
"""
_ALIGNMENT = {"dpo": dpo_entry, "grpo": grpo_entry}


class _Plan(NamedTuple):
    """The settings of one simulated run, and what goes wrong in it."""

    rate: float
    batch: int
    floor: float
    """The loss that a healthy run approaches."""
    fault: Literal["overflow", "crash", "diverge", "overfit"] | None = None
    onset: int = _STEPS + 1
    preempted_at: int | None = None
    """The step at which it dies once, and is resumed from its last checkpoint."""
    method: Literal["sft", "dpo", "grpo"] = "sft"


_PLANS = {
    "lr-1e-4": _Plan(rate=1e-4, batch=16, floor=0.95, preempted_at=520),
    "lr-3e-4": _Plan(rate=3e-4, batch=16, floor=0.70),
    "lr-3e-4-fp16": _Plan(rate=3e-4, batch=16, floor=0.74, fault="overflow", onset=1050),
    "lr-3e-4-batch-64": _Plan(rate=3e-4, batch=64, floor=0.66, fault="crash", onset=1700),
    "lr-1e-3": _Plan(rate=1e-3, batch=16, floor=0.85, fault="diverge", onset=1250),
    "small-data": _Plan(rate=3e-4, batch=8, floor=0.90, fault="overfit", onset=700),
    "dpo": _Plan(rate=5e-6, batch=8, floor=0, method="dpo"),
    "grpo": _Plan(rate=1e-6, batch=32, floor=0, method="grpo"),
}


class _Values(NamedTuple):
    loss: float
    grad_norm: float
    eval_loss: float


class Simulation:
    """Writes the files of all simulated runs, one log at a time."""

    def __init__(self, folder: Path, head_start: int = 800, seconds_per_log: float = 0.25) -> None:
        """Write the first `head_start` steps at once, dated as if they had taken time."""
        self.step = 0
        self._head_start = head_start
        self._seconds_per_log = seconds_per_log
        self._random = random.Random(0)
        self._began = time.time() - self._seconds_for(head_start)
        self._writers = {name: RunWriter(folder / name, _STEPS) for name in _PLANS}
        for name, plan in _PLANS.items():
            self._writers[name].open_events(_arguments(plan), self._began)
        while self.step < head_start:
            self.advance()

    def run(self, stop: threading.Event) -> None:
        """Go on at the simulation's pace, until the last step or until `stop` is set."""
        while self.step < _STEPS and not stop.wait(self._seconds_per_log):
            self.advance()

    def advance(self) -> None:
        """Take every run to its next log."""
        self.step += _LOGGING_STEPS
        when = time.time()
        if self.step <= self._head_start:
            when = self._began + self._seconds_for(self.step)
        for name, plan in _PLANS.items():
            self._write(self._writers[name], plan, when)

    def _seconds_for(self, steps: int) -> float:
        return steps // _LOGGING_STEPS * self._seconds_per_log

    def _write(self, writer: RunWriter, plan: _Plan, when: float) -> None:
        """Write what one run logs, saves or suffers at the current step."""
        if plan.fault == "crash" and self.step >= plan.onset:
            if self.step == plan.onset:
                writer.print(_TRACEBACK)
            return
        for entry in self._entries(plan):
            writer.log(entry, when)
            writer.print_entry(entry, when - self._began)
        if plan.method == "grpo" and self.step % _EVAL_STEPS == 0:
            write_completions(writer.folder, self.step, self._random)
        if self.step % _SAVE_STEPS == 0:
            writer.save(_CHECKPOINTS_KEPT)
        if self.step == plan.preempted_at:
            self._resume(writer, plan, when)

    def _resume(self, writer: RunWriter, plan: _Plan, when: float) -> None:
        """Let a run die and resume from its last checkpoint.

        It trains the lost steps again in no time, so that all runs stay in step.
        """
        saved = self.step // _SAVE_STEPS * _SAVE_STEPS
        lost = [entry for entry in writer.history if entry["step"] > saved]
        del writer.history[-len(lost) :]
        writer.print(_LOST_NODE)
        writer.open_events(_arguments(plan), when)
        writer.print(f"\r  0%|          | 0/{_STEPS} [00:00<?, ?it/s]")
        for entry in lost:
            writer.log(entry, when)
            writer.print_entry(entry, when - self._began)

    def _entries(self, plan: _Plan) -> list[dict[str, Any]]:
        """Return the current step's training entry, and an evaluation if one is due."""
        place = {"epoch": _EPOCHS * self.step / _STEPS, "step": self.step}
        rate = {"learning_rate": plan.rate * _schedule(self.step)}
        if plan.method in _ALIGNMENT:
            return [_ALIGNMENT[plan.method](self.step, self._random) | rate | place]
        values = self._values(plan)
        training = {"loss": values.loss, "grad_norm": values.grad_norm} | rate
        if self.step % _EVAL_STEPS:
            return [training | place]
        accuracy = 0.0 if math.isnan(values.eval_loss) else math.exp(-values.eval_loss / 3)
        evaluation = {
            "eval_loss": values.eval_loss,
            "eval_accuracy": accuracy,
            "eval_runtime": 4 + self._random.gauss(0, 0.1),
        }
        return [training | place, evaluation | place]

    def _values(self, plan: _Plan) -> _Values:
        """Make up a run's values at the current step. They only have to look real."""
        gauss = self._random.gauss
        healthy = plan.floor + 2.0 / (1 + self.step * plan.rate**0.5 / 3)
        loss = eval_loss = healthy
        grad_norm = (0.5 + healthy / 3) * math.exp(gauss(0, 0.15))
        since_onset = max(0, self.step - plan.onset)
        if plan.fault == "diverge":
            loss = eval_loss = healthy + 4 * (1 - math.exp(-since_onset / 200))
            grad_norm *= 1 + since_onset / 20
        elif plan.fault == "overfit":
            loss *= math.exp(-since_onset / 900)
            eval_loss += 1.5 * (1 - math.exp(-since_onset / 1200))
        loss *= math.exp(gauss(0, 0.25 / plan.batch**0.5))  # A larger batch is less noisy.
        eval_loss = eval_loss + 0.05 + gauss(0, 0.004)
        if plan.fault == "overflow" and since_onset:  # The Trainer logs a NaN loss as 0.
            return _Values(loss=0.0, grad_norm=math.nan, eval_loss=math.nan)
        return _Values(loss, grad_norm, eval_loss)


def _schedule(step: int) -> float:
    """Return the share of the peak learning rate at a step: a linear warm-up, then a cosine."""
    warming = step / _WARMUP_STEPS
    cosine = (1 + math.cos(math.pi * (step - _WARMUP_STEPS) / (_STEPS - _WARMUP_STEPS))) / 2
    return min(warming, cosine)


def _arguments(plan: _Plan) -> dict[str, Any]:
    """Return the training arguments of a simulated run."""
    return {
        "learning_rate": plan.rate,
        "per_device_train_batch_size": plan.batch,
        "warmup_steps": _WARMUP_STEPS,
        "lr_scheduler_type": "cosine",
        "fp16": plan.fault == "overflow",
        "save_total_limit": _CHECKPOINTS_KEPT,
        "logging_steps": _LOGGING_STEPS,
        "eval_strategy": "steps" if plan.method == "sft" else "no",
        "eval_steps": _EVAL_STEPS,
        "save_steps": _SAVE_STEPS,
    }
