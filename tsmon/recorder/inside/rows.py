"""Splits a batch into rows of plain numbers, and tells each row's tokens from its padding."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .task import SEQ2SEQ, TrainingTask

IGNORED = -100
"""The label of a token that does not count in the loss."""
COLUMNS = ("input_ids", "labels", "attention_mask", "completion_mask", "position_ids")


class TokenRow(NamedTuple):
    """One example. Its padding is what lies before `start`, and from `end` on."""

    ids: list[int]
    labels: list[int] | None
    start: int
    end: int

    @property
    def has_masked_prompt(self) -> bool:
        """Whether it begins with tokens that do not count. The first alone may be just a BOS."""
        return (self.labels or [])[self.start : self.start + 2] == [IGNORED, IGNORED]


def rows_in(columns: Mapping[str, list[int]], task: TrainingTask) -> Iterator[TokenRow]:
    """Yield the examples in one line of a batch. For a seq2seq model they are its targets."""
    if task.kind == SEQ2SEQ:
        yield _unmasked_row(columns["labels"], columns["labels"], task)
        return
    ids, labels = columns["input_ids"], _labels_in(columns)
    if "attention_mask" in columns:
        start, end = _extent([bool(attended) for attended in columns["attention_mask"]])
        # A mask made by comparing with a pad token that is also the EOS leaves out the real EOS.
        if labels and end < len(labels) and labels[end] in task.eos:
            end += 1
        yield TokenRow(ids, labels, start, end)
    elif "position_ids" in columns:
        yield from _documents(ids, labels, columns["position_ids"], task)
    else:
        yield _unmasked_row(ids, labels, task)


def _labels_in(columns: Mapping[str, list[int]]) -> list[int] | None:
    """Return a row's labels, from its own column or its completion mask, or None."""
    ids = columns["input_ids"]
    if len(columns.get("labels", ())) == len(ids):
        return columns["labels"]
    if "completion_mask" in columns:
        pairs = zip(ids, columns["completion_mask"])
        return [token if is_answer else IGNORED for token, is_answer in pairs]
    return None


def _documents(
    ids: list[int], labels: list[int] | None, positions: list[int], task: TrainingTask
) -> Iterator[TokenRow]:
    """Yield the documents of a packed line. Its padding looks like documents of one token."""
    starts = [index for index, position in enumerate(positions) if index == 0 or position == 0]
    for start, end in zip(starts, [*starts[1:], len(ids)]):
        if end - start > 1:
            yield _unmasked_row(ids[start:end], labels and labels[start:end], task)


def _unmasked_row(ids: list[int], labels: list[int] | None, task: TrainingTask) -> TokenRow:
    """Return a row that has no attention mask, so that only its ids show the padding."""
    start, end = _extent([token not in (task.pad, IGNORED) for token in ids])
    if end < len(ids) and ids[end] in task.eos:
        end += 1
    return TokenRow(ids, labels, start, end)


def _extent(is_token: list[bool]) -> tuple[int, int]:
    """Return where a row's tokens start and end, without the padding at either side."""
    if True not in is_token:
        return 0, 0
    return is_token.index(True), len(is_token) - is_token[::-1].index(True)
