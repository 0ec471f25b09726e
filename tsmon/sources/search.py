"""In which order the folders below a PATH are searched, and where the search stops.

A folder's chance of holding runs is shared among its children. The likeliest go first, so the
thousands of folders of a dataset wait until a few beside them have been searched to the bottom.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.model.run import Problem
from tsmon.sources.source import Poll, Source

# So many parts of the limit are admitted at a time: more than there are levels of folders, since
# each level of a likely folder waits for one part to be polled.
_PARTS = 40
# What appears while tsmon is watching is a new run more often than not, so it may pass the limit.
_LATE_ALLOWANCE = 2


class _Waiting(NamedTuple):
    crowd: int
    """The product of the numbers of children on the way to it. The lowest is likeliest."""
    turn: int
    source: Source
    parent: Source


class Search:
    """The queue of the sources that have been found and are not polled yet."""

    def __init__(self) -> None:
        self._queue: list[_Waiting] = []
        self._turns = count()
        self._crowds: dict[Source, int] = {}
        """The `crowd` of each source that was ever offered."""
        self._unpolled: set[Source] = set()
        self._counts: Counter[Path] = Counter()
        self._refused: dict[Path, _Waiting] = {}
        """For each PATH, the first source that there was no room for."""

    def note_polled(self, source: Source) -> None:
        self._unpolled.discard(source)

    def offer(self, parent: Source, poll: Poll, new: Sequence[Source], *, is_late: bool) -> None:
        """Queue the new children of a source. `is_late` if they appeared while tsmon watched."""
        # What lies in a run is as wanted as the run.
        crowd = self._crowds.get(parent, 1) * (1 if poll.recordings else len(poll.children))
        for source in new:
            if source not in self._crowds:
                source.late, self._crowds[source] = is_late, crowd
                heapq.heappush(self._queue, _Waiting(crowd, next(self._turns), source, parent))

    def admitted(self, known: Container[tuple[type[Source], Path]]) -> Iterator[Source]:
        """Yield the next sources to poll. The caller adds each to what is `known`."""
        while self._queue and len(self._unpolled) <= limits.FOLDERS // _PARTS:
            waiting = heapq.heappop(self._queue)
            source, root = waiting.source, waiting.source.place.root
            if source.key in known:
                del self._crowds[source]  # It is offered again if the other way to it goes.
            elif self._counts[root] >= limits.FOLDERS * (_LATE_ALLOWANCE if source.late else 1):
                self._refused.setdefault(root, waiting)
            else:
                self._counts[root] += 1
                self._unpolled.add(source)
                yield source

    def keep_only(self, below_roots: Collection[Source], all_known: Collection[Source]) -> None:
        """Forget all sources but these. One that is still somebody's child is offered again."""
        self._crowds = {source: self._crowds.get(source, 1) for source in all_known}
        self._unpolled &= self._crowds.keys()
        self._counts = Counter(source.place.root for source in below_roots)
        self._queue, self._refused = [], {}

    def problems(self) -> list[Problem]:
        """Return a problem for each PATH whose search has stopped at the limit."""
        return [
            Problem(
                root,
                f"the search stopped at the limit of {limits.FOLDERS} folders and logs, in "
                f"{Path(*waiting.parent.place.parts)}; name a folder further down",
                partial=True,
            )
            for root, waiting in self._refused.items()
        ]
