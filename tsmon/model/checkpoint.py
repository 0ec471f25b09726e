"""One saved folder of a run."""

from enum import Enum
from pathlib import Path
from typing import NamedTuple


class Lineage(Enum):
    """How a checkpoint relates to the history on screen."""

    OWN = "own"
    ABANDONED = "abandoned by a resume"
    BEFORE_REQUEUE = "from before the requeue"
    """Its job began again from step 0 when Slurm started it anew."""
    FOREIGN = "of another run"


class Flaw(NamedTuple):
    """A file of a checkpoint that is there, but cannot be loaded or holds nothing of use."""

    part: str
    """What the file should hold, such as `weights` or `optimizer`."""
    file: str
    cause: str
    is_hollow: bool = False
    """The file is whole, so the save itself went wrong and no further write will mend it."""

    @property
    def text(self) -> str:
        return f"{self.file}: {self.cause}"


class Checkpoint(NamedTuple):
    """A folder that the Trainer has saved, or a copy of one."""

    path: Path
    step: int
    written_at: float
    size: int = 0
    missing: tuple[str, ...] = ()
    """The parts that resuming needs and the folder lacks, such as `weights` or `state`."""
    layout: str = ""
    lineage: Lineage = Lineage.OWN
    numbered: bool = True
    """Whether it is named `checkpoint-N`, and so takes part in rotation and automatic resume."""
    saving: bool = False
    is_spared: bool = False
    """Rotation spares it, as the one that the Trainer holds to be its best."""
    is_kept: bool = False
    """It is a copy that `tsmon keep` has made."""
    flaws: tuple[Flaw, ...] = ()
    """The first flaw of each part that has one."""
