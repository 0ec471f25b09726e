"""A folder: it leads to other folders and to logs, and may hold checkpoints."""

from dataclasses import replace
from pathlib import Path

from tsmon import limits
from tsmon.model.reading import Place
from tsmon.model.recording import ALIKE_SECONDS
from tsmon.model.run import Problem
from tsmon.sources.checkpoints.saves import Saves
from tsmon.sources.listing import FolderListing, list_folder
from tsmon.sources.logs import LogSource
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.store import Stamp


class FolderSource(Source):
    def __init__(self, place: Place, context: Context) -> None:
        super().__init__(place, context)
        self._listing: FolderListing | None = None
        self._listed_at: Stamp | None = None
        """The version of the folder that the listing is sure to be of."""
        self._below = Poll(place, is_folder=True)
        self._saves: Saves | None = None

    def _look(self, *, thorough: bool) -> Poll:
        """List the folder, and return its checkpoints and the sources found below it."""
        try:
            listing = self._list(thorough=thorough)
        except (FileNotFoundError, NotADirectoryError):
            self._listing = self._saves = None
            return Poll(self.place, is_folder=True)
        if not listing.shows_saving:
            self._saves = None
            return self._below
        if self._saves is None:
            self._saves = Saves(self.place, self.context)
        saved = self._saves.poll(
            listing.checkpoints,
            has_state=listing.has_state,
            thorough=thorough,
        )
        problems = (*saved.problems, *self._below.problems)
        return replace(saved, is_folder=True, children=self._below.children, problems=problems)

    def _list(self, *, thorough: bool) -> FolderListing:
        """Return the folder's listing, which is read again only if the folder has changed."""
        store, path = self.context.store, self.place.path
        stamp = store.stat(path)
        if self._listing and stamp == self._listed_at and not thorough:
            return self._listing
        listing = list_folder(store, path)
        if listing != self._listing:
            self._below = self._found_below(listing, stamp.mtime)
        # A second change within one tick of the file system's clock would leave the time as it is.
        is_at_rest = abs(self.context.clock() - stamp.mtime) > ALIKE_SECONDS
        self._listed_at = stamp if is_at_rest else None
        self._listing = listing
        return listing

    def _found_below(self, listing: FolderListing, mtime: float) -> Poll:
        """Return a poll whose children are the folders and logs in a listing."""
        place, limit = self.place, listing.limit
        folders = {
            name: path for name, path in listing.folders.items() if self._follows(name, path)
        }
        if folders and len(place.parts) >= limits.FOLDER_DEPTH:
            folders, limit = {}, f"{limits.FOLDER_DEPTH} levels of folders"
        wanted: list[tuple[type[Source], Place]] = []
        wanted += [(FolderSource, place.child(name, path)) for name, path in folders.items()]
        wanted += [(LogSource, place.child(name, path)) for name, path in listing.logs.items()]
        problems = []
        if limit:
            message = f"the search stopped at the limit of {limit}"
            problems.append(Problem(place.path, message, partial=True))
        return Poll(
            place,
            is_folder=True,
            children=self._children(wanted),
            problems=tuple(problems),
            promising=listing.empty or self._is_recent(mtime),
        )

    def _follows(self, name: str, path: Path) -> bool:
        """Return False for a link that loops, or leads to a folder found under its own name."""
        here, root = self.place.path, self.place.root
        if path.name == name and path.parent == here:  # It is no link.
            return True
        if here.is_relative_to(path) or root.is_relative_to(path):
            return False
        if not path.is_relative_to(root):
            return True
        return any(part.startswith(".") for part in path.relative_to(root).parts)
