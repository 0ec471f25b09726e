"""The readings that make one run."""

from dataclasses import dataclass, field
from pathlib import Path

from tsmon.model.evidence import Trial
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.history import EMPTY, History
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import NO_STATE, STATE, Recording
from tsmon.model.run import Problem
from tsmon.model.run_id import RunId, RunKind


@dataclass
class Group:
    """The readings and jobs of one run.

    Equal groups make equal runs, so a group that has not changed need not be assembled again.
    """

    place: Place
    name: str = ""
    kind: RunKind = "files"
    own: Reading | None = None
    """The reading of its own folder's states and checkpoints."""
    extras: list[Reading] = field(default_factory=list)
    """The readings of folders such as `final_model`."""
    kept: list[Reading] = field(default_factory=list)
    """The readings of the copies that `tsmon keep` has made. They add nothing to its history."""
    logs: list[Reading] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    """Its jobs, the oldest first. What they printed is among the logs."""
    slurm: SlurmJob | None = None
    trial: Trial | None = None
    problems: list[Problem] = field(default_factory=list)
    """The problems that none of its readings holds."""
    is_over: bool = False
    """Its log has gone on to another training, so its job has ended."""
    loading: bool = False
    """Something that may belong to it has not been read at all."""

    @classmethod
    def of_job(cls, job: Job) -> "Group":
        """Return an empty row for a job that has no folder."""
        path = job.id.path
        return cls(Place(path, path, (job.name,)), job.name, job.id.kind)

    @property
    def id(self) -> RunId:
        return RunId(self.kind, self.place.path)

    def add_log(self, log: Reading) -> None:
        """Add a log, ahead of any later part of the same file that a job has brought."""
        same = (at for at, known in enumerate(self.logs) if known.place.path == log.place.path)
        self.logs.insert(next(same, len(self.logs)), log)

    @property
    def readings(self) -> list[Reading]:
        return [reading for reading in (self.own, *self.extras, *self.kept, *self.logs) if reading]

    @property
    def paths(self) -> set[Path]:
        """The folders and files whose changes are news of this run."""
        return {self.place.path, *(reading.place.path for reading in self.readings)}

    @property
    def saved(self) -> Recording:
        """The recording of its own folder's checkpoints, or an empty one."""
        return (self.own and self.own.saved) or Recording(NO_STATE)

    @property
    def saved_at(self) -> float:
        """The time of the last write to any of its own checkpoints, or 0."""
        checkpoints = self.own.checkpoints if self.own else ()
        return max([self.saved.written_at, *(checkpoint.written_at for checkpoint in checkpoints)])

    @property
    def reference(self) -> History:
        """The best history at hand to recognise the run's other files by."""
        if self.saved.kind == STATE:
            return self.saved.history
        histories = [recording.history for log in self.logs for recording in log.recordings[-1:]]
        return histories[-1] if histories else EMPTY
