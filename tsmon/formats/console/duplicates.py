"""Entries that are printed twice: by each node, or by both the Trainer and a logger."""

import math
from enum import Enum, auto
from typing import Any

# More than a buffer holds, so that one node's burst is known when the next one's comes.
_REMEMBERED = 500
# A logger rounds the loss to four places and the epoch to two, and the Trainer to four digits.
EPOCH_ERROR = 0.006
_ERRORS = {"loss": 1e-4, "epoch": EPOCH_ERROR}
_DIGITS_ERROR = 1e-3


class Heard(Enum):
    NEW = auto()
    ECHO = auto()
    FULLER = auto()
    """The last entry once more, with other metrics."""


class Echoes:
    def __init__(self) -> None:
        self.last: dict[str, Any] = {}
        """The last training entry."""
        self._first: dict[str, Any] = {}
        self._texts: dict[bytes, None] = {}
        self._has_echoed = False
        self._second_voice: frozenset[str] | None = None
        """The keys of the entries that repeat others in another form."""

    def repeats_text(self, text: bytes, entry: dict[str, Any]) -> bool:
        """For a log with no bar to show whether training has moved on."""
        if text not in self._texts:
            self._texts[text] = None
            if len(self._texts) > 2 * _REMEMBERED:
                self._texts = dict.fromkeys(list(self._texts)[-_REMEMBERED:])
            return False
        # A dead run can truly repeat an entry, but not with a loss.
        loss = entry.get("loss", 1.0)
        self._has_echoed |= isinstance(loss, float) and loss != 0 and math.isfinite(loss)
        return self._has_echoed

    def hear(self, entry: dict[str, Any]) -> Heard:
        """Take a training entry."""
        heard = Heard.NEW if entry.keys() == self._first.keys() else self._in_other_words(entry)
        if heard is Heard.NEW:
            self.last = entry
            self._first = self._first or entry
        return heard

    def _in_other_words(self, entry: dict[str, Any]) -> Heard:
        if entry.keys() != self.last.keys() and _are_alike(entry, self.last):
            self._second_voice = frozenset(entry)
            return Heard.FULLER
        if _are_alike(entry, self._first):  # One stream is buffered, and the other is not.
            self._second_voice = frozenset(entry)
        if entry.keys() != self._second_voice or _is_later(entry, self.last):
            return Heard.NEW
        return Heard.ECHO


def _are_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    for name, error in _ERRORS.items():
        mine, theirs = one.get(name), other.get(name)
        if not (isinstance(mine, float) and isinstance(theirs, float)):
            return False
        are_both_nan = math.isnan(mine) and math.isnan(theirs)
        if not (are_both_nan or math.isclose(mine, theirs, rel_tol=_DIGITS_ERROR, abs_tol=error)):
            return False
    return True


def _is_later(one: dict[str, Any], other: dict[str, Any]) -> bool:
    mine, theirs = one.get("epoch"), other.get("epoch")
    if isinstance(mine, float) and isinstance(theirs, float):
        return mine > theirs + EPOCH_ERROR
    return True
