"""Tells whether a model's weights are NaN, from this rank's part of them alone."""

from __future__ import annotations

from typing import Any


def has_nan_weights(model: Any) -> bool:
    """Return whether any trainable weight is NaN.

    An infinite one may be a mask, and does not count.
    """
    trained = (_local_part(weight) for weight in model.parameters() if weight.requires_grad)
    # The maximum is NaN if any value is, and unlike `isnan()` it takes no memory.
    return any(bool(part.max().isnan()) for part in trained if part.numel())


def _local_part(weight: Any) -> Any:
    """This rank's shard under ZeRO-3 or FSDP2. Reading the whole would start a collective."""
    part = getattr(weight, "ds_tensor", weight).detach()
    return part.to_local() if hasattr(part, "to_local") else part
