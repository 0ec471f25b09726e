"""What `tsmon run --control` adds to a step of the real Trainer. It needs the `trainer` extra.

The model has one weight, so that the Trainer's own time does not drown the recorder's. CPU time is
counted, which takes in the recorder's threads. With and without take turns in one process.
"""

import statistics
import tempfile
import time

import torch
from transformers import Trainer, TrainingArguments
from transformers.trainer_callback import CallbackHandler, PrinterCallback

import tsmon

STEPS = 4000
ROUNDS = 7
TARGET_MILLISECONDS = 0.2


class OneWeight(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, x):
        return {"loss": (self.weight * x).square().mean()}


def milliseconds_a_step(logging_steps):
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=STEPS,
            logging_steps=logging_steps,
            per_device_train_batch_size=1,
            save_strategy="no",
            disable_tqdm=True,
            use_cpu=True,
        )
        job = Trainer(OneWeight(), arguments, train_dataset=[{"x": torch.ones(1)}] * STEPS)
        job.remove_callback(PrinterCallback)
        began = time.process_time()
        job.train()
        return (time.process_time() - began) / STEPS * 1000


def main():
    torch.set_num_threads(1)
    plain = Trainer.train, CallbackHandler.call_event
    tsmon.record(control=True)
    recorded = Trainer.train, CallbackHandler.call_event
    assert recorded != plain
    for logging_steps in (10, 1):
        added = []
        for _ in range(ROUNDS):
            Trainer.train, CallbackHandler.call_event = plain
            without = milliseconds_a_step(logging_steps)
            Trainer.train, CallbackHandler.call_event = recorded
            added.append(milliseconds_a_step(logging_steps) - without)
        if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
            print(
                f"logging every {logging_steps}: {statistics.median(added):+.3f} ms a step "
                f"({min(added):+.3f} to {max(added):+.3f}) on {without:.2f} ms; "
                f"target {TARGET_MILLISECONDS}"
            )


if __name__ == "__main__":
    main()
