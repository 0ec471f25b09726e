"""Reads tqdm's bars, and tells the Trainer's from those of evaluations and other programs."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tsmon.formats.steps.evidence import NEARLY_DONE
from tsmon.model.recording import Clock

# As in `| 120/300 [1:02:03<00:12,  1.50it/s]`. A bar drawn below another ends by moving up.
_COUNTER = re.compile(
    rb"\| (\d{1,15})/(\d{1,15}) \[(?:(\d{1,5}):)?(\d\d):(\d\d)(?:<|\\u003c)"
    rb"([^\]\r\n]{0,200})\]( {0,40}\x1b?\[A(?![a-z]{2} ))?"
)
_SPEED = re.compile(rb", +(\d{1,9}\.\d\d) ?(s/)?")
# The Trainer's bar has no description, such as `Map: `. A prefix can end in a colon too: that of a
# rank, a task's number or a host's name.
_LABELLED = re.compile(rb"(?<!\]): *\d{1,3}\Z")
_PREFIXED = re.compile(rb"(?:\A|[\r\n\]|]|\dZ) *[a-z0-9][\w.-]*: *\d{1,3}\Z")
_PERCENT_BYTES, _LABEL_BYTES = 7, 80
_WIDEST_BYTES = 8192


class Bar(NamedTuple):
    """One drawing of a progress bar."""

    step: int
    total: int
    seconds: int
    estimate: bytes
    """The time left and the speed, as they were printed."""
    start: int
    """Where its counter begins in the text."""

    @property
    def speed(self) -> float:
        """Steps a second, or 0 before it has any."""
        found = _SPEED.search(self.estimate)
        figure = float(found[1]) if found else 0.0
        is_seconds_a_step = found is not None and found[2] is not None
        return 1 / figure if figure and is_seconds_a_step else figure


def clock_of(ticks: Sequence[Bar]) -> Clock:
    """Return the times and speeds of some drawings, whose steps must rise."""
    steps = [bar.step for bar in ticks]
    seconds = [float(bar.seconds) for bar in ticks]
    speeds = [bar.speed for bar in ticks]
    return Clock(np.array(steps, np.int64), np.array(seconds), np.array(speeds))


def training_bars(text: bytes, start: int, end: int) -> Iterator[Bar]:
    """Yield the bars in a stretch of text that have no description and are not below another."""
    for counter in _COUNTER.finditer(text, max(start, 0), end):
        if bar := _training_bar(counter):
            yield bar


def first_bar(text: bytes, start: int, end: int) -> Bar | None:
    return next(training_bars(text, start, end), None)


def last_bar(text: bytes, start: int, end: int) -> Bar | None:
    """Return the very last bar of a stretch of text, if it is one of `training_bars`."""
    percent = text.rfind(b"%|", max(start, 0), end)
    counter = _COUNTER.search(text, percent, end) if percent >= 0 else None
    return _training_bar(counter) if counter else None


def _training_bar(counter: re.Match[bytes]) -> Bar | None:
    """Return the bar that has this counter, unless it has a description or is below another."""
    step, total, hours, minutes, seconds, estimate, moves_up = counter.groups(b"")
    text, at = counter.string, counter.start()
    percent = text.rfind(b"%|", at - _WIDEST_BYTES if at > _WIDEST_BYTES else 0, at)
    if moves_up or percent < 0 or not _is_plain(text, percent):
        return None
    elapsed = int(minutes) * 60 + int(seconds) + (int(hours) * 3600 if hours else 0)
    return Bar(int(step), int(total), elapsed, estimate, at)


def _is_plain(text: bytes, percent: int) -> bool:
    """Return whether the bar with this percent sign has no description, such as `Map: `."""
    start = percent - _PERCENT_BYTES if percent > _PERCENT_BYTES else 0
    if b":" not in text[start:percent] or not _LABELLED.search(text, start, percent):
        return True
    start = max(0, percent - _LABEL_BYTES)
    # The text's own start is that of a line, but a cut through a description is not.
    return bool(_PREFIXED.search(b"_ " * bool(start) + text[start:percent]))


class TrainingBar:
    """Follows the training bar of one attempt, among the other bars of a console log."""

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
        """Return whether a drawing is of this bar, which is known by its total."""
        return self.bar is not None and bar.total == self.bar.total

    def see(self, bars: Iterable[Bar]) -> None:
        """Read some drawings. Until this bar is confirmed, one with another total replaces it."""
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
        """Return whether a drawing is an evaluation's, in a log that has lost its escapes."""
        outer = self.bar
        if outer is None or not 0 < outer.step < NEARLY_DONE * outer.total:
            return False
        return bar.total < outer.total and bar.seconds < outer.seconds

    def lies_within(self, outer: TrainingBar) -> bool:
        """Return whether this bar is only an evaluation's, in which the log begins."""
        if not (self.bar and outer.bar) or outer.has_head or len(self.redraws) > 1:
            return False
        return outer.is_nested(self.bar)

    def see_redraw(self, bar: Bar) -> None:
        """Note that the bar was drawn again after a printed line, which may still be buffered."""
        self.see([bar])
        self.has_redraw_at_0 |= self.bar is bar and not bar.step
        if self.bar is bar and bar.step > (self.redraws[-1] if self.redraws else 0):
            self.is_confirmed = True
            self.redraws.append(bar.step)
            self.tick()

    def tick(self) -> None:
        """Note the time and speed of the latest drawing, if its step is new."""
        bar = self.bar
        if bar and (not self._steps or bar.step > self._steps[-1]):
            self._steps.append(bar.step)
            self._seconds.append(bar.seconds)
            self._speeds.append(bar.speed)

    def clock(self) -> Clock:
        """Return the times that were noted, and that of the latest drawing."""
        steps, seconds, speeds = self._steps[:], self._seconds[:], self._speeds[:]
        if self.bar and self.bar.step > max(steps[-1:], default=0):
            steps.append(self.bar.step)
            seconds.append(self.bar.seconds)
            speeds.append(self.bar.speed)
        return Clock(np.array(steps, np.int64), np.array(seconds), np.array(speeds))
