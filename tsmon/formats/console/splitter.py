"""Where one start of training ends in a console log, and the next begins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tsmon.formats.console.attempt import AttemptReader
from tsmon.formats.console.dicts import are_training_keys
from tsmon.formats.console.duplicates import EPOCH_ERROR, Heard
from tsmon.formats.console.progress import Progress
from tsmon.formats.console.tqdm import Bar
from tsmon.formats.steps.evidence import Stated
from tsmon.model.recording import Recording


class AttemptSplitter:
    """Takes what the parser finds, in the order of the log."""

    def __init__(self) -> None:
        self.last = AttemptReader(Stated())
        self.all = [self.last]
        self._next_stated = Stated()
        self._next_progress = Progress()
        """Of the bars that are not the last start's. One of them may turn out to be the next's."""
        self._flushing: AttemptReader | None = None
        """The start whose held entries will follow the next one's opening lines."""
        self._entries_since_wipe: int | None = None
        """None unless the bar has been wiped, and not drawn again."""
        self._last_text = b""

    @property
    def are_a_trainers(self) -> bool:
        return any(start.is_a_trainers for start in self.all)

    @property
    def entry_count(self) -> int:
        return sum(start.log.count for start in self.all)

    @property
    def has_bar(self) -> bool:
        return self.last.progress.bar is not None

    @property
    def wants_first_bars(self) -> bool:
        return self._entries_since_wipe is not None or not self.last.progress.first_position

    @property
    def real(self) -> list[AttemptReader]:
        """Without a last one that is only the bar of a later command, such as an evaluation."""
        bar = self.last.progress.bar
        is_another_loop = not self.last.is_a_trainers and bar is not None and bar.step == bar.total
        return self.all[:-1] if is_another_loop and len(self.all) > 1 else self.all

    # Bars

    def takes_as_latest(self, bar: Bar) -> bool:
        """True if the bars before it are of no interest."""
        progress = self.last.progress
        if self.last.crash_buffer or not progress.owns(bar) or not progress.first_position:
            return False
        progress.bar = bar
        return True

    def see_bars(self, bars: Sequence[Bar]) -> None:
        start, progress = self.last, self.last.progress
        progress.see(bars)
        start.crash_buffer.see_bars(filter(progress.owns, bars) if start.crash_buffer else ())
        others = (bar for bar in bars if not (progress.owns(bar) or progress.is_nested(bar)))
        self._next_progress.see(others)
        if not start.has_summary and progress.lies_within(self._next_progress):
            start.change_bar(self._next_progress)
            self._next_progress = Progress()

    def see_first_bars(self, bars: Iterator[Bar], *, is_far: bool) -> None:
        """Those after a mark. `is_far` if the next mark is too far off for a redraw to follow."""
        progress, entries = self.last.progress, self._entries_since_wipe
        bar = next(bars, None)
        if bar or is_far:
            self._entries_since_wipe = None
        if bar is None:
            return
        if entries is None:
            progress.see([bar, *islice(bars, 1)])
            return
        if not (progress.is_confirmed and progress.owns(bar)):
            # An evaluation's bar is drawn again too, before or after the training bar.
            other = next(bars, bar)
            is_own = progress.is_confirmed and progress.owns(other)
            bar = other if is_own or other.total > bar.total else bar
        if self._begins_another(bar):
            self._restart()
        self.last.progress.see_redraw(bar)
        if entries == 1 and self.last.progress.bar is bar:
            self.last.place_last_entry(bar.step)

    def _begins_another(self, redraw: Bar) -> bool:
        progress = self.last.progress
        if not progress.is_confirmed or progress.owns(redraw):
            return False
        return self._next_progress.owns(redraw) and self._next_progress.has_head

    def see_wipe(self, *, is_again: bool = False) -> None:
        """`is_again` if this wipe may have been told of before."""
        if not is_again or self._entries_since_wipe is None:
            self._entries_since_wipe = 0

    def see_fresh_bar(self, bar: Bar) -> None:
        start, known = self.last, self.last.progress.bar
        self._flushing = None
        begins_again = known is not None and known.step > 0 and bar.total == known.total
        self._next_progress = Progress()
        self._next_progress.see([bar])
        if begins_again or start.crash_buffer.ending():
            self._restart()

    # Text

    def announce(self) -> None:
        previous = self.last
        self._next_progress = Progress()
        self._restart()
        self.last.announced = True
        if previous is not self.last and previous.is_buffered:
            self._flushing = previous

    def see_statement(self, line: str) -> None:
        """A script prints its arguments before it trains, so later ones are the next start's."""
        if self.last.progress.redraws or self.last.trained_count:
            self._next_stated = self._next_stated.after(line)
        else:
            self.last.stated = self.last.stated.after(line)

    # Entries

    def take_entry(self, entry: dict[str, Any], text: bytes) -> None:
        trains = are_training_keys(tuple(entry))
        if self._flushing and not (trains and _begins_anew(self._flushing, entry)):
            self._flushing.add(entry, trains=trains)
            return
        if self._is_repeated(entry, text) or (trains and not self._take_training(entry, text)):
            return
        self.last.add(entry, trains=trains)
        if self._entries_since_wipe is not None:
            self._entries_since_wipe += 1

    def _is_repeated(self, entry: dict[str, Any], text: bytes) -> bool:
        start, is_as_before = self.last, text == self._last_text
        self._last_text = text
        if start.progress.is_confirmed:
            is_telling = bool(entry.get("loss", 1)) or not start.is_buffered
            return is_as_before and is_telling and not start.has_moved_since_entry
        return start.echoes.repeats_text(text, entry) and (is_as_before or not start.is_over)

    def _take_training(self, entry: dict[str, Any], text: bytes) -> bool:
        """False for an echo."""
        start = self.last
        heard = Heard.NEW if start.has_summary else start.echoes.hear(entry)
        if heard is Heard.FULLER:
            start.amend(entry)
        if heard is not Heard.NEW:
            return False
        if _begins_anew(start, entry):
            # A bar that is only sampled has gone back without showing its step 0.
            if start.progress.is_under_way and start.progress.bar and not self._next_progress.bar:
                self._next_progress.see([start.progress.bar])
            self._restart()
            start = self.last
            start.echoes.hear(entry)
        elif start.crash_buffer:
            start.crash_buffer.see_entry(len(text), is_buffered=start.is_buffered)
        if isinstance(epoch := entry.get("epoch"), float) and epoch > start.epoch:
            start.epoch = epoch
        return True

    def _restart(self) -> None:
        previous = self.last
        if previous.has_trained:
            self.last = AttemptReader(self._next_stated)
            self.all.append(self.last)
        else:
            previous.crash_buffer.forget()
            previous.stated = self._next_stated | previous.stated
        self.last.progress = self._next_progress
        self._next_stated, self._next_progress = Stated(), Progress()


def _begins_anew(start: AttemptReader, entry: dict[str, Any]) -> bool:
    epoch = entry.get("epoch")
    return start.has_summary or (isinstance(epoch, float) and epoch < start.epoch - EPOCH_ERROR)


def paired(output: AttemptSplitter, errors: AttemptSplitter) -> list[Recording]:
    """The recordings of a job whose entries are in one file, and its bars and errors in another."""
    starts, partners = list(output.real), list(errors.real)
    found = []
    while partners:  # Both streams end in the same start, so from the last.
        partner = partners.pop()
        has_spare_partners = len(partners) >= len(starts)
        if starts and (not has_spare_partners or _can_hold(partner, starts[-1])):
            found.append(starts.pop().recording(partner))
        else:  # Its entries are still held back, or were lost with it.
            found.append(partner.recording())
    return [start.recording() for start in starts] + found[::-1]


def _can_hold(errors: AttemptReader, output: AttemptReader) -> bool:
    """Whether a bar has made way often enough for some entries."""
    is_cut_short = errors.progress.is_under_way and not errors.crash_buffer
    if output.has_summary and is_cut_short:
        return False
    return len(errors.progress.redraws) >= output.trained_count
