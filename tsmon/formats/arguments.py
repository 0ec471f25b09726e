"""The arguments that may leave a reader. Any other could be a secret, such as the hub token."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from tsmon.model.curves import Argument
from tsmon.storage.errors import FormatError
from tsmon.storage.text import decode

TRAINING_FIELDS = (
    *("learning_rate", "lr_scheduler_type", "warmup_steps", "warmup_ratio", "num_train_epochs"),
    *("max_steps", "per_device_train_batch_size", "per_device_eval_batch_size"),
    *("gradient_accumulation_steps", "world_size", "optim", "weight_decay", "adam_beta1"),
    *("adam_beta2", "adam_epsilon", "max_grad_norm", "label_smoothing_factor"),
    *("neftune_noise_alpha", "fp16", "bf16", "tf32", "gradient_checkpointing", "torch_compile"),
    *("seed", "data_seed", "logging_strategy", "logging_steps", "logging_nan_inf_filter"),
    *("eval_strategy", "eval_steps", "save_strategy", "save_steps", "save_total_limit"),
    "enable_jit_checkpoint",
    *("save_only_model", "load_best_model_at_end", "metric_for_best_model", "greater_is_better"),
    *("report_to", "output_dir", "logging_dir", "beta", "loss_type", "max_length", "packing"),
    *("max_seq_length", "max_prompt_length", "max_completion_length", "num_generations"),
    *("temperature", "epsilon", "cosine_constant_lr_ratio"),
)
_SCHEDULER_FIELDS = (
    *("num_cycles", "min_lr", "min_lr_rate", "num_stable_steps", "num_decay_steps", "power"),
    "patience",
)
_MODEL_FIELDS = {
    "_name_or_path": "model",
    "base_model_name_or_path": "model",
    "model_type": "model_type",
    "architectures": "architecture",
    "problem_type": "problem_type",
    "task_type": "task_type",
    "vocab_size": "vocab_size",
    "transformers_version": "transformers_version",
    "peft_type": "peft_type",
    "r": "lora_r",
    "lora_alpha": "lora_alpha",
    "lora_dropout": "lora_dropout",
    "target_modules": "lora_targets",
    "use_dora": "use_dora",
}
_LONGEST_TEXT = 500
_LONGEST_LIST = 50
_LARGEST_INTEGER = 2**64
# Credentials in an address, and hub tokens, in case one sits in a field that is otherwise harmless.
_SECRET = re.compile(r"(?<=://)[^/@\s]+(?=@)|\bhf_[A-Za-z0-9]{20,}")
# A tokenizer's special tokens and a dict's keys are named alike, and explain errors.
_SECRET_NAME = (
    r"(?:(?<!pad_)(?<![be]os_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)token"
    r"|(?:api|access|secret|private|wandb)[_.-]?key|secret|password)"
)
# As a traceback, a shell's trace or a printed config repeats a command line or a setting.
_NAMED_SECRET = re.compile(
    rf"""( --[\w.-]{{0,40}} (?:{_SECRET_NAME}|key) ['",\s]{{1,5}}  # --hub_token x
        | (?:{_SECRET_NAME}|(?-i:KEY)|-key) = ['"]?                # token='x'
        | [_'"] (?:{_SECRET_NAME}|(?-i:KEY)) ['"]? :\ ['"]?        # 'API_KEY': 'x'
    ) [^\s'",]+""",
    re.IGNORECASE | re.VERBOSE,
)


def mask_secrets(text: str) -> str:
    return _NAMED_SECRET.sub(r"\1***", _SECRET.sub("***", text))


def training_arguments(fields: Mapping[Any, Any]) -> dict[str, Argument]:
    """The known fields of a `TrainingArguments`."""
    found = {name: fields.get(name) for name in TRAINING_FIELDS}
    found["eval_strategy"] = found["eval_strategy"] or fields.get("evaluation_strategy")
    if isinstance(scheduler := fields.get("lr_scheduler_kwargs"), dict):
        found |= {name: scheduler.get(name) for name in _SCHEDULER_FIELDS}
    # These can hold whole configurations, so only their presence is kept.
    found |= {name: True for name in ("deepspeed", "fsdp") if fields.get(name)}
    if fields.get("deepspeed_plugin"):  # Under `accelerate launch`, only this is set.
        found["deepspeed"] = True
    return _plain(found)


def model_arguments(fields: Mapping[Any, Any]) -> dict[str, Argument]:
    """The model's name and LoRA settings, from `config.json` or `adapter_config.json`."""
    found = {name: fields[key] for key, name in _MODEL_FIELDS.items() if key in fields}
    if isinstance(labels := fields.get("id2label"), dict):
        found["num_labels"] = len(labels)
    return _plain(found)


def read_model_config(data: bytes) -> dict[str, Argument]:
    try:
        fields = json.loads(decode(data))
    except (ValueError, RecursionError):
        raise FormatError("not valid JSON") from None
    return model_arguments(fields) if isinstance(fields, dict) else {}


def _plain(fields: Mapping[str, Any]) -> dict[str, Argument]:
    values = {name: _plain_value(value) for name, value in fields.items()}
    return {name: value for name, value in values.items() if value is not None}


def _plain_value(value: object) -> Argument | None:
    """A short text or a finite number. A list of texts becomes one text."""
    if isinstance(value, list | tuple):
        items = value[:_LONGEST_LIST]
        if all(isinstance(item, str) for item in items):
            value = ",".join(sorted(item[:_LONGEST_TEXT] for item in items))
    match value:
        case str() if value:
            return mask_secrets(value[:_LONGEST_TEXT])
        case int() if abs(value) < _LARGEST_INTEGER:
            return value
        case float() if math.isfinite(value):
            return value
    return None
