"""Measures how many of a model's 16-bit weights an optimizer's step really changes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .notes import CannotCheck, InspectionNotes
from .task import package_of

_MEASURED_STEPS = 3
_MOST_TENSORS = 64
_VALUES_A_TENSOR = 256
_SIGNIFICANT_BITS = {"torch.bfloat16": 8, "torch.float16": 11}
# Others may round at random or carry the error over, so that few changes are no loss.
_PLAIN_OPTIMIZERS = ("torch", "transformers", "bitsandbytes")
_NEAR_THE_PEAK = 0.5


class _Sample(NamedTuple):
    """Some weights of one tensor, before a step."""

    tensor: Any
    group: dict[str, Any]
    values: list[float]
    gradients: list[float]


class _Changes(NamedTuple):
    sampled: int
    changed: int


class RoundedUpdates:
    """Compares a sample of the weights before and after the first steps."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._before: list[_Sample] = []
        self._measured: list[_Changes] = []
        self._estimated: _Changes | None = None
        self._has_16_bits = True

    def before_update(self) -> None:
        """Take a sample, if the rate is near its peak. Otherwise work out what the peak will do."""
        if len(self._measured) >= _MEASURED_STEPS or not self._has_16_bits:
            return
        optimizer = self._trainer.optimizer
        matrices = _matrices_of(optimizer)
        self._has_16_bits = _are_mostly_16_bits([tensor for tensor, _ in matrices])
        if not self._has_16_bits:
            return
        kind = type(getattr(optimizer, "optimizer", optimizer))  # Accelerate wraps it.
        if package_of(kind) not in _PLAIN_OPTIMIZERS:
            raise CannotCheck("this optimizer may make up for rounding")
        if all(float(group["lr"] or 0) >= _NEAR_THE_PEAK * _peak(group) for _, group in matrices):
            self._before = _samples_of(matrices)
        elif "Adam" in kind.__name__ and self._estimated is None:
            self._estimated = _changes_at_the_peak(_samples_of(matrices))

    def after_update(self) -> None:
        """Count the sampled weights that have changed, of those with a gradient."""
        changed = [
            old != new
            for sample in self._before
            for old, new, gradient in zip(sample.values, sample_of(sample.tensor), sample.gradients)
            if gradient
        ]
        self._before = []
        if changed:
            self._measured.append(_Changes(len(changed), sum(changed)))

    def count(self, notes: InspectionNotes) -> None:
        """Note the step that changed the most."""
        if not self._has_16_bits:
            return
        best = max(self._measured, key=lambda step: step.changed / step.sampled, default=None)
        changes = best or self._estimated
        if changes is None:
            raise CannotCheck("no step was made near the peak learning rate")
        notes.counts.update(
            sampled_weights=changes.sampled,
            changed_weights=changes.changed,
            is_change_estimated=best is None,
        )


def sample_of(tensor: Any) -> list[float]:
    """Return some of a tensor's values, from the same places each time."""
    stride = (tensor.numel() // _VALUES_A_TENSOR) | 1  # An even one could keep to a single column.
    values: list[float] = tensor.detach().reshape(-1)[::stride].tolist()
    return values


def _matrices_of(optimizer: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Return the matrices that have a gradient, each with its group. They hold most weights."""
    return [
        (tensor, group)
        for group in optimizer.param_groups
        for tensor in group["params"]
        if tensor.ndim > 1 and tensor.grad is not None and not tensor.grad.is_sparse
    ]


def _are_mostly_16_bits(tensors: list[Any]) -> bool:
    narrow = sum(tensor.numel() for tensor in tensors if str(tensor.dtype) in _SIGNIFICANT_BITS)
    return bool(2 * narrow > sum(tensor.numel() for tensor in tensors))


def _samples_of(matrices: list[tuple[Any, dict[str, Any]]]) -> list[_Sample]:
    """Return samples of the values and gradients of some of the 16-bit matrices."""
    # An odd stride takes both of LoRA's matrices, which come in turns.
    stride = (len(matrices) // _MOST_TENSORS) | 1
    return [
        _Sample(tensor, group, sample_of(tensor), sample_of(tensor.grad))
        for tensor, group in matrices[::stride]
        if str(tensor.dtype) in _SIGNIFICANT_BITS
    ]


def _peak(group: dict[str, Any]) -> float:
    return max(float(group.get(name) or 0) for name in ("lr", "initial_lr", "max_lr"))


def _changes_at_the_peak(samples: list[_Sample]) -> _Changes:
    """Count the weights that Adam can move, whose step is about as long as its rate."""
    sampled = changed = 0
    for sample in samples:
        bits, rate = _SIGNIFICANT_BITS[str(sample.tensor.dtype)], _peak(sample.group)
        sampled += len(sample.values)
        changed += sum(survives_rounding(value, rate, bits) for value in sample.values)
    return _Changes(sampled, changed)


def survives_rounding(weight: float, update: float, bits: int) -> bool:
    """Return whether an update is large enough to change a weight that has so many bits."""
    return weight == 0 or update > math.ldexp(0.5, math.frexp(weight)[1] - bits)
