"""A run's life: each start of its training, and how that ended."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tsmon.model.evidence import Evidence
from tsmon.model.report import ENDED, Report, State


class AttemptSummary(NamedTuple):
    first_step: int | None
    """The step that it trained on from. None until it shows any."""
    last_step: int | None
    ending: State | None
    """None while it may still be going on."""
    cause: str = ""
    """That of a crash."""
    began_at: float | None = None


class Restart(NamedTuple):
    """One start, with the one that it followed."""

    before: AttemptSummary
    after: AttemptSummary

    @property
    def steps_lost(self) -> int | None:
        """Those that were trained, and had to be trained again."""
        if self.before.last_step is None or self.after.first_step is None:
            return None
        return max(0, self.before.last_step - self.after.first_step)

    @property
    def is_resume(self) -> bool:
        return bool(self.after.first_step)


@dataclass(frozen=True)
class AttemptSummaries(Evidence):
    """As far as logs record them, the oldest first. The last one's ending is for the judge."""

    all: tuple[AttemptSummary, ...]


def attempts_of(report: Report) -> list[AttemptSummary]:
    """The last one ends as the run's state says, so that the two cannot disagree."""
    found = report.run.find(AttemptSummaries)
    if found is None or not found.all:
        return []
    *earlier, last = found.all
    state = report.status.state
    return [*earlier, last._replace(ending=state if state in ENDED else None)]


def restarts_of(report: Report) -> list[Restart]:
    return [Restart(before, after) for before, after in pairwise(attempts_of(report))]
