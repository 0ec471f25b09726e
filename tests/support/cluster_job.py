"""The real Trainer on a tiny model, at five steps a second. It resumes if it finds a checkpoint."""

import time

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    HfArgumentParser,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_utils import get_last_checkpoint


class Pace(TrainerCallback):
    def on_step_begin(self, *_, **__):
        time.sleep(0.2)


torch.set_num_threads(1)
rows = [{"input_ids": (ids := (torch.arange(8) + n) % 32), "labels": ids} for n in range(8000)]
config = GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=rows, callbacks=[Pace()])
trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
