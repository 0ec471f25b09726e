"""Facts about a job that are no log entries: whether it lives, how it ended, what room it has."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Evidence:
    """A fact from a probe or a recording. `Run.find` gives a run's evidence of one type."""

    label: ClassVar[str] = ""
    """If set, the run's config tab shows `text` under this name."""

    @property
    def text(self) -> str:
        return ""


@dataclass(frozen=True)
class Process:
    """The training process, as a recording names it."""

    host: str
    pid: int
    alive_at: float
    """When it is known to have existed. A process that began later only has its id."""
    owner: int | None = None
    is_sighted: bool = False
    """tsmon found it among the processes, and not in a file."""


@dataclass(frozen=True)
class Life(Evidence):
    """Whether a run's job lives."""

    process: Process | None
    """None if Slurm tells this."""
    alive: bool
    seen: bool
    """Whether tsmon has ever found it alive."""
    by_heartbeat: bool = False
    """Its recorder tells this, and not the host's processes."""


@dataclass(frozen=True)
class FreeSpace(Evidence):
    """The room on the disk of a run's checkpoints."""

    size: int
    saved_at: float
    """The time of the save after which it was measured."""


@dataclass(frozen=True)
class Ending(Evidence):
    """How an attempt came to its end."""


@dataclass(frozen=True)
class Crash(Ending):
    """An exception, or a kill by a scheduler, a launcher or the kernel."""

    cause: str
    maybe_caught: bool = False
    """The exception may have been logged by code that then went on."""
    other_errors: tuple[str, ...] = ()
    """The whole messages of the exceptions that led to it, and of a CUDA kernel's assertion."""
    in_evaluation: bool = False
    in_save: bool = False
    """It came while the model or a checkpoint was being saved."""
    before_summary: bool = False
    """The job was told to end, and the Trainer then summed up short of its last step."""
    slurm_state: str = ""
    """The state in which Slurm ended the job, such as TIMEOUT, if only Slurm tells of the crash."""
    lacks_log_folder: bool = False
    """The folder in which Slurm was to write the job's log does not exist."""


@dataclass(frozen=True)
class Interruption(Ending):
    """The user pressed Ctrl+C."""


@dataclass(frozen=True)
class Termination(Ending):
    """The job got SIGTERM, from no known sender."""

    saved: bool = False
    """The Trainer saved a checkpoint first, under `enable_jit_checkpoint`."""


@dataclass(frozen=True)
class RequestedStop(Ending):
    """`tsmon stop`. The Trainer saved a checkpoint first, unless the weights were NaN."""


@dataclass(frozen=True)
class Pruning(Ending):
    """A hyperparameter search has given the trial up."""


@dataclass(frozen=True)
class Conclusion(Ending):
    """The Trainer chose to stop: at the last step, or early because a callback asked."""

    out_of_patience: bool = False
    """The callback was early stopping."""


@dataclass(frozen=True)
class Trial(Evidence):
    """The run is one of a hyperparameter search."""

    is_over: bool = False
    """Its process has gone on to the next trial."""
    is_overtaken: bool = False
    """A later trial has written since it last did."""
