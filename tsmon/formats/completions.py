"""Reads the parquet files in which TRL logs what the policy wrote, with `log_completions=True`."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, BinaryIO, NamedTuple

from tsmon import limits
from tsmon.storage.errors import FormatError

FOLDER = "completions"
FILE_NAME = re.compile(r".*?(?P<step>\d{0,18})\.parquet")
# One file holds one batch. Its size counts as it is once unpacked.
MOST_BYTES = 256 * limits.MIB
MOST_ROWS = 100_000
_MOST_REWARDS = 50
_ADVANTAGE = "advantage"
_OWN_COLUMNS = ("step", "prompt", "completion", _ADVANTAGE)
_BYTES_AT_A_TIME = 32 * limits.MIB


class Completion(NamedTuple):
    """One prompt and its answer, with the texts exactly as they are in the file."""

    step: int
    prompt: str
    text: str
    rewards: Mapping[str, float]
    """By the name of the reward function. One that did not apply is left out."""
    advantage: float | None


def has_reader() -> bool:
    """Return whether pyarrow, which is an optional extra, is installed."""
    return find_spec("pyarrow") is not None


def read_completions(file: BinaryIO, step: int) -> list[Completion]:
    """Return the completions in a parquet file, or raise FormatError.

    `step` is used for a file that does not state its own.
    """
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    try:
        table = parquet.ParquetFile(file)
        completions: list[Completion] = []
        characters = 0
        for row in _rows(table, _columns(table, arrow)):
            completion = _completion(row, step)
            characters += len(completion.prompt) + len(completion.text)
            _check_size(characters)
            completions.append(completion)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise FormatError(f"not a whole parquet file ({str(error).partition('.')[0]})") from None
    return completions


def _columns(table: Any, arrow: Any) -> list[str]:
    """Return the names of the columns to read. Images and the like are left in the file."""
    schema = table.schema_arrow
    if "completion" not in schema.names:
        raise FormatError("it has no column 'completion'")
    rewards = [
        field.name
        for field in schema
        if arrow.types.is_floating(field.type) or arrow.types.is_integer(field.type)
        if field.name not in _OWN_COLUMNS and not field.name.startswith("__index")
    ]
    return [*(name for name in _OWN_COLUMNS if name in schema.names), *rewards[:_MOST_REWARDS]]


def _rows(table: Any, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the rows in batches of a bounded size, after checking the file against the limits."""
    metadata = table.metadata
    if metadata.num_rows > MOST_ROWS:
        raise FormatError(f"it has over {MOST_ROWS} rows")
    stored = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    _check_size(stored)
    # A repeated text is stored once, so each row can unpack to as much as all of the file.
    at_a_time = max(1, _BYTES_AT_A_TIME // max(1, stored))
    for batch in table.iter_batches(at_a_time, columns=columns, use_threads=False):
        yield from batch.to_pylist()


def _check_size(unpacked: int) -> None:
    if unpacked > MOST_BYTES:
        raise FormatError(f"it unpacks to over {MOST_BYTES // limits.MIB} MiB")


def _completion(row: Mapping[str, Any], step: int) -> Completion:
    """Return a logged row as a completion. Its further columns of numbers are rewards."""
    numbers = {name: float(value) for name, value in row.items() if _is_a_number(value)}
    return Completion(
        step=int(numbers.get("step", step)),
        prompt=_as_text(row.get("prompt")),
        text=_as_text(row["completion"]),
        rewards={name: value for name, value in numbers.items() if name not in _OWN_COLUMNS},
        advantage=numbers.get(_ADVANTAGE),
    )


def _is_a_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _as_text(value: object) -> str:
    """Return a cell as text. The messages of a conversation are joined."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    if isinstance(value, dict) and "content" in value:
        return _as_text(value["content"])
    return json.dumps(value, ensure_ascii=False, default=str)
