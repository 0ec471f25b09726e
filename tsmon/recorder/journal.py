"""Writes one rank's file from a thread of its own, so that a stalled mount blocks no training."""

from __future__ import annotations

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from .faults import guarded, warn
from .secrets import mask_secrets

_TURN_SECONDS = 0.25
# What waits beyond this is dropped, so that a dead disk cannot fill the memory.
_MOST_WAITING = 50_000
_USUAL_LINE_BYTES = 200
_STALL_SECONDS = 60.0
# The job is kept waiting so long for its last lines to be written.
_FLUSH_SECONDS = 2.0
CANNOT_WRITE = "cannot write the recording"


class Journal:
    """Queues records for a file, and collects the requests that appear beside it."""

    def __init__(
        self, path: str, make_folder: Callable[[str], int], actions: Sequence[str] = ()
    ) -> None:
        """Write to `path`, and take requests for these `actions`.

        `make_folder` is given the file's folder before the first write. It returns the file's mode.
        """
        self.requests: deque[str] = deque()
        self._path = path
        self._make_folder = make_folder
        self._actions = actions
        self._waiting: deque[str | threading.Event] = deque()
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._is_open = True
        self._has_thread = False
        self._turn_at = time.monotonic()
        self._unwritten = b""
        self._has_file = False
        self._mode: int | None = None

    def write(self, kind: str, folders: Mapping[str, str] | None = None, **fields: Any) -> None:
        """Queue a record, with every secret in its texts masked. This never waits for the disk.

        The fields in `folders` stay as they are, since a masked path would lead nowhere.
        """
        record = {"type": kind, "time": round(time.time(), 3), **_masked(fields), **(folders or {})}
        line = json.dumps(record, default=lambda value: _masked(_plain(value)), skipkeys=True)
        with self._lock:
            if len(self._waiting) < _MOST_WAITING:
                self._waiting.append(f"{line}\n")
            self._ensure_thread()
        if time.monotonic() - self._turn_at > _STALL_SECONDS:
            warn(CANNOT_WRITE, f"{self._path} does not answer")

    def close(self) -> None:
        """Wait a moment for the queued records, and take no more requests. Writing still works."""
        written = threading.Event()
        with self._lock:
            self._is_open = False
            self._waiting.append(written)
            self._ensure_thread()
        self._wake.set()
        written.wait(_FLUSH_SECONDS)

    def _ensure_thread(self) -> None:
        if not self._has_thread:
            self._has_thread, self._turn_at = True, time.monotonic()
            threading.Thread(target=self._run, name="tsmon-journal", daemon=True).start()

    def _run(self) -> None:
        """Write the queued lines and look for requests, in turns, while there is work."""
        while self._has_work():
            self._turn_at = time.monotonic()
            with guarded():
                self._write_queued()
                self._take_requests()
            if self._is_open:
                self._wake.wait(_TURN_SECONDS)

    def _has_work(self) -> bool:
        """Return whether the thread must go on. If not, note that there is no thread."""
        with self._lock:
            self._has_thread = self._is_open or bool(self._waiting)
            return self._has_thread

    def _write_queued(self) -> None:
        """Append the queued lines, and wake those who wait for that.

        Lines that cannot be written are kept for the next turn, up to a limit.
        """
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if len(self._unwritten) < _MOST_WAITING * _USUAL_LINE_BYTES:
            self._unwritten += "".join(line for line in taken if isinstance(line, str)).encode()
        try:
            self._append()
        except OSError as error:  # The next turn goes on from the very byte.
            warn(CANNOT_WRITE, f"{self._path}: {error.strerror}")
        for waiter in taken:
            if isinstance(waiter, threading.Event):
                waiter.set()

    def _append(self) -> None:
        """Append the unwritten bytes to the file, which the first call makes."""
        if not self._unwritten:
            return
        if self._mode is None:
            self._mode = self._make_folder(os.path.dirname(self._path))
        # Closing is what shows the lines to other NFS clients. A file that the user has deleted
        # is not made again, since it would lack its first line.
        flags = os.O_WRONLY | os.O_APPEND | (0 if self._has_file else os.O_CREAT)
        descriptor = os.open(self._path, flags, self._mode)
        self._has_file = True
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(descriptor, self._unwritten) :]
        finally:
            os.close(descriptor)

    def _take_requests(self) -> None:
        """Queue each action for which a request file exists, and delete that file."""
        for action in self._actions if self._is_open else ():
            try:
                os.unlink(f"{os.path.splitext(self._path)[0]}.{action}")
            except OSError:
                continue
            self.requests.append(action)


def _masked(value: Any) -> Any:
    """Return a value with the secrets in all of its texts masked."""
    if isinstance(value, str):
        return mask_secrets(value)
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_masked(item) for item in value]
    return value


def _plain(value: Any) -> Any:
    """Return a JSON form of a value that has none, or None. Its `str()` could hold anything."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    is_scalar = hasattr(value, "item") and getattr(value, "ndim", None) == 0
    return value.item() if is_scalar else None
