"""The folder in which tsmon remembers recent runs: its place, its privacy and its bounds.

Jobs write there too, which is why this module is part of the recorder. Each kind of file has a
shelf, which is a folder of its own. A file has one writer at a time or is replaced whole, so no
lock is needed. docs/enable.md describes the files.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import NamedTuple

RECORDINGS, JOBS, ALERTS = "recordings", "jobs", "alerts"
"""The shelves."""
FOLDER_MODE, FILE_MODE = 0o700, 0o600

_DAY_SECONDS = 86_400
SHOWN_SECONDS = 2 * _DAY_SECONDS
"""A run is listed so long after its last write, even if no PATH leads to it."""
KEPT_SECONDS = 30 * _DAY_SECONDS
MOST_FILES = 5000
MOST_BYTES = 1 << 30
# A file that was written so lately may be a live job's, which would not make it again.
SPARED_SECONDS = 3600


class ShelvedFile(NamedTuple):
    written_at: float
    size: int
    path: str


def state_folder() -> str:
    """Return the folder for all of tsmon's own files. Raises OSError if the user has none."""
    for folder in (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")):
        if os.path.isabs(folder):  # A relative one could lie among the watched runs.
            return os.path.join(folder, "tsmon")
    raise OSError("there is no home folder")


def shelf_path(shelf: str) -> str:
    """Return the folder of a shelf, which may not exist. Raises OSError if there can be none."""
    return os.path.join(state_folder(), "recent", shelf)


def make_shelf(folder: str) -> None:
    """Make a shelf's folder if it is missing, and close it to other users. Raises OSError."""
    recent = os.path.dirname(folder)
    for part in (os.path.dirname(recent), recent, folder):
        os.makedirs(part, FOLDER_MODE, exist_ok=True)
    os.chmod(recent, FOLDER_MODE)


def prune(folder: str, now: float) -> list[ShelvedFile]:
    """Delete what is beyond a shelf's bounds, and return the other files, the newest first."""
    kept, total_bytes = [], 0
    for count, file in enumerate(sorted(_files_in(folder), reverse=True), start=1):
        total_bytes += file.size
        age = now - file.written_at
        is_surplus = count > MOST_FILES or total_bytes > MOST_BYTES
        if age > KEPT_SECONDS or (is_surplus and age > SPARED_SECONDS):
            _delete(file.path)
        else:
            kept.append(file)
    return kept


def _files_in(folder: str) -> list[ShelvedFile]:
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):  # Another process prunes too.
                status = entry.stat(follow_symlinks=False)
                files.append(ShelvedFile(status.st_mtime, status.st_size, entry.path))
    return files


def _delete(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)  # A writer that was killed leaves a draft's folder.
    with contextlib.suppress(OSError):
        os.unlink(path)
