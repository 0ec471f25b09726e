"""File-system events, as hints to poll early. Whatever fails here, a poll finds every change."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Set
from pathlib import Path
from typing import TYPE_CHECKING

from tsmon.worker import Worker

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent
    from watchdog.observers.api import ObservedWatch


class Hints:
    """Keeps watches on a few folders, on its own thread: setting one on a dead mount hangs."""

    def __init__(self, hint: Callable[[Path], None]) -> None:
        self._hint = hint
        self._wanted: frozenset[Path] = frozenset()
        self._deleted: set[Path] = set()
        """Watched folders that were deleted. One that is made again needs a new watch."""
        self._watches: _Watches | None = None
        self._worker = Worker("tsmon-hints", self._update_watches, self._end_watches)

    def watch(self, folders: frozenset[Path]) -> None:
        """Watch these folders and no others. Returns before the watches are set."""
        if folders != self._wanted or self._deleted:
            self._wanted = folders
            self._worker.wake()

    def stop(self) -> None:
        self._worker.stop()

    def _update_watches(self) -> None:
        """Watch exactly the wanted folders for events, and hint at each new one once."""
        watches = self._watches = self._watches or _Watches(self._take_event)
        deleted, self._deleted = self._deleted, set()
        wanted = self._wanted
        watches.keep_only(wanted - deleted)
        for folder in watches.add(wanted):
            self._hint(folder)  # It may have changed before the watch was set.

    def _end_watches(self) -> None:
        if self._watches:
            self._watches.stop()

    def _take_event(self, event: FileSystemEvent) -> None:
        """Hint that a path has changed, and note a watched folder that was deleted."""
        path = Path(os.fsdecode(event.src_path))
        if event.event_type == "deleted" and path in self._wanted:
            self._deleted.add(path)
        self._hint(path)


class _Watches:
    """A watchdog observer, with one watch for each folder."""

    def __init__(self, take_event: Callable[[FileSystemEvent], None]) -> None:
        """Start a watchdog observer that passes file events to `take_event`."""
        # Deferred, since the first chart does not need it.
        from watchdog import events
        from watchdog.observers import Observer

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: FileSystemEvent) -> None:
                take_event(event)

        logging.getLogger("watchdog").addHandler(logging.NullHandler())
        logging.getLogger("watchdog").propagate = False
        # These become the kernel's mask, so neither a weights file's writes nor our reads wake us.
        self._kinds = [
            *(events.FileCreatedEvent, events.FileClosedEvent, events.FileMovedEvent),
            *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
        ]
        self._handler = Handler()
        self._watches: dict[Path, ObservedWatch] = {}
        self._observer = Observer()
        self._observer.start()

    def keep_only(self, folders: Set[Path]) -> None:
        for folder in self._watches.keys() - folders:
            with contextlib.suppress(OSError, KeyError):
                self._observer.unschedule(self._watches.pop(folder))

    def add(self, folders: Set[Path]) -> list[Path]:
        """Watch these folders too, and return those that were not watched before."""
        added = []
        for folder in folders - self._watches.keys():
            with contextlib.suppress(OSError, RuntimeError):  # Gone, or at the inotify limit.
                self._watches[folder] = self._observer.schedule(
                    self._handler, str(folder), recursive=False, event_filter=self._kinds
                )
                added.append(folder)
        return added

    def stop(self) -> None:
        self._observer.stop()
