"""Reads a job's console as a terminal shows it: entries with no bar beside them, one bar below."""

from array import array
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.console.dicts import are_training_keys, parse_entry, split_progress
from tsmon.formats.console.duplicates import Duplicates, Repetition
from tsmon.formats.console.pane_text import NewLines, Transcript, bar_in
from tsmon.formats.console.tqdm import Bar, clock_of
from tsmon.formats.console.warnings import Warnings, warnings_in
from tsmon.formats.endings.cause import find_ending
from tsmon.formats.endings.text import mask_console
from tsmon.formats.log_parser import EntryLog
from tsmon.formats.steps.evidence import NO_BAR, BarBounds, StepEvidence
from tsmon.formats.steps.infer import evidence_of_bounds, infer_steps
from tsmon.model.evidence import Ending
from tsmon.model.history import EMPTY, History, Precision
from tsmon.model.recording import Kind, Recording

# A dying process draws its bar once more. One whose bar moves again has caught the exception.
_DYING_MOVES = 1
# So many ticks give a pace for any length of run, since they are thinned when it is reached.
_MOST_TICKS = 4000


class _Printed(NamedTuple):
    entry: dict[str, Any]
    text: str


def _entries_in(lines: Sequence[str]) -> dict[int, _Printed]:
    """Return the Trainer's entries among some lines, each by the index of its line."""
    entries = {}
    for index, line in enumerate(lines):
        opening = line.find("{'")
        if opening >= 0 and (parsed := parse_entry(line[opening:])):
            entries[index] = _Printed(parsed.entry, line[opening : opening + parsed.length])
    return entries


class PaneParser:
    """Turns successive copies of a pane into a recording of each attempt."""

    def __init__(
        self,
        transcript: Transcript,
        logging_steps: int | None,
        *,
        with_entries: bool = True,
        is_prompt: bool = True,
    ) -> None:
        """Make a parser for one job's pane.

        `with_entries` is false if a file has all the entries. `is_prompt` is false if the job holds
        its entries back, as it does when they pass through a pipe.
        """
        self._transcript = transcript
        self._new_attempt = partial(_PaneAttempt, logging_steps, is_prompt=is_prompt)
        self._with_entries = with_entries
        self._attempts = [self._new_attempt()]
        self._last_entry = ""
        """The text of the entry that was read last."""
        self.end = b""
        """The job's latest lines, with their secrets masked."""

    def follows_on(self, lines: Sequence[str]) -> bool:
        """Return whether a copy of the pane reaches back to what was read before."""
        return self._transcript.follows_on(lines)

    def take(self, copy: Sequence[str], now: float) -> bool:
        """Read a copy of the pane, and return whether its text has changed."""
        before = list(self._transcript.unsettled)
        new = self._transcript.take(copy, now)
        lines = new.lines
        if lines == before:
            return False
        self.end = mask_console("\n".join(self._transcript.lines).encode(errors="replace"))
        if len(self._attempts) == 1:  # Later on, the pane holds those of earlier attempts too.
            self._attempts[0].warnings |= warnings_in(self.end)
        entries = self._unread_entries(new)
        # A bar that stands as it did has been read, and may be that of the attempt before.
        unchanged = sum(takewhile(bool, map(eq, lines, new.replaced or ())))
        bars = [None] * unchanged + [bar_in(line) for line in lines[unchanged:]]
        last_bar = next((bar for bar in reversed(bars) if bar), None)
        for index, bar in enumerate(bars):
            if bar:
                # An older drawing can stand above, where a warning has pushed it.
                if bar is last_bar and self._attempts[-1].is_over_by(bar):
                    self._attempts.append(self._new_attempt())
                self._attempts[-1].see(bar)
            if index in entries:
                self._take_entry(entries[index])
        self._attempts[-1].see_ending(self._ending())
        return True

    def recordings(self, label: str) -> list[Recording]:
        kind = Kind(label, Precision.DIGITS)
        return [
            attempt.recording(kind, with_entries=self._with_entries) for attempt in self._attempts
        ]

    def _unread_entries(self, new: NewLines) -> dict[int, _Printed]:
        """Return the entries that no earlier copy had, each by the index of its line.

        They are told by their place and not by their text, since a dead run prints equal ones.
        """
        entries = _entries_in(new.lines)
        texts = [printed.text for printed in entries.values()]
        if new.replaced is not None:
            earlier = [printed.text for printed in _entries_in(new.replaced).values()]
            read = len(earlier) if texts[: len(earlier)] == earlier else 0
        elif self._last_entry in texts:
            read = len(texts) - texts[::-1].index(self._last_entry)
        else:
            read = 0
        return dict(list(entries.items())[read:])

    def _take_entry(self, printed: _Printed) -> None:
        """Add a printed entry to the last attempt, or to a new one if it shows a restart.

        An entry that repeats an earlier one is not added again, but any extra metrics in it are
        kept.
        """
        self._last_entry = printed.text
        if self._attempts[-1].takes_as_repeat(printed):
            return
        if self._attempts[-1].is_over_at(printed.entry):
            self._attempts.append(self._new_attempt())
            self._attempts[-1].takes_as_repeat(printed)  # So that it knows its first entry.
        self._attempts[-1].add(printed.entry)

    def _ending(self) -> Ending | None:
        """Return the ending that the text after the last entry tells of, if any."""
        lines = self._transcript.lines
        entries = (at for at in reversed(range(len(lines))) if "'epoch': " in lines[at])
        text = "\n".join(lines[next(entries, -1) + 1 :])
        return find_ending(f"\n{text}\n".encode(errors="replace"))


class _PaneAttempt:
    """Holds the entries and the bar of one call of `train()` in a pane."""

    def __init__(self, logging_steps: int | None, *, is_prompt: bool) -> None:
        self._logging_steps = logging_steps
        self._is_prompt = is_prompt
        self._log = EntryLog(Precision.DIGITS)
        # For each entry, where the bar stood before it and after it.
        self._earliest, self._latest = array("q"), array("q")
        self._own_steps = array("q")
        """For each entry, the step that it states itself, or NO_BAR."""
        self._own_total: int | None = None
        self.warnings: Warnings = {}
        self._duplicates = Duplicates()
        self._epoch = 0.0
        self._has_summary = False
        self._bar: Bar | None = None
        self._is_below_entry = False
        """The next bar is the training bar, which is drawn again under each training entry."""
        self._is_last_training = False
        self._first_bar_step = 0
        self._ticks: list[Bar] = []
        self._ending: Ending | None = None
        self._moves_since_ending = 0
        self._history = EMPTY
        self._placed_entries = 0
        """How many entries had a bar below them when `_history` was made."""

    def is_over_by(self, bar: Bar) -> bool:
        """Return whether a drawing shows that the training bar has begun again."""
        latest = self._bar
        return latest is not None and bar.total == latest.total and bar.step < latest.step

    def is_over_at(self, entry: dict[str, Any]) -> bool:
        """Return whether an entry belongs to the next attempt."""
        if not are_training_keys(tuple(entry)):
            return False
        return self._has_summary or self._epoch_of(entry) < self._epoch

    def takes_as_repeat(self, printed: _Printed) -> bool:
        """Return whether an entry repeats an earlier one, and keep any metrics that it adds."""
        entry, trains = printed.entry, are_training_keys(tuple(printed.entry))
        if self._has_summary and trains:
            return False
        if self._duplicates.repeats_text(printed.text.encode(errors="replace"), entry):
            return True
        repetition = self._duplicates.classify(entry) if trains else Repetition.NONE
        if repetition is Repetition.FULLER and self._is_last_training:
            metrics, _, _ = split_progress(entry | self._duplicates.last)
            self._log.replace_last(metrics)
        return repetition is not Repetition.NONE

    def add(self, entry: dict[str, Any]) -> None:
        """Add an entry, and note where the bar stood and any step that the entry states."""
        self._epoch = max(self._epoch, self._epoch_of(entry))
        self._is_below_entry = self._is_last_training = are_training_keys(tuple(entry))
        self._has_summary |= "train_samples_per_second" in entry
        self._earliest.append(self._step if self._is_prompt else 0)
        metrics, step, total = split_progress(entry)
        self._own_steps.append(NO_BAR if step is None else step)
        self._own_total = total or self._own_total
        self._log.add(metrics)

    def see(self, bar: Bar) -> None:
        """Read a drawing of any bar, and follow it if it is the training bar."""
        if self._bar and bar.total == self._bar.total:
            self._advance(bar)
        elif self._takes_another_bar():
            # All so far was some loop's or evaluation's before training.
            if self._bar:
                self._earliest = array("q", [0] * len(self._earliest))
                del self._latest[:]
            self._bar, self._ticks, self._first_bar_step = None, [], 0
            self._advance(bar)
        self._is_below_entry = False

    def _takes_another_bar(self) -> bool:
        """Return whether a bar with another total is the training bar. Most are evaluations'."""
        if self._bar is None or self._is_below_entry:
            return True
        return self._bar.step == self._bar.total and not self._epoch

    def _advance(self, bar: Bar) -> None:
        """Move to a drawing of the training bar, which bounds the steps of the entries above it."""
        if bar.step < self._step:
            return
        if self._bar and not self._bar.step:
            self._first_bar_step = bar.step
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
        """Return this attempt as a recording, without an ending that its bar has outlived."""
        return Recording(
            kind,
            self._placed() if with_entries else EMPTY,
            clock=clock_of(self._ticks),
            reported_step=self._step,
            first_bar_step=self._first_bar_step,
            max_steps=self._total,
            warnings=tuple(self.warnings.values()),
            ending=self._ending if self._moves_since_ending <= _DYING_MOVES else None,
        )

    @property
    def _step(self) -> int:
        return self._bar.step if self._bar else 0

    @property
    def _total(self) -> int | None:
        return self._own_total or (self._bar.total if self._bar else None)

    def _epoch_of(self, entry: dict[str, Any]) -> float:
        epoch = entry.get("epoch")
        return epoch if isinstance(epoch, float) else self._epoch

    def _placed(self) -> History:
        """Return the entries with their steps: the same object while neither of those changes."""
        log = self._log.history()
        is_as_before = log.columns is self._history.columns and self._placed_entries == log.size
        if not log.size or (is_as_before and not self._history.has_guessed_steps):
            return self._history
        history = infer_steps(log, self._evidence(log))
        self._placed_entries = len(self._latest)
        if not history.has_the_entries_of(self._history):
            self._history = history
        return self._history

    def _evidence(self, log: History) -> StepEvidence:
        """Return what is known of each entry's step: from the bars, or stated by itself."""
        latest = np.full(log.size, self._step, np.int64)
        latest[: len(self._latest)] = self._latest
        quiet_until = self._step if self._is_prompt else 0
        bounds = BarBounds(np.array(self._earliest, np.int64), latest, quiet_until)
        evidence = evidence_of_bounds(log, bounds, self._total, self._logging_steps)
        own_steps = np.array(self._own_steps, np.int64)
        has_own_step = own_steps != NO_BAR
        bars = np.where(has_own_step, own_steps, evidence.bars)
        return evidence._replace(bars=bars, exact=evidence.exact | has_own_step)
