"""File-system events, as hints to look early. Whatever goes wrong here, the poll still finds every change."""

import contextlib
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Hints:
    """Keeps watches on a few folders, on a thread of its own: setting one on a dead mount never returns."""

    def __init__(self, hint: Callable[[Path], None]) -> None:
        self._hint = hint
        self._wanted: frozenset[Path] | None = frozenset()
        self._lost: set[Path] = set()
        self._changed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tsmon-hints", daemon=True)

    def watch(self, folders: frozenset[Path]) -> None:
        if self._wanted is not None and (folders != self._wanted or self._lost):
            self._wanted = folders
            self._changed.set()
            if self._thread.ident is None:
                self._thread.start()

    def stop(self) -> None:
        self._wanted = None
        self._changed.set()

    def _run(self) -> None:
        # Deferred, since the first chart does not need it.
        from watchdog import events
        from watchdog.observers import Observer

        logging.getLogger("watchdog").addHandler(logging.NullHandler())
        logging.getLogger("watchdog").propagate = False
        seen = self._seen

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                seen(Path(os.fsdecode(event.src_path)), isinstance(event, events.DirDeletedEvent))

        # The filter becomes the kernel's mask, so writing a weights file wakes nothing, and nor do our own reads.
        kinds = [
            *(events.FileCreatedEvent, events.FileClosedEvent, events.FileMovedEvent),
            *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
        ]
        observer, handler = Observer(), Handler()
        watches: dict[Path, Any] = {}
        observer.start()
        while self._changed.wait() and (wanted := self._wanted) is not None:
            self._changed.clear()
            lost, self._lost = self._lost, set()
            for folder in [folder for folder in watches if folder not in wanted or folder in lost]:
                with contextlib.suppress(OSError, KeyError):
                    observer.unschedule(watches.pop(folder))
            for folder in wanted - watches.keys():
                with contextlib.suppress(
                    OSError, RuntimeError
                ):  # Gone again, or the inotify limit is reached.
                    watches[folder] = observer.schedule(
                        handler, str(folder), recursive=False, event_filter=kinds
                    )
                    self._hint(folder)  # It may have changed before the watch was set.
            if self._wanted != wanted:
                self._changed.set()
        observer.stop()

    def _seen(self, path: Path, deleted: bool) -> None:
        if deleted and self._wanted and path in self._wanted:
            self._lost.add(path)  # A folder that is made again is another one to the kernel.
        self._hint(path)
