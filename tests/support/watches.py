"""What a source needs to be polled by itself, with a clock that the test moves."""

import os
from dataclasses import dataclass

from tests.support.builders import THEN
from tsmon.sources.source import Context
from tsmon.storage.store import Store


@dataclass
class Time:
    now: float = THEN

    def __call__(self):
        return self.now


def watch_of(*roots, now=THEN, store=None, **options):
    """A watch of these PATHs that has just begun. Set `clock.now` to let time pass."""
    return Context(store or Store(), Time(now), now, roots=set(roots), **options)


def dated(path, at):
    os.utime(path, (at, at))
    return path


def written(path, content="", at=THEN):
    """Write a file, and any folders above it, and give it a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return dated(path, at)


def made(folder, at=THEN):
    folder.mkdir(parents=True)
    return dated(folder, at)


class RefusingStore(Store):
    """A file system that does not let some files be opened, even by root."""

    def __init__(self, *refused):
        self.refused = set(refused)

    def open(self, path):
        if path in self.refused:
            raise PermissionError(13, "Permission denied")
        return super().open(path)
