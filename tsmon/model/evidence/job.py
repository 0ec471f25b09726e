"""One launch of training, on this host or under Slurm: its launcher, ranks and workers."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from tsmon.model.curves import Arguments
from tsmon.model.evidence import Evidence, Process
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.run_id import RunId

START_SLACK_SECONDS = 5
"""A process's start is worked out from the time of boot, which is known only roughly."""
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
    """A job, which has a `process`, a `slurm` job, or both.

    Only one with a process is among a run's evidence.
    """

    label = "job"

    script: str
    started_at: float
    process: Process | None = None
    """The launcher, or the script if it has none. None for a job on another node."""
    slurm: SlurmJob | None = None
    ranks: tuple[int, ...] = ()
    """The ids of the processes that train."""
    arguments: Arguments = field(default_factory=dict)
    """The few numbers that its command line, its config file or its script states."""
    output_dir: Path | None = None
    """The folder that one of those states. The script may yet have changed it."""
    working_folder: Path | None = None
    """Where it runs. For a Slurm job with a partly known `output_dir`, the known part."""
    new_folders: tuple[Path, ...] = ()
    """The folders near it that have been made, or saved to, since its start."""
    logs: tuple[Path, ...] = ()
    """The files that its console goes to."""
    no_console_reason: NoConsoleReason | None = None
    recorder: Recorder = Recorder.UNASKED
    is_buffered: bool = False
    """Python holds its printed lines back until there are 8 KiB of them."""
    is_suspended: bool = False
    """It has been suspended, as by Ctrl+Z."""
    is_a_trainers: bool = True
    """False if only its libraries say so, which a script for inference has too."""
    is_wanted: bool = True
    """Whether it is shown even if it belongs to no run that was found."""
    is_near: bool = False
    """It was submitted from above a PATH, and does not say where it will write."""
    is_troubled: bool = False
    """Slurm says that it has lately failed or can never start, so it is shown whatever it runs."""
    trainings_done: int = 0
    """The number of trainings that it has finished before this one."""
    has_moved_on: bool = False
    """It has begun a later training. `ended_at` is then the end of this one."""
    ended_at: float | None = None
    is_end_seen: bool = True
    """False for a remembered job that outlived its watcher. `ended_at` is the last sight of it."""
    is_proven: bool = True
    """False if only a match, and no proof, links it to its run's folder."""
    slurm_id: str | None = None
    """The id of the Slurm job in which it runs."""

    @property
    def id(self) -> RunId:
        """The id of the job, and of its run for as long as that has no folder."""
        if self.slurm:
            first = self.slurm.run_id
        else:
            assert self.process
            first = RunId.of_process(self.process.pid)
        if not self.trainings_done:
            return first
        return first._replace(path=first.path / str(self.trainings_done + 1))

    @property
    def name(self) -> str:
        """The script and its pid, or Slurm's title, numbered from its second training on."""
        number = f" #{self.trainings_done + 1}" if self.trainings_done else ""
        if self.process:
            return f"{self.script} (pid {self.process.pid}){number}"
        assert self.slurm
        return self.slurm.title + number

    @property
    def text(self) -> str:
        return self.name if self.is_proven else f"probably {self.name}"

    @property
    def logging_steps(self) -> int | None:
        steps = self.arguments.get("logging_steps")
        return steps if isinstance(steps, int) else None
