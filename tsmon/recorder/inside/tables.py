"""Reads the Arrow tables behind a job's datasets.

Indexing a dataset could run the job's own transform, which may draw random numbers.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from .notes import EVAL_IN_TRAIN, CannotCheck, InspectionNotes
from .rows import rows_in
from .task import SEQ2SEQ, TrainingTask

# These bound the work on a dataset of any size, and on a slow disk.
_CPU_SECONDS = 0.3
_WAITING_SECONDS = 2.0
_MOST_ROWS = 2_000_000
_ROWS_A_TURN = 5_000
_EVAL_ROWS = 200
_MOST_EVAL_SETS = 8
_PROMPT_ROWS = 16
# A power of two, so that a sum may overflow.
_SUMS = 2**20
_TOO_LARGE = "the training set is too large to be read to its end"
_TOKEN_COLUMNS = ("input_ids", "prompt_ids", "chosen_ids", "rejected_ids")

_Key = tuple[bytes, ...]
"""The tokens of a row, column by column."""


class StoredRows:
    """The stored rows of a `datasets.Dataset`."""

    def __init__(self, dataset: Any, role: str) -> None:
        """Raises CannotCheck for another kind of dataset. `role` is its name in that message."""
        # A subclass may make other rows of the stored ones.
        if type(dataset) is not getattr(sys.modules.get("datasets"), "Dataset", None):
            raise CannotCheck(f"the {role} is not a `datasets.Dataset`")
        self._table = dataset.data.table
        # `shuffle` and `select` keep the whole table, and list the rows that belong.
        self._indices = None if dataset._indices is None else dataset._indices.column(0)
        self.size: int = dataset.num_rows
        self.is_transformed: bool = dataset.format["type"] == "custom"

    def column_type(self, name: str) -> str:
        """Return the Arrow type of a column, such as `int64`, or "" if there is no such column."""
        schema = self._table.schema
        return str(schema.field(name).type) if name in schema.names else ""

    def holds_tokens(self, name: str) -> bool:
        """Return whether a column has a list of whole numbers in each row."""
        kind = self.column_type(name)
        return re.fullmatch(r"(large_)?list<\w+: u?int\d+>", kind) is not None

    def sample(self, names: list[str], count: int) -> Iterator[dict[str, Any]]:
        """Yield about `count` rows from all over the dataset, with lists as numpy arrays."""
        columns = {name: self._table.column(name) for name in names}
        is_time_up = _timer()
        for place in range(0, self.size, -(-self.size // count) or 1):
            index = place if self._indices is None else self._indices[place].as_py()
            yield {name: column[index].values.to_numpy() for name, column in columns.items()}
            if is_time_up():
                return

    def pieces(self, names: list[str]) -> Iterator[tuple[Any, Any]]:
        """Yield record batches, each with the places of the rows in it that belong to the dataset.

        They come from both ends in turn, since an eval set that was joined on lies at one of them.
        Raises CannotCheck if time runs out.
        """
        is_time_up, belongs = _timer(), self._membership()
        table = self._table.select(names).slice(0, len(belongs))
        starts = range(0, len(belongs), _ROWS_A_TURN)
        for start in sorted(starts, key=lambda start: min(start, starts[-1] - start)):
            for piece in table.slice(start, _ROWS_A_TURN).to_batches():
                if is_time_up():
                    raise CannotCheck(_TOO_LARGE)
                members = belongs[start : start + len(piece)].nonzero()[0]
                start += len(piece)
                if len(members):
                    yield piece, members
        if len(belongs) < self._table.num_rows:
            raise CannotCheck(_TOO_LARGE)

    def _membership(self) -> Any:
        """Return for each of the table's first rows whether it belongs to the dataset."""
        size = min(self._table.num_rows, _MOST_ROWS)
        belongs = sys.modules["numpy"].full(size, self._indices is None)
        if self._indices is not None:
            indices = self._indices.slice(0, _MOST_ROWS).to_numpy()
            belongs[indices[indices < size]] = True
        return belongs


def _timer() -> Callable[[], bool]:
    """Return a function that tells whether the time for one reading of a table is up."""
    cpu_limit, limit = time.thread_time() + _CPU_SECONDS, time.monotonic() + _WAITING_SECONDS
    return lambda: time.thread_time() > cpu_limit or time.monotonic() > limit


def count_masked_prompts(train: StoredRows, task: TrainingTask, notes: InspectionNotes) -> None:
    """Note how many stored rows mask a prompt, to be held against the rows of the batches."""
    names = [name for name in ("input_ids", "labels", "attention_mask") if train.holds_tokens(name)]
    if train.is_transformed or not {"input_ids", "labels"} <= set(names):
        return
    samples = train.sample(names, _PROMPT_ROWS)
    lines = ({name: values.tolist() for name, values in sample.items()} for sample in samples)
    masked = [row.has_masked_prompt for line in lines for row in rows_in(line, task)]
    notes.counts.update(stored_rows=len(masked), stored_rows_with_masked_prompt=sum(masked))


def count_the_only_class(train: StoredRows, label: float, notes: InspectionNotes) -> None:
    """Note the size of the training set if all of it has this label, as its first batches do."""
    names = [name for name in ("labels", "label") if train.column_type(name).startswith("int")]
    if not names:
        raise CannotCheck("the first batches have one class, and the dataset has no label column")
    for piece, members in train.pieces(names[:1]):
        if (piece.column(0).to_numpy()[members] != label).any():
            return
    notes.counts["rows_of_the_only_class"] = train.size


def count_eval_rows_in_train(
    train: StoredRows, eval_dataset: Any, task: TrainingTask, notes: InspectionNotes
) -> None:
    """Note how much of a sample of the eval set is in the training set: of several, the worst."""
    tables = _eval_tables(eval_dataset)
    names = _compared_columns(train, tables, task)
    samples = [list(table.sample(names, _EVAL_ROWS // len(tables))) for table in tables]
    # Only a row whose tokens have the sum of an eval row's is compared in full.
    is_wanted_sum = sys.modules["numpy"].zeros(_SUMS, bool)
    is_wanted_sum[[row[names[0]].sum() % _SUMS for sample in samples for row in sample]] = True
    eval_sets = [{_key(row.values()) for row in sample} for sample in samples if sample]
    missing: set[_Key] = set().union(*eval_sets)
    with notes.checking(EVAL_IN_TRAIN):  # What is found before the time is up still counts.
        for piece, members in train.pieces(names):
            missing.difference_update(_keys_with_sums(piece, members, is_wanted_sum))
            if not missing:
                break
    worst = max(eval_sets, key=lambda keys: len(keys - missing) / len(keys), default=set())
    notes.counts.update(eval_rows=len(worst), eval_rows_in_train=len(worst - missing))


def _compared_columns(
    train: StoredRows, eval_tables: list[StoredRows], task: TrainingTask
) -> list[str]:
    """Return the columns in which two rows must agree to be the same."""
    wanted = (*_TOKEN_COLUMNS, "labels") if task.kind == SEQ2SEQ else _TOKEN_COLUMNS
    names = [name for name in wanted if train.holds_tokens(name)]
    is_comparable = all(table.holds_tokens(name) for table in eval_tables for name in names)
    if names in ([], ["labels"]) or not is_comparable:
        raise CannotCheck("the datasets store no tokens")
    return names


def _eval_tables(eval_dataset: Any) -> list[StoredRows]:
    """Return the eval sets, except one whose name says that it is a part of the training set."""
    named = eval_dataset if isinstance(eval_dataset, dict) else {"": eval_dataset}
    datasets = [
        dataset for name, dataset in named.items() if dataset is not None and "train" not in name
    ]
    if not datasets:
        raise CannotCheck("there is no eval set")
    return [StoredRows(dataset, "eval set") for dataset in datasets[:_MOST_EVAL_SETS]]


def _keys_with_sums(piece: Any, members: Any, is_wanted_sum: Any) -> Iterator[_Key]:
    """Yield the members of a record batch whose first column adds up to a wanted sum."""
    numpy = sys.modules["numpy"]
    offsets = piece.column(0).offsets.to_numpy()
    tokens = piece.column(0).values.to_numpy()[: offsets[-1]]
    is_filled = offsets[1:] > offsets[:-1]
    sums = numpy.zeros(len(piece), "int32")
    sums[is_filled] = numpy.add.reduceat(tokens, offsets[:-1][is_filled], dtype="int32")
    for place in members[is_wanted_sum[sums[members] % _SUMS]].tolist():
        yield _key(column[place].values.to_numpy() for column in piece.columns)


def _key(columns: Any) -> _Key:
    return tuple(tokens.astype("int64").tobytes() for tokens in columns)
