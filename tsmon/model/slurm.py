"""A job in Slurm's queue or accounts."""

from dataclasses import dataclass

from tsmon.model.evidence import Evidence
from tsmon.model.run_id import RunId

_QUEUED = (
    *("PENDING", "CONFIGURING", "SUSPENDED", "SPECIAL_EXIT"),
    *("REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD"),
)
UNKNOWN = "UNKNOWN"
"""The state of a job that has left the queue, where Slurm keeps no accounts."""
_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY"),
    *("NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REVOKED", UNKNOWN),
)


@dataclass(frozen=True)
class SlurmJob(Evidence):
    """A job as Slurm last told of it, which can be a minute ago."""

    label = "Slurm job"

    id: str
    """Its id as people write it: `81234`, `5_0` for a task of an array, `5_[1-3]` for several."""
    number: str
    """What the job itself finds in `SLURM_JOB_ID`."""
    name: str
    state: str
    submitted_at: float
    """When it was submitted or last requeued."""
    started_at: float | None = None
    ends_at: float | None = None
    """When it ended, or when its limit will end it."""
    limit_seconds: int | None = None
    reason: str = ""
    """Why it waits."""
    nodes: str = ""
    restarts: int = 0
    exit_status: int = 0
    is_past: bool = False
    """It had ended before tsmon began."""

    @property
    def is_queued(self) -> bool:
        return self.state in _QUEUED

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def is_running(self) -> bool:
        return not (self.is_queued or self.has_ended)

    @property
    def is_stuck(self) -> bool:
        """Whether it waits for something that only a person can change."""
        return self.is_queued and ("NeverSatisfied" in self.reason or "Held" in self.reason)

    @property
    def run_id(self) -> RunId:
        """The id of the job's own row. An array's waiting tasks keep it as they become fewer."""
        return RunId.of_slurm_job(self.id.partition("[")[0])

    @property
    def title(self) -> str:
        return f"{self.name} (job {self.id})"

    @property
    def text(self) -> str:
        where = f" on {self.nodes}" if self.nodes else ""
        why = f" ({self.reason})" if self.reason else ""
        return f"{self.id} {self.name}, {self.state}{where}{why}"

    def seconds_left(self, now: float) -> int | None:
        """Return the seconds until its time limit, or None unless it runs and has one."""
        if self.ends_at is None or not self.is_running:
            return None
        return max(0, round(self.ends_at - now))
