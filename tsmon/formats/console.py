"""Captured console output: the Trainer's dicts among progress bars, other text and tracebacks.

Most of a big log is bars, so the parser does not go line by line. It looks for a few marks at
memory speed, and reads only the text around them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tsmon.formats.console_bars import first_bar, training_bars
from tsmon.formats.console_dicts import are_training_keys, parse_entry
from tsmon.formats.console_endings import KILLS
from tsmon.formats.console_start import Start
from tsmon.formats.console_text import END_BYTES, visible_lines
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import LineBuffer, Parser
from tsmon.model.recording import Recording

# How far from a mark a bar is sought, in bytes.
_NEARBY = 1500
_COUNTER_BYTES = 300
_LONGEST_ENTRY = 256 * 1024
_LONGEST_FACT = 2000
_LINE_BEFORE_TRACEBACK = 500
_MOST_OUTPUT_DIRS = 20
_BAR_BYTES = b"0123456789 %|#[]<:,./?its\r\n"
_LINE_END = re.compile(rb"[\r\n]")
_REDRAW = re.compile(rb"\r?\n\r *\d+%\|")

_FACTS = (b"Saving model checkpoint", b"output_dir", b"optimization steps =", b"Epochs =")
_SAVED = re.compile(r"Saving model checkpoint to (.+?)(?:[/\\](?:tmp-)?checkpoint-(\d{1,15}))?$")
_OUTPUT_DIR = re.compile(r"""\boutput_dir['"]?(?:\s*[=:]\s*|\s+)['"]?([^\s'",]+)""")
_TOTAL = re.compile(r"Total optimization steps = ([\d,]{1,20})")
_EPOCHS = re.compile(r"Num Epochs = ([\d,]{1,20})")


class ConsoleParser(Parser):
    description = "console log with the Trainer's lines, such as {'loss': 1.2, ..., 'epoch': 0.1}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._lines = LineBuffer()
        self._starts = [Start()]
        self._output_dirs: dict[str, None] = {}
        self._text = b""
        self._cursor = 0
        self._awaits_redraw = False
        self._last_entry = b""
        # What to look for, and what to do at the position where it stands.
        self._marks: dict[bytes, Callable[[int], None]] = {
            b"{'": self._at_dict,
            b" \r\r": self._at_redraw,
            b"| 0/": self._at_fresh_bar,
            b"***** Running training": self._at_announcement,
            b"Traceback (most": self._at_crash,
            b'trainer.py", line ': self._at_frame,
            **dict.fromkeys(KILLS, self._at_crash),
            **dict.fromkeys(_FACTS, self._at_fact),
        }

    @property
    def _start(self) -> Start:
        return self._starts[-1]

    def feed(self, data: bytes) -> None:
        self.end = (self.end + data[-END_BYTES:])[-END_BYTES:]
        self._text, self._cursor = self._whole_text(data), 0
        if not self._text:
            return
        if self._awaits_redraw:
            self._seek_redraw(b"\n" + self._text[:_NEARBY], 0)
        for position, mark in sorted(self._find_marks()):
            if position >= self._cursor:
                self._advance(position)
                self._marks[mark](position)
        self._advance(len(self._text))
        self._text = b""

    def recordings(self) -> list[Recording]:
        if not self._is_a_trainers:
            return []
        output_dirs = tuple(self._output_dirs)
        self._start.announced |= self.is_vouched_for
        found = (start.recording(start.redraws, self._unended) for start in self._starts)
        return [replace(recording, output_dirs=output_dirs) for recording in found]

    def recordings_with(self, errors: ConsoleParser) -> list[Recording]:
        """The recordings, completed by the bars and tracebacks of a separate error stream."""
        if errors._entry_count > self._entry_count:
            return errors.recordings_with(self)
        if not (self._is_a_trainers or errors._is_a_trainers):
            return []
        # Both streams end in the same start, so their starts are paired from the last.
        partners = list(errors._starts)
        found = []
        for start in reversed(self._starts):
            if partners:
                found.append(self._completed(start, partners.pop(), errors._unended))
            else:
                found.append(start.recording(start.redraws, self._unended))
        output_dirs = (*self._output_dirs, *errors._output_dirs)
        return [replace(recording, output_dirs=output_dirs) for recording in reversed(found)]

    def _completed(self, start: Start, partner: Start, partner_unended: bytes) -> Recording:
        own = start.recording(start.redraws or partner.redraws, self._unended)
        other = partner.recording(partner.redraws, partner_unended)
        if start.bar is None and partner.bar is not None:
            own = replace(
                own, clock=other.clock, position=partner.bar.step, max_steps=other.max_steps
            )
        return replace(own, ending=other.ending or own.ending)

    @property
    def _is_a_trainers(self) -> bool:
        return self.is_vouched_for or any(start.is_a_trainers for start in self._starts)

    @property
    def _entry_count(self) -> int:
        return sum(start.log.count for start in self._starts)

    @property
    def _unended(self) -> bytes:
        return self._lines.rest[:_NEARBY]

    def _whole_text(self, data: bytes) -> bytes:
        """What can be read now. A bar ends in no newline, so a whole one counts as a line."""
        text = self._lines.whole_lines(data)
        if self._lines.problem:
            self.report(self._lines.problem)
        rest = self._lines.rest
        ends_in_a_bar = rest.endswith(b"]") and first_bar(b"\r" + rest, 0, len(rest) + 1)
        if ends_in_a_bar and b"{'" not in rest:
            self._lines.rest = b""
            return text + rest
        # The carriage return that opens a bar stays with the bar.
        whole = text.rstrip(b"\r ")
        self._lines.rest = text[len(whole) :][-_NEARBY:] + rest
        return whole

    def _find_marks(self) -> Iterator[tuple[int, bytes]]:
        for mark in self._marks:
            # One byte is sought many times faster than several, and most marks have one that no
            # bar has.
            rare_byte = (mark.translate(None, _BAR_BYTES) or mark)[0]
            if rare_byte not in self._text:
                continue
            position = -1
            while (position := self._text.find(mark, position + 1)) >= 0:
                yield position, mark

    def _advance(self, position: int) -> None:
        """Pass over the text up to a position, of which only the last bars matter."""
        start = self._start
        start.add_last_words(self._text, self._cursor, position)
        start.see_bars(training_bars(self._text, max(self._cursor, position - _NEARBY), position))
        self._cursor = position

    def _restart(self) -> None:
        if self._start.has_trained:
            self._starts.append(Start())
        else:
            self._start.forget_crash()

    def _line_from(self, position: int) -> bytes:
        limit = position + _LONGEST_ENTRY
        end = _LINE_END.search(self._text, position, limit)
        return self._text[position : end.start() if end else limit]

    def _at_dict(self, position: int) -> None:
        line = self._line_from(position)
        could_be_entry = b"loss" in line or b"epoch" in line
        parsed = parse_entry(line.decode(errors="replace")) if could_be_entry else None
        if parsed is None:
            self._cursor = position + len(line)
            return
        self._cursor = position + parsed.length
        text = line[: parsed.length]
        if text == self._last_entry and self._is_echo(parsed.entry):
            return
        self._last_entry = text
        self._take_entry(parsed.entry, position)
        if not self._start.knows_step_of_entry:
            self._seek_redraw(self._text, self._cursor)

    def _is_echo(self, repeated: dict[str, Any]) -> bool:
        """Whether it was printed by every rank, or by both the Trainer and a logger."""
        if self._start.bar:
            return not self._start.has_moved_since_entry
        # A dead run can truly repeat an entry, but that one holds little besides zeros.
        return len(set(repeated.values())) > 2

    def _take_entry(self, entry: dict[str, Any], position: int) -> None:
        trains = are_training_keys(tuple(entry))
        if trains:
            epoch = entry.get("epoch")
            if not isinstance(epoch, float):
                epoch = self._start.epoch
            if self._start.summed_up or epoch < self._start.epoch:
                self._restart()
                self._start.see_bars(training_bars(self._text, position - _NEARBY, position))
            self._start.epoch = max(self._start.epoch, epoch)
        self._start.add(entry, trains=trains)

    def _seek_redraw(self, text: bytes, position: int) -> None:
        """The bar that is redrawn right after an entry shows its step."""
        following = text[position : position + 3]
        self._awaits_redraw = following in (b"\n", b"\r\n")
        if not _REDRAW.match(text, position):
            return
        bar = first_bar(text, position, position + _NEARBY)
        # After another carriage return it would be a later drawing.
        if bar and b"\r" not in text[position + len(following) : bar.start]:
            self._start.see_bar_after_entry(bar)

    def _at_redraw(self, position: int) -> None:
        if bar := first_bar(self._text, position, position + _NEARBY):
            self._start.see_redraw(bar)

    def _at_fresh_bar(self, position: int) -> None:
        start = self._start
        bar = first_bar(self._text, position, position + _COUNTER_BYTES)
        if bar is None or bar.start != position:
            return
        begins_again = start.bar is not None and start.bar.step > 0 and bar.total == start.total
        if begins_again or start.last_words is not None:
            self._restart()
            self._start.bar = bar

    def _at_announcement(self, position: int) -> None:
        self._restart()
        self._start.announced = True

    def _at_frame(self, position: int) -> None:
        """A traceback through `Trainer.train` makes the log a Trainer's, even with no entry."""
        if self._line_from(position).endswith((b"in train", b"in _inner_training_loop")):
            self._start.announced = True

    def _at_crash(self, position: int) -> None:
        if self._start.last_words is not None:
            return
        # The line before can say that the traceback is harmless.
        own_line = max(0, self._text.rfind(b"\n", 0, position))
        line_before = self._text.rfind(b"\n", 0, own_line)
        begin = max(line_before, position - _LINE_BEFORE_TRACEBACK, 0)
        self._start.last_words = self._text[begin:position]

    def _at_fact(self, position: int) -> None:
        start = self._start
        lead = self._text[max(0, position - len("Total ")) : position]
        line = "".join(visible_lines(lead + self._line_from(position)[:_LONGEST_FACT]))
        if saved := _SAVED.search(line):
            folder, step = saved.groups()
            self._output_dirs[folder] = None
            is_stated = start.total and start.epochs
            if step and start.epoch > 0 and not is_stated:
                start.steps_per_epoch = int(step) / start.epoch
        elif named := _OUTPUT_DIR.search(line):
            if len(self._output_dirs) < _MOST_OUTPUT_DIRS:
                self._output_dirs[named[1]] = None
        elif total := _TOTAL.search(line):
            start.total = to_step(total[1].replace(",", ""))
        elif epochs := _EPOCHS.search(line):
            start.epochs = to_step(epochs[1].replace(",", ""))
