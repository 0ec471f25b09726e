"""Everything that is known about one run at one moment."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from tsmon.debug import describe_fault
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.curves import Arguments, Curves
from tsmon.model.evidence import Evidence, Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.remote import Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.history import Floats, Ints, Series
from tsmon.model.recording import Origin, Recording
from tsmon.model.run_id import RunId, RunKind

Fact = TypeVar("Fact", bound=Evidence)
# Whatever a file says, a count of steps must fit a 64-bit integer.
_LARGEST = 1e18


class Problem(NamedTuple):
    """A file or folder that could not be read, and why."""

    path: Path
    message: str
    partial: bool = False
    """The search was only cut short; what it found is sound."""
    unread: bool = False
    """The file system has refused it, so that nothing is known of what it holds."""
    kind: Literal["other", "no-states", "unknown-field"] = "other"
    """Marks the problems that later evidence can take back."""

    @property
    def may_hide_a_fault(self) -> bool:
        return self.partial or self.unread

    @classmethod
    def internal(cls, path: Path, error: Exception, where: str = "") -> Problem:
        """Return the problem for a fault in tsmon itself, which costs only this path."""
        return cls(path, describe_fault(error, where))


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
    recordings: tuple[Recording, ...] = field(default=(), repr=False)
    """The latest recording of each kind, the one with the newest data first."""
    checkpoints: tuple[Checkpoint, ...] = field(default=(), repr=False)
    evidence: tuple[Evidence, ...] = ()
    problems: tuple[Problem, ...] = ()
    step: int = 0
    epoch: float | None = None
    finished: bool = False
    has_saved_final: bool = False
    """It has also done its last evaluation and save."""
    starting: bool = False
    """A new attempt has begun, and has logged nothing yet."""
    process: Process | None = None
    """The process that is training now, or did so last."""
    wrote_at: float | None = None
    changed_while_watched: bool = False
    copied: bool = False
    """The file times are those of a copy, and say nothing about training."""
    timeline: Timeline | None = field(default=None, repr=False, compare=False)
    loading: bool = False
    kind: RunKind = "files"
    is_job_proven: bool = False
    """A live job is linked to it by proof, or is all that the run consists of."""
    is_batch_job: bool = False
    """Its job is a whole Slurm job, and not one of several processes in an allocation."""

    @cached_property
    def id(self) -> RunId:
        remote = self.find(Remote)
        return RunId(self.kind, self.path, remote.host if remote else None)

    @property
    def metrics(self) -> Mapping[str, Series]:
        return self.curves.history

    @property
    def max_steps(self) -> int | None:
        return self.curves.max_steps

    @property
    def arguments(self) -> Arguments:
        return self.curves.arguments

    def find(self, kind: type[Fact]) -> Fact | None:
        """Return the run's evidence of one type, if it has any."""
        for fact in self.evidence:
            if isinstance(fact, kind):
                return fact
        return None

    @property
    def proven_process(self) -> Process | None:
        """The process that tsmon may signal: that of a live job whose link to the run is proof.

        Its `alive_at` is its start, to be checked together with its id just before a signal.
        """
        job = self.find(Job)
        return job.process if job and self.is_job_proven and self.id.host is None else None

    @property
    def proven_slurm_job(self) -> SlurmJob | None:
        """The Slurm job that tsmon may cancel: a running one whose link to the run is proof."""
        slurm = self.find(SlurmJob)
        may_cancel = self.is_job_proven and self.is_batch_job and self.id.host is None
        return slurm if slurm and slurm.is_running and may_cancel else None

    @property
    def is_alive(self) -> bool | None:
        """Whether its job lives, or None if that cannot be checked from here."""
        life = self.find(Life)
        return life.alive if life else None

    @property
    def host(self) -> str | None:
        """Where it trains or last trained, if a job or a recording says."""
        if (slurm := self.find(SlurmJob)) and slurm.nodes:
            return slurm.nodes
        if remote := self.find(Remote):
            return remote.host
        processes = (self.process, *(recording.process for recording in self.recordings))
        return next((process.host for process in processes if process), None)

    @property
    def logs(self) -> list[Recording]:
        """Its recordings that are written as it trains, and not only at a save."""
        return [recording for recording in self.recordings if not recording.is_saved]

    @property
    def is_stale(self) -> bool:
        """Whether it is on another host, and the link to that is down."""
        remote = self.find(Remote)
        return remote is not None and remote.is_stale

    @property
    def read_from(self) -> tuple[str, ...]:
        """The kinds of recording that contribute, the one with the newest data first."""
        return tuple(recording.label for recording in self.recordings)

    @property
    def is_only_remembered(self) -> bool:
        """Whether the file that gave the newest data is no longer on disk."""
        return bool(self.recordings) and self.recordings[0].origin.deleted

    @property
    def writes_only_at_saves(self) -> bool:
        return bool(self.recordings) and all(recording.is_saved for recording in self.recordings)

    @property
    def saves_no_state(self) -> bool:
        """Whether training has gone on after saves with no state, as LLaMA-Factory's PPO does."""
        numbered = [checkpoint for checkpoint in self.checkpoints if checkpoint.numbered]
        has_gone_on = bool(numbered) and self.curves.history.last_step > numbered[0].step
        return has_gone_on and all("state" in checkpoint.missing for checkpoint in numbered)

    @property
    def console(self) -> Origin | None:
        """Where its console output was read."""
        origins = (recording.origin for recording in self.recordings)
        with_text = [origin for origin in origins if any(origin.last_bytes)]
        return with_text[0] if with_text else None

    @property
    def is_step_inferred(self) -> bool:
        """Whether the run's step is a guess, which no bar or file confirms."""
        history = self.curves.history
        is_shown = any(recording.reported_step == self.step for recording in self.recordings)
        return history.ends_in_a_guess and history.last_step == self.step and not is_shown

    @property
    def formatted_step(self) -> str:
        """The step as text, with a `~` if it was inferred."""
        return f"~{self.step}" if self.is_step_inferred else str(self.step)

    @property
    def step_label(self) -> str:
        if self.max_steps:
            return f"step {self.formatted_step} of {self.max_steps}"
        return f"step {self.formatted_step}"

    def number(self, argument: str) -> float | None:
        """Return an argument if it is a positive number, or else None."""
        value = self.arguments.get(argument)
        if isinstance(value, int | float) and 0 < value < _LARGEST:
            return float(value)
        return None

    def interval(self, action: str) -> int | None:
        """Return the steps between two saves (`save`), evaluations (`eval`) or logs (`logging`)."""
        strategy = self.arguments.get(f"{action}_strategy", "steps")
        if strategy == "epoch" and self.epoch and self.epoch > 0:
            return max(1, round(min(self.step / self.epoch, _LARGEST)))
        steps = self.number(f"{action}_steps")
        if strategy != "steps" or steps is None:
            return None
        if steps >= 1:
            return int(steps)
        # A number below 1 is a share of the run.
        return math.ceil(steps * self.max_steps) if self.max_steps else None
