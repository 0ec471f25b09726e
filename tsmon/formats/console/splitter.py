"""Decides where one attempt ends in a console log, and the next begins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tsmon.formats.console.attempt import AttemptReader
from tsmon.formats.console.dicts import are_training_keys
from tsmon.formats.console.duplicates import EPOCH_ERROR, Repetition
from tsmon.formats.console.tqdm import Bar, TrainingBar
from tsmon.formats.console.warnings import Sighting, Warnings
from tsmon.formats.steps.evidence import StatedArguments
from tsmon.model.recording import Recording


class AttemptSplitter:
    """Takes what the parser finds, in the log's order, and gives it to the right attempt."""

    def __init__(self) -> None:
        self.last = AttemptReader(StatedArguments())
        self.all = [self.last]
        self._next_stated = StatedArguments()
        self._next_warnings: Warnings = {}
        self._next_progress = TrainingBar()
        """Follows the bars that are not the last attempt's, since one may be the next's."""
        self._flushing: AttemptReader | None = None
        """The attempt whose held entries will follow the next one's opening lines."""
        self._entries_since_wipe: int | None = None
        """None unless the bar has been wiped, and not drawn again."""
        self._last_text = b""

    @property
    def are_a_trainers(self) -> bool:
        return any(attempt.is_a_trainers for attempt in self.all)

    @property
    def entry_count(self) -> int:
        return sum(attempt.log.count for attempt in self.all)

    @property
    def has_bar(self) -> bool:
        return self.last.progress.bar is not None

    @property
    def wants_first_bars(self) -> bool:
        """Whether the next bar matters: it is a redraw after a wipe, or the attempt's first."""
        return self._entries_since_wipe is not None or not self.last.progress.first_position

    @property
    def of_training(self) -> list[AttemptReader]:
        """The attempts, without a last one that is only the bar of a later command."""
        bar = self.last.progress.bar
        is_another_loop = not self.last.is_a_trainers and bar is not None and bar.step == bar.total
        return self.all[:-1] if is_another_loop and len(self.all) > 1 else self.all

    # Bars

    def takes_as_latest(self, bar: Bar) -> bool:
        """Take a bar as the training bar's latest drawing, if the bars before it can be skipped.

        Returns whether it was taken.
        """
        progress = self.last.progress
        if self.last.crash_buffer or not progress.owns(bar) or not progress.first_position:
            return False
        progress.bar = bar
        return True

    def see_bars(self, bars: Sequence[Bar]) -> None:
        """Read some bars, and switch to another if that turns out to be the training bar."""
        attempt, progress = self.last, self.last.progress
        progress.see(bars)
        attempt.crash_buffer.see_bars(filter(progress.owns, bars) if attempt.crash_buffer else ())
        foreign_bars = (bar for bar in bars if not (progress.owns(bar) or progress.is_nested(bar)))
        self._next_progress.see(foreign_bars)
        if not attempt.has_summary and progress.lies_within(self._next_progress):
            attempt.change_bar(self._next_progress)
            self._next_progress = TrainingBar()

    def see_first_bars(self, bars: Iterator[Bar], *, is_far: bool) -> None:
        """Read the first bars after a keyword, of which one may be the redraw after an entry.

        `is_far` means that the next keyword is too far off for a redraw to follow still.
        """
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
            second = next(bars, bar)
            is_training = progress.is_confirmed and progress.owns(second)
            bar = second if is_training or second.total > bar.total else bar
        if self._begins_another(bar):
            self._restart()
        self.last.progress.see_redraw(bar)
        if entries == 1 and self.last.progress.bar is bar:
            self.last.place_last_entry(bar.step)

    def _begins_another(self, redraw: Bar) -> bool:
        """Return whether a redraw is that of a new bar, and so of the next attempt."""
        progress = self.last.progress
        if not progress.is_confirmed or progress.owns(redraw):
            return False
        return self._next_progress.owns(redraw) and self._next_progress.has_head

    def see_wipe(self, *, is_again: bool = False) -> None:
        """Note that the bar was blanked for a line. `is_again` if that may be known already."""
        if not is_again or self._entries_since_wipe is None:
            self._entries_since_wipe = 0

    def see_fresh_bar(self, bar: Bar) -> None:
        """Read a bar at step 0, and begin another attempt if training has started again."""
        attempt, known = self.last, self.last.progress.bar
        self._flushing = None
        begins_again = known is not None and known.step > 0 and bar.total == known.total
        self._next_progress = TrainingBar()
        self._next_progress.see([bar])
        if begins_again or attempt.crash_buffer.ending():
            self._restart()

    # Text

    def announce(self) -> None:
        """Begin an attempt, since the Trainer has said that training starts."""
        previous = self.last
        self._next_progress = TrainingBar()
        self._restart()
        self.last.announced = True
        if previous is not self.last and previous.is_buffered:
            self._flushing = previous

    def see_statement(self, line: str) -> None:
        """Read a line of printed arguments. After training began, they are the next attempt's."""
        if self.last.progress.redraws or self.last.trained_count:
            self._next_stated = self._next_stated.after(line)
        else:
            self.last.stated = self.last.stated.after(line)

    def see_warning(self, sighting: Sighting) -> None:
        """Count a warning for this attempt, or for the next if this one is past printing it."""
        attempt = self.last
        if attempt.is_over or (attempt.has_trained and sighting.comes_while_loading):
            sighting.count_in(self._next_warnings, is_training=False)
        else:
            is_training = attempt.progress.is_under_way or attempt.has_trained
            sighting.count_in(attempt.warnings, is_training=is_training)

    # Entries

    def take_entry(self, entry: dict[str, Any], text: bytes) -> None:
        """Add an entry to its attempt, unless it is a duplicate."""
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
        """Return whether an entry's text was only printed again, as by another node."""
        attempt, is_as_before = self.last, text == self._last_text
        self._last_text = text
        if attempt.progress.is_confirmed:
            is_telling = bool(entry.get("loss", 1)) or not attempt.is_buffered
            return is_as_before and is_telling and not attempt.has_moved_since_entry
        return attempt.duplicates.repeats_text(text, entry) and (
            is_as_before or not attempt.is_over
        )

    def _take_training(self, entry: dict[str, Any], text: bytes) -> bool:
        """Prepare for a training entry, and return whether it is new and should be added.

        An entry whose epoch goes back begins another attempt.
        """
        attempt = self.last
        repetition = Repetition.NONE if attempt.has_summary else attempt.duplicates.classify(entry)
        if repetition is Repetition.FULLER:
            attempt.amend(entry)
        if repetition is not Repetition.NONE:
            return False
        if _begins_anew(attempt, entry):
            # A bar that is only sampled has gone back without showing its step 0.
            if (
                attempt.progress.is_under_way
                and attempt.progress.bar
                and not self._next_progress.bar
            ):
                self._next_progress.see([attempt.progress.bar])
            self._restart()
            attempt = self.last
            attempt.duplicates.classify(entry)
        elif attempt.crash_buffer:
            attempt.crash_buffer.see_entry(len(text), is_buffered=attempt.is_buffered)
        if isinstance(epoch := entry.get("epoch"), float) and epoch > attempt.epoch:
            attempt.epoch = epoch
        return True

    def _restart(self) -> None:
        """Begin the next attempt. The last one is used again if it never came to a step."""
        previous = self.last
        died_in_first_step = previous.announced and self.has_bar and previous.crash_buffer.ending()
        if previous.has_trained or died_in_first_step:
            self.last = AttemptReader(self._next_stated)
            self.all.append(self.last)
        else:
            if previous.crash_buffer.ending():
                previous.warnings.clear()
            previous.crash_buffer.forget()
            previous.stated = self._next_stated | previous.stated
        self.last.progress = self._next_progress
        self.last.warnings |= self._next_warnings
        self._next_warnings = {}
        self._next_stated, self._next_progress = StatedArguments(), TrainingBar()


def _begins_anew(attempt: AttemptReader, entry: dict[str, Any]) -> bool:
    """Return whether a training entry belongs to the attempt after this one."""
    epoch = entry.get("epoch")
    return attempt.has_summary or (isinstance(epoch, float) and epoch < attempt.epoch - EPOCH_ERROR)


def pair_streams(output: AttemptSplitter, errors: AttemptSplitter) -> list[Recording]:
    """Return the recordings of a job that has its entries in one file and its bars in another."""
    attempts, partners = list(output.of_training), list(errors.of_training)
    found = []
    while partners:  # Both streams end in the same attempt, so from the last.
        partner = partners.pop()
        has_spare_partners = len(partners) >= len(attempts)
        if attempts and (not has_spare_partners or _can_hold(partner, attempts[-1])):
            found.append(attempts.pop().recording(partner))
        else:  # Its entries are still held back, or were lost with it.
            found.append(partner.recording())
    return [attempt.recording() for attempt in attempts] + found[::-1]


def _can_hold(errors: AttemptReader, output: AttemptReader) -> bool:
    """Return whether an attempt on stderr can be the same as one on stdout.

    Its bar must have made way often enough for the entries.
    """
    is_cut_short = errors.progress.is_under_way and not errors.crash_buffer
    if output.has_summary and is_cut_short:
        return False
    return len(errors.progress.redraws) >= output.trained_count
