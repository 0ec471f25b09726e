"""Finds the runs of a log that lies outside them, by the output path or the losses that it shows."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsmon.formats.log_parser import Attempt
from tsmon.model.history import Floats, History, Source
from tsmon.runs.agreement import agree, alike
from tsmon.runs.found import Feed
from tsmon.runs.merge import align

# After a rollback the end of the old attempt no longer fits its run, but its start still does.
_OPENING = 5


class Known(NamedTuple):
    """What a run can be recognised by."""

    history: History
    max_steps: int | None
    saved_steps: Collection[int]


class Matcher:
    def __init__(self, runs: Mapping[Path, Known]) -> None:
        self._runs = runs

    def share_out(self, feed: Feed) -> dict[Path | None, Feed]:
        """Each run's attempts, and under None those of no known run. A loop over a sweep writes many to one log."""
        named = self._named(feed)
        shares: dict[Path | None, list[Attempt]] = {}
        done: set[Path | None] = set()
        previous: Path | None = None
        for attempt in feed.attempts:
            # With one seed, the next run of a sweep begins with the losses of the last.
            free = [
                path
                for path in named or self._candidates(attempt)
                if path not in done or self._goes_on(attempt, path)
            ]
            owner = self._by_losses(attempt, free)
            if owner is None and previous is not None:
                unknown = attempt.first_trained_step is None and previous not in done
                owner = previous if unknown or self._goes_on(attempt, previous) else None
            if owner is None:
                owner = (
                    free[0]
                    if len(named) == 1 == len(_outputs(feed)) and free
                    else self._resumed(attempt, free)
                )
            shares.setdefault(previous := owner, []).append(attempt)
            done |= {owner} if attempt.history.summaries.any() else set()
        return {path: feed._replace(attempts=tuple(attempts)) for path, attempts in shares.items()}

    def _by_losses(self, attempt: Attempt, paths: list[Path]) -> Path | None:
        history = attempt.history
        openings = [history.before(int(history.steps[_OPENING]))] if history.size > _OPENING else []
        for tried in (attempt, *(replace(attempt, history=opening) for opening in openings)):
            for path in paths:
                if fits([tried], self._runs[path].history):
                    return path
        return None

    def _goes_on(self, attempt: Attempt, path: Path) -> bool:
        history, start = self._runs[path].history, attempt.first_trained_step
        return "loss" in history and start is not None and start > history["loss"].steps[0]

    def _resumed(self, attempt: Attempt, paths: list[Path]) -> Path | None:
        """A resume shares no loss with its run until it saves. But it has its length, and starts at a checkpoint."""
        start = attempt.first_trained_step
        if start is None or attempt.max_steps is None:
            return None
        found = []
        for path in paths:
            history, max_steps, saved_steps = self._runs[path]
            if max_steps == attempt.max_steps and "loss" in history:
                interval = int(np.diff(history["loss"].steps[-2:], prepend=0)[-1])
                found += (
                    [path] if any(start - interval <= step < start for step in saved_steps) else []
                )
        if len(found) > 1:  # The runs of a sweep mostly differ in their learning rate.
            found = [
                path for path in found if _rates_meet(self._runs[path].history, attempt.history)
            ]
        return found[0] if len(found) == 1 else None

    def _named(self, feed: Feed) -> list[Path]:
        ends = tuple(os.sep + path.lstrip("./") for path in _outputs(feed))
        named = [path for path in self._runs if str(path).endswith(ends)] if ends else []
        return named if len(feed.attempts) == 1 or len(ends) == 1 else []

    def _candidates(self, attempt: Attempt) -> list[Path]:
        paths = list(self._runs)
        if attempt.source is Source.INFERRED or not _is_fresh(attempt):
            return paths if attempt.history.size else []
        return [
            paths[at]
            for at in np.flatnonzero(alike(self._first_losses, attempt.history["loss"].values[:1]))
        ]

    @cached_property
    def _first_losses(self) -> Floats:
        histories = (known.history for known in self._runs.values())
        return np.array(
            [history["loss"].values[0] if "loss" in history else np.inf for history in histories]
        )


def fits(attempts: Iterable[Attempt], reference: History) -> bool | None:
    """Whether any of the attempts agrees with a history. None if none shares a point with it."""
    verdicts = {agree(reference, align(attempt, reference).history) for attempt in attempts}
    return True if True in verdicts else False if False in verdicts else None


def _rates_meet(before: History, after: History) -> bool:
    if "learning_rate" not in before or "learning_rate" not in after:
        return False
    old, new = before["learning_rate"], after["learning_rate"]
    last = max(0, int(np.searchsorted(old.steps, new.steps[0])) - 1)
    return bool(np.isclose(new.values[0], old.values[last], rtol=0.2, atol=0))


def _outputs(feed: Feed) -> set[str]:
    return {os.path.normpath(path) for attempt in feed.attempts for path in attempt.output_dirs}


def _is_fresh(attempt: Attempt) -> bool:
    """Whether it trains from the first step, as far as its entries can tell."""
    if "loss" not in attempt.history:
        return False
    steps = attempt.history["loss"].steps
    return bool(steps[1] >= 2 * steps[0]) if len(steps) > 1 else False
