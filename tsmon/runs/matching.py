"""Finds the runs of a log that lies outside them, by the output path or the losses it shows."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsmon.model.history import Floats, History
from tsmon.model.recording import Recording
from tsmon.runs.agreement import agree, aligned, alike

# After a rollback the end of the old attempt no longer fits its run, but its start still does.
_OPENING_ENTRIES = 5
# How far a schedule can move between the entries on both sides of a resume.
_RATE_TOLERANCE = 0.2


class Marks(NamedTuple):
    """What a run can be recognised by."""

    history: History
    max_steps: int | None = None
    saved_steps: Collection[int] = ()


class Matcher:
    def __init__(self, runs: Mapping[Path, Marks]) -> None:
        self._runs = runs

    def share_out(self, log: Sequence[Recording]) -> dict[Path | None, list[Recording]]:
        """Each run's recordings, and under None those of no known run.

        A loop over a sweep writes many runs to one log.
        """
        outputs = {os.path.normpath(path) for one in log for path in one.output_dirs}
        # Several paths in a log of several starts do not say which start had which.
        named = self._named(outputs) if len(log) == 1 or len(outputs) == 1 else []
        sole = named[0] if len(named) == len(outputs) == 1 else None
        shares: dict[Path | None, list[Recording]] = {}
        finished: set[Path | None] = set()
        previous: Path | None = None
        for recording in log:
            # With one seed, the next run of a sweep begins with the losses of the last.
            free = [
                path
                for path in named or self._candidates(recording)
                if path not in finished or self._goes_on(recording, path)
            ]
            owner = self._by_losses(recording, free)
            owner = owner or self._as_before(recording, previous, finished)
            owner = owner or (sole if sole in free else self._resumed(recording, free))
            shares.setdefault(owner, []).append(recording)
            previous = owner
            if recording.history.summaries.any():
                finished.add(owner)
        return shares

    def _named(self, outputs: Collection[str]) -> list[Path]:
        endings = tuple(os.sep + path.lstrip("./") for path in outputs)
        return [path for path in self._runs if str(path).endswith(endings)] if endings else []

    def _candidates(self, recording: Recording) -> list[Path]:
        history, paths = recording.history, list(self._runs)
        if not history.size:
            return []
        if history.ends_in_a_guess or not _trains_from_the_start(history):
            return paths
        begins_alike = alike(self._first_losses, history["loss"].values[:1])
        return [paths[index] for index in np.flatnonzero(begins_alike)]

    @cached_property
    def _first_losses(self) -> Floats:
        histories = (marks.history for marks in self._runs.values())
        return np.array([h["loss"].values[0] if "loss" in h else np.inf for h in histories])

    def _by_losses(self, recording: Recording, paths: list[Path]) -> Path | None:
        history, tries = recording.history, [recording]
        if history.size > _OPENING_ENTRIES:
            opening = history.before(int(history.steps[_OPENING_ENTRIES]))
            tries.append(replace(recording, history=opening))
        for tried in tries:
            for path in paths:
                if fits([tried], self._runs[path].history):
                    return path
        return None

    def _as_before(
        self, recording: Recording, previous: Path | None, finished: Collection[Path | None]
    ) -> Path | None:
        """The run of the start before it, if this one resumes that or shows nothing yet."""
        if previous is None:
            return None
        may_be_a_retry = recording.first_trained_step is None and previous not in finished
        return previous if may_be_a_retry or self._goes_on(recording, previous) else None

    def _goes_on(self, recording: Recording, path: Path) -> bool:
        history, start = self._runs[path].history, recording.first_trained_step
        return "loss" in history and start is not None and start > history["loss"].steps[0]

    def _resumed(self, recording: Recording, paths: list[Path]) -> Path | None:
        found = [path for path in paths if _could_resume(recording, self._runs[path])]
        if len(found) > 1:  # The runs of a sweep mostly differ in their learning rate.
            history = recording.history
            found = [path for path in found if _rates_meet(self._runs[path].history, history)]
        return found[0] if len(found) == 1 else None


def fits(recordings: Iterable[Recording], reference: History) -> bool | None:
    """Whether any of them agrees with a history. None if none shares a point with it."""
    verdicts = {agree(reference, aligned(one, reference).history) for one in recordings} - {None}
    return any(verdicts) if verdicts else None


def _could_resume(recording: Recording, run: Marks) -> bool:
    """A resume shares no loss with its run yet, but has its length and starts at a checkpoint."""
    start = recording.first_trained_step
    if start is None or "loss" not in run.history:
        return False
    if recording.max_steps is None or recording.max_steps != run.max_steps:
        return False
    interval = int(np.diff(run.history["loss"].steps[-2:], prepend=0)[-1])
    return any(start - interval <= step < start for step in run.saved_steps)


def _rates_meet(before: History, after: History) -> bool:
    if "learning_rate" not in before or "learning_rate" not in after:
        return False
    old, new = before["learning_rate"], after["learning_rate"]
    last = max(0, int(np.searchsorted(old.steps, new.steps[0])) - 1)
    return bool(np.isclose(new.values[0], old.values[last], rtol=_RATE_TOLERANCE, atol=0))


def _trains_from_the_start(history: History) -> bool:
    """As far as its entries can tell: the first is no further from 0 than from the second."""
    if "loss" not in history or len(history["loss"]) < 2:
        return False
    first, second = history["loss"].steps[:2].tolist()
    return bool(first <= second - first)
