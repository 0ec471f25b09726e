"""What tells one run from all others."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from tsmon.model.paths import parent_of

RunKind = Literal["files", "process", "slurm"]
"""What a run is known by: its folder or log, or else the job that trains it."""

_PROCESSES, _SLURM_JOBS = Path("/proc"), Path("/slurm")
_KINDS: dict[Path, RunKind] = {_PROCESSES: "process", _SLURM_JOBS: "slurm"}


class RunId(NamedTuple):
    """The key of a run. A path is not enough: rented machines all have a `/workspace/outputs`."""

    kind: RunKind
    path: Path
    """As the JSON gives it. For a job with no folder it is a label, and leads to no file."""
    host: str | None = None
    """As the user wrote it for ssh. None for a run that is read here."""

    @classmethod
    def of_process(cls, pid: int) -> RunId:
        return cls("process", _PROCESSES / str(pid))

    @classmethod
    def of_slurm_job(cls, job_id: str) -> RunId:
        return cls("slurm", _SLURM_JOBS / job_id)

    @classmethod
    def from_path(cls, path: Path, host: str | None = None) -> RunId:
        """Return the id of a run that was stored by its path alone."""
        for folder in (path.parent, path.parent.parent):
            if folder in _KINDS and path.name[:1].isdigit():
                return cls(_KINDS[folder], path, host)
        return cls("files", path, host)

    @property
    def parent(self) -> RunId | None:
        """The folder that holds the run. None for a job with no folder, which has no neighbours."""
        return self._replace(path=parent_of(self.path)) if self.kind == "files" else None
