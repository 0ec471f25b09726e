"""Counts the signs of faults in the rows of a job's first batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .notes import BAD_LABELS, CUT_ANSWERS, DOUBLE_BOS, NO_EOS, CannotCheck, InspectionNotes
from .rows import IGNORED, TokenRow
from .task import CAUSAL, SEQ2SEQ, TrainingTask

LEAST_ROWS = 8
# A template may put a newline after the EOS, and mBART puts a language there.
_ENDING_TOKENS = 3
# An answer as short as "yes" is read off the logits, and needs no EOS.
_LONGEST_VERDICT = 2
_NEARLY_ALL = 0.9
# Rows that are all as long as a multiple of this were cut to it, and not made so.
_ROUND_LENGTH = 32


class _Signs(NamedTuple):
    """What one row with labels shows."""

    length: int
    opening: tuple[int, ...]
    last_token: tuple[int, ...]
    counted: int
    has_masked_prompt: bool
    has_end: bool
    """Its tokens or its counted labels end in an end mark."""
    teaches_eos: bool
    counts_padding: bool
    is_shifted: bool


def count_tokens(rows: Sequence[TokenRow], notes: InspectionNotes) -> None:
    """Note how many tokens the rows have, how many of those count, and how much is padding."""
    tokens = sum(row.end - row.start for row in rows)
    padding = sum(len(row.ids) for row in rows) - tokens
    notes.counts.update(rows=len(rows), tokens=tokens, padding_tokens=padding)
    if all(row.labels for row in rows):
        ignored = sum((row.labels or [])[row.start : row.end].count(IGNORED) for row in rows)
        notes.counts["counted_tokens"] = tokens - ignored


def count_faults(rows: Sequence[TokenRow], task: TrainingTask, notes: InspectionNotes) -> None:
    """Note what the four rules on rows of generated text need."""
    if task.kind not in (CAUSAL, SEQ2SEQ):
        raise CannotCheck("the model is not known to generate text")
    if len(rows) < LEAST_ROWS:
        raise CannotCheck(f"the first steps had under {LEAST_ROWS} rows")
    with notes.checking(DOUBLE_BOS):
        _count_double_bos(rows, task, notes)
    if not all(row.labels for row in rows):
        notes.skip("the batches have no labels", NO_EOS, BAD_LABELS, CUT_ANSWERS)
        return
    signs = [_signs_of(row, task) for row in rows]
    longest = max(row.length for row in signs)
    full = [row for row in signs if row.length == longest and not row.has_end]
    uncut = [row for row in signs if row.length < longest or row.has_end]
    notes.counts["longest_row"] = longest
    with notes.checking(NO_EOS):
        _count_eos(signs, uncut, task, notes)
    with notes.checking(BAD_LABELS):
        _count_bad_labels(signs, uncut, task, notes)
    with notes.checking(CUT_ANSWERS):
        _count_cut_rows(signs, full, uncut, task, notes)


def _signs_of(row: TokenRow, task: TrainingTask) -> _Signs:
    """Return the facts about a row's tokens and labels from which its faults are counted."""
    ids, all_labels = row.ids[row.start : row.end], row.labels or []
    labels = all_labels[row.start : row.end]
    # Nothing predicts the first token of a causal model's row.
    predicted = labels[1:] if task.kind == CAUSAL else labels
    counted = [label for label in predicted if label != IGNORED]
    padding = all_labels[: row.start] + all_labels[row.end :]
    counts_its_end = not task.end_marks.isdisjoint(counted[-_ENDING_TOKENS:])
    return _Signs(
        length=len(ids),
        opening=tuple(ids[:2]),
        last_token=tuple(ids[-1:]),
        counted=len(counted),
        has_masked_prompt=row.has_masked_prompt,
        has_end=counts_its_end or not task.end_marks.isdisjoint(ids[-_ENDING_TOKENS:]),
        teaches_eos=counts_its_end or not task.eos.isdisjoint(counted),
        counts_padding=len(padding) - padding.count(IGNORED) > 1,
        is_shifted=not _are_alike(labels, ids) and _are_alike(labels, ids[1:]),
    )


def _are_alike(labels: list[int], ids: list[int]) -> bool:
    """Return whether nearly each label that counts is the id in its place."""
    matches = [label == token for label, token in zip(labels, ids) if label != IGNORED]
    return bool(matches) and sum(matches) >= _NEARLY_ALL * len(matches)


def _count_double_bos(rows: Sequence[TokenRow], task: TrainingTask, notes: InspectionNotes) -> None:
    if task.kind != CAUSAL:
        raise CannotCheck("the model has an encoder")
    if task.bos is None:
        raise CannotCheck("the model has no BOS")
    # More than two are padding that the attention mask fails to hide.
    starts = ([token == task.bos for token in row.ids[row.start : row.start + 3]] for row in rows)
    notes.counts["rows_with_two_bos"] = sum(start == [True, True, False] for start in starts)


def _count_eos(
    signs: list[_Signs], uncut: list[_Signs], task: TrainingTask, notes: InspectionNotes
) -> None:
    """Note how many rows teach an EOS and how many mask it, or raise CannotCheck."""
    if not task.eos:
        raise CannotCheck("the model has no EOS")
    shortest = _LONGEST_VERDICT + 1 if task.kind == CAUSAL else 1
    whole = [row for row in uncut if row.counted >= shortest]
    if len(whole) < LEAST_ROWS:
        raise CannotCheck("few rows hold a whole text that could end in an EOS")
    has_ends = any(row.has_end for row in whole)
    if not (task.tokenizer is not None or has_ends or len({row.last_token for row in whole}) > 1):
        raise CannotCheck("all rows end in one token, and there is no tokenizer to name it")
    notes.counts.update(
        whole_rows=len(whole),
        rows_teaching_eos=sum(row.teaches_eos for row in signs),
        rows_with_masked_eos=sum(row.has_end and not row.teaches_eos for row in whole),
    )


def _count_bad_labels(
    signs: list[_Signs], uncut: list[_Signs], task: TrainingTask, notes: InspectionNotes
) -> None:
    if not task.has_stock_loss:
        raise CannotCheck("the job computes its own loss")
    notes.counts.update(
        rows_counting_padding=sum(row.counts_padding for row in signs),
        shifted_rows=sum(row.is_shifted for row in signs),
        unlabelled_rows=0 if task.is_packed else sum(not row.counted for row in uncut),
        rows_with_masked_prompt=sum(row.has_masked_prompt for row in signs),
    )


def _count_cut_rows(
    signs: list[_Signs],
    full: list[_Signs],
    uncut: list[_Signs],
    task: TrainingTask,
    notes: InspectionNotes,
) -> None:
    """Note how many rows lose their answer to the length limit, or raise CannotCheck."""
    if task.is_packed:
        raise CannotCheck("packing cuts rows on purpose")
    if task.is_sorted_by_length:
        raise CannotCheck("the longest rows come first, so they are not a fair sample")
    cut = [row for row in full if not row.counted]
    if full and _shows_a_limit(full[0].length, uncut, task):
        is_templated = _share_of_commonest([row.opening for row in signs]) >= _NEARLY_ALL
        has_prompts = sum(row.has_masked_prompt for row in signs) >= _NEARLY_ALL * len(signs)
        if is_templated or task.kind == SEQ2SEQ:
            cut = full
        elif has_prompts:  # A block that was packed by hand holds the ends of other answers.
            cut = [row for row in full if not row.teaches_eos]
    notes.counts["cut_rows"] = len(cut)


def _shows_a_limit(length: int, uncut: list[_Signs], task: TrainingTask) -> bool:
    """Return whether rows of this length with no end were cut, and are not just the longest."""
    if uncut:
        return any(row.has_end for row in uncut) or length == task.max_length
    return length == task.max_length or length % _ROUND_LENGTH == 0


def _share_of_commonest(values: Sequence[object]) -> float:
    return Counter(values).most_common(1)[0][1] / len(values)
