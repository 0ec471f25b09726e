"""The checks of the datasets, on real Arrow tables behind a stand-in for `datasets.Dataset`."""

import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from tests.support import arrow_dataset
from tests.support.arrow_dataset import Dataset
from tsmon.recorder.inside import tables
from tsmon.recorder.inside.notes import CannotCheck, InspectionNotes
from tsmon.recorder.inside.tables import StoredRows
from tsmon.recorder.inside.task import CAUSAL, SEQ2SEQ, TrainingTask

TASK = TrainingTask(CAUSAL, pad=0)
ROWS = [[1, number, 100 - number] for number in range(100)]  # All have the same sum.


@pytest.fixture(autouse=True)
def datasets(monkeypatch):
    arrow_dataset.install(monkeypatch)
    monkeypatch.setattr(tables, "_ROWS_A_TURN", 7)


def overlap(train, eval_dataset, task=TASK):
    notes = InspectionNotes()
    tables.count_eval_rows_in_train(StoredRows(train, "training set"), eval_dataset, task, notes)
    return notes.counts["eval_rows_in_train"], notes.counts["eval_rows"], list(notes.skipped)


def part(first, last):
    return Dataset(range(last - 1, first - 1, -1), input_ids=ROWS)


def test_splits_of_one_table_share_only_their_common_rows():
    assert overlap(part(0, 80), part(80, 100)) == (0, 20, [])
    assert overlap(part(0, 80), part(75, 100)) == (5, 25, [])


def test_copies_count_once_and_the_type_of_the_ids_is_no_matter():
    narrow = pa.array([[], *ROWS[:3] * 9, [5]], pa.large_list(pa.int32()))
    assert overlap(Dataset(input_ids=[[], *ROWS, []]), Dataset(input_ids=narrow)) == (4, 5, [])


def test_the_worst_eval_set_counts_unless_it_is_named_for_the_training_set():
    sets = {"clean": part(90, 100), "leaky": part(75, 85), "train_sample": part(0, 10)}
    assert overlap(part(0, 80), sets) == (5, 10, [])


@pytest.mark.parametrize(
    ("bound", "value", "found"),
    [("_MOST_ROWS", 14, 14), ("_CPU_SECONDS", -1, 0), ("_WAITING_SECONDS", -1, 0)],
)
def test_a_search_that_is_cut_short_keeps_its_finds_and_says_so(monkeypatch, bound, value, found):
    monkeypatch.setattr(tables, bound, value)
    shared, _, skipped = overlap(Dataset(input_ids=ROWS), part(0, 100))
    assert (shared, skipped) == (found, ["eval-in-train"])


def test_both_ends_of_the_training_set_are_searched_first(monkeypatch):
    turns = iter([False] * 5 + [True])  # For the three eval rows, and then two pieces.
    monkeypatch.setattr(tables, "_timer", lambda: turns.__next__)
    some = Dataset([0, 50, 99], input_ids=ROWS)
    assert overlap(Dataset(input_ids=ROWS), some) == (2, 3, ["eval-in-train"])


@pytest.mark.parametrize("dataset", [ROWS, Dataset(text=["raw"]), Dataset(input_ids=[ROWS])])
def test_other_datasets_are_not_read(dataset):
    with pytest.raises(CannotCheck):
        overlap(dataset, dataset)


@pytest.mark.parametrize(("rows", "expected"), [(99, {"rows_of_the_only_class": 99}), (100, {})])
def test_one_row_of_another_class_is_enough(rows, expected):
    notes, dataset = InspectionNotes(), Dataset(range(rows), label=[0] * 99 + [1])
    tables.count_the_only_class(StoredRows(dataset, "training set"), 0, notes)
    assert notes.counts == expected


@pytest.mark.parametrize(("ids", "masked"), [([5, 6, 7, 8], 8), ([0, 0, 7, 8], 0)])
def test_a_stored_prompt_mask_is_told_from_left_padding(ids, masked):
    notes, dataset = (
        InspectionNotes(),
        Dataset(input_ids=[ids] * 8, labels=[[-100, -100, 7, 8]] * 8),
    )
    tables.count_masked_prompts(StoredRows(dataset, "training set"), TASK, notes)
    assert notes.counts == {"stored_rows": 8, "stored_rows_with_masked_prompt": masked}


def masked_prompts(dataset):
    notes = InspectionNotes()
    tables.count_masked_prompts(StoredRows(dataset, "training set"), TASK, notes)
    return notes.counts


def test_prompt_masks_are_sampled_from_all_over_the_dataset():
    labels = [[5, 6]] * 40 + [[-100, -100]] * 120
    dataset = Dataset(input_ids=[[5, 6]] * 160, labels=labels)
    assert masked_prompts(dataset) == {"stored_rows": 16, "stored_rows_with_masked_prompt": 12}


def test_prompt_masks_are_not_counted_if_the_stored_rows_are_not_the_trained_ones():
    transformed = Dataset(input_ids=ROWS, labels=ROWS)
    transformed.format["type"] = "custom"
    assert masked_prompts(transformed) == masked_prompts(Dataset(input_ids=ROWS)) == {}


def test_a_sample_ends_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(tables, "_WAITING_SECONDS", -1)
    assert masked_prompts(Dataset(input_ids=ROWS, labels=ROWS))["stored_rows"] == 1


def test_the_time_that_the_job_has_used_before_does_not_count(monkeypatch):
    monkeypatch.setattr(
        tables, "time", SimpleNamespace(thread_time=lambda: 900, monotonic=lambda: 5000)
    )
    assert overlap(part(0, 80), part(75, 100)) == (5, 25, [])


def test_a_dataset_without_whole_labels_has_no_only_class():
    train = StoredRows(Dataset(label=[0.0], text=["raw"]), "training set")
    with pytest.raises(CannotCheck, match="no label column"):
        tables.count_the_only_class(train, 0, InspectionNotes())


@pytest.mark.parametrize(("kind", "shared"), [(CAUSAL, 2), (SEQ2SEQ, 1)])
def test_seq2seq_rows_must_agree_in_their_targets_too(kind, shared):
    train = Dataset(input_ids=ROWS[:2], labels=[[7], [8]])
    eval_set = Dataset(input_ids=ROWS[:2], labels=[[7], [9]])
    assert overlap(train, eval_set, TrainingTask(kind)) == (shared, 2, [])


UNCOMPARED = {
    "targets alone": (Dataset(labels=ROWS), Dataset(labels=ROWS), "no tokens"),
    "an eval set of text": (part(0, 9), {"a": part(0, 9), "b": Dataset(text=["raw"])}, "no tokens"),
    "only a training sample": (part(0, 9), {"train": part(0, 9), "test": None}, "no eval set"),
    "a list": (part(0, 9), ROWS, "the eval set is not a"),
}


@pytest.mark.parametrize(("train", "eval_set", "reason"), UNCOMPARED.values(), ids=UNCOMPARED)
def test_sets_that_cannot_be_compared_give_the_reason(train, eval_set, reason):
    with pytest.raises(CannotCheck, match=reason):
        overlap(train, eval_set, TrainingTask(SEQ2SEQ))


def test_the_worst_eval_set_has_the_largest_share_and_an_empty_one_has_none():
    empty = Dataset(input_ids=pa.array([], pa.list_(pa.int64())))
    sets = {"empty": empty, "large": part(70, 100), "small": part(77, 81)}
    assert overlap(part(0, 80), sets) == (3, 4, [])
    assert overlap(part(0, 80), empty) == (0, 0, [])


def test_several_eval_sets_share_the_sample():
    sets = dict.fromkeys("abcd", part(0, 100))
    assert overlap(part(0, 80), sets) == (40, 50, [])


def test_a_search_that_has_found_every_row_is_complete(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_ROWS", 14)
    assert overlap(Dataset(input_ids=ROWS), part(0, 5)) == (5, 5, [])


def test_a_selection_is_searched_as_far_as_the_limit_on_rows(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_ROWS", 14)
    train = Dataset([50, 13, 14, 2], input_ids=ROWS)
    assert overlap(train, part(0, 100)) == (2, 100, ["eval-in-train"])


def test_a_selection_is_found_across_the_chunks_of_its_table():
    chunks = pa.chunked_array([ROWS[:3], ROWS[3:5], ROWS[5:]])
    assert overlap(Dataset([3, 5, 6], input_ids=chunks), part(3, 8)) == (3, 5, [])


def test_a_job_that_has_not_imported_datasets_is_told_the_reason(monkeypatch):
    monkeypatch.delitem(sys.modules, "datasets")
    with pytest.raises(CannotCheck, match="the training set is not a"):
        StoredRows(ROWS, "training set")


def test_a_row_is_found_although_the_sum_of_its_tokens_passes_32_bits():
    long_row = [150_000] * 20_000
    assert overlap(Dataset(input_ids=[*ROWS, long_row]), Dataset(input_ids=[long_row])) == (
        1,
        1,
        [],
    )
