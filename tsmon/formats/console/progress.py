"""The training bar of one start, among the other bars of a console log."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

import numpy as np

from tsmon.formats.console.tqdm import Bar
from tsmon.formats.steps.evidence import NEARLY_DONE
from tsmon.model.recording import Clock


class Progress:
    def __init__(self) -> None:
        self.bar: Bar | None = None
        """The latest drawing."""
        self.is_confirmed = False
        """Until then it may be the bar of some loop before training, and the next replaces it."""
        self.has_head = False
        self.first_position = 0
        self.redraws = array("q")
        self.has_redraw_at_0 = False
        """See `StepEvidence` for these four."""
        self._steps, self._seconds, self._speeds = array("q"), array("d"), array("d")

    @property
    def is_under_way(self) -> bool:
        return self.bar is not None and self.bar.step < self.bar.total

    def owns(self, bar: Bar) -> bool:
        return self.bar is not None and bar.total == self.bar.total

    def see(self, bars: Iterable[Bar]) -> None:
        for bar in bars:
            if not self.owns(bar):
                if self.is_confirmed or self.is_nested(bar):
                    continue
                self.has_head, self.first_position = False, 0
                del self._steps[:], self._seconds[:], self._speeds[:]
            self.bar = bar
            self.has_head |= not (bar.step or self.first_position)
            self.first_position = self.first_position or bar.step

    def is_nested(self, bar: Bar) -> bool:
        """Whether it is an evaluation's, in a log that has lost the escapes that would say so."""
        outer = self.bar
        if outer is None or not 0 < outer.step < NEARLY_DONE * outer.total:
            return False
        return bar.total < outer.total and bar.seconds < outer.seconds

    def lies_within(self, other: Progress) -> bool:
        """Whether it is an evaluation's after all, in the midst of which the log begins."""
        if not (self.bar and other.bar) or other.has_head or len(self.redraws) > 1:
            return False
        return other.is_nested(self.bar)

    def see_redraw(self, bar: Bar) -> None:
        """The bar has made way for a line, which may still sit in the job's buffer."""
        self.see([bar])
        self.has_redraw_at_0 |= self.bar is bar and not bar.step
        if self.bar is bar and bar.step > (self.redraws[-1] if self.redraws else 0):
            self.is_confirmed = True
            self.redraws.append(bar.step)
            self.tick()

    def tick(self) -> None:
        bar = self.bar
        if bar and (not self._steps or bar.step > self._steps[-1]):
            self._steps.append(bar.step)
            self._seconds.append(bar.seconds)
            self._speeds.append(bar.speed)

    def clock(self) -> Clock:
        """At each tick, and at the latest bar."""
        steps, seconds, speeds = self._steps[:], self._seconds[:], self._speeds[:]
        if self.bar and self.bar.step > max(steps[-1:], default=0):
            steps.append(self.bar.step)
            seconds.append(self.bar.seconds)
            speeds.append(self.bar.speed)
        return Clock(np.array(steps, np.int64), np.array(seconds), np.array(speeds))
