"""Finds tensors that are meant to be trained, and are not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .notes import CannotCheck, InspectionNotes
from .task import bare_model, is_named, package_of
from .updates import sample_of

LEAST_STEPS = 3
# Their models ship with parts that a task may leave unused, such as a pooler or a vision tower.
_MODEL_LIBRARIES = (
    *("transformers", "transformers_modules", "peft", "sentence_transformers"),
    *("timm", "torchvision", "torchaudio", "diffusers"),
)
# `nn.TransformerEncoder` trains copies of its layer, and scripts often keep the original too.
_PATTERN_LAYERS = ("TransformerEncoderLayer", "TransformerDecoderLayer")
_SMALL_PART = 0.25
_WITH_A_HEAD = ("Classification", "ForQuestionAnswering", "ForMultipleChoice", "ForCTC")
_LOADED = "_is_hf_initialized"
"""Transformers sets it on each module that it builds, and from version 5 on each loaded tensor."""


class IdleTensors:
    """Follows which trainable tensors get a gradient, and which of those the optimizer lacks."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._steps = 0
        self._without_gradient: set[str] = set()
        self._outside: dict[str, tuple[Any, list[float]]] = {}
        """The tensors with a gradient that no group has, each with a sample of its first values."""

    def before_update(self) -> None:
        """Look at the gradients of a step."""
        self._steps += 1
        groups = self._trainer.optimizer.param_groups
        optimized = {id(tensor) for group in groups for tensor in group["params"]}
        tensors = dict(self._trainer.model.named_parameters())
        if optimized.isdisjoint(map(id, tensors.values())):
            raise CannotCheck("the optimizer keeps its own copy of the weights")
        with_gradient = [name for name, tensor in tensors.items() if tensor.grad is not None]
        if not with_gradient:
            raise CannotCheck("the gradients are gone before the optimizer's step")
        trainable = {name for name, tensor in tensors.items() if tensor.requires_grad}
        if self._steps == 1:
            self._without_gradient = set(tensors)
            self._outside = _left_out({name: tensors[name] for name in with_gradient}, optimized)
        self._without_gradient &= trainable.difference(with_gradient)

    def count(self, notes: InspectionNotes) -> None:
        """Note how many tensors are idle in each of three ways, and the first one's name."""
        if self._steps < LEAST_STEPS:
            raise CannotCheck(f"the job made under {LEAST_STEPS} steps")
        unused, head = self._unused(), _frozen_new_head(bare_model(self._trainer.model))
        # A second optimizer may move them.
        outside = [
            name for name, (tensor, old) in self._outside.items() if sample_of(tensor) == old
        ]
        notes.counts.update(
            unused_tensors=len(unused),
            first_unused_tensor=next(iter(unused), ""),
            tensors_outside_optimizer=len(outside),
            first_tensor_outside_optimizer=next(iter(outside), ""),
            frozen_head_tensors=len(head),
            first_frozen_head_tensor=next(iter(head), ""),
        )

    def _unused(self) -> list[str]:
        """Return the tensors with no gradient that the job has added, or all of its adapters."""
        tensors = self._trainer.model.named_parameters()
        adapters = [name for name, tensor in tensors if "lora_" in name and tensor.requires_grad]
        if adapters and self._without_gradient.issuperset(adapters):
            return adapters
        added = _added_tensors(self._trainer.model, "", is_in_library=False)
        return [name for name in added if name in self._without_gradient]


def _left_out(tensors: dict[str, Any], optimized: set[int]) -> dict[str, tuple[Any, list[float]]]:
    """Return the tensors that the optimizer lacks, each with a sample of its values.

    To optimize only a small part of a model, such as its head, is a choice and no slip.
    """
    outside = {name: tensor for name, tensor in tensors.items() if id(tensor) not in optimized}
    weights_outside = sum(tensor.numel() for tensor in outside.values())
    weights_inside = sum(tensor.numel() for tensor in tensors.values()) - weights_outside
    if 0 < weights_inside < _SMALL_PART * weights_outside:
        return {}
    return {name: (tensor, sample_of(tensor)) for name, tensor in outside.items()}


def _added_tensors(module: Any, prefix: str, *, is_in_library: bool) -> Iterator[str]:
    """Yield the names of the tensors that no library's model has brought."""
    is_in_library |= package_of(type(module)) in _MODEL_LIBRARIES
    is_in_library |= is_named(module, _PATTERN_LAYERS)
    if not is_in_library:
        yield from (prefix + name for name, _ in module.named_parameters(recurse=False))
    for name, child in module.named_children():
        is_attached_later = _LOADED in vars(module) and _LOADED not in vars(child)
        is_part = is_in_library and not is_attached_later
        yield from _added_tensors(child, f"{prefix}{name}.", is_in_library=is_part)


def _frozen_new_head(model: Any) -> list[str]:
    """Return the tensors of a task's head, if all are frozen and were never trained."""
    if not is_named(model, _WITH_A_HEAD) or not hasattr(model, "base_model"):
        return []
    body = {id(tensor): tensor for tensor in model.base_model.parameters()}
    head = {name: tensor for name, tensor in model.named_parameters() if id(tensor) not in body}
    if any(tensor.requires_grad or hasattr(tensor, _LOADED) for tensor in head.values()):
        return []
    if biases := [tensor for name, tensor in head.items() if name.endswith("bias")]:
        is_new = not any(bias.any() for bias in biases)
    else:  # The head's lack of the mark means something only if the body has it.
        is_new = any(hasattr(tensor, _LOADED) for tensor in body.values())
    return list(head) if is_new else []
