"""Reads a console log: the Trainer's dicts among progress bars, other text and tracebacks.

Most of a big log is bars, so the parser does not go line by line. It searches for a few keywords,
and reads only the text around them.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from tsmon.formats.console import warnings
from tsmon.formats.console.dicts import parse_entry
from tsmon.formats.console.relay import with_bars_rejoined
from tsmon.formats.console.scan import find_keywords
from tsmon.formats.console.splitter import AttemptSplitter, pair_streams
from tsmon.formats.console.tqdm import first_bar, last_bar, training_bars
from tsmon.formats.endings import failed_start, patterns
from tsmon.formats.endings.text import LogEnd, visible_lines
from tsmon.formats.log_parser import LineBuffer, Parser
from tsmon.formats.steps import evidence
from tsmon.model.evidence import Crash
from tsmon.model.recording import Recording

# How far from a keyword a bar is sought, in bytes.
_NEARBY = 1500
_SHORTEST_COUNTER, _COUNTER_BYTES = 15, 300
_LONGEST_PREFIX = 200
_LONGEST_ENTRY = 256 * 1024
_LONGEST_STATEMENT, _LONGEST_PATH = 80, 1000
_LINE_BEFORE_TRACEBACK = 500
_MOST_OUTPUT_DIRS = 20
_LINE_END = re.compile(rb"[\r\n]")

# To print a line, tqdm wipes its bar with spaces, and draws it again after the line. An editor or
# a collector may have turned its carriage returns into line ends.
_BLANKS = b" " * 30  # No bar is narrower.
_WIPES = (b" \r\r", _BLANKS + b"\n", _BLANKS + b"\r\n")

_SAVED = re.compile(r"Saving model checkpoint to (.+?)(?:[/\\](?:tmp-)?checkpoint-\d{1,15})?$")
_SAVED_STEP = re.compile(r"checkpoint-(\d{1,15})\b")
_OUTPUT_DIR = re.compile(r"""\boutput_dir['"]?(?:\s*[=:]\s*|\s+)['"]?([^\s'",]+)""")


class ConsoleParser(Parser):
    """Finds the entries, bars and tracebacks of a console log, and hands them to the splitter."""

    description = "console log with the Trainer's lines, such as {'loss': 1.2, ..., 'epoch': 0.1}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._lines = LineBuffer()
        self._end = LogEnd()
        self._attempts = AttemptSplitter()
        self._output_dirs: dict[str, None] = {}
        self._has_banner = False
        self._text = b""
        """What is being read, after the end of what was read before."""
        self._cursor = 0
        # What to look for, and what to do at the position where it stands.
        self._handlers: dict[bytes, Callable[[int], None]] = {
            b"{'": self._at_dict,
            b"| 0/": self._at_fresh_bar,
            b"Running training *": self._at_announcement,
            b"Saving model checkpoint": self._at_save,
            b"output_dir": self._at_output_dir,
            b"Traceback (most": self._at_possible_ending,
            b'trainer.py", line ': self._at_frame,
            **dict.fromkeys(failed_start.BANNERS, self._at_banner),
            **dict.fromkeys(_WIPES, self._at_wipe),
            **dict.fromkeys(patterns.KEYWORDS, self._at_possible_ending),
            **dict.fromkeys(warnings.KEYWORDS, self._at_warning),
            **dict.fromkeys(evidence.KEYWORDS, self._at_statement),
        }

    @property
    def end(self) -> bytes:
        return self._end.masked()

    def feed(self, data: bytes) -> None:
        """Read the next bytes of a log, by calling the handler of each keyword in them."""
        self._end.add(data)
        self._attempts.last.crash_buffer.unended = b""
        self._cursor = len(self._text)
        self._text += self._whole_text(data)
        for position, keyword in sorted(
            find_keywords(self._text, self._cursor, tuple(self._handlers))
        ):
            if position >= self._cursor:
                self._advance(position)
                self._handlers[keyword](position)
        self._advance(len(self._text))
        self._text = self._text[-_NEARBY:]
        self._attempts.last.crash_buffer.unended = self._lines.rest[:_NEARBY]

    def recordings(self) -> list[Recording]:
        """Return a recording for each attempt, or none if the log is not a Trainer's."""
        if not (self._is_a_trainers or self._has_failed_to_start(self)):
            return []
        self._attempts.last.announced |= self.has_known_job
        attempts = self._attempts.of_training
        output_dirs = tuple(self._output_dirs)
        return [replace(attempt.recording(), output_dirs=output_dirs) for attempt in attempts]

    def recordings_with(self, errors: ConsoleParser) -> list[Recording]:
        """Return the recordings, completed by the bars and tracebacks of a separate stderr file."""
        if not (self._is_a_trainers or errors._is_a_trainers or self._has_failed_to_start(errors)):
            return []
        self._attempts.last.announced |= self.has_known_job
        streams = (self._attempts, errors._attempts)
        with_entries, with_bars = sorted(streams, key=lambda stream: -stream.entry_count)
        found = pair_streams(with_entries, with_bars)
        output_dirs = (*self._output_dirs, *errors._output_dirs)
        return [replace(recording, output_dirs=output_dirs) for recording in found]

    @property
    def _is_a_trainers(self) -> bool:
        return self.has_known_job or self._attempts.are_a_trainers

    def _has_failed_to_start(self, errors: ConsoleParser) -> bool:
        """Return whether the stderr, which may be this log, ends as a failed training job's."""
        attempt = errors._attempts.last
        crash = attempt.crash_buffer.ending()
        has_done_other_work = attempt.progress.is_under_way and attempt.progress.first_position
        if not isinstance(crash, Crash) or crash.maybe_caught or has_done_other_work:
            return False
        has_banner = self._has_banner or errors._has_banner
        return failed_start.is_failed_start(attempt.crash_buffer.text, has_banner=has_banner)

    def _whole_text(self, data: bytes) -> bytes:
        """Return the text that can be read so far, and hold back a cut last line.

        A bar ends in no newline, so a whole bar counts as a line.
        """
        held, self._lines.rest = self._lines.rest, b""
        text = self._lines.whole_lines(with_bars_rejoined(held + data))
        if self._lines.problem:
            self.report(self._lines.problem)
        rest = self._lines.rest
        is_short = len(rest) < _LONGEST_ENTRY
        if is_short and b"{'" not in rest and _ends_in_a_bar(rest):
            self._lines.rest = b""
            return text + rest
        # The carriage return that opens a bar stays with the bar.
        whole = text.rstrip(b"\r ")
        self._lines.rest = text[len(whole) :][-_NEARBY:] + rest
        return whole

    def _advance(self, position: int) -> None:
        """Move the cursor to a position, reading only the first and the last bars on the way."""
        text, begin, attempts = self._text, self._cursor, self._attempts
        self._cursor = position
        if attempts.last.crash_buffer:
            attempts.last.crash_buffer.add(text, begin, position)
        if position - begin < _SHORTEST_COUNTER:
            return
        is_far = position - begin > _NEARBY
        if attempts.wants_first_bars:
            first_bars = training_bars(text, begin, begin + _NEARBY if is_far else position)
            attempts.see_first_bars(first_bars, is_far=is_far)
        if is_far:
            begin = position - _NEARBY
        last = last_bar(text, begin, position)
        if not (last and attempts.takes_as_latest(last)):
            attempts.see_bars(list(training_bars(text, begin, position)))

    def _line_from(self, position: int) -> bytes:
        """Return the rest of the line from a position on."""
        limit = position + _LONGEST_ENTRY
        end = _LINE_END.search(self._text, position, limit)
        return self._text[position : end.start() if end else limit]

    def _visible_line_from(self, position: int) -> str:
        """Return the rest of a short line, with no escapes or secrets."""
        line = self._text[position : position + _LONGEST_PATH]
        return next(iter(visible_lines(_LINE_END.split(line, 1)[0])), "")

    def _at_dict(self, position: int) -> None:
        """Read the dict that begins here, and pass it on if it is an entry of the Trainer."""
        line = self._line_from(position)
        could_be_entry = b"loss" in line or b"epoch" in line
        parsed = parse_entry(line.decode(errors="replace")) if could_be_entry else None
        if parsed is None:
            self._skip_dict(position, line)
            return
        self._cursor = position + parsed.length
        opening = self._text.rfind(b"\r", max(0, position - _LONGEST_PREFIX), position)
        is_on_wiped_line = opening > 0 and self._text.startswith(b"  \r", opening - 2)
        if is_on_wiped_line and b"%|" not in (lead := self._text[opening:position]):
            self._attempts.see_wipe(is_again=b"\n" in lead)
        self._attempts.take_entry(parsed.entry, line[: parsed.length])

    def _skip_dict(self, position: int, line: bytes) -> None:
        """Pass over a dict that is no entry. It may hold arguments, or be part of an exception."""
        if b"_steps" in line:
            self._attempts.see_statement(line.decode(errors="replace"))
        self._advance(position + len(line))

    def _at_wipe(self, position: int) -> None:
        """Note that tqdm has blanked its bar to print a line, if that is what these spaces are."""
        text, before = self._text, max(0, position - _NEARBY)
        line_start = max(text.rfind(end, before, position) for end in (b"\n", b"\r")) + 1
        lead = text[max(before, line_start) : position]
        is_blank = b"%|" not in lead and len(lead.rstrip()) < _LONGEST_PREFIX
        if text.startswith(_WIPES[0], position) or (is_blank and self._attempts.has_bar):
            self._attempts.see_wipe()

    def _at_fresh_bar(self, position: int) -> None:
        """Note a bar at step 0, which may begin another attempt."""
        bar = first_bar(self._text, position, position + _COUNTER_BYTES)
        if bar and bar.start == position:
            self._attempts.see_fresh_bar(bar)

    def _at_announcement(self, position: int) -> None:
        """Begin an attempt at the Trainer's line `***** Running training *****`."""
        self._attempts.announce()

    def _at_banner(self, position: int) -> None:
        """Note that a library for fine-tuning has named itself."""
        self._has_banner = True

    def _at_frame(self, position: int) -> None:
        """Take the log for a Trainer's if this traceback frame is in `Trainer.train`."""
        line = self._text[position : position + _COUNTER_BYTES]
        if _LINE_END.split(line, 1)[0].endswith((b"in train", b"in _inner_training_loop")):
            self._attempts.last.announced = True

    def _at_possible_ending(self, position: int) -> None:
        """Begin to keep the text, since a traceback or a notice of a kill stands here."""
        # The line before can say that a traceback is harmless.
        earliest = max(0, position - _LINE_BEFORE_TRACEBACK)
        line_start = max(earliest, self._text.rfind(b"\n", earliest, position))
        begin = max(earliest, self._text.rfind(b"\n", earliest, line_start))
        attempt = self._attempts.last
        attempt.crash_buffer.begin(self._text[begin:position], attempt.progress.bar)

    def _at_save(self, position: int) -> None:
        """Note the folder and the step in the Trainer's line about a saved checkpoint."""
        line = self._visible_line_from(position)
        if saved := _SAVED.search(line):
            self._output_dirs[saved[1]] = None
        if step := _SAVED_STEP.search(line):
            self._attempts.last.see_save(int(step[1]))

    def _at_output_dir(self, position: int) -> None:
        """Note the `output_dir` that a script prints among its arguments."""
        is_a_word = not self._text[max(0, position - 1) : position].replace(b"_", b"a").isalnum()
        has_room = len(self._output_dirs) < _MOST_OUTPUT_DIRS
        if (
            is_a_word
            and has_room
            and (named := _OUTPUT_DIR.match(self._visible_line_from(position)))
        ):
            self._output_dirs[named[1]] = None

    def _at_warning(self, position: int) -> None:
        """Pass on a library's warning, if it is one that names a cause."""
        if sighting := warnings.warning_at(self._text, position):
            self._attempts.see_warning(sighting)

    def _at_statement(self, position: int) -> None:
        """Pass on a line that may state a number such as `logging_steps`."""
        # With the byte before it, which tells `max_steps` from `eval_max_steps`.
        line = self._text[max(0, position - 1) : position + _LONGEST_STATEMENT].lstrip(b"\r\n")
        self._attempts.see_statement(_LINE_END.split(line, 1)[0].decode(errors="replace"))


def _ends_in_a_bar(text: bytes) -> bool:
    return text.rstrip(b" ").endswith(b"]") and last_bar(text, 0, len(text)) is not None
