"""The Trainer's progress bar, among those of evaluations, downloads and other programs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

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
    """From drawings at rising steps."""
    steps = [bar.step for bar in ticks]
    seconds = [float(bar.seconds) for bar in ticks]
    speeds = [bar.speed for bar in ticks]
    return Clock(np.array(steps, np.int64), np.array(seconds), np.array(speeds))


def training_bars(text: bytes, start: int, end: int) -> Iterator[Bar]:
    """The bars in a stretch of text that have no description and are not drawn below another."""
    for found in _COUNTER.finditer(text, max(start, 0), end):
        step, total, hours, minutes, seconds, estimate, moves_up = found.groups(b"")
        at = found.start()
        percent = text.rfind(b"%|", max(0, at - _WIDEST_BYTES), at)
        if moves_up or percent < 0:
            continue
        if _is_plain(text, percent):
            elapsed = int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)
            yield Bar(int(step), int(total), elapsed, estimate, at)


def first_bar(text: bytes, start: int, end: int) -> Bar | None:
    return next(training_bars(text, start, end), None)


def last_bar(text: bytes, start: int, end: int) -> Bar | None:
    """The very last bar of a stretch, if it is one of `training_bars`."""
    percent = text.rfind(b"%|", max(start, 0), end)
    return first_bar(text, percent, end) if percent >= 0 else None


def _is_plain(text: bytes, percent: int) -> bool:
    start = percent - _PERCENT_BYTES if percent > _PERCENT_BYTES else 0
    if b":" not in text[start:percent] or not _LABELLED.search(text, start, percent):
        return True
    start = max(0, percent - _LABEL_BYTES)
    # The text's own start is that of a line, but a cut through a description is not.
    return bool(_PREFIXED.search(b"_ " * bool(start) + text[start:percent]))
