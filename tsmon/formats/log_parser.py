"""What the growing logs have in common: they are fed bytes, and give the attempts at training that they record."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from tsmon import limits
from tsmon.formats.entries import Entry, combine, to_history
from tsmon.model.curves import Arguments
from tsmon.model.history import EMPTY, Floats, History, Ints, Source
from tsmon.model.metrics import EVAL_PREFIXES

PROGRESS_KEYS = (
    *("current_steps", "total_steps", "global_step/max_steps", "global_step", "max_steps", "step"),
    *("percentage", "elapsed_time", "remaining_time"),
)
"""What LLaMA-Factory and ms-swift add to an entry that is no metric."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """What one log shows of one start of the training script."""

    source: Source
    history: History = EMPTY
    clock: tuple[Ints, Floats] | None = None
    """Steps and their times in seconds: Unix times if `began_at` is set, else counted from the attempt's start."""
    began_at: float | None = None
    position: int = 0
    """The step on the progress bar, which runs ahead of the entries."""
    max_steps: int | None = None
    arguments: Arguments = field(default_factory=dict)
    process: tuple[str, int] | None = None
    """The host and the process id."""
    output_dirs: tuple[str, ...] = ()
    crash: str | None = None
    interrupted: bool = False
    maybe_caught: bool = False
    """The exception in `crash` may have been logged by code that then went on."""

    @property
    def reach(self) -> int:
        return max(self.position, self.history.last_step)

    @property
    def logged_at(self) -> float | None:
        """The last time that is written in the log itself."""
        return (
            float(self.history.times[-1]) if self.began_at and self.history.size else self.began_at
        )

    @cached_property
    def first_trained_step(self) -> int | None:
        """The step of the first training entry. None if it has only evaluated."""
        names = [name for name in self.history if not name.startswith(EVAL_PREFIXES)]
        steps = self.history.steps[self.history.holds(*names) & ~self.history.summaries]
        return int(steps[0]) if len(steps) else None


class Parser(ABC):
    """Reads one file from its start, as it grows."""

    description: ClassVar[str]
    """Finishes the sentence "not a ..."."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.problem: str | None = None
        """The first damage met."""
        self.end = b""
        """The last bytes, if the file is text for people."""

    @abstractmethod
    def feed(self, data: bytes) -> None:
        """Take the next bytes. A cut last record waits for its rest."""

    @abstractmethod
    def attempts(self) -> list[Attempt]:
        """The oldest first. Empty if nothing in the file is a Trainer's."""

    def report(self, problem: str) -> None:
        self.problem = self.problem or problem


class LineBuffer:
    """Holds back a cut last line, and drops one that never ends."""

    def __init__(self, parser: Parser, endings: bytes) -> None:
        self.rest = b""
        self._parser = parser
        self._endings = endings
        self._skipping = False

    def whole_lines(self, data: bytes) -> bytes:
        if self._skipping:
            ends = [found for ending in self._endings if (found := data.find(ending)) >= 0]
            data, self._skipping = data[min(ends) :] if ends else b"", not ends
        end = max(data.rfind(ending) for ending in self._endings) + 1
        whole, self.rest = (self.rest + data[:end], data[end:]) if end else (b"", self.rest + data)
        if len(self.rest) > limits.RECORD_BYTES:
            self._parser.report(
                f"a line longer than the limit of {limits.RECORD_BYTES // limits.MIB} MiB was skipped"
            )
            self.rest, self._skipping = b"", True
        return whole


class EntryLog:
    """Collects entries as columns, so that their dicts do not pile up."""

    def __init__(self, source: Source) -> None:
        self.count = 0
        self._source = source
        self._parts: list[History] = []
        self._entries: list[Entry] = []

    def add(self, entry: Entry) -> None:
        self.count += 1
        self._entries.append(entry)
        if len(self._entries) == 2000:
            self._convert()

    def history(self) -> History:
        self._convert()
        self._parts = [combine(self._parts)]
        return self._parts[0]

    def _convert(self) -> None:
        entries, self._entries = self._entries, []
        previous = self._parts[-1].last_step if self._parts else 0
        if entries:
            self._parts.append(to_history(entries, self._source, previous))
