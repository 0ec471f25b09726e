"""What a console shows beside its entries that bears on their steps."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from tsmon.formats.entries import MAX_STEP
from tsmon.model.history import EMPTY, History, Ints, Mask

NO_BAR = -1
NEARLY_DONE = 0.9
"""Past this share a bar may have been at its end, and the next can be another program's."""
# The summary gives its speed to three places, and Transformers 5 both that and the time to four
# digits.
_SPEED_ERROR, _DIGITS_ERROR = 5e-4, 1e-3

# As in `logging_steps=10,`, `--logging_steps 10`, `"logging_steps": 10` and `Num Epochs = 1,000`.
_VALUE = r"""['"]?(?: *[=:,] *| +)['"]?(-?\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,15})?)(?![\de])"""
_NAMES = {
    "total": "Total (?:optimization )?steps",
    "whole_epochs": "Num Epochs",
    "steps_per_epoch": "update steps per epoch",
    "logging_steps": r"\blogging_steps",
    "max_steps": r"\bmax_steps",
    "epochs": r"\bnum_train_epochs",
}
_PATTERNS = {field: re.compile(name + _VALUE) for field, name in _NAMES.items()}
KEYWORDS = (
    *(b"Total optimization steps", b"Total steps", b"Num Epochs", b"Num update steps"),
    *(b"logging_steps", b"max_steps", b"num_train_epochs"),
)
"""A line that has none of these states nothing."""


@dataclass(frozen=True)
class StatedArguments:
    """The numbers in the Trainer's opening lines or a script's printed arguments. 0 if unknown."""

    total: float = 0
    whole_epochs: float = 0
    """Rounded up."""
    steps_per_epoch: float = 0
    logging_steps: float = 0
    max_steps: float = 0
    epochs: float = 0

    def after(self, line: str) -> StatedArguments:
        """Return these numbers together with any that a line states."""
        matches = {field: pattern.search(line) for field, pattern in _PATTERNS.items()}
        numbers = {field: found[1] for field, found in matches.items() if found}
        return replace(self, **{field: _number(text) for field, text in numbers.items()})

    def __or__(self, other: StatedArguments) -> StatedArguments:
        names = (field.name for field in fields(self))
        return StatedArguments(*(getattr(self, name) or getattr(other, name) for name in names))


def _number(text: str) -> float:
    return max(0.0, float(text.replace(",", "")))


class Save(NamedTuple):
    """A checkpoint that the log tells of."""

    step: int
    entries: int
    """How many had been printed before it."""


class BarBounds(NamedTuple):
    """Where the bar stood around entries that have no bar beside them, as in a terminal's pane."""

    earliest: Ints
    """For each entry, a step that the bar had reached before it was logged, or 0."""
    latest: Ints
    """For each entry, a step that the bar showed after it was logged, or 0 if there is no bar."""
    quiet_until: int
    """A step up to which no later entry was logged, or 0 if entries may be held back."""


class StepEvidence(NamedTuple):
    """All that a log file or a pane shows of the steps of one attempt's entries."""

    trained: Mask
    """Which entries are training entries."""
    bars: Ints
    """For each entry its own step, that of the bar next to it, or NO_BAR."""
    exact: Mask
    """Whether that is its own step, or the bar made way for this entry alone. Another bar can lag
    behind the entry, or be far ahead if the entry was held back."""
    position: int
    """The bar's last step, or 0."""
    total: int | None
    stated: StatedArguments
    redraws: Ints = EMPTY.steps
    """The steps at which the bar made way for a line, wherever that line was then flushed."""
    has_redraw_at_0: bool = False
    """As with `eval_on_start`, which also a resume does before its bar has left step 0."""
    has_head: bool = False
    """The bar was seen from its first drawing, so that no redraw is missing."""
    first_position: int = 0
    """The bar's first step above 0, or 0."""
    saves: tuple[Save, ...] = ()
    bounds: BarBounds | None = None


class Interval(NamedTuple):
    low: float
    high: float


def summary_steps(history: History) -> Interval | None:
    """Return the number of steps that the summary's runtime and speed imply, if it has both.

    That is the planned steps, or in newer Trainers those that ran.
    """
    if "train_runtime" not in history or "train_steps_per_second" not in history:
        return None
    seconds, speed = history["train_runtime"].last, history["train_steps_per_second"].last
    error = seconds * (_SPEED_ERROR + speed * _DIGITS_ERROR)
    steps = seconds * speed
    return Interval(steps - error, steps + error) if 0 < error < steps < MAX_STEP else None
