"""Captured console output: the Trainer's dicts among progress bars, other text and tracebacks."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from tsmon.formats.console_steps import Evidence, with_steps
from tsmon.formats.console_text import (
    END_BYTES,
    KILLS,
    Bar,
    find_exception,
    first_bar,
    may_be_caught,
    parse_entry,
    training_bars,
    visible_lines,
)
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import PROGRESS_KEYS, Attempt, EntryLog, LineBuffer, Parser
from tsmon.model.history import History, Source
from tsmon.model.metrics import EVAL_PREFIXES

# Most of a big log is bars. Only this much before an entry is searched for one; the rest is skipped at memory speed.
_LOOK_BACK = 1500
_CRASH_BYTES = 256 * 1024
_LONGEST_ENTRY = 256 * 1024
_BAR_BYTES = b"0123456789 %|#[]<:,./?its\r\n"
_LINE_END = re.compile(rb"[\r\n]")
_REDRAW = re.compile(rb"\r?\n\r *\d+%\|")
_SAVED = re.compile(r"Saving model checkpoint to (.+?)(?:[/\\](?:tmp-)?checkpoint-(\d{1,15}))?$")
_OUTPUT_DIR = re.compile(r"""\boutput_dir['"]?(?:\s*[=:]\s*|\s+)['"]?([^\s'",]+)""")
_TOTAL = re.compile(r"Total optimization steps = ([\d,]{1,20})")
_EPOCHS = re.compile(r"Num Epochs = ([\d,]{1,20})")


@lru_cache(maxsize=16)
def _are_training_keys(keys: tuple[str, ...]) -> bool:
    return not any(
        key.startswith(EVAL_PREFIXES) or key in ("train_loss", "train_samples_per_second")
        for key in keys
    )


class _Start:
    """One attempt, as it is being read."""

    def __init__(self) -> None:
        self.log = EntryLog(Source.CONSOLE)
        self.trained, self.sure, self.bars = array("b"), array("b"), array("q")
        self.redraws = array("q")
        self.clock_steps, self.clock_seconds = array("q"), array("d")
        self.bar: Bar | None = None
        self.total: int | None = None
        self.epochs: int | None = None
        self.epoch = 0.0
        self.steps_per_epoch: float | None = None
        self.ended = False
        self.announced = False
        self.crash_text: bytes | None = None
        self.steps_after_crash: set[int] = set()
        self._placed: tuple[object, History] | None = None

    def see(self, bars: Iterable[Bar]) -> None:
        """Take the latest of these bars that is the training bar."""
        own = [bar for bar in bars if bar.total == self.total or not self.log.count]
        for bar in own:
            # A short bar that appears while a long one is under way is an evaluation's, in a log that lost its escapes.
            outer = self.bar if self.bar and 0 < self.bar.step < 0.9 * self.bar.total else None
            if not (
                outer
                and bar.total < outer.total
                and bar.seconds < outer.seconds
                and self.crash_text is None
            ):
                self.bar = bar
        # A dying process draws its bar once more. One that goes on has caught the exception.
        if self.crash_text is not None:
            self.steps_after_crash |= {bar.step for bar in own}
            if len(self.steps_after_crash) > 2:
                self.crash_text, self.steps_after_crash = None, set()

    def tick(self, bar: Bar) -> None:
        if not self.clock_steps or bar.step > self.clock_steps[-1]:
            self.clock_steps.append(bar.step)
            self.clock_seconds.append(bar.seconds)

    def attempt(self, redraws: "array[int]", unended: bytes) -> Attempt:
        """`unended` is the text after the last newline, where a traceback's exception can stand."""
        total = self.total or (self.bar.total if self.bar else None)
        per_epoch = self.steps_per_epoch or (total / self.epochs if total and self.epochs else None)
        inputs = self.log.count, self.sure[-1:], min(len(redraws), self.log.count), per_epoch
        if self._placed is None or self._placed[0] != inputs:
            trained, sure = (
                np.array(self.trained, dtype=np.bool_),
                np.array(self.sure, dtype=np.bool_),
            )
            evidence = Evidence(
                trained, np.array(self.bars, np.int64), sure, np.array(redraws, np.int64), per_epoch
            )
            with np.errstate(all="ignore"):
                self._placed = inputs, with_steps(self.log.history(), evidence)
        history = self._placed[1]
        steps, seconds = (
            np.array(self.clock_steps, dtype=np.int64),
            np.array(self.clock_seconds, dtype=np.float64),
        )
        cause = find_exception(self.crash_text + unended[:_LOOK_BACK]) if self.crash_text else None
        interrupted = cause is not None and cause.startswith("KeyboardInterrupt")
        trusted = (
            self.log.count or self.redraws or self.announced
        )  # Else the bar could be any program's.
        return Attempt(
            Source(history.sources[0]) if history.size else Source.CONSOLE,
            history,
            (steps, seconds),
            position=self.bar.step if self.bar and trusted else 0,
            max_steps=total,
            crash=None if interrupted else cause,
            interrupted=interrupted,
            maybe_caught=may_be_caught(self.crash_text or b""),
        )


class ConsoleParser(Parser):
    description = "console log with the Trainer's lines, such as {'loss': 1.2, ..., 'epoch': 0.1}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._lines = LineBuffer(self, b"\n\r")
        self._starts = [_Start()]
        self._output_dirs: dict[str, None] = {}
        self._text = b""
        self._cursor = 0
        self._awaits_redraw = False
        self._last_entry = b""
        # What to look for, and what to do where it stands.
        self._marks: dict[bytes, Callable[[int], None]] = {
            b"{'": self._entry,
            b" \r\r": self._redraw,
            b"| 0/": self._fresh_bar,
            b"***** Running training": self._announcement,
            b"Traceback (most": self._crash,
            b'trainer.py", line ': self._frame,
            **dict.fromkeys(KILLS, self._crash),
            **dict.fromkeys(
                (b"Saving model checkpoint", b"output_dir", b"optimization steps =", b"Epochs ="),
                self._fact,
            ),
        }

    def feed(self, data: bytes) -> None:
        self.end = (self.end + data[-END_BYTES:])[-END_BYTES:]
        # A bar ends in no newline, so the text up to the last one that is whole counts as read.
        text = self._lines.whole_lines(data)
        rest = self._lines.rest
        if rest.endswith(b"]") and first_bar(b"\r" + rest, 0, len(rest) + 1) and b"{'" not in rest:
            text, self._lines.rest = text + rest, b""
        elif held := len(text) - len(
            text.rstrip(b"\r ")
        ):  # The opening of a bar stays with the bar.
            text, self._lines.rest = text[:-held], text[-held:][-_LOOK_BACK:] + rest
        if not text:
            return
        self._text, self._cursor = text, 0
        if self._awaits_redraw:
            self._take_redraw(b"\n" + text[:_LOOK_BACK], 0)
        for position, mark in sorted(self._positions()):
            if position >= self._cursor:
                self._advance(position)
                self._marks[mark](position)
        self._advance(len(text))
        self._text = b""

    def attempts(self) -> list[Attempt]:
        return self.attempts_with(None)

    def attempts_with(self, errors: "ConsoleParser | None") -> list[Attempt]:
        """The attempts, completed by the bars and tracebacks of a separate error stream."""
        starts, others = self._starts, errors._starts if errors else []
        if errors and sum(start.log.count for start in others) > sum(
            start.log.count for start in starts
        ):
            return errors.attempts_with(self)
        if not any(
            start.log.count or start.announced or start.redraws for start in (*starts, *others)
        ):
            return []
        output_dirs = (*self._output_dirs, *(errors._output_dirs if errors else ()))
        found = []
        for back, start in enumerate(reversed(starts), 1):
            other = others[-back] if back <= len(others) else start
            attempt = start.attempt(start.redraws or other.redraws, self._lines.rest)
            if errors and other is not start:
                extra = other.attempt(other.redraws, errors._lines.rest)
                if start.bar is None and other.bar is not None:
                    attempt = replace(
                        attempt,
                        clock=extra.clock,
                        position=other.bar.step,
                        max_steps=extra.max_steps,
                    )
                if extra.crash or extra.interrupted:
                    attempt = replace(
                        attempt,
                        crash=extra.crash,
                        interrupted=extra.interrupted,
                        maybe_caught=extra.maybe_caught,
                    )
            found.append(replace(attempt, output_dirs=output_dirs))
        return found[::-1]

    def _positions(self) -> Iterator[tuple[int, bytes]]:
        for mark in self._marks:
            # One byte is sought many times faster than several, and most marks have one that no bar has.
            if (mark.translate(None, _BAR_BYTES) or mark)[0] not in self._text:
                continue
            position = -1
            while (position := self._text.find(mark, position + 1)) >= 0:
                yield position, mark

    def _advance(self, position: int) -> None:
        start = self._starts[-1]
        if start.crash_text is not None and len(start.crash_text) < _CRASH_BYTES:
            start.crash_text += self._text[
                self._cursor : min(position, self._cursor + _CRASH_BYTES)
            ]
        start.see(training_bars(self._text, max(self._cursor, position - _LOOK_BACK), position))
        self._cursor = position

    def _restart(self) -> _Start:
        old = self._starts[-1]
        if old.log.count or old.redraws:
            self._starts.append(_Start())
        else:
            old.crash_text, old.steps_after_crash = None, set()
        return self._starts[-1]

    def _line_at(self, position: int) -> bytes:
        end = _LINE_END.search(self._text, position, position + _LONGEST_ENTRY)
        return self._text[position : end.start() if end else position + _LONGEST_ENTRY]

    def _entry(self, position: int) -> None:
        text = self._line_at(position)
        parsed = (
            parse_entry(text.decode(errors="replace"))
            if b"loss" in text or b"epoch" in text
            else None
        )
        if parsed is None:
            self._cursor = position + len(text)
            return
        entry, length = parsed
        text, self._cursor = text[:length], position + length
        start = self._starts[-1]
        trains = _are_training_keys(tuple(entry))
        epoch = entry["epoch"] if isinstance(entry.get("epoch"), float) else start.epoch
        if (
            text == self._last_entry
            and not self._new_bar(start)
            and (start.bar or len(set(entry.values())) > 2)
        ):
            return  # Printed by every rank, or by both the Trainer and a logger.
        if trains and (start.ended or epoch < start.epoch):
            before = training_bars(self._text, position - _LOOK_BACK, position)
            start = self._restart()
            start.see(before)
        self._last_entry = text
        self._record(start, entry, trains)
        start.epoch = max(start.epoch, epoch) if trains else start.epoch
        start.ended |= "train_samples_per_second" in entry
        if not start.sure[-1]:
            self._take_redraw(self._text, self._cursor)

    def _record(self, start: _Start, entry: dict[str, Any], trains: bool) -> None:
        step = total = None
        if not entry.keys().isdisjoint(PROGRESS_KEYS):
            own_step, _, own_total = str(
                entry.get("global_step/max_steps", entry.get("step", ""))
            ).partition("/")
            step, total = to_step(own_step), to_step(own_total)
            entry = {key: value for key, value in entry.items() if key not in PROGRESS_KEYS}
        if trains:
            start.crash_text, start.steps_after_crash = None, set()
        if trains or not start.log.count:
            start.total = total or (start.bar.total if start.bar else start.total)
        if start.bar:
            start.tick(start.bar)
        start.log.add(entry)
        start.trained.append(trains)
        start.sure.append(step is not None)
        start.bars.append(step if step is not None else start.bar.step if start.bar else -1)

    @staticmethod
    def _new_bar(start: _Start) -> bool:
        return start.bar is not None and bool(start.bars) and start.bar.step != start.bars[-1]

    def _take_redraw(self, text: bytes, position: int) -> None:
        """The bar that is redrawn right after an entry shows its step."""
        self._awaits_redraw = (
            text[position:] in (b"\n", b"\r\n") if len(text) - position < 3 else False
        )
        start = self._starts[-1]
        bar = (
            first_bar(text, position, position + _LOOK_BACK)
            if _REDRAW.match(text, position)
            else None
        )
        if (
            bar
            and bar.total == start.total
            and start.bars
            and b"\r" not in text[position + 3 : bar.start]
        ):
            start.bars[-1], start.sure[-1] = bar.step, True

    def _redraw(self, position: int) -> None:
        start = self._starts[-1]
        bar = first_bar(self._text, position, position + _LOOK_BACK)
        if (
            bar
            and bar.total == (start.total or bar.total)
            and bar.step > (start.redraws[-1] if start.redraws else 0)
        ):
            start.redraws.append(bar.step)
            start.total = bar.total
            start.tick(bar)

    def _fresh_bar(self, position: int) -> None:
        start = self._starts[-1]
        if bar := first_bar(self._text, position, position + 300):
            moved = start.bar is not None and start.bar.step > 0
            if bar.start == position and (
                (bar.total == start.total and moved) or start.crash_text is not None
            ):
                self._restart().bar = bar

    def _announcement(self, position: int) -> None:
        self._restart().announced = True

    def _frame(self, position: int) -> None:
        """A traceback through `Trainer.train` makes the log a Trainer's, even before its first entry."""
        self._starts[-1].announced |= self._line_at(position).endswith(
            (b"in train", b"in _inner_training_loop")
        )

    def _crash(self, position: int) -> None:
        start = self._starts[-1]
        if start.crash_text is None:
            # The line before can say that the traceback is harmless.
            line = self._text.rfind(b"\n", 0, position)
            start.crash_text = self._text[
                max(self._text.rfind(b"\n", 0, max(line, 0)), position - 500, 0) : position
            ]

    def _fact(self, position: int) -> None:
        start = self._starts[-1]
        line = "".join(
            visible_lines(
                self._text[max(0, position - 6) : position] + self._line_at(position)[:2000]
            )
        )
        if saved := _SAVED.search(line):
            self._output_dirs[saved[1]] = None
            if saved[2] and start.epoch > 0 and not (start.total and start.epochs):
                start.steps_per_epoch = int(saved[2]) / start.epoch
        elif (named := _OUTPUT_DIR.search(line)) and len(self._output_dirs) < 20:
            self._output_dirs[named[1]] = None
        elif total := _TOTAL.search(line):
            start.total = to_step(total[1].replace(",", ""))
        elif epochs := _EPOCHS.search(line):
            start.epochs = to_step(epochs[1].replace(",", ""))
