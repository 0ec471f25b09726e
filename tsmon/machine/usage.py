"""The CPU time and memory of a job's processes, and the memory that is left for them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tsmon.machine.processes import PROC

CGROUPS = Path("/sys/fs/cgroup")


class Family(NamedTuple):
    """A process with all that descend from it."""

    pids: frozenset[int]
    cpu_seconds: float
    memory_bytes: int


class MemoryLimit(NamedTuple):
    """The memory of the host, or of a container or Slurm job, in bytes."""

    limit: int
    free: int
    """What is left. Caches that the kernel would give up count as free."""


class _Accounting(NamedTuple):
    """The names of a memory cgroup's files, and of its cache in `memory.stat`."""

    limit: str
    used: str
    caches: tuple[str, ...]


_VERSION_2 = _Accounting("memory.max", "memory.current", ("active_file", "inactive_file"))
_VERSION_1 = _Accounting(
    "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)


def family_of(pid: int) -> Family | None:
    """Return what a process and its descendants use together, or None if it is gone."""
    import psutil  # Deferred: most commands meet no job.

    pids, cpu_seconds, private, shared = set(), 0.0, 0, 0
    for member in _with_descendants(pid):
        try:
            process = psutil.Process(member)
            times, memory = process.cpu_times(), process.memory_info()
        except (psutil.Error, OSError):
            continue
        pids.add(member)
        # Loader workers come and go, and their time passes to the parent that waits for them.
        cpu_seconds += times.user + times.system + times.children_user + times.children_system
        # Each has mapped the same libraries, which count once.
        private += memory.rss - memory.shared
        shared = max(shared, memory.shared)
    return Family(frozenset(pids), cpu_seconds, private + shared) if pid in pids else None


def _with_descendants(pid: int) -> list[int]:
    """Return a process's id and those of its descendants.

    psutil would read every process of the host for this.
    """
    found = [pid]
    for member in found:
        try:
            found += map(int, (PROC / f"{member}/task/{member}/children").read_text().split())
        except OSError:
            continue
    return found


def tightest_memory(pid: int) -> MemoryLimit:
    """Return the memory with the least free, of the host's and the process's cgroups'."""
    import psutil

    host = psutil.virtual_memory()
    limits = [MemoryLimit(host.total, host.available)]
    for folder, accounting in _cgroups(pid):
        if memory := _memory_of(folder, accounting, host.total):
            limits.append(memory)
    return min(limits, key=lambda memory: memory.free)


def _cgroups(pid: int) -> Iterator[tuple[Path, _Accounting]]:
    """Yield the folder of each memory cgroup that a process is in, with its files' names."""
    try:
        rows = (PROC / f"{pid}/cgroup").read_text().splitlines()
    except OSError:
        return
    for row in rows:
        _, controllers, name = row.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        # A limit can be set at any level, and a container sees its own at the top.
        innermost = Path(name.lstrip("/"))
        for level in (innermost, *innermost.parents):
            yield CGROUPS / controllers / level, _VERSION_1 if controllers else _VERSION_2


def _memory_of(folder: Path, accounting: _Accounting, host_bytes: int) -> MemoryLimit | None:
    """Return a cgroup's memory, or None if it has no limit below the host's memory."""
    try:
        limit = int((folder / accounting.limit).read_text())
        if limit >= host_bytes:
            return None
        used = int((folder / accounting.used).read_text())
        counts = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
        caches = sum(int(counts.get(name, 0)) for name in accounting.caches)
    except (OSError, ValueError):  # It has no such controller, or its limit is `max`.
        return None
    return MemoryLimit(limit, max(0, limit - used + caches))
