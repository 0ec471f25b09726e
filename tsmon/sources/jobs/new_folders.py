"""Finds the folders that a job may be writing to, when it does not say.

The Trainer makes its output folder as it is set up, and leaves it empty until the first save. Such
a folder is worth reading, but is never evidence that it is the job's.
"""

import contextlib
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from tsmon.sources.listing import FolderListing, list_folder
from tsmon.storage.store import Store

_DEPTH = 4
_MOST_FOLDERS = 200


def new_folders(store: Store, tops: Iterable[Path], since: float) -> list[Path]:
    """Return the folders at or below `tops` that were left empty, or saved to, after a time."""
    found = []
    queue = deque((top, 0) for top in tops)
    seen: set[Path] = set()
    while queue and len(seen) < _MOST_FOLDERS:
        folder, depth = queue.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with contextlib.suppress(OSError):
            listing = list_folder(store, folder)
            if _could_be_output(listing) and store.stat(folder).mtime >= since:
                found.append(folder)
            if depth < _DEPTH and not listing.shows_saving:
                queue.extend((below, depth + 1) for below in listing.folders.values())
    return found


def _could_be_output(listing: FolderListing) -> bool:
    return listing.empty or listing.shows_saving
