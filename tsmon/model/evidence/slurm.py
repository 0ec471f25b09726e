"""A job in Slurm's queue or accounts."""

import re
from dataclasses import dataclass

from tsmon.model.evidence import Evidence, Interruption
from tsmon.model.run_id import RunId

_QUEUED = (
    *("PENDING", "CONFIGURING", "SUSPENDED", "SPECIAL_EXIT"),
    *("REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "EXPEDITING"),
)
UNKNOWN = "UNKNOWN"
"""The state of a job that has left the queue, where Slurm keeps no accounts."""
_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY"),
    *("NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REVOKED", UNKNOWN),
)
_NO_FAILURES = ("COMPLETED", "REVOKED", UNKNOWN)
# The job depends on one that has failed, or asks for more than any one job may have.
_HOPELESS_REASON = re.compile(
    r"NeverSatisfied|Partition(?:Time|Node)Limit|Max\w*PerJob|BadConstraints|Invalid(?:Account|QOS)"
    r"|requeued.held"
)


@dataclass(frozen=True)
class Cancellation(Interruption):
    """The user has cancelled the job."""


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
    is_own_cancel: bool = False
    """The accounts say that the user has cancelled it."""
    is_shell: bool = False
    """It is an interactive shell, whose exit status and time limit say nothing of any training."""
    missing_log_folder: str = ""
    """The folder of its output file, if it has failed and there is no such folder."""
    jobs_after: int = 0
    """The number of further jobs that wait to train in its run's folder."""

    @property
    def array(self) -> str:
        """The id of its array, or its own."""
        return self.id.partition("_")[0]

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
    def has_failed(self) -> bool:
        """Whether it has started, and has ended badly through no wish of the user."""
        is_excused = self.state in _NO_FAILURES or self.is_own_cancel or self.is_shell
        return self.has_ended and self.started_at is not None and not is_excused

    @property
    def can_never_start(self) -> bool:
        return self.is_queued and bool(_HOPELESS_REASON.search(self.reason))

    @property
    def needs_attention(self) -> bool:
        """Whether it is shown whatever its script says."""
        return self.has_failed or self.can_never_start

    @property
    def is_stuck(self) -> bool:
        """Whether it waits for something that only a person can change."""
        return self.can_never_start or (self.is_queued and "Held" in self.reason)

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
