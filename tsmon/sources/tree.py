"""The sources below the PATHs, and what each last gave. It does no I/O; one thread owns it."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from tsmon.model.reading import Place
from tsmon.model.run import Problem
from tsmon.recorder import recent
from tsmon.sources.folder import FolderSource
from tsmon.sources.jobs.host import HostSource
from tsmon.sources.jobs.job import JobSource
from tsmon.sources.logs import LogSource, TrainingSource
from tsmon.sources.paths import GlobSource, PathSource, StateSource
from tsmon.sources.recent import RecentSource
from tsmon.sources.search import Search
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.store import absolute


class Tree:
    """Holds each source once, however many ways lead to it."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        logs: Iterable[str],
        context: Context,
        *,
        finds_jobs: bool = False,
        slurm: Source | None = None,
    ) -> None:
        given: list[Source] = []
        given += [PathSource(Place(path, path), context) for path in map(absolute, paths)]
        given += [GlobSource(Place(path, path), context) for path in map(absolute, logs)]
        with contextlib.suppress(OSError):  # A user with no home folder has no recent runs.
            given.append(RecentSource(Path(recent.shelf_path(recent.RECORDINGS)), context))
        if finds_jobs:
            given += filter(None, (HostSource(context), slurm))
        self.sources = {source.key: source for source in given}
        self.roots = list(self.sources.values())
        self.polls: dict[Source, Poll] = {}
        """The last poll of each source that has been polled."""
        self._search = Search()

    def __contains__(self, source: Source) -> bool:
        return self.sources.get(source.key) is source

    def folder(self, path: Path) -> Source | None:
        return self.sources.get((FolderSource, path))

    def at(self, paths: Iterable[Path]) -> list[Source]:
        """Return the sources that read these folders and files."""
        kinds = FolderSource, LogSource, TrainingSource, StateSource, JobSource
        keys = ((kind, path) for path in paths for kind in kinds)
        return [self.sources[key] for key in keys if key in self.sources]

    def children_of(self, source: Source) -> tuple[Source, ...]:
        return self.polls[source].children if source in self.polls else ()

    def accept(self, source: Source, poll: Poll) -> list[Source]:
        """Note what a poll gave, and return the sources that are new."""
        late = source.late or source in self.polls
        before = self.children_of(source)
        self.polls[source] = poll
        self._search.note_polled(source)
        parents = [] if before == poll.children else [source]
        if not set(before) <= set(poll.children):
            self._prune()
            # A folder that was reached by two ways may now be reached by the other.
            parents = list(self.polls)
        for parent in parents:
            unknown = [child for child in self.children_of(parent) if child.key not in self.sources]
            self._search.offer(parent, self.polls[parent], unknown, is_late=late)
        added = []
        for new in self._search.admitted(self.sources.keys()):
            self.sources[new.key] = new
            added.append(new)
        return added

    def gave_up(self) -> list[Problem]:
        """Return a problem for each PATH whose search has stopped at the limit."""
        return self._search.problems()

    def _prune(self) -> None:
        """Forget the sources that no root leads to any more."""
        reached = list(self.roots)
        for source in reached:
            reached += [child for child in self.children_of(source) if child in self]
        self.sources = {source.key: source for source in reached}
        self.polls = {source: self.polls[source] for source in reached if source in self.polls}
        self._search.keep_only(reached[len(self.roots) :], reached)
