"""An attempt: one call of `train()`, with every recording of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from tsmon.model.evidence import Ending
from tsmon.model.recording import ALIKE_SECONDS, Kind, Recording


@dataclass(frozen=True)
class Attempt:
    recordings: tuple[Recording, ...]
    """Its recordings, the most precise first."""

    @cached_property
    def fullest(self) -> dict[Kind, Recording]:
        """For each kind of log, the recording that shows most. The others are copies of it."""
        ranked = sorted(self.recordings, key=_fullness)
        best = {recording.kind: recording for recording in ranked}
        return {recording.kind: best[recording.kind] for recording in self.recordings}

    @property
    def last_step(self) -> int:
        return max(recording.last_step for recording in self.recordings)

    @property
    def first_trained_step(self) -> int | None:
        """The step of its first training entry, or None if it has logged none yet."""
        steps = (recording.first_trained_step for recording in self.recordings)
        return min((step for step in steps if step is not None), default=None)

    @property
    def began_at(self) -> float | None:
        times = (recording.began_at for recording in self.recordings)
        return next((time for time in times if time is not None), None)

    @property
    def job_started_at(self) -> float | None:
        """The start of the job that printed it, if tsmon knows that job."""
        times = (recording.job_started_at for recording in self.recordings)
        return next((time for time in times if time is not None), None)

    @property
    def written_at(self) -> float:
        return max(recording.written_at for recording in self.fullest.values())

    @property
    def ending(self) -> Ending | None:
        """The ending that any recording shows, unless another has seen training go on after it."""
        # A console has the launcher's messages too, which the recorder in a rank never sees.
        for recording in sorted(self.recordings, key=lambda log: bool(log.ranks)):
            outlived = any(_outlives(log_beside, recording) for log_beside in self.recordings)
            if recording.ending and not outlived:
                return recording.ending
        return None

    def joined(self, same: Attempt) -> Attempt:
        """Return the attempt with the recordings of `same`, which shows it in other logs."""
        return Attempt(tuple(sorted((*self.recordings, *same.recordings), key=_reading_order)))

    def until(self, step: int) -> Attempt:
        """Return what stays of the attempt when a later one takes over at a step."""
        return Attempt(tuple(recording.until(step) for recording in self.recordings))


def _fullness(recording: Recording) -> tuple[int, bool, int, float]:
    # Of equal copies the earliest has the time of the training.
    has_ending = recording.ending is not None
    return recording.last_step, has_ending, recording.history.size, -recording.written_at


def _reading_order(recording: Recording) -> tuple[int, int]:
    # A copy that has lost its head comes after one that has it.
    return recording.kind.precision, recording.first_trained_step or 0


def _outlives(log: Recording, ended: Recording) -> bool:
    """Return whether a log shows training after another one's ending."""
    # A bar can lag by some steps and a copy can be made late, so neither sign is enough alone.
    return log.last_step > ended.last_step and log.written_at > ended.written_at + ALIKE_SECONDS
