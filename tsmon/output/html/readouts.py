"""The entries that the report's script shows under the pointer. Each series is stored once."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from tsmon.figures.thinning import extremes
from tsmon.model.history import Floats, Ints, Series
from tsmon.text.numbers import exact

# A stretch of a thinned series keeps its lowest and its highest entry, and at times a NaN.
_KEPT_OF_A_STRETCH = 2
_SAMPLES_FOR_A_SIZE = 16


class LoggedValues(NamedTuple):
    """One series's steps and values."""

    steps: Ints
    values: Floats

    def thinned(self, most: int) -> "LoggedValues":
        """Return about `most` of the entries, with every spike, or all if there are no more."""
        count = len(self.values)
        if count <= most:
            return self
        stretches = np.arange(count) * (most // _KEPT_OF_A_STRETCH) // count
        kept = extremes(stretches, self.values)
        return LoggedValues(self.steps[kept], self.values[kept])

    def encoded(self) -> dict[str, object]:
        """Return the entries for JSON, with the steps as runs of equal gaps: [gap, count]."""
        gaps = groupby(np.diff(self.steps, prepend=0).tolist())
        return {
            "gaps": [(gap, len(list(run))) for gap, run in gaps],
            "values": " ".join(map(exact, self.values.tolist())),
        }

    def likely_bytes(self, most: int) -> float:
        """Return about how much room at most so many of the values take as text."""
        sample = self.values[:: len(self.values) // _SAMPLES_FOR_A_SIZE + 1].tolist()
        each = sum(len(exact(value)) + 1 for value in sample) / len(sample)
        return each * min(most, len(self.values))


class Readouts:
    """Collects the series of all the charts of a report."""

    def __init__(self) -> None:
        self.stored: list[LoggedValues] = []
        self._indexes: dict[Series, int] = {}

    def index_of(self, series: Series) -> int:
        """Return where a series is stored, storing it the first time."""
        if series not in self._indexes:
            self._indexes[series] = self.add(LoggedValues(series.steps, series.values))
        return self._indexes[series]

    def add(self, logged: LoggedValues) -> int:
        """Store some values, and return their index."""
        self.stored.append(logged)
        return len(self.stored) - 1

    def likely_bytes(self, most: int) -> float:
        """Return about how much room all series take, with at most so many entries of each."""
        return sum(logged.likely_bytes(most) for logged in self.stored)

    def encoded(self, most: int) -> list[dict[str, object]]:
        """Return all series for JSON, each thinned to about `most` entries."""
        return [logged.thinned(most).encoded() for logged in self.stored]
