"""The sources below the PATHs, and what each last gave. It does no I/O; one thread owns it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tsmon import limits
from tsmon.model.reading import Place
from tsmon.model.run import Problem
from tsmon.sources.folder import FolderSource
from tsmon.sources.jobs.host import HostSource
from tsmon.sources.jobs.job import JobSource
from tsmon.sources.logs import LogSource
from tsmon.sources.paths import GlobSource, PathSource, StateSource
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.store import absolute


class Tree:
    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        logs: Iterable[str],
        context: Context,
        *,
        finds_jobs: bool = False,
    ) -> None:
        given: list[Source] = []
        given += [PathSource(Place(path, path), context) for path in map(absolute, paths)]
        given += [GlobSource(Place(path, path), context) for path in map(absolute, logs)]
        if finds_jobs:
            given.append(HostSource(context))
        self.sources = {source.key: source for source in given}
        self.roots = list(self.sources.values())
        self.polls: dict[Source, Poll] = {}
        """Has no entry for a source that has not been polled."""
        self._counts: Counter[Path] = Counter()

    def __contains__(self, source: Source) -> bool:
        return self.sources.get(source.key) is source

    def folder(self, path: Path) -> Source | None:
        return self.sources.get((FolderSource, path))

    def at(self, paths: Iterable[Path]) -> list[Source]:
        """The sources that read these folders and files."""
        kinds = FolderSource, LogSource, StateSource, JobSource
        keys = ((kind, path) for path in paths for kind in kinds)
        return [self.sources[key] for key in keys if key in self.sources]

    def children_of(self, source: Source) -> tuple[Source, ...]:
        return self.polls[source].children if source in self.polls else ()

    def accept(self, source: Source, poll: Poll) -> list[Source]:
        """Note what a poll gave, and return the sources that are new."""
        late = source.late or source in self.polls
        before = self.children_of(source)
        self.polls[source] = poll
        if before == poll.children:
            return []
        parents = [source]
        if not set(before) <= set(poll.children):
            self._prune()
            # A folder that was reached by two ways may now be reached by the other.
            parents = list(self.polls)
        added = [new for parent in parents for new in self._add(self.children_of(parent))]
        for new in added:
            new.late = late
        return added

    def gave_up(self) -> list[Problem]:
        message = (
            f"the search stopped at the limit of {limits.FOLDERS} folders and logs; "
            "name a folder further down"
        )
        full = (root for root, count in self._counts.items() if count >= limits.FOLDERS)
        return [Problem(root, message, partial=True) for root in full]

    def _add(self, sources: Iterable[Source]) -> Iterator[Source]:
        for source in sources:
            root = source.place.root
            if source.key not in self.sources and self._counts[root] < limits.FOLDERS:
                self._counts[root] += 1
                self.sources[source.key] = source
                yield source

    def _prune(self) -> None:
        """Forget the sources that no root leads to any more."""
        reached = list(self.roots)
        for source in reached:
            reached += [child for child in self.children_of(source) if child in self]
        self.sources = {source.key: source for source in reached}
        self.polls = {source: self.polls[source] for source in reached if source in self.polls}
        self._counts = Counter(source.place.root for source in reached[len(self.roots) :])
