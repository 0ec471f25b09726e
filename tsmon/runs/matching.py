"""Finds the runs of a log that lies outside them, by the output path or the losses that it shows."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from tsmon.formats.log_parser import Attempt
from tsmon.model.history import Floats, History, Source
from tsmon.runs.agreement import agree, alike
from tsmon.runs.found import Feed
from tsmon.runs.merge import align


class Matcher:
    def __init__(self, references: Mapping[Path, History]) -> None:
        self._references = references

    def share_out(self, feed: Feed) -> dict[Path | None, Feed]:
        """Each run's attempts, and under None those of no known run. A loop over a sweep writes many to one log."""
        named = self._named(feed)
        shares: dict[Path | None, list[Attempt]] = {}
        done: set[Path | None] = set()
        previous: Path | None = None
        for attempt in feed.attempts:
            # With one seed, the next run of a sweep begins with the losses of the last.
            free = [
                path for path in named or self._candidates(attempt) if path not in done or self._resumes(attempt, path)
            ]
            owner = next((path for path in free if fits([attempt], self._references[path])), None)
            if owner is None and previous is not None:
                unknown = attempt.first_trained_step is None and previous not in done
                owner = previous if unknown or self._resumes(attempt, previous) else None
            if owner is None and len(named) == 1 == len(_outputs(feed)) and free:
                owner = named[0]
            shares.setdefault(previous := owner, []).append(attempt)
            done |= {owner} if attempt.history.summaries.any() else set()
        return {path: feed._replace(attempts=tuple(attempts)) for path, attempts in shares.items()}

    def _resumes(self, attempt: Attempt, path: Path) -> bool:
        reference, start = self._references[path], attempt.first_trained_step
        return "loss" in reference and start is not None and start > reference["loss"].steps[0]

    def _named(self, feed: Feed) -> list[Path]:
        ends = tuple(os.sep + path.lstrip("./") for path in _outputs(feed))
        named = [path for path in self._references if str(path).endswith(ends)] if ends else []
        return named if len(feed.attempts) == 1 or len(ends) == 1 else []

    def _candidates(self, attempt: Attempt) -> list[Path]:
        paths = list(self._references)
        if attempt.source is Source.INFERRED or not _is_fresh(attempt):
            return paths if attempt.history.size else []
        return [paths[at] for at in np.flatnonzero(alike(self._first_losses, attempt.history["loss"].values[:1]))]

    @cached_property
    def _first_losses(self) -> Floats:
        histories = self._references.values()
        return np.array([history["loss"].values[0] if "loss" in history else np.inf for history in histories])


def fits(attempts: Iterable[Attempt], reference: History) -> bool | None:
    """Whether any of the attempts agrees with a history. None if none shares a point with it."""
    verdicts = {agree(reference, align(attempt, reference).history) for attempt in attempts}
    return True if True in verdicts else False if False in verdicts else None


def _outputs(feed: Feed) -> set[str]:
    return {os.path.normpath(path) for attempt in feed.attempts for path in attempt.output_dirs}


def _is_fresh(attempt: Attempt) -> bool:
    """Whether it trains from the first step, as far as its entries can tell."""
    if "loss" not in attempt.history:
        return False
    steps = attempt.history["loss"].steps
    return bool(steps[1] >= 2 * steps[0]) if len(steps) > 1 else False
