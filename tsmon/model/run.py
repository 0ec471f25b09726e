"""Everything that is known about one run at one moment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsmon.debug import describe_fault
from tsmon.model.curves import Arguments, Curves
from tsmon.model.history import Floats, Ints, Series, Source


class Problem(NamedTuple):
    """A file or folder that could not be read, and why."""

    path: Path
    message: str
    partial: bool = False
    """The search was only cut short; what it found is sound."""

    @classmethod
    def internal(cls, path: Path, error: Exception, where: str = "") -> Problem:
        """A fault in tsmon itself, which costs only what was being worked on."""
        return cls(path, describe_fault(error, where))


class Lineage(Enum):
    """How a checkpoint relates to the history on screen."""

    OWN = "own"
    ABANDONED = "abandoned by a resume"
    FOREIGN = "of another run"


class Checkpoint(NamedTuple):
    path: Path
    step: int
    written_at: float
    size: int = 0
    missing: tuple[str, ...] = ()
    """The parts that resuming needs and the folder lacks: `weights`, `optimizer`, `state` and the like."""
    layout: str = ""
    lineage: Lineage = Lineage.OWN
    numbered: bool = True
    """Whether it is named `checkpoint-N`, and so takes part in rotation and automatic resume."""
    saving: bool = False


@dataclass(frozen=True, eq=False)
class Timeline:
    """Seconds of training against steps, with the pauses between resumes taken out."""

    steps: Ints
    seconds: Floats
    from_saves: bool
    """Whether the times are those of checkpoints, and not of log entries."""
    longest_gap: float
    """The longest regular wait between two writes."""


@dataclass(frozen=True)
class Run:
    """One training run. `name`, `path`, `step`, `max_steps` and `metrics` are public."""

    path: Path
    name: str = ""
    curves: Curves = field(default_factory=Curves, repr=False)
    step: int = 0
    epoch: float | None = None
    finished: bool = False
    concluded: bool = False
    """It has also done its last evaluation and save."""
    starting: bool = False
    """A new attempt has begun, and has logged nothing yet."""
    checkpoints: tuple[Checkpoint, ...] = field(default=(), repr=False)
    problems: tuple[Problem, ...] = ()
    sources: tuple[Source, ...] = ()
    """Those that contribute, the one with the latest data first."""
    state_deleted: bool = False
    """Rotation removed the state that the history was read from."""
    wrote_at: float | None = None
    changed_while_watched: bool = False
    copied: bool = False
    """The file times are those of a copy, and say nothing about training."""
    timeline: Timeline | None = field(default=None, repr=False, compare=False)
    process_alive: bool | None = None
    """None if there is no process that can be checked from here."""
    process_seen: bool = False
    crash: str | None = None
    maybe_caught: bool = False
    interrupted: bool = False
    log_path: Path | None = None
    log_ends: tuple[bytes, ...] = field(default=(), repr=False)
    """The last bytes of the console log and of its `.err`, as they are: with their escapes and secrets."""
    free_bytes: int | None = None
    loading: bool = False

    @property
    def metrics(self) -> Mapping[str, Series]:
        return self.curves.history

    @property
    def max_steps(self) -> int | None:
        return self.curves.max_steps

    @property
    def arguments(self) -> Arguments:
        return self.curves.arguments

    @property
    def read_from(self) -> tuple[str, ...]:
        """The kinds of recording that contribute, the one with the latest data first."""
        return tuple(source.label for source in self.sources)

    @property
    def is_only_remembered(self) -> bool:
        """Whether the file that gave the latest data is no longer on disk."""
        return self.state_deleted and self.sources[0] is Source.STATE

    @property
    def writes_only_at_saves(self) -> bool:
        return self.sources == (Source.STATE,)

    @property
    def spelt_step(self) -> str:
        """With a `~` if it was inferred."""
        history = self.curves.history
        inferred = (
            history.size
            and history.last_step == self.step
            and history.sources[-1] == Source.INFERRED
        )
        return f"~{self.step}" if inferred else str(self.step)

    @property
    def position(self) -> str:
        return f"step {self.spelt_step}" + (f" of {self.max_steps}" if self.max_steps else "")

    def number(self, argument: str) -> float | None:
        """An argument, if it is a positive number."""
        value = self.arguments.get(argument)
        return float(value) if isinstance(value, int | float) and 0 < value < 1e18 else None

    def interval(self, action: str) -> int | None:
        """The steps between two saves (`save`), evaluations (`eval`) or logs (`logging`)."""
        strategy = self.arguments.get(f"{action}_strategy", "steps")
        if strategy == "epoch":
            return (
                max(1, round(min(self.step / self.epoch, 1e18)))
                if self.epoch and self.epoch > 0
                else None
            )
        steps = self.number(f"{action}_steps") if strategy == "steps" else None
        if steps and steps < 1:  # A fraction of the run.
            return int(np.ceil(steps * self.max_steps)) if self.max_steps else None
        return int(steps) if steps else None
