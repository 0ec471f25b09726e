"""One start of training in a console log, as it is being read."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from tsmon.formats.console_bars import Bar
from tsmon.formats.console_endings import find_ending
from tsmon.formats.console_steps import NO_BAR, Clues, with_steps
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import PROGRESS_KEYS, EntryLog
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import CONSOLE, Clock, Recording

_LAST_WORDS_BYTES = 256 * 1024
# A dying process draws its bar once more. One that draws more has caught the exception.
_DYING_DRAWINGS = 2
# Past this share a bar may have been at its end, and the next can be another program's.
_NEARLY_DONE = 0.9


class Start:
    def __init__(self) -> None:
        self.log = EntryLog(CONSOLE.precision)
        self.bar: Bar | None = None
        """The latest drawing of the training bar."""
        self.redraws = array("q")
        self.total: int | None = None
        self.epochs: int | None = None
        self.epoch = 0.0
        self.steps_per_epoch: float | None = None
        self.announced = False
        """The Trainer has named itself, in its log lines or in a traceback."""
        self.summed_up = False
        self.last_words: bytes | None = None
        """The text since a traceback or a kill, while nothing shows that training went on."""
        self._steps_after_crash: set[int] = set()
        # One item for each entry. See `Clues`.
        self._trained, self._sure, self._bars = array("b"), array("b"), array("q")
        self._clock_steps, self._clock_seconds, self._speeds = array("q"), array("d"), array("d")
        self._placed = EMPTY
        self._placed_by: object = None

    @property
    def has_trained(self) -> bool:
        return bool(self.log.count or self.redraws)

    @property
    def is_a_trainers(self) -> bool:
        """A bar alone could be any program's."""
        return self.has_trained or self.announced

    @property
    def has_moved_since_entry(self) -> bool:
        return self.bar is not None and bool(self._bars) and self.bar.step != self._bars[-1]

    @property
    def knows_step_of_entry(self) -> bool:
        return bool(self._sure[-1])

    def see_bars(self, bars: Iterable[Bar]) -> None:
        """Take the latest of these that is the training bar."""
        own = [bar for bar in bars if bar.total == self.total or not self.log.count]
        for bar in own:
            if not self._is_nested(bar):
                self.bar = bar
        if self.last_words is not None:
            self._steps_after_crash |= {bar.step for bar in own}
            if len(self._steps_after_crash) > _DYING_DRAWINGS:
                self.forget_crash()

    def _is_nested(self, bar: Bar) -> bool:
        """Whether it is an evaluation's, in a log that has lost the escapes that would say so."""
        outer = self.bar
        if outer is None or self.last_words is not None:
            return False
        is_under_way = 0 < outer.step < _NEARLY_DONE * outer.total
        return is_under_way and bar.total < outer.total and bar.seconds < outer.seconds

    def see_redraw(self, bar: Bar) -> None:
        """The bar has made way for a line, which may still sit in the job's buffer."""
        last = self.redraws[-1] if self.redraws else 0
        if bar.total == (self.total or bar.total) and bar.step > last:
            self.redraws.append(bar.step)
            self.total = bar.total
            self._tick(bar)

    def see_bar_after_entry(self, bar: Bar) -> None:
        if bar.total == self.total and self._bars:
            self._bars[-1], self._sure[-1] = bar.step, True

    def add_last_words(self, text: bytes, start: int, end: int) -> None:
        if self.last_words is not None and len(self.last_words) < _LAST_WORDS_BYTES:
            self.last_words += text[start : min(end, start + _LAST_WORDS_BYTES)]

    def forget_crash(self) -> None:
        self.last_words = None
        self._steps_after_crash = set()

    def add(self, entry: dict[str, Any], *, trains: bool) -> None:
        step = total = None
        if not entry.keys().isdisjoint(PROGRESS_KEYS):  # ms-swift prints `'step': '10/438'`.
            progress = str(entry.get("global_step/max_steps", entry.get("step", "")))
            step_text, _, total_text = progress.partition("/")
            step, total = to_step(step_text), to_step(total_text)
            entry = {key: value for key, value in entry.items() if key not in PROGRESS_KEYS}
        if trains:
            self.forget_crash()
        if trains or not self.log.count:
            self.total = total or (self.bar.total if self.bar else self.total)
        bar_step = NO_BAR
        if self.bar:
            self._tick(self.bar)
            bar_step = self.bar.step
        self.summed_up |= "train_samples_per_second" in entry
        self.log.add(entry)
        self._trained.append(trains)
        self._sure.append(step is not None)
        self._bars.append(bar_step if step is None else step)

    def _tick(self, bar: Bar) -> None:
        if not self._clock_steps or bar.step > self._clock_steps[-1]:
            self._clock_steps.append(bar.step)
            self._clock_seconds.append(bar.seconds)
            self._speeds.append(bar.speed)

    def recording(self, redraws: array[int], unended: bytes) -> Recording:
        """`redraws` may be another stream's. `unended` is the text after the last newline."""
        total = self.total or (self.bar.total if self.bar else None)
        return Recording(
            CONSOLE,
            self._history(redraws, total),
            clock=self._clock(),
            position=self.bar.step if self.bar and self.is_a_trainers else 0,
            max_steps=total,
            holds_back=len(redraws) > self.log.count,
            ending=find_ending(self.last_words + unended) if self.last_words else None,
        )

    def _clock(self) -> Clock:
        """At each entry, and at the latest bar."""
        steps, seconds, speeds = self._clock_steps[:], self._clock_seconds[:], self._speeds[:]
        if self.bar and self.bar.step > max(steps[-1:], default=0):
            steps.append(self.bar.step)
            seconds.append(self.bar.seconds)
            speeds.append(self.bar.speed)
        return Clock(np.array(steps, np.int64), np.array(seconds), np.array(speeds))

    def _history(self, redraws: array[int], total: int | None) -> History:
        """The same object until an entry or a clue is added, so that a bar costs no new curves."""
        steps_per_epoch = self.steps_per_epoch
        if not steps_per_epoch and total and self.epochs:
            steps_per_epoch = total / self.epochs
        useful_redraws = min(len(redraws), self.log.count)
        inputs = self.log.count, self._sure[-1:], useful_redraws, steps_per_epoch
        if inputs != self._placed_by:
            clues = Clues(
                np.array(self._trained, np.bool_),
                np.array(self._bars, np.int64),
                np.array(self._sure, np.bool_),
                np.array(redraws, np.int64),
                steps_per_epoch,
            )
            with np.errstate(all="ignore"):
                self._placed = with_steps(self.log.history(), clues)
            self._placed_by = inputs
        return self._placed
