"""Tiny jobs for the checks of the weights: `inspected_jobs.py FOLDER NAME...`.

Each prints a digest of its weights and of torch's random state.
"""

import hashlib
import sys

import torch
import transformers
from transformers import Trainer, TrainingArguments

SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 1, "vocab_size": 200}
TEXTS = [[1, *range(3 + number, 10 + number), 2] for number in range(160)]
ROWS = [{"input_ids": ids, "labels": ids} for ids in TEXTS]
CLASSES = [{"input_ids": ids, "labels": ids[1] % 2} for ids in TEXTS]


def language_model():
    config = transformers.LlamaConfig(**SIZES, attention_dropout=0.1)
    return transformers.LlamaForCausalLM(config)


def classifier():
    return transformers.BertForSequenceClassification(transformers.BertConfig(**SIZES))


def sound():
    return {"model": language_model()}


def saving():
    return sound() | {"settings": {"save_strategy": "steps", "report_to": ["tensorboard"]}}


def unused_head():
    model = language_model()
    model.value_head = torch.nn.Linear(16, 1)
    return {"model": model}


class MeanPooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = classifier().bert, torch.nn.Linear(16, 2)

    def forward(self, input_ids, labels):
        logits = self.head(self.body(input_ids).last_hidden_state.mean(1))
        return {"loss": torch.nn.functional.cross_entropy(logits, labels)}


def unused_pooler():
    return {"model": MeanPooled(), "train_dataset": CLASSES}


def head_left_out():
    model = language_model()
    return {"model": model, "optimizers": (torch.optim.AdamW(model.model.parameters()), None)}


def only_the_head():
    model = classifier()
    optimizers = torch.optim.AdamW(model.classifier.parameters()), None
    return {"model": model, "optimizers": optimizers, "train_dataset": CLASSES}


def frozen_head():
    model = classifier()
    model.classifier.requires_grad_(requires_grad=False)
    return {"model": model, "train_dataset": CLASSES}


def frozen_trained_head():
    job = frozen_head()
    job["model"].classifier.bias += 0.1
    return job


def bf16(**settings):
    return {"model": language_model().bfloat16(), "settings": {"learning_rate": 2e-6, **settings}}


def bf16_warming_up():
    return bf16(warmup_steps=100)


def bf16_warming_up_to_enough():
    return bf16(warmup_steps=10_000, learning_rate=1e-3)


def train(folder, settings=(), **parts):
    usual = {"max_steps": 14, "save_steps": 1, "save_strategy": "no", "report_to": []}
    arguments = TrainingArguments(folder, use_cpu=True, **usual | dict(settings))
    trainer = Trainer(args=arguments, **{"train_dataset": ROWS} | parts)
    trainer.train()
    tensors = [*trainer.model.state_dict().values(), torch.get_rng_state()]
    values = repr([tensor.tolist() for tensor in tensors])
    print("digest", hashlib.sha256(values.encode()).hexdigest())


for name in sys.argv[2:]:
    transformers.set_seed(0)
    train(f"{sys.argv[1]}/{name}", **globals()[name]())
