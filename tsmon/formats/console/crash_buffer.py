"""Keeps the text since a traceback or a kill, until something shows that training went on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tsmon.formats.console.tqdm import Bar
from tsmon.formats.endings.cause import find_ending
from tsmon.model.evidence import Ending

# The first cause is at the start, and a launcher's or scheduler's word at the end.
_KEPT_BYTES = 128 * 1024
# A dying process draws its bar once more. One that draws more has caught the exception.
_DYING_DRAWINGS = 2
# A job that handles the scheduler's signal trains on for a while, and saves.
_GRACE_SECONDS = 300
_TOLD_TO_END = re.compile(rb"\*\*\* JOB \d|Saving JIT checkpoint")
_FATAL = re.compile(rb'trainer\.py", line \d+, in (?:train|_inner_training_loop)\b')
# Python holds back 8 KiB, which it writes when it exits.
_FLUSHED_BYTES = 16 * 1024


@dataclass
class _Passage:
    """The text from one traceback or kill on, up to another at a later step."""

    bar: Bar | None
    head: bytes
    tail: bytes = b""
    steps: set[int] = field(default_factory=set)
    """Those of its own bar and the bars since."""
    has_later_bar: bool = False

    def is_outlived_by(self, bar: Bar) -> bool:
        """Return whether a bar shows that training went on after this passage."""
        if len(self.steps) <= _DYING_DRAWINGS:
            return False
        in_grace = self.bar is not None and 0 <= bar.seconds - self.bar.seconds < _GRACE_SECONDS
        return not (in_grace and _TOLD_TO_END.search(self.head))


class CrashBuffer:
    """Holds the text that may tell how an attempt ended. It is false while it holds none."""

    def __init__(self) -> None:
        self._passages: list[_Passage] = []
        self.unended = b""
        """The text after the last newline."""
        self._entry_bytes = 0
        self._text = b""
        self._ending: Ending | None = None

    def __bool__(self) -> bool:
        return bool(self._passages)

    @property
    def text(self) -> bytes:
        return b"\n".join(passage.head + passage.tail for passage in self._passages) + self.unended

    @property
    def was_cancelled(self) -> bool:
        """Whether the job was told to end, so that a summary is no sign of a finish."""
        return any(_TOLD_TO_END.search(passage.head) for passage in self._passages)

    @property
    def went_on_after_cancel(self) -> bool:
        """Whether its bar was still drawn after it was told to end."""
        return any(
            passage.has_later_bar and _TOLD_TO_END.search(passage.head)
            for passage in self._passages
        )

    def begin(self, lead: bytes, bar: Bar | None) -> None:
        """Begin to keep text, at a traceback or a kill. `lead` is the text just before it."""
        latest = self._passages[-1] if self._passages else None
        has_moved = latest is not None and bar is not None and bool(latest.steps - {bar.step})
        if latest is None or (has_moved and len(self._passages) <= _DYING_DRAWINGS):
            self._passages.append(_Passage(bar, lead, steps={bar.step} if bar else set()))

    def add(self, text: bytes, start: int, end: int) -> None:
        """Keep a stretch of text. Of a very long passage, only the start and the end stay."""
        passage = self._passages[-1]
        if len(passage.head) < _KEPT_BYTES:
            passage.head += text[start:end]
        else:
            passage.tail = (passage.tail + text[start:end])[-_KEPT_BYTES:]

    def see_bars(self, bars: Iterable[Bar]) -> None:
        """Drop the passages that the training bar has gone on after."""
        for bar in bars:
            for passage in self._passages:
                passage.steps.add(bar.step)
                passage.has_later_bar = True
            self._passages = [
                passage for passage in self._passages if not passage.is_outlived_by(bar)
            ]

    def see_entry(self, size: int, *, is_buffered: bool) -> None:
        """Drop the text at a training entry, unless Python has only flushed that entry late."""
        self._entry_bytes += size
        is_late = (
            is_buffered
            or self.was_cancelled
            or any(_FATAL.search(passage.head) for passage in self._passages)
        )
        if not is_late or self._entry_bytes > _FLUSHED_BYTES:
            self.forget()

    def see_summary(self) -> None:
        """Drop a traceback through the Trainer, since the summary shows that `train()` returned."""
        if not self.was_cancelled and any(
            _FATAL.search(passage.head) for passage in self._passages
        ):
            self.forget()

    def forget(self) -> None:
        self._passages, self._entry_bytes = [], 0

    def ending(self) -> Ending | None:
        """Return the ending that the kept text tells of, if any."""
        if not self._passages:
            return None
        if (text := self.text) != self._text:
            self._text, self._ending = text, find_ending(text)
        return self._ending
