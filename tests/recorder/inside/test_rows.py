"""From batches to findings. numpy's arrays stand in for torch's tensors."""

import numpy as np
import pytest

from tests.support.inspections import findings_of
from tsmon.recorder.inside.batches import BatchSample
from tsmon.recorder.inside.notes import ROW_RULES, InspectionNotes
from tsmon.recorder.inside.row_counts import count_faults, count_tokens
from tsmon.recorder.inside.task import CAUSAL, SEQ2SEQ, TrainingTask

PAD, BOS, EOS, TURN, NEWLINE, NO = 0, 1, 2, 3, 4, -100
TASK = TrainingTask(CAUSAL, "a tokenizer", BOS, PAD, frozenset({EOS}), frozenset({EOS, TURN}))
PAD_IS_EOS = TASK._replace(pad=EOS)
WIDTH = 48


def texts(start=(BOS,), end=(EOS,), limit=None):
    """32 texts of 4 to 35 words, which all begin with another word."""
    return [[*start, *range(10 + size, 10 + 2 * size), *end][:limit] for size in range(4, 36)]


def padded(rows, filler, *, left=False):
    fillers = [[filler] * (WIDTH - len(row)) for row in rows]
    pairs = zip(fillers, rows, strict=True) if left else zip(rows, fillers, strict=True)
    return np.array([first + second for first, second in pairs])


def batch(rows, label=list, pad=PAD, pad_label=NO, **side):
    return {
        "input_ids": padded(rows, pad, **side),
        "labels": padded([label(row) for row in rows], pad_label, **side),
        "attention_mask": padded([[1] * len(row) for row in rows], 0, **side),
    }


def masking(count):
    return lambda row: [NO] * len(row[:count]) + row[count:]


def without_eos(row):
    return [NO if token == EOS else token for token in row]


def shifted(row):
    return [*row[1:], NO]


def masked_by_id(rows):
    made = batch(rows, pad=EOS)
    return made | {"attention_mask": made["input_ids"] != EOS}


def packed(rows):
    ids = np.array([[*np.concatenate(rows), PAD, PAD, PAD]])
    positions = np.array([[*np.concatenate([np.arange(len(row)) for row in rows]), 0, 0, 0]])
    return {"input_ids": ids, "labels": np.where(positions, ids, NO), "position_ids": positions}


def blocks(rows):
    ids = np.concatenate(rows)[: 16 * 32].reshape(16, 32)
    return {"input_ids": ids, "labels": ids}


def preferences(rows):
    made = batch(rows, masking(3))
    answers = made.pop("labels") != NO
    return made | {"completion_mask": answers}


def noted(made, task):
    sample, notes = BatchSample(task), InspectionNotes()
    with notes.checking(*ROW_RULES):
        sample.add(made)
        count_tokens(sample.rows, notes)
        count_faults(sample.rows, task, notes)
    assert not any("raised" in reason for reason in notes.skipped.values())
    return notes


SEQ = TASK._replace(kind=SEQ2SEQ)
FAULTY = {
    "no EOS was added": (batch(texts(end=())), TASK, "no-eos"),
    "the EOS is masked": (batch(texts(end=(EOS, NEWLINE)), without_eos, EOS), PAD_IS_EOS, "no-eos"),
    "packed with no EOS": (packed(texts(end=())), TASK, "no-eos"),
    "preferences with no EOS": (preferences(texts(end=())), TASK, "no-eos"),
    "two BOS": (batch(texts(start=(BOS, BOS)), left=True), TASK, "double-bos"),
    "counted padding": (batch(texts(), pad_label=PAD), TASK, "bad-labels"),
    "EOS only as padding": (batch(texts(end=()), list, EOS, EOS), PAD_IS_EOS, "bad-labels"),
    "padded targets": ({"labels": padded(texts(), PAD)}, SEQ, "bad-labels"),
    "shifted": (batch(texts(), shifted), TASK, "bad-labels"),
    "nothing counts": (batch(texts(), masking(WIDTH)), TASK, "bad-labels"),
    "cut answers": (batch(texts(limit=20), masking(3)), TASK, "cut-answers"),
    "a cut template": (batch(texts(start=(BOS, 9), limit=20)), TASK, "cut-answers"),
    "cut before the answer": (batch(texts(limit=5), masking(5)), TASK, "cut-answers"),
}
SOUND = {
    "plain": (batch(texts()), TASK),
    "a template's own end": (batch(texts(end=(TURN, NEWLINE))), TASK),
    "left padding that is the BOS": (batch(texts(), pad=BOS, left=True), TASK._replace(pad=BOS)),
    "a mask that hides the EOS": (masked_by_id(texts()), PAD_IS_EOS),
    "packed": (packed(texts()), TASK),
    "blocks": (blocks(texts(end=())), TASK),
    "preferences": (preferences(texts()), TASK),
    "targets": ({"labels": padded(texts(), NO)}, SEQ._replace(pad=EOS)),
    "cut plain text": (batch(texts(limit=20)), TASK),
    "a few long answers": (batch(texts(limit=32), masking(3)), TASK),
    "one-token answers": (batch(texts(end=()), lambda row: masking(len(row) - 1)(row)), TASK),
    "sums of one length": (batch(texts(start=(BOS, 9), limit=6), masking(2)), TASK),
    "an unknown end": (batch(texts(end=(9,))), TASK._replace(tokenizer=None)),
    "shifted for its own loss": (batch(texts(), shifted), TASK._replace(has_stock_loss=False)),
    "cut by packing": (batch(texts(limit=20), masking(3)), TASK._replace(is_packed=True)),
    "longest first": (batch(texts(limit=20), masking(3)), TASK._replace(is_sorted_by_length=True)),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_raises_its_rule_alone(name):
    made, task, rule = FAULTY[name]
    assert list(findings_of(**noted(made, task).counts)) == [rule]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_batch_raises_nothing(name):
    notes = noted(*SOUND[name])
    assert notes.counts["rows"] >= 16
    assert findings_of(**notes.counts) == {}


def test_tokens_are_counted_apart_from_padding():
    counts = noted(batch([[BOS, 7, 8, 9, EOS]] * 8, masking(2)), TASK).counts
    assert (counts["tokens"], counts["counted_tokens"], counts["padding_tokens"]) == (40, 24, 344)


@pytest.mark.parametrize("made", [[{"prompt": "raw"}], {"input_ids": np.zeros((8, 4, 4), int)}])
def test_a_batch_with_no_tokens_skips_the_checks(made):
    assert noted(made, TASK).skipped == dict.fromkeys(ROW_RULES, "the batches hold no tokens")


@pytest.mark.parametrize(("length", "rows"), [(10, 64), (50_000, 5)])
def test_only_so_much_of_the_batches_is_read(length, rows):
    sample = BatchSample(TASK)
    for _ in range(2):
        sample.add({"input_ids": np.ones((70, length), np.int8)})
    assert len(sample.rows) == rows


def test_an_exception_is_named_without_its_message():
    notes = InspectionNotes()
    with notes.checking("no-eos"):
        raise KeyError("a secret row")
    assert notes.skipped == {"no-eos": "reading the job raised KeyError"}
