"""A run's attempts in brief, and the restarts between them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tsmon.model.evidence import Evidence
from tsmon.model.report import ENDED, Report, State


class AttemptSummary(NamedTuple):
    """From which step an attempt trained, to which, and how it ended."""

    first_step: int | None
    """The step that it trained on from. None until it shows any."""
    last_step: int | None
    ending: State | None
    """None while it may still be going on."""
    cause: str = ""
    """The cause of its crash, if it crashed."""
    began_at: float | None = None


class Restart(NamedTuple):
    """An attempt, with the one that it followed."""

    before: AttemptSummary
    after: AttemptSummary

    @property
    def steps_lost(self) -> int | None:
        """The number of steps that were trained, and had to be trained again."""
        if self.before.last_step is None or self.after.first_step is None:
            return None
        return max(0, self.before.last_step - self.after.first_step)

    @property
    def is_resume(self) -> bool:
        return bool(self.after.first_step)


@dataclass(frozen=True)
class AttemptSummaries(Evidence):
    """A run's attempts as far as logs record them, the oldest first.

    Read them with `attempts_of`, since the last one's ending depends on the run's state.
    """

    all: tuple[AttemptSummary, ...]


def attempts_of(report: Report) -> list[AttemptSummary]:
    """Return a run's attempts. The last ends as the run's state says, so the two cannot differ."""
    found = report.run.find(AttemptSummaries)
    if found is None or not found.all:
        return []
    *earlier, last = found.all
    state = report.status.state
    return [*earlier, last._replace(ending=state if state in ENDED else None)]


def restarts_of(report: Report) -> list[Restart]:
    return [Restart(before, after) for before, after in pairwise(attempts_of(report))]
