"""Picks the harmless arguments of a training or a model, and masks any secret in them."""

import json
import math
from collections.abc import Mapping
from typing import Any

from tsmon.model.curves import Argument
from tsmon.recorder.fields import MODEL_FIELDS, SCHEDULER_FIELDS, TRAINING_FIELDS
from tsmon.recorder.secrets import mask_secrets
from tsmon.storage.errors import FormatError
from tsmon.storage.text import decode

_LONGEST_TEXT = 500
_LONGEST_LIST = 50
_LARGEST_INTEGER = 2**64


def training_arguments(fields: Mapping[Any, Any]) -> dict[str, Argument]:
    """Return the known fields of a `TrainingArguments`."""
    found = {name: fields.get(name) for name in TRAINING_FIELDS}
    found["eval_strategy"] = found["eval_strategy"] or fields.get("evaluation_strategy")
    if isinstance(scheduler := fields.get("lr_scheduler_kwargs"), dict):
        found |= {name: scheduler.get(name) for name in SCHEDULER_FIELDS}
    # These can hold whole configurations, so only their presence is kept.
    found |= {name: True for name in ("deepspeed", "fsdp") if fields.get(name)}
    if fields.get("deepspeed_plugin"):  # Under `accelerate launch`, only this is set.
        found["deepspeed"] = True
    return _plain(found)


def model_arguments(fields: Mapping[Any, Any]) -> dict[str, Argument]:
    """Return the model's name and LoRA settings, from `config.json` or `adapter_config.json`."""
    found = {name: fields[key] for key, name in MODEL_FIELDS.items() if key in fields}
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
    """Return a value as a short text or a finite number, or None. A list of texts is joined."""
    if isinstance(value, list | tuple):
        items = value[:_LONGEST_LIST]
        if all(isinstance(item, str) for item in items):
            value = ",".join(sorted(items))
    match value:
        case str() if value:
            return mask_secrets(value)[:_LONGEST_TEXT]
        case int() if abs(value) < _LARGEST_INTEGER:
            return value
        case float() if math.isfinite(value):
            return value
    return None
