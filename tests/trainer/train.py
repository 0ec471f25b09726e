"""A real Trainer on a tiny random model. It trains as far as each line on stdin allows.

Usage: train.py FOLDER NAN_STEP [CHECKPOINT]
"""

import sys

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

folder, nan_step, *resume = sys.argv[1:]


class Puppet(TrainerCallback):
    allowed = 0

    def on_step_begin(self, args, state, control, model=None, **_):
        while state.global_step >= self.allowed:
            self.allowed = int(input())
        if state.global_step + 1 == int(nan_step):
            with torch.no_grad():
                next(model.parameters()).fill_(float("nan"))


set_seed(0)
torch.set_num_threads(1)
rows = [
    {"input_ids": (ids := (torch.arange(16) + start) % 32), "labels": ids} for start in range(256)
]
config = GPT2Config(
    vocab_size=32, n_positions=16, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
arguments = TrainingArguments(
    folder,
    max_steps=100,
    learning_rate=3e-3,
    logging_steps=2,
    eval_strategy="steps",
    eval_steps=20,
    save_steps=20,
    report_to="tensorboard",
    use_cpu=True,
)
trainer = Trainer(
    GPT2LMHeadModel(config),
    arguments,
    train_dataset=rows,
    eval_dataset=rows[:16],
    callbacks=[Puppet()],
)
trainer.train(resume_from_checkpoint=resume[0] if resume else None)
