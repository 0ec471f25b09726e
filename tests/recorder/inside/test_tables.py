"""The checks of the datasets, on real Arrow tables behind a stand-in for `datasets.Dataset`."""

import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from tsmon.recorder.inside import tables
from tsmon.recorder.inside.notes import CannotCheck, InspectionNotes
from tsmon.recorder.inside.tables import StoredRows
from tsmon.recorder.inside.task import CAUSAL, TrainingTask

TASK = TrainingTask(CAUSAL, pad=0)
ROWS = [[1, number, 100 - number] for number in range(100)]  # All have the same sum.


class Dataset:
    def __init__(self, indices=None, **columns):
        self.data = SimpleNamespace(table=pa.table(columns))
        self._indices = indices and pa.table({"indices": pa.array(indices, pa.uint64())})
        self.num_rows = len(indices or self.data.table)
        self.format = {"type": None}


@pytest.fixture(autouse=True)
def datasets(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(Dataset=Dataset))
    monkeypatch.setattr(tables, "_ROWS_A_TURN", 7)
    monkeypatch.setattr(tables, "_WAITING_SECONDS", 60)


def overlap(train, eval_dataset):
    notes = InspectionNotes()
    tables.count_eval_rows_in_train(StoredRows(train, "training set"), eval_dataset, TASK, notes)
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
