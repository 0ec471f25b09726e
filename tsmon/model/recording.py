"""A recording: what one file or pane shows of one attempt."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsmon.model.curves import Arguments
from tsmon.model.evidence import Ending, Process
from tsmon.model.evidence.ranks import Rank
from tsmon.model.history import EMPTY, Floats, History, Ints, Precision
from tsmon.model.printed_warning import PrintedWarning

ALIKE_SECONDS = 2.0
"""File times this close tell no order: a copy makes them so, and some file systems are no finer."""
SKEW_SECONDS = 60.0
"""How far the clocks of a file server and its clients may be apart."""


class Kind(NamedTuple):
    """A format of recordings."""

    label: str
    precision: Precision


STATE = Kind("state file", Precision.FULL)
NO_STATE = Kind("checkpoint folder", Precision.FULL)
"""Checkpoints with no state that can be read. They still show arguments and times."""
RECORDER = Kind("recorder", Precision.FULL)
EVENTS = Kind("tfevents", Precision.FLOAT32)
JSONL = Kind("JSONL log", Precision.DECIMALS)
CONSOLE = Kind("console log", Precision.DIGITS)


@dataclass(frozen=True, eq=False)
class Clock:
    """When some steps were reached."""

    steps: Ints
    seconds: Floats
    """Unix times, or counted from the start. Only their differences are used for a pace."""
    speeds: Floats = field(default_factory=lambda: np.zeros(0))
    """What a progress bar gave as its speed at each step, if there was one."""

    def __len__(self) -> int:
        return len(self.steps)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Clock)
            and np.array_equal(self.steps, other.steps)
            and np.array_equal(self.seconds, other.seconds)
        )

    def before(self, step: int) -> Clock:
        """Return the part of the clock before a step."""
        early = self.steps < step
        speeds = self.speeds[early] if len(self.speeds) else self.speeds
        return Clock(self.steps[early], self.seconds[early], speeds)


@dataclass(frozen=True)
class Origin:
    """The file that a recording was read from, as its source last saw it."""

    path: Path = Path()
    written_at: float = 0.0
    moved_at: float = 0.0
    """When its last recording last changed. A log can be written to with other text."""
    changed: bool = False
    """It was written to while tsmon was watching."""
    copied: bool = False
    """Its time is that of a copy, and says nothing about training."""
    deleted: bool = False
    superseded: bool = False
    """A later attempt follows in the same file, so the file's time is that one's."""
    last_bytes: tuple[bytes, ...] = field(default=(), repr=False)
    """The ends of a console log and of its `.err`, with secrets masked and escapes removed."""


@dataclass(frozen=True)
class Recording:
    """What one file or pane shows of one attempt. A parser makes it; the source adds `origin`."""

    kind: Kind
    history: History = EMPTY
    origin: Origin = Origin()
    clock: Clock = field(default_factory=lambda: Clock(EMPTY.steps, EMPTY.times))
    began_at: float | None = None
    """The Unix time at which the attempt began, if the recording itself states it."""
    reported_step: int = 0
    """The step on a progress bar or in a state, which can be ahead of the entries."""
    first_bar_step: int = 0
    """The step to which its bar first moved from 0. It is 0 if the bar was not seen there."""
    resumed_at: int | None = None
    """The step from which it went on, or 0, if it says so."""
    epoch: float | None = None
    max_steps: int | None = None
    best_metric: float | None = None
    best_step: int | None = None
    """The step of the checkpoint that the Trainer holds to be its best."""
    is_trial: bool = False
    """It says that it is of a hyperparameter search."""
    arguments: Arguments = field(default_factory=dict)
    output_dirs: tuple[str, ...] = ()
    holds_back: bool = False
    """Its bar has made way for entries that are not in it yet."""
    process: Process | None = None
    job_started_at: float | None = None
    """The start of the job that printed it, if tsmon knows that job."""
    ending: Ending | None = None
    warnings: tuple[PrintedWarning, ...] = ()
    ranks: tuple[Rank, ...] = ()
    """The job's ranks, which only the recorder knows. The one that wrote this file is first."""

    @property
    def is_saved(self) -> bool:
        """Whether it is a folder's state, which holds all attempts up to a save."""
        return self.kind in (STATE, NO_STATE)

    @property
    def label(self) -> str:
        remark = " (steps inferred)" if self.history.has_guessed_steps else ""
        return self.kind.label + remark

    @cached_property
    def last_step(self) -> int:
        return max(self.reported_step, self.history.last_step)

    @cached_property
    def first_trained_step(self) -> int | None:
        return self.history.first_trained_step

    @property
    def has_trained(self) -> bool:
        """Whether it holds a training entry or the summary."""
        return self.first_trained_step is not None or bool(self.history.summaries.any())

    @property
    def trains_from_step_0(self) -> bool:
        """Whether its first loss is no further from step 0 than from its second loss."""
        losses = self.history.get("loss")
        if losses is None or len(losses) < 2:
            return False
        first, second = losses.steps[:2].tolist()
        return bool(first == 1 or first <= second - first)

    @property
    def logged_at(self) -> float | None:
        """The last time that is written in the recording itself."""
        if self.ranks:
            return self.ranks[0].heard_at
        if self.began_at and self.history.size:
            return float(self.history.times[-1])
        return self.began_at

    @cached_property
    def written_at(self) -> float:
        """When it last showed training to go on."""
        if self.ranks:  # A heartbeat is no progress.
            return self.file_time - (self.ranks[0].heard_at - self.ranks[0].moved_at)
        return self.file_time

    @property
    def file_time(self) -> float:
        """The file's time, unless that is a copy's and the recording knows better."""
        if self.origin.copied and self.logged_at:
            return self.logged_at
        return self.origin.written_at

    def stands_as(self, earlier: Recording) -> bool:
        """Return whether training has not moved since an earlier reading of the same source."""
        return (
            self.history is earlier.history
            and self.reported_step == earlier.reported_step
            # A launcher goes on adding to its account of a crash.
            and (self.ending is None) == (earlier.ending is None)
        )

    @cached_property
    def started_about(self) -> float | None:
        """When the attempt began: as stated, or else its last write less the time on its clock."""
        if self.began_at is not None:
            return self.began_at
        if self.origin.superseded or not self.clock:
            return None
        return self.written_at - float(self.clock.seconds[-1])

    def until(self, step: int) -> Recording:
        """Return what stays of the recording when a later attempt takes over at a step."""
        history = self.history.before(step)
        return replace(
            self,
            history=history.where(history.trend),
            clock=self.clock.before(step),
            reported_step=0,
            process=None,
            job_started_at=None,
            ending=None,
            ranks=(),
        )
