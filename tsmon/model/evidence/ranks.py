"""What the recorder of `tsmon run` tells of a job's ranks, beyond their log entries."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tsmon.model.curves import NanSteps
from tsmon.model.evidence import Evidence, Process
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.evidence.machine import Gpu, Samples
from tsmon.recorder.names import LOADING

PEAK_GPU_MEMORY = "peak GPU memory"
_NO_SAMPLES = Samples()


def time_series(use: str) -> str:
    """Return the name under which the seconds so far of one of `TIME_USES` are sampled."""
    return f"seconds of {use}"


class Frame(NamedTuple):
    """One call in a rank's stack."""

    file: str
    line: int
    function: str


class Reply(NamedTuple):
    """The job's answer to a request to save or stop."""

    action: str
    step: int | None = None
    refusal: str | None = None
    has_saved: bool = True


@dataclass(frozen=True)
class Rank:
    """What one process of a job has recorded. The times are by the clock of its own host."""

    number: int = 0
    ranks: int = 1
    process: Process | None = None
    slurm_id: str | None = None
    has_control: bool = False
    checks_weights: bool = False
    """Whether its recorder looks for NaN in the weights before it saves on request."""
    nan_weights_step: int | None = None
    """The first step at whose end the loss and the weights were both found to be NaN."""
    heard_at: float = 0.0
    moved_at: float = 0.0
    """The time of the Trainer's last event."""
    step: int = 0
    events: int = 0
    """How many events the Trainer has had since the end of that step."""
    phase: str = LOADING
    phase_at: float = 0.0
    stack: tuple[Frame, ...] = ()
    """Where it stands still, the innermost last."""
    nans: NanSteps | None = None
    usage: Samples = field(default_factory=Samples, repr=False)
    time_spent: Samples = field(default_factory=Samples, repr=False)
    gpu: Gpu | None = None
    gpu_uuid: str = ""
    replies: int = 0
    last_reply: Reply | None = None
    inspection: Inspection | None = None
    has_ended: bool = False
    traceback: str = field(default="", repr=False)

    def without_heartbeat(self) -> "Rank":
        """Return the rank without the fields that every heartbeat renews."""
        progress = replace(self, heard_at=0.0, moved_at=0.0, step=0, events=0)
        return replace(progress, usage=_NO_SAMPLES, time_spent=_NO_SAMPLES, gpu=None)


@dataclass(frozen=True)
class Ranks(Evidence):
    """The ranks of a run's latest attempt."""

    ranks: tuple[Rank, ...]
    """The ranks, in the order of their numbers."""
    beat_at: float
    """When the first rank was last heard, by the clock of its file."""

    @property
    def first(self) -> Rank:
        return self.ranks[0]

    @property
    def phase(self) -> str | None:
        """What the first rank is doing, or None once it has left `train()`."""
        return None if self.first.has_ended else self.first.phase

    def seconds_in_phase(self, now: float) -> float:
        """Return how long the first rank has been in its current phase."""
        return max(0.0, now - self.beat_at) + max(0.0, self.first.heard_at - self.first.phase_at)
