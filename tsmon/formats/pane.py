"""A job's console as a terminal shows it: entries with no bar beside them, and one bar below."""

import re
from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tsmon.formats.console_bars import Bar, clock_of
from tsmon.formats.console_dicts import are_training_keys, parse_entry
from tsmon.formats.console_endings import find_ending
from tsmon.formats.log_parser import PROGRESS_KEYS, EntryLog
from tsmon.formats.pane_text import Transcript, bar_in
from tsmon.formats.step_grid import Sighting, placed
from tsmon.model.evidence import Ending
from tsmon.model.history import EMPTY, History, Precision, added_since
from tsmon.model.recording import Kind, Recording

# A dying process draws its bar once more. One that moves further has caught the exception.
_DYING_STEPS = 1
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
        self._starts = [self._new_start()]
        self._entry_texts: dict[str, None] = {}

    @property
    def end(self) -> bytes:
        lines = (*self._transcript.settled, *self._transcript.unsettled)
        return "\n".join(lines).encode(errors="replace")

    def follows_on(self, lines: Sequence[str]) -> bool:
        return self._transcript.follows_on(lines)

    def take(self, copy: Sequence[str], now: float) -> bool:
        """Take a copy of the pane. True if its text has changed."""
        before = list(self._transcript.unsettled)
        lines = self._transcript.take(copy, now)
        if lines == before:
            return False
        bar = _training_bar(lines, self._starts[-1].bar)
        for line in lines if self._with_entries else ():
            self._take_entry_in(line)
        if bar:
            if self._starts[-1].is_over_by(bar):
                self._starts.append(self._new_start())
            self._starts[-1].see(bar)
        self._starts[-1].see_ending(self._ending())
        return True

    def recordings(self, label: str) -> list[Recording]:
        return [start.recording(Kind(label, Precision.DIGITS)) for start in self._starts]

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
        if self._starts[-1].is_over_at(parsed.entry):
            self._starts.append(self._new_start())
        self._starts[-1].add(parsed.entry)

    def _ending(self) -> Ending | None:
        """From the text after the last entry."""
        lines = [*self._transcript.settled, *self._transcript.unsettled]
        entries = (at for at in reversed(range(len(lines))) if "'epoch': " in lines[at])
        last_words = _KILLED.sub("", "\n".join(lines[next(entries, -1) + 1 :]))
        return find_ending(f"\n{last_words}\n".encode(errors="replace"))


def _training_bar(lines: Sequence[str], known: Bar | None) -> Bar | None:
    """The last bar, unless that is an evaluation's: those are drawn below the training bar."""
    bars = [bar for line in lines if (bar := bar_in(line))]
    if known and known.step < known.total:
        bars.insert(0, known)
    if not bars:
        return None
    last = bars[-1]
    is_longer = (bar for bar in reversed(bars) if bar.total != last.total)
    outer = next(is_longer, None)
    if outer and outer.step < outer.total and outer.seconds >= last.seconds:
        return outer
    return last


class _Start:
    """One call of `train()`."""

    def __init__(self, logging_steps: int | None, *, is_prompt: bool) -> None:
        self.bar: Bar | None = None
        self._logging_steps = logging_steps
        self._log = EntryLog(Precision.DIGITS)
        self._is_prompt = is_prompt
        self._earliest, self._latest = array("q"), array("q")
        self._epoch = 0.0
        self._summed_up = False
        self._ticks: list[Bar] = []
        self._ending: Ending | None = None
        self._ended_at_step: int | None = None
        self._history = EMPTY

    def is_over_by(self, bar: Bar) -> bool:
        """After the summary, a bar is that of a last evaluation, until an entry says otherwise."""
        has_gone_back = self.bar is not None and bar.step < self.bar.step
        return has_gone_back and bool(self._log.count) and not self._summed_up

    def is_over_at(self, entry: dict[str, Any]) -> bool:
        if not are_training_keys(tuple(entry)):
            return False
        return self._summed_up or self._epoch_of(entry) < self._epoch

    def add(self, entry: dict[str, Any]) -> None:
        if are_training_keys(tuple(entry)):
            self._epoch = self._epoch_of(entry)
        self._summed_up |= "train_samples_per_second" in entry
        self._earliest.append(self.bar.step if self.bar and self._is_prompt else 0)
        self._log.add({key: value for key, value in entry.items() if key not in PROGRESS_KEYS})

    def see(self, bar: Bar) -> None:
        if self.bar and (bar.total != self.bar.total or bar.step < self.bar.step):
            if self._summed_up:
                return
            self._ticks = []  # The last bar was that of some loop before training.
        self.bar = bar
        self._latest.extend([bar.step] * (self._log.count - len(self._latest)))
        if not self._ticks or bar.step > self._ticks[-1].step:
            self._ticks.append(bar)
        if len(self._ticks) > _MOST_TICKS:
            del self._ticks[1:-1:2]

    def see_ending(self, ending: Ending | None) -> None:
        step = self.bar.step if self.bar else 0
        if ending != self._ending:
            self._ending, self._ended_at_step = ending, step

    def recording(self, kind: Kind) -> Recording:
        bar = self.bar
        went_on = bar is not None and bar.step > (self._ended_at_step or 0) + _DYING_STEPS
        return Recording(
            kind,
            self._placed(),
            clock=clock_of(self._ticks),
            position=bar.step if bar else 0,
            max_steps=bar.total if bar else None,
            ending=None if went_on else self._ending,
        )

    def _epoch_of(self, entry: dict[str, Any]) -> float:
        epoch = entry.get("epoch")
        return epoch if isinstance(epoch, float) else self._epoch

    def _placed(self) -> History:
        """The same object while neither the entries nor their steps change."""
        step = self.bar.step if self.bar else 0
        latest = np.full(self._log.count, step, np.int64)
        latest[: len(self._latest)] = self._latest
        earliest = np.array(self._earliest, np.int64)
        seen = Sighting(earliest, latest, step if self._is_prompt else 0, self._logging_steps)
        history = placed(self._log.history(), seen)
        if history.size != self._history.size or added_since(self._history, history) is None:
            self._history = history
        return self._history
