"""Reads LLaMA-Factory's `trainer_log.jsonl` and ms-swift's `logging.jsonl`."""

import json
import re
from array import array
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.entries import to_number, to_step
from tsmon.formats.log_parser import PROGRESS_KEYS, EntryLog, JsonLinesParser
from tsmon.model.recording import JSONL, Clock, Recording

# LLaMA-Factory shortens the Trainer's names.
_RENAMED = {"lr": "learning_rate", "total_tokens": "num_input_tokens_seen"}
_CLOCK = re.compile(r"(?:(\d{1,5}) days?, )?(\d{1,5}):(\d\d):(\d\d)(?:\.\d+)?")
_WITH_UNITS = re.compile(r"(?:(\d{1,5})d ?)?(?:(\d{1,5})h ?)?(?:(\d{1,5})m ?)?(?:(\d{1,9})s)?")
_UNIT_SECONDS = (86400, 3600, 60, 1)
_LOSSES = ("loss", "eval_loss", "train_loss")
# Nodes keep in step, so one's line is at most a few entries behind another's.
_DUPLICATE_LINES = 3


class _Progress(NamedTuple):
    step: int | None = None
    """None if the line is not a Trainer's."""
    total: int | None = None


class _Attempt:
    """Collects the lines of one call of `train()`."""

    def __init__(self) -> None:
        self._log = EntryLog(JSONL.precision)
        self._steps, self._seconds = array("q"), array("d")
        self._position = 0
        self._max_steps: int | None = None
        self._recent: deque[tuple[object, ...]] = deque(maxlen=_DUPLICATE_LINES)

    def is_duplicate(self, step: int, record: dict[str, Any]) -> bool:
        """Return whether another node has appended the same entry. A resume resets the clock."""
        seconds = _elapsed(record)
        if seconds is not None and self._seconds and seconds < self._seconds[-1] / 2:
            return False
        return _fingerprint(step, record) in self._recent

    def is_over_by(self, step: int, record: dict[str, Any]) -> bool:
        """Return whether a line belongs to the next attempt."""
        if step != self._position:
            return step < self._position
        # A second loss for the same step comes from a resume if the clock has started again.
        seconds = _elapsed(record)
        if record.get("loss") is None or seconds is None or not self._seconds:
            return False
        return seconds < self._seconds[-1]

    def add(self, step: int, total: int | None, record: dict[str, Any]) -> None:
        """Note a line's progress and time, and add it as an entry if it has any metric."""
        self._position = step
        if any(key in record for key in _LOSSES):
            self._recent.append(_fingerprint(step, record))
        self._max_steps = total or self._max_steps
        if (seconds := _elapsed(record)) is not None:
            self._steps.append(step)
            self._seconds.append(seconds)
        entry = {key: value for key, value in record.items() if key not in PROGRESS_KEYS}
        if "current_steps" in record:
            entry = {_RENAMED.get(key, key): value for key, value in entry.items()}
        if any(key != "epoch" and value is not None for key, value in entry.items()):
            self._log.add(entry | {"step": step})

    def recording(self) -> Recording:
        return Recording(
            JSONL,
            self._log.history(),
            clock=Clock(np.array(self._steps, np.int64), np.array(self._seconds, np.float64)),
            reported_step=self._position,
            max_steps=self._max_steps,
        )


class JsonlParser(JsonLinesParser):
    description = "JSONL log with a step and a loss on its lines"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._closed: list[Recording] = []
        self._current: _Attempt | None = None

    @property
    def _is_past_the_preamble(self) -> bool:
        return self._current is not None

    def recordings(self) -> list[Recording]:
        return [*self._closed, self._current.recording()] if self._current else []

    def _take_line(self, text: bytes) -> bool:
        """Read one line, and return False if it is not JSON."""
        try:
            record = json.loads(text.rstrip(b", \t\r\n"))
        except (ValueError, RecursionError):
            return False
        # ms-swift ends by repeating the whole history in one line.
        if isinstance(record, dict) and "log_history" not in record:
            self._take_record(record)
        return True

    def _take_record(self, record: dict[str, Any]) -> None:
        """Add a line to the current attempt, or to a new one if it shows a restart.

        A line that has no step, or that repeats a recent one, is skipped.
        """
        step, total = _progress(record)
        if step is None:
            return
        if self._current and self._current.is_duplicate(step, record):
            return
        if self._current and self._current.is_over_by(step, record):
            self._closed.append(self._current.recording())
            self._current = None
        self._current = self._current or _Attempt()
        self._current.add(step, total, record)


def _fingerprint(step: int, record: dict[str, Any]) -> tuple[object, ...]:
    """Return what the lines of several nodes have in common. Each has its own speed and memory."""
    return step, *(str(record.get(key)) for key in _LOSSES)


def _progress(record: dict[str, Any]) -> _Progress:
    """Return the step and the total that a line states, in any of the spellings."""
    if "current_steps" in record and "total_steps" in record:
        return _Progress(to_step(record["current_steps"]), to_step(record["total_steps"]))
    keys = ("global_step/max_steps", "global_step", "iteration")  # The last is Megatron-SWIFT's.
    global_step = next((record[key] for key in keys if key in record), None)
    if isinstance(global_step, str) and "/" in global_step:
        step, _, total = global_step.partition("/")
        return _Progress(to_step(step), to_step(total))
    if any(to_number(record.get(key)) is not None for key in _LOSSES):
        return _Progress(to_step(record.get("step", global_step)), to_step(record.get("max_steps")))
    return _Progress()


def _elapsed(record: dict[str, Any]) -> float | None:
    """Return the seconds in a line's `elapsed_time`, such as `1 day, 2:03:04` or `1d 2h 3m 4s`."""
    text = record.get("elapsed_time")
    if not isinstance(text, str) or not text:
        return None
    found = _CLOCK.fullmatch(text) or _WITH_UNITS.fullmatch(text)
    if found is None:
        return None
    counts = map(int, found.groups("0"))
    return sum(count * unit for count, unit in zip(counts, _UNIT_SECONDS, strict=True))
