"""A made-up run's console, byte for byte as tqdm and Python write it, and what happens to logs."""

import math
import re
from dataclasses import dataclass, field
from random import Random

BUFFER_BYTES = 8192
LOOP = ("train.py:<module>", "transformers/trainer.py:train")
IN_STEP = (*LOOP, "transformers/trainer.py:training_step")
IN_EVALUATION = (*LOOP, "transformers/trainer.py:evaluation_loop")
IN_TORCHRUN = ("bin/torchrun:<module>", "torch/distributed/run.py:main")
ELASTIC = "torch.distributed.elastic.multiprocessing"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."


def traceback(error, frames=IN_STEP, prefix=""):
    lines = ["Traceback (most recent call last):"]
    for file, function in (frame.split(":") for frame in frames):
        lines += [f'  File "/env/{file}", line 7, in {function}', "    call()"]
    return "".join(f"{prefix}{line}\n" for line in [*lines, *error.splitlines()])


def cancelled(reason):
    return f"slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T07:00 DUE TO {reason} ***\n"


def bar(step, total, seconds=None):
    minutes, rest = divmod(int(step if seconds is None else seconds), 60)
    clock = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else f"{minutes:02}"
    counter = f"{step}/{total} [{clock}:{rest:02}<09:59,  1.00it/s]"
    return f"\r{100 * step // total:3}%|███       | {counter}"


@dataclass
class Training:
    total: int = 200
    logging_steps: int = 10
    steps_per_epoch: int = 100
    eval_steps: int = 0
    first_step: bool = False
    schedule: str = "linear"
    warmup: int = 0
    version: int = 5
    resumed_from: int = 0
    buffered: bool = False
    draws_every: int = 1
    """tqdm skips drawings when steps are quick. 0 for no bar."""
    writes: list = field(default_factory=list)
    logged: list = field(default_factory=list)
    """The step of each entry that has reached the file."""
    _held: list = field(default_factory=list)
    _step: int = 0

    def run(self, until=None):
        self._draw()
        for step in range(self.resumed_from + 1, (until or self.total) + 1):
            self._step = step
            if self.draws_every and step % self.draws_every == 0:
                self._draw()
            if step % self.logging_steps == 0 or (step == 1 and self.first_step):
                loss = 0.5 + 3 / step**0.3 + Random(step).random() / 10
                self._log(loss=loss, grad_norm=1 + loss / 7, learning_rate=self._rate(step))
            if self.eval_steps and step % self.eval_steps == 0:
                self._evaluate()
        return self

    def finish(self):
        seconds = self._step - self.resumed_from + 0.3
        speed = round(self.total / seconds, 3)
        self._log(
            train_runtime=seconds,
            train_samples_per_second=8 * speed,
            train_steps_per_second=speed,
            train_loss=1.0,
        )
        return self.exit()

    def exit(self):
        """Python writes what it has held, and the bar is closed."""
        self._flush()
        self._draw()
        return self.error("\n" * bool(self.draws_every))

    def error(self, text):
        self.writes.append(("err", text))
        return self

    def text(self, stream=None):
        return "".join(text for name, text in self.writes if stream in (None, name))

    def _rate(self, step):
        done = step - (self.version == 5)
        if done < self.warmup:
            return 1e-4 * done / self.warmup
        left = (self.total - done) / (self.total - self.warmup)
        shares = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1}
        return 1e-4 * shares[self.schedule]

    def _draw(self):
        if self.draws_every:
            self.error(bar(self._step, self.total, max(0, self._step - self.resumed_from)))

    def _evaluate(self):
        if not self.draws_every:
            self._log(eval_loss=3 / self._step**0.2, eval_runtime=0.5)
            return
        self._flush()
        wipe = " " * 40
        self.error(f"\n{bar(0, 4)}\x1b[A\n{bar(3, 4, 0)}\x1b[A")
        self._log(f"\n\r{wipe}\r\x1b[A", eval_loss=3 / self._step**0.2, eval_runtime=0.5)
        self.error(f"\n{bar(4, 4, 0)}\x1b[A\n\r{wipe}\x1b[A")

    def _log(self, nested_wipe="", **entry):
        entry["epoch"] = self._step / self.steps_per_epoch
        if self.version == 5:
            entry = {name: f"{value:.4g}" for name, value in entry.items()}
        else:
            places = {"loss": 4, "epoch": 2}
            entry |= {name: round(entry[name], places[name]) for name in places if name in entry}
        if self.draws_every:
            self.error(f"\r{' ' * 55}\r{nested_wipe}")
        if sum(len(text) for _, text in self._held) > BUFFER_BYTES - 200:
            self._flush()
        self._held.append((self._step, f"{entry}\n"))
        if not self.buffered:
            self._flush()
        self._draw()

    def _flush(self):
        self.logged += [step for step, _ in self._held]
        self.writes.append(("out", "".join(text for _, text in self._held)))
        self._held = []


PREFIXES = {
    "none": lambda line: "",
    "torchrun": lambda line: "[default0]:",
    "srun": lambda line: " 0: ",
    "pdsh": lambda line: "gpu-a: ",
    "address": lambda line: "10.0.0.5: ",
    "compose": lambda line: "trainer-1  | ",
    "kubectl": lambda line: "[pod/train-0/main] ",
    "docker": lambda line: f"2026-01-01T07:{line // 60 % 60:02}:{line % 60:02}.{line:09}Z ",
    "syslog": lambda line: f"Jan  1 07:00:{line % 60:02} n1 python[41]: ",
    "numbers": lambda line: f"{line:5}  ",
}
LINE_ENDS = {
    "as written": lambda text: text,
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "no carriage returns": lambda text: text.replace("\r", "\n"),
    "no escapes": lambda text: text.replace("\x1b[A", ""),
    "trimmed": lambda text: re.sub(" +\n", "\n", text.replace("\r", "\n")),
}


def prefixed(text, prefix):
    lines = enumerate(re.findall(r"[^\n]*\n|[^\n]+", text), 1)
    return "".join(PREFIXES[prefix](number) + line for number, line in lines)
