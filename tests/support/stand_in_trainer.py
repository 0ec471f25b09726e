"""As much of `transformers.trainer` as the preflight touches. A test copies it to that name."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np

WORDS = ["<pad>", "<s>", "</s>", "ask", "walrus", "\x1b[31m"]


class Tokenizer:
    pad_token_id, bos_token_id, eos_token_id = all_special_ids = (0, 1, 2)
    convert_ids_to_tokens = WORDS.__getitem__

    def __init__(self):
        self.added_tokens_decoder = {}

    def decode(self, ids, **options):
        return " ".join(WORDS[token] for token in ids)


class ModelForCausalLM:
    is_quantized = True
    config = None

    def forward(self): ...

    def parameters(self):
        return []


class CallbackHandler:
    def add_callback(self, callback): ...

    def call_event(self, event, args, state, control):
        return control


class Trainer:
    is_deepspeed_enabled = is_fsdp_enabled = False
    data_collator = train_dataset = eval_dataset = None

    def __init__(self, args, ids, steps=100):
        self.args = args
        self.model, self.processing_class = ModelForCausalLM(), Tokenizer()
        self.callback_handler, self.state = CallbackHandler(), SimpleNamespace(global_step=0)
        self._ids, self._steps = np.array([ids] * 8), steps
        os.makedirs(args.output_dir, exist_ok=True)

    def compute_loss(self): ...

    def training_step(self, model, inputs): ...

    def save_model(self):
        Path(self.args.output_dir, "model").touch()

    def train(self):
        labels = np.where(np.isin(self._ids, (0, 1, 3)), -100, self._ids)
        self._tell("on_train_begin")
        for _ in range(self._steps):
            self.training_step(self.model, {"input_ids": self._ids, "labels": labels})
            self.state.global_step += 1
            self._tell("on_step_end")
        self._tell("on_train_end")

    def _tell(self, event):
        self.callback_handler.call_event(event, self.args, self.state, SimpleNamespace())


def trainer_of(ids, **options):
    sizes = {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 1}
    device = SimpleNamespace(type="cpu")
    args = SimpleNamespace(output_dir="outputs/run", local_process_index=0, device=device, **sizes)
    return Trainer(args=args, ids=ids, **options)
