"""The folders above a path, remembered.

Each update asks for those of every log, and pathlib would build and hash them anew.
"""

from functools import lru_cache
from pathlib import Path

# Enough for the logs and folders of a thousand runs.
_REMEMBERED = 8192


@lru_cache(_REMEMBERED)
def parent_of(path: Path) -> Path:
    return path.parent


@lru_cache(_REMEMBERED)
def parents_of(path: Path) -> tuple[Path, ...]:
    """Return the folders above a path, the nearest first."""
    parent = parent_of(path)
    return () if parent == path else (parent, *parents_of(parent))
