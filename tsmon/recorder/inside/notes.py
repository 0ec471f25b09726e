"""The record that the checks fill in, and their way to say that they cannot be made."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

NO_EOS, DOUBLE_BOS, BAD_LABELS, CUT_ANSWERS = "no-eos", "double-bos", "bad-labels", "cut-answers"
EVAL_IN_TRAIN, IDLE_WEIGHTS, ROUNDED_UPDATES = "eval-in-train", "idle-weights", "rounded-updates"
ROW_RULES = (NO_EOS, DOUBLE_BOS, BAD_LABELS, CUT_ANSWERS)
WEIGHT_RULES = (IDLE_WEIGHTS, ROUNDED_UPDATES)
ALL_RULES = (*ROW_RULES, EVAL_IN_TRAIN, *WEIGHT_RULES)


class CannotCheck(Exception):
    """A check does not fit this job. The message says why, and holds nothing of the job's data."""


class InspectionNotes:
    """The fields of an `inside` record."""

    def __init__(self) -> None:
        self.counts: dict[str, Any] = {}
        self.skipped: dict[str, str] = {}

    def skip(self, reason: str, *rules: str) -> None:
        """Note why these rules' checks were not made, unless they have a reason already."""
        for rule in rules:
            self.skipped.setdefault(rule, reason)

    def go_on(self, rule: str, part: Callable[[], None]) -> None:
        """Make the next part of a rule's check, unless an earlier part has failed."""
        if rule not in self.skipped:
            with self.checking(rule):
                part()

    @contextlib.contextmanager
    def checking(self, *rules: str) -> Iterator[None]:
        """Turn any exception in the block into a reason for skipping these rules."""
        try:
            yield
        except CannotCheck as reason:
            self.skip(str(reason), *rules)
        except Exception as error:  # Its message could quote the data.
            self.skip(f"reading the job raised {type(error).__name__}", *rules)
