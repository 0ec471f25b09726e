"""A job's console as a terminal shows it: entries with no bar beside them, and one bar below."""

import re
from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tsmon.formats.console.dicts import are_training_keys, parse_entry
from tsmon.formats.console.pane_text import Transcript, bar_in
from tsmon.formats.console.tqdm import Bar, clock_of
from tsmon.formats.endings.cause import find_ending
from tsmon.formats.log_parser import PROGRESS_KEYS, EntryLog
from tsmon.formats.steps.step_grid import Sighting, placed
from tsmon.model.evidence import Ending
from tsmon.model.history import EMPTY, History, Precision
from tsmon.model.recording import Kind, Recording

# A dying process draws its bar once more. One whose bar moves again has caught the exception.
_DYING_MOVES = 1
# More entries than a pane's history can show again after a resize.
_REMEMBERED_ENTRIES = 5000
# So many ticks give a pace for any length of run, since they are thinned when it is reached.
_MOST_TICKS = 4000
# The shell says this, and not the job. Who killed it and why is in no text.
_KILLED = re.compile(r"\bKilled\b")


class PaneParser:
    def __init__(
        self,
        transcript: Transcript,
        logging_steps: int | None,
        *,
        with_entries: bool = True,
        is_prompt: bool = True,
    ) -> None:
        """Entries are not wanted if a file has them all, and not prompt if they come by a pipe."""
        self._transcript = transcript
        self._new_start = partial(_Start, logging_steps, is_prompt=is_prompt)
        self._with_entries = with_entries
        self._attempts = [self._new_start()]
        self._entry_texts: dict[str, None] = {}

    @property
    def end(self) -> bytes:
        return "\n".join(self._transcript.lines).encode(errors="replace")

    def follows_on(self, lines: Sequence[str]) -> bool:
        return self._transcript.follows_on(lines)

    def take(self, copy: Sequence[str], now: float) -> bool:
        """Take a copy of the pane. True if its text has changed."""
        before = list(self._transcript.unsettled)
        lines = self._transcript.take(copy, now)
        if lines == before:
            return False
        bars = [bar_in(line) for line in lines]
        last_bar = next((bar for bar in reversed(bars) if bar), None)
        for line, bar in zip(lines, bars, strict=True):
            if bar:
                # An older drawing can stand above, where a warning has pushed it.
                if bar is last_bar and self._attempts[-1].is_over_by(bar):
                    self._attempts.append(self._new_start())
                self._attempts[-1].see(bar)
            self._take_entry_in(line)
        self._attempts[-1].see_ending(self._ending())
        return True

    def recordings(self, label: str) -> list[Recording]:
        kind = Kind(label, Precision.DIGITS)
        return [start.recording(kind, with_entries=self._with_entries) for start in self._attempts]

    def _take_entry_in(self, line: str) -> None:
        opening = line.find("{'")
        parsed = parse_entry(line[opening:]) if opening >= 0 else None
        if parsed is None:
            return
        text = line[opening : opening + parsed.length]
        if text in self._entry_texts:
            return
        self._entry_texts[text] = None
        if len(self._entry_texts) > _REMEMBERED_ENTRIES:
            del self._entry_texts[next(iter(self._entry_texts))]
        if self._attempts[-1].is_over_at(parsed.entry):
            self._attempts.append(self._new_start())
        self._attempts[-1].add(parsed.entry)

    def _ending(self) -> Ending | None:
        """From the text after the last entry."""
        lines = self._transcript.lines
        entries = (at for at in reversed(range(len(lines))) if "'epoch': " in lines[at])
        crash_buffer = _KILLED.sub("", "\n".join(lines[next(entries, -1) + 1 :]))
        return find_ending(f"\n{crash_buffer}\n".encode(errors="replace"))


class _Start:
    """One call of `train()`."""

    def __init__(self, logging_steps: int | None, *, is_prompt: bool) -> None:
        self._logging_steps = logging_steps
        self._is_prompt = is_prompt
        self._log = EntryLog(Precision.DIGITS)
        # For each entry, where the bar stood before it and after it.
        self._earliest, self._latest = array("q"), array("q")
        self._epoch = 0.0
        self._summed_up = False
        self._bar: Bar | None = None
        self._is_below_entry = False
        """The next bar is the training bar, which is drawn again under each training entry."""
        self._ticks: list[Bar] = []
        self._ending: Ending | None = None
        self._moves_since_ending = 0
        self._history = EMPTY

    def is_over_by(self, bar: Bar) -> bool:
        """Whether the training bar has begun again."""
        own = self._bar
        return own is not None and bar.total == own.total and bar.step < own.step

    def is_over_at(self, entry: dict[str, Any]) -> bool:
        if not are_training_keys(tuple(entry)):
            return False
        return self._summed_up or self._epoch_of(entry) < self._epoch

    def add(self, entry: dict[str, Any]) -> None:
        self._epoch = max(self._epoch, self._epoch_of(entry))
        self._is_below_entry = are_training_keys(tuple(entry))
        self._summed_up |= "train_samples_per_second" in entry
        self._earliest.append(self._step if self._is_prompt else 0)
        self._log.add({key: value for key, value in entry.items() if key not in PROGRESS_KEYS})

    def see(self, bar: Bar) -> None:
        if self._bar and bar.total == self._bar.total:
            self._advance(bar)
        elif self._takes_another_bar():
            # All so far was some loop's or evaluation's before training.
            if self._bar:
                self._earliest = array("q", [0] * len(self._earliest))
            self._bar, self._ticks = None, []
            self._advance(bar)
        self._is_below_entry = False

    def _takes_another_bar(self) -> bool:
        """Whether one of another length is the training bar. Most are evaluations'."""
        if self._bar is None or self._is_below_entry:
            return True
        return self._bar.step == self._bar.total and not self._epoch

    def _advance(self, bar: Bar) -> None:
        if bar.step < self._step:
            return
        if self._bar is None or bar.step > self._step:
            self._ticks.append(bar)
            self._moves_since_ending += 1
        if len(self._ticks) > _MOST_TICKS:
            del self._ticks[1:-1:2]
        self._bar = bar
        self._latest.extend([bar.step] * (self._log.count - len(self._latest)))

    def see_ending(self, ending: Ending | None) -> None:
        if ending != self._ending:
            self._ending, self._moves_since_ending = ending, 0

    def recording(self, kind: Kind, *, with_entries: bool) -> Recording:
        return Recording(
            kind,
            self._placed() if with_entries else EMPTY,
            clock=clock_of(self._ticks),
            reported_step=self._step,
            max_steps=self._bar.total if self._bar else None,
            ending=self._ending if self._moves_since_ending <= _DYING_MOVES else None,
        )

    @property
    def _step(self) -> int:
        return self._bar.step if self._bar else 0

    def _epoch_of(self, entry: dict[str, Any]) -> float:
        epoch = entry.get("epoch")
        return epoch if isinstance(epoch, float) else self._epoch

    def _placed(self) -> History:
        """The same object while neither the entries nor their steps change."""
        latest = np.full(self._log.count, self._step, np.int64)
        latest[: len(self._latest)] = self._latest
        earliest = np.array(self._earliest, np.int64)
        quiet_until = self._step if self._is_prompt else 0
        seen = Sighting(earliest, latest, quiet_until, self._logging_steps)
        history = placed(self._log.history(), seen)
        if not history.has_the_entries_of(self._history):
            self._history = history
        return self._history
