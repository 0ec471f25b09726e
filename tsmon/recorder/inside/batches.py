"""Collects rows from the batches that the Trainer trains on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .notes import CannotCheck
from .rows import COLUMNS, TokenRow, rows_in
from .task import CLASSIFIER, SEQ2SEQ, TrainingTask

ENOUGH_ROWS = 64
# Counting is plain Python, which gets through so many tokens in about a tenth of a second.
_ENOUGH_TOKENS = 250_000
_MEDIA_PREFIXES = ("pixel_", "image", "input_features", "input_values", "audio", "inputs_embeds")


class BatchSample:
    """The first rows of a training, and the classes in its first batches."""

    def __init__(self, task: TrainingTask) -> None:
        self.rows: list[TokenRow] = []
        self.classes: set[float] = set()
        self.has_media = False
        """Whether the model is also given images or sound."""
        self._task = task
        self._tokens = 0

    def add(self, batch: Any) -> None:
        """Take rows from a batch until there are enough. Raises CannotCheck if it has none."""
        if self._is_full():
            return
        if not isinstance(batch, Mapping):
            raise CannotCheck("the batches hold no tokens")
        self.has_media |= any(str(name).startswith(_MEDIA_PREFIXES) for name in batch)
        if self._task.kind == CLASSIFIER and _is_whole_numbers(batch.get("labels"), dimensions=1):
            self.classes.update(batch["labels"].tolist())
        tensors = {name: batch[name] for name in COLUMNS if _is_table(name, batch.get(name))}
        tokens = tensors.get("labels" if self._task.kind == SEQ2SEQ else "input_ids")
        if tokens is None:
            raise CannotCheck("the batches hold no tokens")
        tensors = {name: tensor for name, tensor in tensors.items() if tensor.shape == tokens.shape}
        for line in range(len(tokens)):
            if self._is_full():
                break
            columns = {name: tensor[line].tolist() for name, tensor in tensors.items()}
            self.rows += rows_in(columns, self._task)
            self._tokens += tokens.shape[1]

    def _is_full(self) -> bool:
        return len(self.rows) >= ENOUGH_ROWS or self._tokens >= _ENOUGH_TOKENS


def _is_table(name: str, value: Any) -> bool:
    """Return whether a value of a batch is a tensor with a line for each row.

    A mask may be of floats.
    """
    if name.endswith("_mask"):
        return getattr(value, "ndim", None) == 2
    return _is_whole_numbers(value, dimensions=2)


def _is_whole_numbers(value: Any, dimensions: int) -> bool:
    return getattr(value, "ndim", None) == dimensions and "int" in str(value.dtype)
