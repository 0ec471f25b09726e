"""LLaMA-Factory's `trainer_log.jsonl` and ms-swift's `logging.jsonl`."""

import json
import re
from array import array
from typing import Any

import numpy as np

from tsmon.formats.entries import to_number, to_step
from tsmon.formats.log_parser import PROGRESS_KEYS, Attempt, EntryLog, LineBuffer, Parser
from tsmon.model.history import Source

# LLaMA-Factory shortens the Trainer's names.
_RENAMED = {"lr": "learning_rate", "total_tokens": "num_input_tokens_seen"}
_CLOCK = re.compile(r"(?:(\d{1,5}) days?, )?(\d{1,5}):(\d\d):(\d\d)(?:\.\d+)?")
_SPELT = re.compile(r"(?:(\d{1,5})d ?)?(?:(\d{1,5})h ?)?(?:(\d{1,5})m ?)?(?:(\d{1,9})s)?")


class _Start:
    """One attempt, as it is being read."""

    def __init__(self) -> None:
        self.log = EntryLog(Source.JSONL)
        self.steps, self.seconds = array("q"), array("d")
        self.position = 0
        self.max_steps: int | None = None

    def attempt(self) -> Attempt:
        clock = np.array(self.steps, dtype=np.int64), np.array(self.seconds, dtype=np.float64)
        return Attempt(
            Source.JSONL,
            self.log.history(),
            clock,
            position=self.position,
            max_steps=self.max_steps,
        )


class JsonlParser(Parser):
    description = "JSONL log with a step and a loss on its lines"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._lines = LineBuffer(self, b"\n\r")
        self._line_number = 0
        self._closed: list[Attempt] = []
        self._current: _Start | None = None

    def feed(self, data: bytes) -> None:
        for text in self._lines.whole_lines(data).splitlines(keepends=True):
            self._line_number += text.endswith(b"\n")
            if text.strip() and not self._line(text) and self._current:
                self.report(f"line {self._line_number} is damaged and was skipped")
        # An object that closes is whole, whether or not its newline has come.
        if self._lines.rest.endswith(b"}") and self._line(self._lines.rest):
            self._lines.rest = b""

    def attempts(self) -> list[Attempt]:
        return [*self._closed, self._current.attempt()] if self._current else []

    def _line(self, text: bytes) -> bool:
        try:
            record = json.loads(text.rstrip(b", \t\r\n"))
        except (ValueError, RecursionError):
            return False
        # ms-swift ends by repeating the whole history in one line.
        if isinstance(record, dict) and "log_history" not in record:
            self._record(record)
        return True

    def _record(self, record: dict[str, Any]) -> None:
        step, total = _progress(record)
        if step is None:
            return
        if self._current is None:
            self._current = _Start()
        elif step < self._current.position or (
            step == self._current.position and self._restarted(record)
        ):
            self._closed.append(self._current.attempt())
            self._current = _Start()
        current = self._current
        current.position, current.max_steps = step, total or current.max_steps
        if (seconds := _seconds(record.get("elapsed_time"))) is not None:
            current.steps.append(step)
            current.seconds.append(seconds)
        renamed = _RENAMED if "current_steps" in record else {}
        entry = {
            renamed.get(key, key): value
            for key, value in record.items()
            if key not in PROGRESS_KEYS
        }
        if any(key != "epoch" and value is not None for key, value in entry.items()):
            current.log.add(entry | {"step": step})

    def _restarted(self, record: dict[str, Any]) -> bool:
        """Whether a second line for the same step comes from a resume, which starts the clock again."""
        seconds = _seconds(record.get("elapsed_time"))
        before = self._current.seconds[-1:] if self._current else ()
        return (
            record.get("loss") is not None
            and seconds is not None
            and any(seconds < last for last in before)
        )


def _progress(record: dict[str, Any]) -> tuple[int | None, int | None]:
    """The step and the last step of a record. No step if it is not a Trainer's."""
    if "current_steps" in record and "total_steps" in record:
        return to_step(record["current_steps"]), to_step(record["total_steps"])
    both = record.get("global_step/max_steps", record.get("global_step"))
    if isinstance(both, str) and "/" in both:
        step, _, total = both.partition("/")
        return to_step(step), to_step(total)
    if any(to_number(record.get(key)) is not None for key in ("loss", "eval_loss", "train_loss")):
        return to_step(record.get("step", both)), to_step(record.get("max_steps"))
    return None, None


def _seconds(text: object) -> float | None:
    """Read `1 day, 2:03:04` or `1d 2h 3m 4s`."""
    found = isinstance(text, str) and text and (_CLOCK.fullmatch(text) or _SPELT.fullmatch(text))
    if not found:
        return None
    return sum(
        int(part or 0) * unit
        for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True)
    )
