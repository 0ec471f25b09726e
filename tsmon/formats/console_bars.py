"""The Trainer's progress bar, among those of evaluations, downloads and other programs."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsmon.model.recording import Clock

# As in `| 120/300 [1:02:03<00:12,  1.50it/s]`. A bar drawn below another ends by moving up.
_COUNTER = re.compile(
    rb"\| (\d{1,15})/(\d{1,15}) \[(?:(\d{1,5}):)?(\d\d):(\d\d)<([^\]\r\n]{0,200})\](\x1b?\[A)?"
)
_SPEED = re.compile(rb", +(\d{1,9}\.\d\d) ?(s/)?")
# The Trainer's bar has no description. A launcher may put the rank in front.
_PLAIN_OPENING = re.compile(rb"(?:\A|[\r\n\]]|\\r|\[A|(?:\A|\n)\d+:) *\d{1,3}%\|[^|]*\Z")
_OPENING_BYTES = 12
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
        if _is_plain(text[max(0, percent - _OPENING_BYTES) : at]):
            elapsed = int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)
            yield Bar(int(step), int(total), elapsed, estimate, at)


def first_bar(text: bytes, start: int, end: int) -> Bar | None:
    return next(training_bars(text, start, end), None)


@lru_cache(maxsize=64)
def _is_plain(opening: bytes) -> bool:
    return bool(_PLAIN_OPENING.search(opening))
