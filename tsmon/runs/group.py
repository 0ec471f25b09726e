"""The readings that make one run."""

from dataclasses import dataclass, field
from pathlib import Path

from tsmon.model.evidence import Trial
from tsmon.model.history import EMPTY, History
from tsmon.model.job import Job
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import NO_STATE, STATE, Recording
from tsmon.model.run import Problem
from tsmon.model.run_id import RunId, RunKind
from tsmon.model.slurm import SlurmJob


@dataclass
class Group:
    """Equal groups make equal runs, so one that has not changed need not be assembled again."""

    place: Place
    name: str = ""
    kind: RunKind = "files"
    own: Reading | None = None
    """That of its folder's states and checkpoints."""
    extras: list[Reading] = field(default_factory=list)
    """Those of folders such as `final_model`."""
    kept: list[Reading] = field(default_factory=list)
    """Those of the copies that `tsmon keep` has made. They add nothing to its history."""
    logs: list[Reading] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    """The oldest first. What they printed is among the logs."""
    slurm: SlurmJob | None = None
    trial: Trial | None = None
    problems: list[Problem] = field(default_factory=list)
    """Those that none of the readings holds."""
    loading: bool = False
    """Something that may belong to it has not been read at all."""

    @classmethod
    def of_job(cls, job: Job) -> "Group":
        """Returns an empty row for a job that has no folder."""
        path = job.id.path
        return cls(Place(path, path, (job.name,)), job.name, job.id.kind)

    @property
    def id(self) -> RunId:
        return RunId(self.kind, self.place.path)

    def add_log(self, log: Reading) -> None:
        """A job has brought only its file's last start, so the earlier ones go before that."""
        same = (at for at, own in enumerate(self.logs) if own.place.path == log.place.path)
        self.logs.insert(next(same, len(self.logs)), log)

    @property
    def readings(self) -> list[Reading]:
        return [one for one in (self.own, *self.extras, *self.kept, *self.logs) if one]

    @property
    def paths(self) -> set[Path]:
        """The folders and files whose changes are news of this run."""
        return {self.place.path, *(reading.place.path for reading in self.readings)}

    @property
    def saved(self) -> Recording:
        """What its own folder's checkpoints show."""
        return (self.own and self.own.saved) or Recording(NO_STATE)

    @property
    def saved_at(self) -> float:
        """The last write to any of its own checkpoints, or 0."""
        checkpoints = self.own.checkpoints if self.own else ()
        return max([self.saved.written_at, *(one.written_at for one in checkpoints)])

    @property
    def reference(self) -> History:
        """The best history at hand to recognise the run's other files by."""
        if self.saved.kind == STATE:
            return self.saved.history
        histories = [one.history for log in self.logs for one in log.recordings[-1:]]
        return histories[-1] if histories else EMPTY
