"""The harmless part of a Trainer's arguments and of its model's configuration."""

from __future__ import annotations

from typing import Any

from .fields import MODEL_FIELDS, PARALLEL_FIELDS, SCHEDULER_FIELDS, TRAINING_FIELDS


def arguments_of(arguments: Any) -> dict[str, Any]:
    """Return the training arguments that may be recorded."""
    fields = {name: getattr(arguments, name, None) for name in TRAINING_FIELDS}
    fields.update({name: bool(getattr(arguments, name, None)) for name in PARALLEL_FIELDS})
    scheduler = getattr(arguments, "lr_scheduler_kwargs", None)
    if isinstance(scheduler, dict):
        kept = {name: scheduler[name] for name in SCHEDULER_FIELDS if name in scheduler}
        fields["lr_scheduler_kwargs"] = kept
    return {name: value for name, value in fields.items() if value is not None}


def configuration_of(model: Any) -> dict[str, Any]:
    """Return the fields of a model's and its adapters' configurations that may be recorded."""
    adapters = getattr(model, "peft_config", None) or {}
    fields = {}
    for configuration in (getattr(model, "config", None), *adapters.values()):
        values = {name: getattr(configuration, name, None) for name in MODEL_FIELDS}
        fields.update({name: value for name, value in values.items() if value})
    return fields
