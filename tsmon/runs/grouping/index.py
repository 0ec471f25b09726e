"""Finds the few runs that a log could belong to. Comparing it with every run would be slow."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsmon.model.history import Floats, History, Ints
from tsmon.model.recording import Recording
from tsmon.runs.compare import alike, alike_range, identifying_metrics, last_spacing
from tsmon.runs.grouping.fingerprint import Fingerprint

# So many losses in a row tell runs apart, also if they share a seed.
_OPENING = 12
# With so few logs or runs, trying every pair costs less than sorting all losses.
_FEW = 8
# How far a schedule can move between the entries on both sides of a resume.
_RATE_TOLERANCE = 0.2


class _Losses(NamedTuple):
    """The losses of all runs, end to end."""

    values: Floats
    owners: Ints
    order: Ints
    ranked: Floats
    """The values in that order, which is a rising one."""


class _Saves(NamedTuple):
    """The checkpoints of all runs."""

    owners: Ints
    steps: Floats
    intervals: Floats
    """The steps between two of the run's entries."""
    totals: Floats
    rates: Floats


class RunIndex:
    def __init__(self, runs: Sequence[Fingerprint], logs: int) -> None:
        """`logs` is the number of logs that will be looked up."""
        self._runs = runs
        self._are_few = min(len(runs), logs) <= _FEW

    def named(self, outputs: Collection[str]) -> list[Fingerprint]:
        """Return the runs whose path ends like one of these output paths."""
        endings = [os.sep + path.lstrip("./") for path in outputs]
        namesakes = ((run, end) for end in endings for run in self._by_name.get(Path(end).name, ()))
        found = {run.path: run for run, end in namesakes if str(run.path).endswith(end)}
        return list(found.values())

    def candidates(self, log: Recording) -> Iterator[list[Fingerprint]]:
        """Yield lists of the runs that may have a log's losses, the quick to find first."""
        yield self._beginning_alike(log.history)
        if log.history.has_guessed_steps or not log.trains_from_step_0:
            yield self._passing_through(log.history)

    def _beginning_alike(self, history: History) -> list[Fingerprint]:
        """Return the runs whose first losses are those of a history."""
        opening = _opening(history)
        is_alike = (
            alike(self._openings, opening) | np.isposinf(self._openings) | np.isposinf(opening)
        )
        has_begun = ~np.isposinf(self._openings[:, 0] + opening[0])
        return self._at(np.flatnonzero(is_alike.all(1) & has_begun))

    def _passing_through(self, history: History) -> list[Fingerprint]:
        """Return the runs that have a history's first losses at any step."""
        opening = _series(history)[:_OPENING]
        if self._are_few or not len(opening):
            return list(self._runs) if history.size else []
        losses = self._losses
        low, high = alike_range(opening[0])
        first, after = (
            np.searchsorted(losses.ranked, low),
            np.searchsorted(losses.ranked, high, "right"),
        )
        places = losses.order[first:after]
        for offset, value in enumerate(opening[1:], 1):
            following = np.minimum(places + offset, len(losses.values) - 1)
            has_ended = losses.owners[following] != losses.owners[places]
            places = places[has_ended | alike(losses.values[following], np.array([value]))]
        return self._at(losses.owners[places])

    def resumed_by(self, log: Recording) -> list[Fingerprint]:
        """Return the runs that a log may resume: they have its total, and saved where it begins."""
        start, saves = log.first_trained_step, self._saves
        if start is None or log.max_steps is None:
            return []
        fits = (saves.totals == log.max_steps) & (saves.steps < start)
        fits &= saves.steps >= start - saves.intervals
        if (
            len(self._at(saves.owners[fits])) > 1
        ):  # The runs of a sweep mostly differ in their rate.
            rates = log.history.get("learning_rate")
            rate = rates.values[0] if rates else np.nan
            fits &= np.isclose(rate, saves.rates, rtol=_RATE_TOLERANCE, atol=0)
        return self._at(saves.owners[fits])

    def _at(self, indexes: Ints) -> list[Fingerprint]:
        return [self._runs[index] for index in sorted(set(indexes.tolist()))]

    @cached_property
    def _by_name(self) -> dict[str, list[Fingerprint]]:
        found: dict[str, list[Fingerprint]] = {}
        for run in self._runs:
            found.setdefault(run.path.name, []).append(run)
        return found

    @cached_property
    def _openings(self) -> Floats:
        return np.array([_opening(run.history) for run in self._runs]).reshape(-1, _OPENING)

    @cached_property
    def _losses(self) -> _Losses:
        """Return the losses of all runs in one array, with their runs and a sorted copy."""
        series = [_series(run.history) for run in self._runs]
        values = np.concatenate([*series, [np.inf]])
        owners = np.repeat(np.arange(len(series) + 1), [*map(len, series), 1])
        order = np.argsort(values[:-1])
        return _Losses(values, owners, order, values[order])

    @cached_property
    def _saves(self) -> _Saves:
        """Return a table of all runs' saves, with what a log that resumes each would show."""
        rows = [
            (
                index,
                step,
                last_spacing(run.history["loss"].steps),
                run.reference.max_steps or 0,
                _rate_at(run, step),
            )
            for index, run in enumerate(self._runs)
            for step in (run.saved_steps if "loss" in run.history else ())
        ]
        owners, *columns = np.array(rows, np.float64).reshape(-1, len(_Saves._fields)).T
        return _Saves(owners.astype(np.int64), *columns)


def _series(history: History) -> Floats:
    """Return the values of the best metric to recognise a history by."""
    name = next(identifying_metrics(history), None)
    return history[name].values if name else np.zeros(0)


def _opening(history: History) -> Floats:
    """Return a history's first losses, filled up with infinity."""
    values = _series(history)[:_OPENING]
    return np.append(values, np.full(_OPENING - len(values), np.inf))


def _rate_at(run: Fingerprint, step: int) -> float:
    """Return a run's learning rate at a step, or NaN if it logs none."""
    rates = run.history.get("learning_rate")
    if not rates:
        return np.nan
    return float(rates.values[max(0, int(rates.steps.searchsorted(step, "right")) - 1)])
