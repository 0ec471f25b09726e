"""When each source is polled next."""

import heapq
import math
from collections.abc import Iterator
from itertools import count

from tsmon.sources.source import Source


class Schedule:
    """A queue of sources by the time of their next poll. Each is in it once."""

    def __init__(self) -> None:
        self._due: dict[Source, float] = {}
        # An entry that was brought forward stays in the heap, and is skipped when its time comes.
        self._heap: list[tuple[float, int, Source]] = []
        self._order = count()

    @property
    def next_at(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def add(self, source: Source, at: float) -> None:
        """Schedule a poll of a source, unless an earlier one is scheduled already."""
        if at < self._due.get(source, math.inf):
            self._due[source] = at
            heapq.heappush(self._heap, (at, next(self._order), source))

    def take_due(self, now: float) -> Iterator[Source]:
        """Yield the sources that are due, and remove them."""
        while self.next_at <= now:
            at, _, source = heapq.heappop(self._heap)
            if self._due.get(source) == at:
                del self._due[source]
                yield source
