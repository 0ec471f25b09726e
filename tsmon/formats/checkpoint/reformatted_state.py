"""Reads a `trainer_state.json` that was laid out anew by an editor, a formatter or a web page."""

import json
import re
from typing import Any, NamedTuple

from tsmon import limits
from tsmon.formats.entries import combine, to_history
from tsmon.model.history import History, Precision
from tsmon.storage.errors import FormatError, check_size
from tsmon.storage.text import decode

_TABLE_BARS = re.compile(r"^[ \t]*\|(.*?)[ \t|]*\r?$", re.MULTILINE)
_TABLE_RULE = re.compile(r"^[ \t|:]*--[ \t|:-]*$", re.MULTILINE)
_DOCUMENT_START = re.compile(r'^[ \t]*\{\s*"', re.MULTILINE)
_HISTORY_START = re.compile(r'"log_history"\s*:\s*\[\s*')
_SEPARATOR = re.compile(r"\s*,?\s*")
_DICTS_AT_ONCE = 2000


class Document(NamedTuple):
    """The contents of a state file, before they are made a recording."""

    history: History
    fields: dict[str, Any]
    """Everything outside `log_history`."""
    cut: str | None = None
    """Where and how it breaks off, if it does."""


def state_entries(items: list[Any], previous_step: int) -> History:
    """Return the history of some items of `log_history`. One that is no dict is skipped."""
    if set(map(type, items)) != {dict}:
        items = [item for item in items if type(item) is dict]
    return to_history(items, Precision.FULL, previous_step)


def read_reformatted(data: bytes) -> Document:
    """Parse a state in any layout. Of a damaged one, the entries before the damage are returned."""
    text = _without_page(decode(data))
    cut_off = f"cut off at byte {len(data)}"
    opening = _HISTORY_START.search(text)
    if opening is None:
        if text.startswith("{") and not text.endswith("}"):
            raise FormatError(cut_off)
        if text.startswith(("{", "[")):
            raise FormatError("JSON, but not a Trainer state: it has no `log_history` list")
        raise FormatError("not JSON")

    head = text[: opening.end()]
    history, end = _whole_entries(text, opening.end())
    try:
        return Document(history, _fields(head + text[end:]))
    except ValueError as error:  # That of a number with too many digits has no position.
        fault = end + (error.pos - len(head) if isinstance(error, json.JSONDecodeError) else 0)
    try:
        fields = _fields(head + "]}")
    except ValueError:
        raise FormatError("damaged JSON before its `log_history`") from None
    if "}" not in text[fault:]:
        return Document(history, fields, cut_off)
    line = text.count("\n", 0, fault) + 1
    return Document(history, fields, f"damaged JSON on line {line}")


def _without_page(text: str) -> str:
    """Return the JSON alone, without the title lines and table bars of a page that showed it."""
    if not text.lstrip().startswith(("{", "[")):
        text = _TABLE_BARS.sub(r"\1", text)
        text = _TABLE_RULE.sub("", text).replace("\xa0", " ")
    if opening := _DOCUMENT_START.search(text):
        text = text[opening.start() :]
    return text.strip()


def _fields(text: str) -> dict[str, Any]:
    """Return the fields of a state whose entries were taken out. Bad JSON raises ValueError."""
    fields, _ = json.JSONDecoder().raw_decode(text)
    if not isinstance(fields, dict) or fields.pop("log_history", None) is None:
        raise FormatError("JSON, but not a Trainer state: `log_history` is not at its top level")
    return fields


def _whole_entries(text: str, position: int) -> tuple[History, int]:
    """Return the entries from a position on, and the position after the last that is whole."""
    decode_item = json.JSONDecoder().raw_decode
    parts: list[History] = []
    batch: list[Any] = []
    last_step = 0
    while True:
        try:
            entry, end = decode_item(text, position)
        except ValueError:
            return combine([*parts, state_entries(batch, last_step)]), position
        check_size(end - position, limits.RECORD_BYTES, "one entry")
        batch.append(entry)
        separator = _SEPARATOR.match(text, end)
        position = separator.end() if separator else end
        if len(batch) == _DICTS_AT_ONCE:
            parts.append(state_entries(batch, last_step))
            batch, last_step = [], parts[-1].last_step
