"""What a visit to one folder or file gives. All of it is frozen, so it can pass between threads."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tsmon.formats.log_parser import Attempt
from tsmon.formats.trainer_state import TrainerState
from tsmon.model.curves import Arguments
from tsmon.model.run import Checkpoint, Problem

if TYPE_CHECKING:
    from tsmon.sources.source import Node

ALIKE_SECONDS = 2.0
"""File times this close say nothing about order: a copy makes them so, and some file systems are no finer."""
SKEW_SECONDS = 60.0
"""How far the clocks of a file server and its clients may be apart."""


class Stamp(NamedTuple):
    mtime: float
    size: int
    inode: int

    @classmethod
    def of(cls, path: Path) -> Stamp:
        status = os.stat(path)
        return cls(status.st_mtime, status.st_size, status.st_ino)


class Context(NamedTuple):
    clock: Callable[[], float]
    started_at: float
    patience: float
    """Seconds for which a broken state counts as a write in progress."""


class Target(NamedTuple):
    """A folder or file to visit."""

    kind: type[Node]
    path: Path
    """With links resolved, which makes it an identity."""
    root: Path
    parts: tuple[str, ...] = ()
    """The way to it from the root, as the user sees it."""

    @property
    def key(self) -> tuple[type[Node], Path]:
        return self.kind, self.path

    def child(self, kind: type[Node], name: str, path: Path | None = None) -> Target:
        return Target(kind, path or self.path / name, self.root, (*self.parts, name))


class Saved(NamedTuple):
    """What the states and checkpoints of one folder say."""

    state: TrainerState | None
    state_written_at: float
    state_deleted: bool
    arguments: Arguments
    checkpoints: tuple[Checkpoint, ...] = ()
    as_checkpoint: Checkpoint | None = None
    """The folder itself, if it has a state and no checkpoints: it may be its parent's `final_model`."""
    save_times: tuple[tuple[int, float], ...] = ()
    """Steps and the times at which they were saved, those that rotation has since removed included."""
    wrote_at: float = 0.0
    changed: bool = False
    copied: bool = False
    free_bytes: int | None = None


class Feed(NamedTuple):
    """What a growing log says."""

    path: Path
    attempts: tuple[Attempt, ...]
    written_at: float
    changed: bool = False
    loading: bool = False
    ends: tuple[bytes, ...] = ()
    process_alive: bool | None = None
    process_seen: bool = False


class Found(NamedTuple):
    children: tuple[Target, ...] = ()
    saved: Saved | None = None
    feed: Feed | None = None
    problems: tuple[Problem, ...] = ()
    loading: bool = False
    """There is more to read: visit again at once."""
    unsettled: bool = False
    """A write is under way: visit again at the next poll."""
    promising: bool = False
    """It is no run, but is empty or was lately written to, and so may become one."""
