"""What was read at one place. Sources give these, and runs are made of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence.job import Job
from tsmon.model.recording import Recording
from tsmon.model.run import Problem

STATE_NAME = "trainer_state.json"


class Place(NamedTuple):
    """Where a file or folder was found."""

    path: Path
    """Its path with links resolved, so that each file has only one."""
    root: Path
    """The PATH below which it was found."""
    parts: tuple[str, ...] = ()
    """The names that lead to it from the root, as the user sees them."""
    via_job: bool = False
    """A job has led to this log or pane, and no PATH. It is then its own root."""

    @classmethod
    def of_job_log(cls, path: Path) -> Place:
        return cls(path, path, (path.name,), via_job=True)

    @property
    def is_given(self) -> bool:
        """Whether the user named it as a PATH."""
        return not self.parts

    def child(self, name: str, path: Path) -> Place:
        return Place(path, self.root, (*self.parts, name))


@dataclass(frozen=True)
class Reading:
    """What a source has read at one place."""

    place: Place
    recordings: tuple[Recording, ...] = ()
    """One for a folder's checkpoints, or one for each attempt in a log, the oldest first."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """Its checkpoints. A folder that has a state and no `checkpoint-N` is its own."""
    problems: tuple[Problem, ...] = ()
    loading: bool = False
    """What was there at the first look has not been read through yet."""
    is_folder: bool = False
    job: Job | None = None
    """The job, if the place is a job's. The recordings are then those of its pane."""
    home: Place | None = None
    """The folder of its run, if it is a recording that is kept elsewhere."""

    @property
    def saved(self) -> Recording | None:
        """The recording of its checkpoints, if it is a folder with any."""
        return self.recordings[0] if self.recordings and self.recordings[0].is_saved else None

    @property
    def is_log(self) -> bool:
        return bool(self.recordings) and self.saved is None and self.job is None
