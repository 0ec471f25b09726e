"""What has come of one of the guard's actions."""

from pathlib import Path
from typing import Literal, NamedTuple

ActionName = Literal["keep", "stack", "save", "end"]


class ActionResult(NamedTuple):
    """What the guard did for a run, or why it could not."""

    action: ActionName
    message: str
    is_done: bool
    checkpoint: Path | None = None
    """The checkpoint that it has kept, or that the job has saved."""
