"""One start of training, with every recording of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from tsmon.model.evidence import Ending
from tsmon.model.recording import ALIKE_SECONDS, Kind, Recording


@dataclass(frozen=True)
class Attempt:
    recordings: tuple[Recording, ...]
    """The most precise first."""

    @cached_property
    def fullest(self) -> dict[Kind, Recording]:
        """Of each kind, the recording that shows most. The others are copies of it."""
        ranked = sorted(self.recordings, key=_fullness)
        best = {recording.kind: recording for recording in ranked}
        return {recording.kind: best[recording.kind] for recording in self.recordings}

    @property
    def last_step(self) -> int:
        return max(recording.last_step for recording in self.recordings)

    @property
    def first_trained_step(self) -> int | None:
        """None if it has not logged a training entry yet."""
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
        # A console has the launcher's word too, which the recorder in a rank never hears.
        for recording in sorted(self.recordings, key=lambda one: bool(one.ranks)):
            outlived = any(_outlives(other, recording) for other in self.recordings)
            if recording.ending and not outlived:
                return recording.ending
        return None

    def joined(self, other: Attempt) -> Attempt:
        return Attempt(tuple(sorted((*self.recordings, *other.recordings), key=_reading_order)))

    def until(self, step: int) -> Attempt:
        """What stays of it when another start takes over at a step."""
        return Attempt(tuple(recording.until(step) for recording in self.recordings))


def _fullness(recording: Recording) -> tuple[int, bool, int, float]:
    # Of equal copies the earliest has the time of the training.
    has_ending = recording.ending is not None
    return recording.last_step, has_ending, recording.history.size, -recording.written_at


def _reading_order(recording: Recording) -> tuple[int, int]:
    # A copy that has lost its head comes after one that has it.
    return recording.kind.precision, recording.first_trained_step or 0


def _outlives(other: Recording, ended: Recording) -> bool:
    # A bar can lag by some steps and a copy can be made late, so neither sign is enough alone.
    return other.last_step > ended.last_step and other.written_at > ended.written_at + ALIKE_SECONDS
