"""The rows and classes that are taken from a batch. numpy's arrays stand in for tensors."""

import numpy as np
import pytest

from tsmon.recorder.inside.batches import BatchSample
from tsmon.recorder.inside.notes import CannotCheck
from tsmon.recorder.inside.rows import TokenRow
from tsmon.recorder.inside.task import CAUSAL, CLASSIFIER, SEQ2SEQ, TrainingTask

PAD, EOS, NO = 0, 2, -100
TASK = TrainingTask(CAUSAL, pad=PAD, eos=frozenset({EOS}))
PAD_IS_EOS = TASK._replace(pad=EOS)
IDS = [5, 6, EOS, EOS]


def sample_of(task, **columns):
    """The sample of a batch of one line."""
    sample = BatchSample(task)
    sample.add({name: np.array([line]) for name, line in columns.items()})
    return sample


EXTENTS = {
    "a mask": (TASK, {"attention_mask": [0, 1, 1, 0]}, (1, 3)),
    "a mask of floats": (TASK, {"attention_mask": [1.0, 1.0, 0.0, 0.0]}, (0, 2)),
    "a mask of nothing": (TASK, {"attention_mask": [0, 0, 0, 0]}, (0, 0)),
    "a mask of another shape": (TASK, {"attention_mask": [1, 0]}, (0, 4)),
    "a mask that hides a counted EOS": (
        TASK,
        {"attention_mask": [1, 1, 0, 0], "labels": IDS},
        (0, 3),
    ),
    "a mask that hides padding of EOS": (
        TASK,
        {"attention_mask": [1, 1, 0, 0], "labels": [5, 6, NO, NO]},
        (0, 2),
    ),
    "a mask that hides a word": (TASK, {"attention_mask": [1, 0, 0, 0], "labels": IDS}, (0, 1)),
    "a full mask": (TASK, {"attention_mask": [1, 1, 1, 1], "labels": IDS}, (0, 4)),
    "no mask": (TASK, {"input_ids": [PAD, 5, PAD, 6, PAD]}, (1, 4)),
    "no mask, and padding of EOS": (PAD_IS_EOS, {}, (0, 3)),
}


@pytest.mark.parametrize(("task", "columns", "extent"), EXTENTS.values(), ids=EXTENTS)
def test_a_rows_tokens_are_told_from_its_padding(task, columns, extent):
    columns = {"input_ids": IDS} | columns
    expected = TokenRow(columns["input_ids"], columns.get("labels"), *extent)
    assert sample_of(task, **columns).rows == [expected]


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ({"completion_mask": [0, 1, 1, 0]}, [NO, 6, EOS, NO]),
        ({"completion_mask": [0, 1, 1, 0], "labels": [5, NO, NO, NO]}, [5, NO, NO, NO]),
        ({"labels": [0.5, 0.5, 0.5, 0.5]}, None),
        ({"labels": 1}, None),
    ],
    ids=["a completion mask", "labels come first", "scores", "a class"],
)
def test_the_labels_are_those_of_tokens(columns, labels):
    assert sample_of(TASK, input_ids=IDS, **columns).rows == [TokenRow(IDS, labels, 0, 4)]


def test_the_row_of_a_seq2seq_model_is_its_target():
    target = [7, EOS, NO]
    sample = sample_of(TASK._replace(kind=SEQ2SEQ), input_ids=IDS, labels=target)
    assert sample.rows == [TokenRow(target, target, 0, 2)]


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_packed_line_gives_each_document_and_no_padding(has_labels):
    columns = {"input_ids": [5, EOS, 9, 6, 7, 8], "position_ids": [4, 5, 0, 0, 1, 2]}
    if has_labels:
        columns["labels"] = [NO, EOS, NO, NO, 7, 8]
    assert sample_of(TASK, **columns).rows == [
        TokenRow([5, EOS], [NO, EOS] if has_labels else None, 0, 2),
        TokenRow([6, 7, 8], [NO, 7, 8] if has_labels else None, 0, 3),
    ]


@pytest.mark.parametrize(
    ("kind", "label", "classes"),
    [
        (CLASSIFIER, 3, {3}),
        (CLASSIFIER, 0.5, set()),
        (CLASSIFIER, [0, 1], set()),
        (CAUSAL, 3, set()),
    ],
    ids=["a class", "a regression", "several labels", "no classifier"],
)
def test_only_a_classifiers_whole_numbers_are_classes(kind, label, classes):
    assert sample_of(TASK._replace(kind=kind), input_ids=IDS, labels=label).classes == classes


def test_images_in_any_batch_are_remembered():
    assert not sample_of(TASK, input_ids=IDS).has_media
    sample = sample_of(TASK, input_ids=IDS, pixel_values=[0.5])
    sample.add({"input_ids": np.array([IDS])})
    assert sample.has_media


def test_only_a_sample_that_needs_rows_minds_a_batch_without_tokens():
    sample = BatchSample(TASK)
    with pytest.raises(CannotCheck, match="no tokens"):
        sample.add(None)
    sample.add({"input_ids": np.array([IDS] * 64)})
    sample.add(None)
    assert len(sample.rows) == 64
