"""Reads the completions of the run on screen, on a thread of its own."""

import threading
from collections.abc import Callable
from pathlib import Path

from tsmon.formats.completions import Completion
from tsmon.model.run import Problem
from tsmon.sources.completions import CompletionsFolder, Listing, Row
from tsmon.storage.store import Store


class CompletionsReader:
    """The screen says what it wants, and finds it here after `done` has been called."""

    def __init__(self, done: Callable[[], object]) -> None:
        self._done = done
        self._wanted: tuple[Path, object] | None = None
        self._opened: Row | None = None
        self._listed: tuple[Path, Listing] | None = None
        self._whole: tuple[Row, Completion | None] | None = None
        self._changed = threading.Event()
        self._stopped = False
        threading.Thread(target=self._run, name="tsmon-completions", daemon=True).start()

    def listing(self, run: Path, version: object) -> Listing | None:
        """The folder is looked at again whenever `version` changes. None until it first has."""
        if self._wanted != (run, version):
            self._wanted = run, version
            self._changed.set()
        listed = self._listed
        return listed[1] if listed and listed[0] == run else None

    def whole(self, row: Row) -> Completion | None:
        """With all of its text. None until that is read, or if it no longer can be."""
        if self._opened != row:
            self._opened = row
            self._changed.set()
        whole = self._whole
        return whole[1] if whole and whole[0] == row else None

    def stop(self) -> None:
        self._stopped = True
        self._changed.set()

    def _run(self) -> None:
        folder, answered = None, None
        while self._changed.wait() and not self._stopped:
            self._changed.clear()
            wanted = self._wanted
            if wanted is None:
                continue
            if folder is None or folder.run != wanted[0]:
                folder = CompletionsFolder(wanted[0], Store())
            try:
                self._read_opened(folder)
                if wanted != answered and self._list(folder):
                    answered = wanted
            except Exception as error:  # A fault here must cost no more than this tab.
                self._listed = folder.run, Listing(problems=(Problem.internal(folder.run, error),))
                self._done()

    def _list(self, folder: CompletionsFolder) -> bool:
        """False if it was given up, since another run is wanted by now."""
        for listing in folder.listings():
            if self._listed != (folder.run, listing):
                self._listed = folder.run, listing
                self._done()
            self._read_opened(folder)
            if self._stopped or (self._wanted and self._wanted[0] != folder.run):
                return False
        return True

    def _read_opened(self, folder: CompletionsFolder) -> None:
        row = self._opened
        if row and (self._whole is None or self._whole[0] != row):
            self._whole = row, folder.whole(row)
            self._done()
