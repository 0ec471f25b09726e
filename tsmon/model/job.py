"""One launch of training on this host: its launcher, ranks and loader workers together."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from tsmon.model.curves import Arguments
from tsmon.model.evidence import Evidence, Process

START_SLACK_SECONDS = 5
"""A process's start is worked out from the time of boot, which is known only roughly."""
JOBS = Path("/proc")
"""A job with no folder yet has a path in here, which ties it to no other job."""
DEFAULT_LOGGING_STEPS = 500


class NoConsoleReason(Enum):
    """Why a job's console cannot be read."""

    BARE_TERMINAL = "writes to a terminal that is in neither tmux nor screen"
    NOWHERE = "writes to no file or pane"
    NO_ANSWER = "is in a tmux or screen session that does not answer"


class Recorder(Enum):
    """What a job's command and environment say of the recorder of `tsmon run`."""

    UNASKED = "unasked"
    EXPECTED = "expected"
    BYPASSED = "bypassed"


@dataclass(frozen=True)
class Job(Evidence):
    label = "job"

    process: Process
    """The launcher, or the script if it has none. Its `alive_at` is the job's start."""
    script: str
    ranks: tuple[int, ...] = ()
    """The ids of the processes that train."""
    arguments: Arguments = field(default_factory=dict)
    """The few numbers that its command line, its config file or its script states."""
    output_dir: Path | None = None
    """As one of those states it. The script may yet have changed it."""
    new_folders: tuple[Path, ...] = ()
    """Those near it that have been made, or saved to, since its start."""
    logs: tuple[Path, ...] = ()
    """The files that its console goes to."""
    no_console_reason: NoConsoleReason | None = None
    recorder: Recorder = Recorder.UNASKED
    is_buffered: bool = False
    """Python holds its printed lines back until there are 8 KiB of them."""
    is_suspended: bool = False
    """As by Ctrl+Z."""
    is_a_trainers: bool = True
    """False if only its libraries say so, which a script for inference has too."""
    is_wanted: bool = True
    """Whether it is shown even if it belongs to no run that was found."""
    ended_at: float | None = None
    certain: bool = True
    """False if it is only a guess that it belongs to the run that has it."""
    slurm_id: str | None = None
    """That of the Slurm job in which it runs."""

    @property
    def path(self) -> Path:
        """What identifies it, and its run for as long as that has no folder."""
        return JOBS / str(self.process.pid)

    @property
    def name(self) -> str:
        return f"{self.script} (pid {self.process.pid})"

    @property
    def text(self) -> str:
        return self.name if self.certain else f"{self.name}, by a guess"

    @property
    def logging_steps(self) -> int | None:
        steps = self.arguments.get("logging_steps")
        return steps if isinstance(steps, int) else None

    @property
    def started_at(self) -> float:
        return self.process.alive_at
