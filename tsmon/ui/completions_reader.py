"""Reads the completions of the run on screen, on a thread of its own."""

from collections.abc import Callable
from pathlib import Path

from tsmon.formats.completions import Completion
from tsmon.model.run import Problem
from tsmon.sources.completions import CompletionsFolder, Listing, Row
from tsmon.storage.store import Store
from tsmon.worker import Worker


class CompletionsReader:
    """Reads what the screen asks for, and calls `done` when asking again would give more."""

    def __init__(self, done: Callable[[], object]) -> None:
        self._done = done
        self._wanted: tuple[Path, object] | None = None
        self._opened: Row | None = None
        self._listed: tuple[Path, Listing] | None = None
        self._whole: tuple[Row, Completion | None] | None = None
        self._folder: CompletionsFolder | None = None
        self._answered: object = None
        """The last value of `_wanted` that was listed to its end."""
        self._worker = Worker("tsmon-completions", self._read)

    def listing(self, run: Path, version: object) -> Listing | None:
        """Return the list of a run's completions, or None until it is read.

        The folder is read again whenever `version` changes.
        """
        if self._wanted != (run, version):
            self._wanted = run, version
            self._worker.wake()
        listed = self._listed
        return listed[1] if listed and listed[0] == run else None

    def whole(self, row: Row) -> Completion | None:
        """Return a completion with all of its text, or None until it is read or if it is gone."""
        if self._opened != row:
            self._opened = row
            self._worker.wake()
        whole = self._whole
        return whole[1] if whole and whole[0] == row else None

    def stop(self) -> None:
        self._worker.stop()

    def _read(self) -> None:
        """Read the opened completion, and list the run's completions if that is due.

        It runs on the worker's thread. An exception becomes a problem in the listing.
        """
        wanted, folder = self._wanted, self._folder
        if wanted is None:
            return
        if folder is None or folder.run != wanted[0]:
            folder = self._folder = CompletionsFolder(wanted[0], Store())
        try:
            self._read_opened(folder)
            if wanted != self._answered and self._list(folder):
                self._answered = wanted
        except Exception as error:  # A fault here must cost no more than this tab.
            self._listed = folder.run, Listing(problems=(Problem.internal(folder.run, error),))
            self._done()

    def _list(self, folder: CompletionsFolder) -> bool:
        """List a folder piece by piece. Return False if another run is wanted before the end."""
        for listing in folder.listings():
            if self._listed != (folder.run, listing):
                self._listed = folder.run, listing
                self._done()
            self._read_opened(folder)
            if self._worker.is_stopped or (self._wanted and self._wanted[0] != folder.run):
                return False
        return True

    def _read_opened(self, folder: CompletionsFolder) -> None:
        """Read the whole text of the completion that the user has opened, once."""
        row = self._opened
        if row and (self._whole is None or self._whole[0] != row):
            self._whole = row, folder.whole(row)
            self._done()
