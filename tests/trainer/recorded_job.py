"""A script that knows nothing of tsmon, with the faults that only the recorder can see.

The file that JOB_ORDERS names steers it, as in `plain_job.py`. After the step to train to, it may
hold `nan` (the weights), `odd` (the loss of step 15 alone), `sleep` (the last rank's data),
`starve`, `early` (saves at steps 10 and 20) or `worsening` (the evaluations). It runs on
Transformers 4.46 and Python 3.9 too.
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


def orders():
    return Path(os.environ["JOB_ORDERS"]).read_text().split()


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 80_000

    def __getitem__(self, index):
        if "starve" in orders():
            time.sleep(0.03)
        while "sleep" in orders() and arguments.process_index == arguments.world_size - 1:
            time.sleep(1)  # SLEEPS
        ids = (torch.arange(8) + index) % 32
        return {"input_ids": ids, "labels": ids}


class Puppet(TrainerCallback):
    def on_step_begin(self, args, state, control, model=None, **_):
        while state.global_step >= int(orders()[0]):
            time.sleep(0.05)
        if "nan" in orders():
            with torch.no_grad():
                next(model.parameters()).fill_(float("nan"))
        if "slowly" in orders():
            time.sleep(0.1)

    def on_step_end(self, args, state, control, **_):
        if "early" in orders() and state.global_step in (10, 20):
            control.should_save = True


class OwnTrainer(Trainer):
    def compute_loss(self, *given, **options):
        loss = super().compute_loss(*given, **options)
        if "worsening" in orders() and not self.model.training:
            return loss[0] + self.state.global_step, loss[1]
        is_odd = "odd" in orders() and self.state.global_step + 1 == 15
        return loss + float("nan") if is_odd else loss  # The gradient stays finite.


set_seed(0)
torch.set_num_threads(1)
config = GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
data = {"train_dataset": Rows(), "eval_dataset": torch.utils.data.Subset(Rows(), range(8))}
trainer = OwnTrainer(GPT2LMHeadModel(config), arguments, callbacks=[Puppet()], **data)
trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
trainer.save_model()
