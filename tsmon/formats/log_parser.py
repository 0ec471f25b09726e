"""The base of the parsers of growing logs, which turn bytes into recordings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from tsmon import limits
from tsmon.formats.entries import Entry, combine, to_history
from tsmon.model.history import History, Precision
from tsmon.model.recording import Recording

PROGRESS_KEYS = frozenset(
    {
        *("current_steps", "total_steps", "global_step/max_steps", "global_step", "max_steps"),
        *("step", "iteration", "percentage", "elapsed_time", "remaining_time"),
    }
)
"""What LLaMA-Factory and ms-swift add to an entry that is no metric."""
_DICTS_AT_ONCE = 2000


class Parser(ABC):
    """Reads one file from its start, as it grows."""

    description: ClassVar[str]
    """Finishes the sentence "not a ..."."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.has_known_job = False
        """It is known to be a Trainer's, whatever it has shown so far."""
        self.problem: str | None = None
        """The first damage met."""

    @property
    def end(self) -> bytes:
        """The last bytes with their secrets masked, if the file is text for people."""
        return b""

    @property
    def cut(self) -> str | None:
        """The problem to show if the file ends here, in a format that writes whole records."""
        return None

    @abstractmethod
    def feed(self, data: bytes) -> None:
        """Take the next bytes. A cut last record waits for its rest."""

    @abstractmethod
    def recordings(self) -> list[Recording]:
        """Return a recording of each attempt, the oldest first, or none if the file is no
        Trainer's.
        """

    def recordings_with(self, errors: Self) -> list[Recording]:
        """Return the recordings of a job whose stderr lies in a second file, if that adds any."""
        return self.recordings()

    def report(self, problem: str) -> None:
        """Note some damage. Only the first is kept."""
        self.problem = self.problem or problem


class LineBuffer:
    """Holds back a cut last line, and drops one that never ends."""

    def __init__(self) -> None:
        self.rest = b""
        self.problem: str | None = None
        self._skipping = False

    def whole_lines(self, data: bytes) -> bytes:
        """Take the next bytes, and return the lines that are complete with them."""
        if self._skipping:
            ends = [at for at in (data.find(b"\n"), data.find(b"\r")) if at >= 0]
            if not ends:
                return b""
            data, self._skipping = data[min(ends) :], False
        whole = b""
        if end := max(data.rfind(b"\n"), data.rfind(b"\r")) + 1:
            whole, self.rest = self.rest + data[:end], b""
        self.rest += data[end:]
        if len(self.rest) > limits.RECORD_BYTES:
            limit = limits.RECORD_BYTES // limits.MIB
            self.problem = f"a line longer than the limit of {limit} MiB was skipped"
            self.rest, self._skipping = b"", True
        return whole


class JsonLinesParser(Parser):
    """Reads a file with one JSON object on each line."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._lines = LineBuffer()
        self._line_number = 0

    @property
    def _is_past_the_preamble(self) -> bool:
        """Whether the records have begun. Until then a line that is not JSON is no damage."""
        return True

    @abstractmethod
    def _take_line(self, text: bytes) -> bool:
        """Read one line, and return False if it is damaged."""

    def feed(self, data: bytes) -> None:
        """Read the whole lines in the next bytes, and report a damaged one."""
        for text in self._lines.whole_lines(data).splitlines(keepends=True):
            self._line_number += text.endswith(b"\n")
            if text.strip() and not self._take_line(text) and self._is_past_the_preamble:
                self.report(f"line {self._line_number} is damaged and was skipped")
        if self._lines.problem:
            self.report(self._lines.problem)
        # An object that closes is whole, whether or not its newline has come.
        if self._lines.rest.endswith(b"}") and self._take_line(self._lines.rest):
            self._lines.rest = b""


class EntryLog:
    """Collects entries as columns, so that their dicts do not pile up."""

    def __init__(self, precision: Precision) -> None:
        self.count = 0
        self._precision = precision
        self._parts: list[History] = []
        self._entries: list[Entry] = []

    def add(self, entry: Entry) -> None:
        self.count += 1
        self._entries.append(entry)
        if len(self._entries) == _DICTS_AT_ONCE:
            self._convert()

    def replace_last(self, entry: Entry) -> None:
        if self._entries:
            self._entries.pop()
        else:
            last = self._parts[-1]
            self._parts[-1] = last.take(np.arange(last.size - 1))
        self._entries.append(entry)

    def history(self) -> History:
        self._convert()
        self._parts = [combine(self._parts)]
        return self._parts[0]

    def _convert(self) -> None:
        """Turn the entries that are still dicts into columns."""
        entries, self._entries = self._entries, []
        previous = self._parts[-1].last_step if self._parts else 0
        if entries:
            self._parts.append(to_history(entries, self._precision, previous))
