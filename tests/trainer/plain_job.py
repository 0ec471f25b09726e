"""A script as people write them: default arguments, no `report_to`, and a tiny random model.

The file that JOB_ORDERS names steers it. It holds the step to train to, and may go on with `raise`,
`nan`, `leak` or `slowly`. The tests can put another line in place of the marked one.
"""

import os
import time
from pathlib import Path

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    HfArgumentParser,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

from tsmon.machine.usage import tightest_memory

# At two steps a second, this would take what is free in 40 minutes.
LEAK_BYTES = tightest_memory(os.getpid()).free // 4800
leaked = []


class Puppet(TrainerCallback):
    def on_step_begin(self, args, state, control, model=None, **_):
        while True:
            last_step, *orders = Path(os.environ["JOB_ORDERS"]).read_text().split()
            if "raise" in orders:
                raise RuntimeError("the puppet was told to fail")
            if state.global_step < int(last_step):
                break
            time.sleep(0.05)
        if state.global_step + 1 == int(last_step):
            time.sleep(0.15)  # tqdm draws only ten times a second.
        if "nan" in orders:
            with torch.no_grad():
                next(model.parameters()).fill_(float("nan"))
        if "leak" in orders:
            leaked.append(b"x" * LEAK_BYTES)
        if "slowly" in orders:
            time.sleep(0.5)


set_seed(0)
torch.set_num_threads(1)
rows = [{"input_ids": (ids := (torch.arange(8) + n) % 32), "labels": ids} for n in range(8000)]
config = GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()  # ARGUMENTS
Trainer(GPT2LMHeadModel(config), arguments, train_dataset=rows, callbacks=[Puppet()]).train()
