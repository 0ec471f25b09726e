"""The recordings and pointers that jobs have left among the user's recent runs."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from tsmon import limits
from tsmon.formats.recorder_file import Address, address_in
from tsmon.model.reading import Place
from tsmon.model.recording import ALIKE_SECONDS, SKEW_SECONDS
from tsmon.model.run import Problem
from tsmon.recorder import names, recent
from tsmon.sources.folder import FolderSource
from tsmon.sources.logs import LogSource
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.birth import born_at
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Stamp, Store


def first_line_of(store: Store, path: Path) -> bytes:
    with store.open(path) as file:
        return file.readline(limits.RECORD_BYTES)


def is_same_folder(store: Store, folder: Path, known_at: float) -> bool:
    """Return whether the folder that was at a path at some time is still the one that is there."""
    return store.exists(folder) and (born_at(folder) or 0) <= known_at + ALIKE_SECONDS


def damage_in(store: Store, path: Path, error: OSError | FormatError) -> Problem:
    """Return the problem of a remembered file that cannot be used. It changes no exit status."""
    return Problem(path, f"{store.cause(path, error)}, so that recent run is not shown")


class RecentSource(Source):
    """The shelf of recordings. It leads to those of the runs below the PATHs, or of `--mine`."""

    first_wait = 0.1  # The PATHs give the first chart.

    def __init__(self, shelf: Path, context: Context) -> None:
        super().__init__(Place(shelf, shelf), context)
        self._listed: tuple[Stamp, list[Path]] | None = None
        """The version of the shelf, and the PATHs, for which the last poll is sure to hold."""
        self._addresses: dict[str, Address] = {}

    def _look(self, *, thorough: bool) -> Poll:
        """Return sources for the recordings in tsmon's state folder, and prune old ones."""
        roots, now = sorted(self.context.roots.copy()), time.time()
        try:
            stamp = self.context.store.stat(self.place.path)
            if (stamp, roots) == self._listed:
                return self._last
            files = recent.prune(str(self.place.path), now)
        except OSError:  # No job of this user can have written there either.
            return Poll(self.place)
        files = list(filter(_is_a_jobs, files))
        problems = self._read_addresses(files, now)
        # The shelf's time shows neither a second change in one tick, nor a first line that is late.
        unrest_seconds = ALIKE_SECONDS if len(self._addresses) == len(files) else SKEW_SECONDS
        self._listed = (stamp, roots) if abs(now - stamp.mtime) > unrest_seconds else None
        return Poll(self.place, children=self._sources_of(files, roots, now), problems=problems)

    def _read_addresses(self, files: list[recent.ShelvedFile], now: float) -> tuple[Problem, ...]:
        """Read the first line of each new file, and return the problems of the damaged ones."""
        store, known, problems = self.context.store, self._addresses, []
        self._addresses = {}
        for file in files:
            if not file.size and now - file.written_at < SKEW_SECONDS:  # Its job has just made it.
                continue
            try:
                address = known.get(file.path) or address_in(first_line_of(store, Path(file.path)))
                self._addresses[file.path] = address
            except FileNotFoundError:  # Another process has pruned it.
                continue
            except (OSError, FormatError) as error:
                problems.append(damage_in(store, Path(file.path), error))
        return tuple(problems)

    def _sources_of(
        self, files: list[recent.ShelvedFile], roots: list[Path], now: float
    ) -> tuple[Source, ...]:
        """Return a source for each file of a wanted run. Those of the last poll go on."""
        known = {str(child.place.path): child for child in self._last.children}
        homes: dict[str, Place] = {}
        sources = []
        for file in (file for file in files if file.path in self._addresses):
            address = self._addresses[file.path]
            is_recent = self.context.mine and now - file.written_at < recent.SHOWN_SECONDS
            # The newest file comes first, so a recent run brings its earlier attempts along.
            home = homes.get(address.real_folder) or _home_of(address, roots, is_recent=is_recent)
            if home:
                homes[address.real_folder] = home
                source = known.get(file.path)
                sources.append(source or ShelvedSource(file.path, address, home, self.context))
        return tuple(sources)


def _is_a_jobs(file: recent.ShelvedFile) -> bool:
    name = os.path.basename(file.path)
    return name.endswith(names.POINTER_ENDING) or fnmatch(name, names.FILE_PATTERN)


def _home_of(address: Address, roots: list[Path], *, is_recent: bool) -> Place | None:
    """Return the place of a run's folder, or None if it is neither below a PATH nor recent."""
    for root in roots:
        above = os.path.join(root, "")
        for folder in (address.folder, address.real_folder):
            if os.path.join(folder, "").startswith(above):
                return Place(Path(address.real_folder), root, Path(folder).relative_to(root).parts)
    return Place(Path(address.real_folder), Path(address.real_folder)) if is_recent else None


class ShelvedSource(Source):
    """A recording or a pointer on the shelf. It leads to its run's folder."""

    grows = True

    def __init__(self, path: str, address: Address, home: Place, context: Context) -> None:
        super().__init__(home.child(os.path.basename(path), Path(path)), context)
        self._address = address
        self._home = home
        is_pointer = path.endswith(names.POINTER_ENDING)
        self._log = None if is_pointer else LogSource(self.place, context)

    @property
    def key(self) -> tuple[type[Source], Path]:
        return LogSource, self.place.path

    def _look(self, *, thorough: bool) -> Poll:
        """Return the stored recording, leading to its run's folder, if that is still there."""
        poll = self._log.poll() if self._log else Poll(self.place)
        written_at = max([self._address.time, *(log.origin.written_at for log in poll.recordings)])
        if not self._has_its_folder(written_at):
            return Poll(self.place, promising=self._is_recent(written_at))
        return replace(poll, home=self._home, children=self._children([(FolderSource, self._home)]))

    def _has_its_folder(self, written_at: float) -> bool:
        """Return False if the user has deleted the run. Another node may have a disk of its own."""
        store, address = self.context.store, self._address
        # A trial gets a folder only when it saves.
        folder = self._home.path.parent if address.is_trial else self._home.path
        is_watched = self._home.root in self.context.roots
        if address.host != os.uname().nodename and not is_watched and not store.exists(folder):
            return True
        return is_same_folder(store, folder, written_at)
