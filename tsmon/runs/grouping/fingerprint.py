"""What a run can be recognised by, and whether equal losses are enough to give it a log.

They are not always: every run with the same script and seed has them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tsmon.model.history import History
from tsmon.model.paths import parent_of
from tsmon.model.recording import ALIKE_SECONDS, CONSOLE, STATE, Recording
from tsmon.runs.compare import are_copies
from tsmon.runs.group import Group

TELLING_LOSSES = 3
"""The runs of a sweep can share fewer, since a warm-up begins at a rate of 0."""
# A later attempt may have been this much quicker, on other hardware.
_SPEED_UP = 2


@dataclass(eq=False)
class Fingerprint:
    """What a run is recognised by when a log is looking for its run."""

    path: Path
    reference: Recording
    """Its state, or else its latest log."""
    saved_steps: list[int] = field(default_factory=list)
    logs: list[Recording] = field(default_factory=list)
    """The last attempt in each log that it has so far."""

    @classmethod
    def of(cls, run: Group) -> "Fingerprint":
        """Return what a run's logs are recognised by: its own state, or else its last log."""
        logs = [log.recordings[-1] for log in run.logs if log.recordings]
        if run.own is None or run.saved.kind != STATE:
            return cls(run.place.path, logs[-1] if logs else run.saved, [], logs)
        steps = [checkpoint.step for checkpoint in run.own.checkpoints if checkpoint.numbered]
        return cls(run.place.path, run.saved, steps, logs)

    @property
    def history(self) -> History:
        return self.reference.history

    def admits(self, log: Recording) -> bool:
        """Return whether a log with this run's losses is its own, and no other's of its seed."""
        start, own_start = log.first_trained_step, self.reference.first_trained_step
        is_resume = start is not None and own_start is not None and start > own_start
        if is_resume or log.origin.superseded:
            return True
        if any(self._is_rival(log, known) for known in self.logs):
            return False
        return log.last_step >= self.reference.last_step or self._could_be_earlier(log)

    def _is_rival(self, log: Recording, known: Recording) -> bool:
        """Return whether a log ran side by side with one of the run's, and so is another run's."""
        if (
            known.kind != log.kind
            or known.origin.superseded
            or known.last_step < self.reference.last_step
        ):
            return False
        if self._lie_in_sibling_folders(log, known) and not has_telling_losses(log):
            return True
        began, known_began = log.started_about, known.started_about
        if (
            began is None
            or known_began is None
            or log.first_trained_step != known.first_trained_step
        ):
            return False
        overlap = min(log.written_at, known.written_at) - max(began, known_began)
        # A copy of a folder makes all times alike, those of an attempt that failed long before too.
        has_failed_before = log.ending is not None and log.last_step < self.reference.last_step
        return overlap > ALIKE_SECONDS and not has_failed_before and not are_copies(log, known)

    def _lie_in_sibling_folders(self, log: Recording, known: Recording) -> bool:
        """Return whether `known` lies in the run's folder, and `log` in a folder beside that."""
        if parent_of(known.origin.path) != self.path:
            return False
        return parent_of(parent_of(log.origin.path)) == parent_of(self.path)

    def _could_be_earlier(self, log: Recording) -> bool:
        """Return whether a log that stops short of the run can be an earlier attempt of it."""
        reference = self.reference
        lead = reference.written_at - log.written_at
        is_watched = log.origin.changed or reference.origin.changed
        tell_no_order = reference.origin.copied or (abs(lead) < ALIKE_SECONDS and not is_watched)
        if tell_no_order:
            return has_telling_losses(log) or log.ending is not None
        if len(log.clock) < 2:  # With no bar it may be buffered, and lag behind.
            return lead > 0 or (log.kind == CONSOLE and not log.clock and has_telling_losses(log))
        steps, seconds = log.clock.steps, log.clock.seconds
        pace = (seconds[-1] - seconds[0]) / max(1, steps[-1] - steps[0])
        return bool(
            lead + ALIKE_SECONDS >= (reference.last_step - log.last_step) * pace / _SPEED_UP
        )


def nearest_in_time(runs: Sequence[Fingerprint], log: Recording) -> list[Fingerprint]:
    """Sort runs by the time between their last write and when a log was at the same step."""
    reached_at = np.full(len(runs), log.written_at)
    if log.clock and not log.origin.superseded:
        last_steps, seconds = [run.reference.last_step for run in runs], log.clock.seconds
        reached_at -= seconds[-1] - np.interp(last_steps, log.clock.steps, seconds)
    seconds_apart = np.abs(reached_at - [run.reference.written_at for run in runs])
    return [runs[index] for index in np.argsort(seconds_apart, kind="stable").tolist()]


def has_telling_losses(log: Recording) -> bool:
    """Return whether a log has enough losses to tell it from the other runs of a sweep."""
    return int(log.history.training_entries.sum()) >= TELLING_LOSSES
