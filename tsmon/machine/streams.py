"""Where a process's output ends up. No terminal or pipe is opened: reading one steals its data."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tsmon.machine.processes import PROC, all_pids, path_of

STDOUT, STDERR = 1, 2
# As in `| grep -v Warning | ts | tee log`.
_MOST_FILTERS = 4
_TERMINALS = ("/dev/pts/", "/dev/tty")


class Outlets(NamedTuple):
    """The files and the terminal that one stream of a process ends up in."""

    files: tuple[Path, ...] = ()
    terminal: Path | None = None
    is_direct: bool = False
    """Whether it writes to the terminal itself, so that Python holds no line back."""


def outlets(pid: int, descriptor: int, filters: int = _MOST_FILTERS) -> Outlets:
    """Return where a process's stream ends up, following it through at most `filters` pipes."""
    link = PROC / str(pid) / "fd" / str(descriptor)
    target = _target(link)
    if target.startswith(_TERMINALS):
        return Outlets(terminal=Path(target), is_direct=True)
    if file := _regular_file(link):
        return Outlets((file,))
    reader = _reader_of(target) if filters and target.startswith("pipe:") else None
    if reader is None:
        return Outlets()
    onward = outlets(reader, STDOUT, filters - 1)
    return Outlets((*_files_of_tee(reader), *onward.files), onward.terminal)


def last_output_at(terminal: Path) -> float | None:
    """Return when a terminal was last written to. The kernel is up to eight seconds late."""
    try:
        return os.stat(terminal).st_mtime
    except OSError:
        return None


def open_devices(pid: int) -> set[str]:
    """Return the files below `/dev` that a process has open."""
    return {target for link in _descriptors(pid) if (target := _target(link)).startswith("/dev/")}


def _target(link: Path) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""


def _regular_file(link: Path) -> Path | None:
    try:
        return path_of(link) if stat.S_ISREG(os.stat(link).st_mode) else None
    except OSError:
        return None


def _reader_of(pipe: str) -> int | None:
    """Return the process whose standard input is this pipe."""
    return next((pid for pid in all_pids() if _target(PROC / f"{pid}/fd/0") == pipe), None)


def _files_of_tee(pid: int) -> Iterator[Path]:
    """Yield the files that a process writes, if it is `tee`.

    Any other program could be writing anything to its files.
    """
    with contextlib.suppress(OSError):
        if (PROC / f"{pid}/comm").read_bytes() != b"tee\n":
            return
        for link in _descriptors(pid):
            is_for_writing = os.lstat(link).st_mode & stat.S_IWUSR
            if int(link.name) > STDERR and is_for_writing and (file := _regular_file(link)):
                yield file


def _descriptors(pid: int) -> list[Path]:
    try:
        return sorted((PROC / f"{pid}/fd").iterdir())
    except OSError:
        return []
