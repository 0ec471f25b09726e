"""A project's script: `train.py NAME...` trains each in turn, in a folder that an f-string names.

A training waits after step 14 until the file `NAME.go` is there, and fails if that says so.
"""

import sys
import time
import zlib
from pathlib import Path

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint


class Gate(TrainerCallback):
    def __init__(self, name):
        self._name = name

    def on_step_begin(self, args, state, control, **_):
        time.sleep(0.11)  # tqdm draws only ten times a second.
        if state.global_step != 14:
            return
        Path(f"{self._name}.waits").touch()
        while not (order := Path(f"{self._name}.go")).exists():
            time.sleep(0.05)
        if order.read_text():
            raise KeyError(order.read_text())


def train(name):
    set_seed(seed := zlib.crc32(name.encode()))
    torch.set_num_threads(1)
    rows = [{"input_ids": (ids := (torch.arange(8) + n) % 32), "labels": ids} for n in range(400)]
    sizes = {"vocab_size": 32, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    arguments = TrainingArguments(
        f"outputs/{name}",
        max_steps=30,
        logging_steps=5,
        save_strategy="no" if name.startswith(("fold", "crash")) else "steps",
        save_steps=10,
        learning_rate=1e-2,
        seed=seed,
        use_cpu=True,
    )
    Path(arguments.output_dir).mkdir(exist_ok=True)
    trainer = Trainer(model, arguments, train_dataset=rows, callbacks=[Gate(name)])
    try:
        trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
    finally:
        if trainer.is_world_process_zero():
            losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
            Path(f"{name}.losses").write_text(" ".join(map(str, losses)))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        train(name)
