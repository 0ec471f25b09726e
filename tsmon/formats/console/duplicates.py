"""Finds entries that are printed twice: by each node, or by both the Trainer and a logger."""

import math
from enum import Enum, auto
from typing import Any

# More than a buffer holds, so that one node's burst is still known when the next node's comes.
_REMEMBERED = 500
# A logger rounds the loss to four places and the epoch to two, and the Trainer to four digits.
EPOCH_ERROR = 0.006
_ERRORS = {"loss": 1e-4, "epoch": EPOCH_ERROR}
_DIGITS_ERROR = 1e-3


class Repetition(Enum):
    """How a training entry repeats an earlier one."""

    NONE = auto()
    DUPLICATE = auto()
    FULLER = auto()
    """The last entry once more, with other metrics."""


class Duplicates:
    """Remembers the recent entries of one attempt, to tell which are printed again."""

    def __init__(self) -> None:
        self.last: dict[str, Any] = {}
        """The last training entry."""
        self._first: dict[str, Any] = {}
        self._texts: dict[bytes, None] = {}
        self._prints_twice = False
        self._duplicate_keys: frozenset[str] | None = None
        """The keys of the entries that repeat others in another form."""

    def repeats_text(self, text: bytes, entry: dict[str, Any]) -> bool:
        """Return whether an entry is a copy of a recent one, where no bar can show it.

        A dead run can truly print equal entries, so those count as copies only once an entry with a
        real loss has been printed twice.
        """
        if text not in self._texts:
            self._texts[text] = None
            if len(self._texts) > 2 * _REMEMBERED:
                self._texts = dict.fromkeys(list(self._texts)[-_REMEMBERED:])
            return False
        loss = entry.get("loss", 1.0)
        self._prints_twice |= isinstance(loss, float) and loss != 0 and math.isfinite(loss)
        return self._prints_twice

    def classify(self, entry: dict[str, Any]) -> Repetition:
        """Take a training entry, and return how it repeats an earlier one."""
        repetition = (
            Repetition.NONE
            if entry.keys() == self._first.keys()
            else self._classify_other_keys(entry)
        )
        if repetition is Repetition.NONE:
            self.last = entry
            self._first = self._first or entry
        return repetition

    def _classify_other_keys(self, entry: dict[str, Any]) -> Repetition:
        """Classify an entry whose keys are not the usual ones, as a logger's can be."""
        if entry.keys() != self.last.keys() and _are_alike(entry, self.last):
            self._duplicate_keys = frozenset(entry)
            return Repetition.FULLER
        if _are_alike(entry, self._first):  # One stream is buffered, and the other is not.
            self._duplicate_keys = frozenset(entry)
        if entry.keys() != self._duplicate_keys or _is_later(entry, self.last):
            return Repetition.NONE
        return Repetition.DUPLICATE


def _are_alike(entry: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Return whether two entries have the same loss and epoch, but for rounding."""
    for name, error in _ERRORS.items():
        value, earlier_value = entry.get(name), earlier.get(name)
        if not (isinstance(value, float) and isinstance(earlier_value, float)):
            return False
        are_both_nan = math.isnan(value) and math.isnan(earlier_value)
        if not (
            are_both_nan or math.isclose(value, earlier_value, rel_tol=_DIGITS_ERROR, abs_tol=error)
        ):
            return False
    return True


def _is_later(entry: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Return whether an entry's epoch is past another's. True if either has none."""
    value, earlier_value = entry.get("epoch"), earlier.get("epoch")
    if isinstance(value, float) and isinstance(earlier_value, float):
        return value > earlier_value + EPOCH_ERROR
    return True
