"""Reads the file system. Nothing here can write to it."""

from __future__ import annotations

import errno
import glob
import os
import re
import stat
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from tsmon import limits
from tsmon.storage.errors import FormatError, check_size

if TYPE_CHECKING:
    from tsmon.storage.spool import Spool

# As a shell names a pipe in `<(command)`.
_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/(\d{1,6})")


class Stamp(NamedTuple):
    """One version of a file or folder. A change of either gives another stamp."""

    mtime: float
    size: int
    inode: int
    owner: int
    is_folder: bool
    folder_ctime: float = 0.0
    """It shows a change in a folder whose `mtime` was then set back, as `rsync -a` does."""

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp:
        is_folder = stat.S_ISDIR(status.st_mode)
        ctime = status.st_ctime if is_folder else 0.0
        return cls(status.st_mtime, status.st_size, status.st_ino, status.st_uid, is_folder, ctime)


class FolderEntry(NamedTuple):
    """What a listing tells without another call for each name."""

    name: str
    is_folder: bool
    is_link: bool


class Store:
    """Reads files and folders. Every call may block or raise OSError.

    Tests subclass it to make a mount hang or fail.
    """

    waits_for_pipes = False
    """Whether a pipe is read to its end before anything else, as for a single look."""
    _spools: Mapping[Path, Spool] = MappingProxyType({})

    def take_if_pipe(self, path: Path) -> bool:
        """Return whether a path names a pipe that tsmon was handed, and begin to copy it if so.

        The path then reads as a growing file. No other pipe is ever read, since that would take its
        data from whom it is meant for.
        """
        named = _OWN_DESCRIPTOR.fullmatch(str(path))
        if named and path not in self._spools:
            descriptor = int(named[1] or 0)
            if os.isatty(descriptor):
                raise FormatError("a terminal; pipe a log into tsmon, or name a file")
            os.fstat(descriptor)  # Raises if it is not open.
            # A shell's here-document is a file that has no name any more.
            if not self.is_file(self.resolve(path)) and not os.path.isdir(path):
                from tsmon.storage.spool import Spool  # Deferred: tempfile is slow to import.

                self._spools = {**self._spools, path: Spool(descriptor)}
                if self.waits_for_pipes:
                    self._spools[path].wait()
        return path in self._spools

    def is_closed_pipe(self, path: Path) -> bool:
        """Return whether the path names a pipe that nothing more will come through."""
        return path in self._spools and self._spools[path].is_closed

    def entries(self, folder: Path, most: int) -> list[FolderEntry]:
        with os.scandir(folder) as found:
            return [
                FolderEntry(entry.name, _is_folder(entry), entry.is_symlink())
                for entry in islice(found, most)
            ]

    def stat(self, path: Path) -> Stamp:
        spool = self._spools.get(path)
        return Stamp.of(spool.status() if spool else os.stat(path))

    def open(self, path: Path) -> BinaryIO:
        """Open a regular file. Unlike the built-in, this does not wait for ever on a FIFO."""
        if spool := self._spools.get(path):
            return spool.open()
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISREG(mode):
            return os.fdopen(descriptor, "rb")
        os.close(descriptor)
        kinds = {stat.S_IFIFO: "a FIFO (named pipe)", stat.S_IFDIR: "a folder"}
        raise FormatError(f"{kinds.get(stat.S_IFMT(mode), 'a device')}, not a regular file")

    def stat_open(self, file: BinaryIO) -> Stamp:
        """Return the stamp of an open file, whatever has been put at its path since."""
        return Stamp.of(os.fstat(file.fileno()))

    def read_start(self, path: Path, size: int) -> bytes:
        with self.open(path) as file:
            return file.read(size)

    def read_small(self, path: Path) -> bytes:
        """Return all of a file of arguments or settings, or raise FormatError if it is too big."""
        data = self.read_start(path, limits.ARGUMENTS_BYTES + 1)
        check_size(len(data), limits.ARGUMENTS_BYTES)
        return data

    def resolve(self, path: Path) -> Path:
        return Path(os.path.realpath(path))

    def exists(self, path: Path) -> bool:
        return os.path.exists(path)

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)

    def is_link(self, path: Path) -> bool:
        return os.path.islink(path)

    def matches(self, pattern: Path, most: int) -> list[Path]:
        """Return at most `most` paths that match a glob pattern, sorted."""
        names = islice(glob.iglob(str(pattern), recursive=True), most)
        return [Path(name) for name in sorted(names)]

    def free_bytes(self, folder: Path) -> int | None:
        """Return the free space on a folder's disk, or None if it reports no size, as some mounts
        do.
        """
        disk = os.statvfs(folder)
        return disk.f_bavail * disk.f_frsize if disk.f_blocks else None

    def cause(self, path: Path, error: OSError | FormatError) -> str:
        """Return why a file could not be read, in a few words."""
        if isinstance(error, FormatError):
            return str(error)
        if error.errno == errno.ENOENT and self.is_link(path):
            return "a dangling link: its target does not exist"
        reason = error.strerror or str(error) or type(error).__name__
        return reason[0].lower() + reason[1:]


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a typed path with `~` and the current folder filled in. `-` is stdin."""
    if path == "-":
        return Path("/dev/stdin")
    return Path(os.path.abspath(os.path.expanduser(path)))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that loops, or leads where this user may not look.
        return False
