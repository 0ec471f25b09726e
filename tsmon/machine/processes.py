"""The user's Python processes, from `/proc`. Where there is none, no process is found."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from tsmon.model.evidence import Process
from tsmon.model.evidence.job import START_SLACK_SECONDS
from tsmon.recorder.names import MODE_VARIABLE

PROC = Path("/proc")
# An environment holds tokens, so only these names leave this module.
_KEPT_VARIABLES = (
    *("RANK", "LOCAL_RANK", "PYTHONUNBUFFERED", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"),
    *("PYTHONPATH", MODE_VARIABLE),
    *("TMUX", "STY", "WINDOW", "SCREENDIR", "SLURM_JOB_ID"),
)
# A process can turn into Python by `exec`. It is looked at again after this share of its age, so
# that a thousand old ones cost next to nothing.
_RECHECK_SHARE = 0.25
_LONGEST_RECHECK_SECONDS = 120.0


class Python(NamedTuple):
    """One Python process."""

    pid: int
    parent: int
    started_at: float
    words: tuple[str, ...]
    """Its command line. It can hold tokens, and is never shown."""


class _NotPython(NamedTuple):
    """A process that was no Python when it was last looked at."""

    first_seen: float
    recheck_at: float


class ProcessTable:
    """Finds the user's Python processes, and looks ever more rarely at the others."""

    def __init__(self) -> None:
        self._not_pythons: dict[int, _NotPython] = {}

    def pythons(self, now: float) -> list[Python]:
        """Return the user's live Python processes. `now` is from a monotonic clock."""
        pids = all_pids()
        self._not_pythons = {
            pid: self._not_pythons[pid] for pid in pids if pid in self._not_pythons
        }
        found = []
        for pid in pids:
            known = self._not_pythons.get(pid) or _NotPython(now, now)
            if now < known.recheck_at:
                continue
            if python := _examine(pid):
                found.append(python)
            else:
                wait = min(_RECHECK_SHARE * (now - known.first_seen), _LONGEST_RECHECK_SECONDS)
                self._not_pythons[pid] = known._replace(recheck_at=now + wait)
        return found


def all_pids() -> list[int]:
    try:
        return [int(name) for name in os.listdir(PROC) if name.isdigit()]
    except OSError:
        return []


def _examine(pid: int) -> Python | None:
    """Return a process if it is a live Python of this user's other than tsmon, and else None."""
    try:
        program = os.path.basename(os.readlink(f"{PROC}/{pid}/exe"))
        if not program.startswith("python") or pid == os.getpid():
            return None
        if os.stat(f"{PROC}/{pid}").st_uid != os.getuid():
            return None
    except OSError:
        return None
    import psutil  # Deferred: the lines above dismiss nearly all processes, and far sooner.

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if process.name() == "pt_data_worker":  # It outlives a killed job by some seconds.
                return None
            return Python(pid, process.ppid(), process.create_time(), tuple(process.cmdline()))
    except (psutil.Error, OSError):
        return None


def exists(process: Process) -> bool | None:
    """Whether a process of this host is still alive. None if the system will not say."""
    import psutil

    try:
        found = psutil.Process(process.pid)
        # An id can be reused, and in a container with the host's name it can be anyone's.
        is_younger = found.create_time() > process.alive_at + START_SLACK_SECONDS
        is_anothers = process.owner is not None and process.owner not in found.uids()
        return not (is_younger or is_anothers or found.status() == psutil.STATUS_ZOMBIE)
    except (psutil.NoSuchProcess, ValueError):
        return False
    except (psutil.Error, OSError):
        return None


def parent_of(pid: int) -> int | None:
    import psutil

    try:
        return psutil.Process(pid).ppid()
    except (psutil.Error, OSError):
        return None


def environment(pid: int) -> dict[str, str]:
    """Return a few harmless variables of a process, as they were when it began."""
    import psutil

    try:
        variables = psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return {}
    return {name: variables[name] for name in _KEPT_VARIABLES if name in variables}


def working_folder(pid: int) -> Path | None:
    return path_of(PROC / str(pid) / "cwd")


def path_of(link: Path) -> Path | None:
    """Return where a link in `/proc` leads, or None if that is deleted or in another container."""
    try:
        path = Path(os.readlink(link))
        return path if os.path.samefile(link, path) else None
    except OSError:
        return None


def has_loaded_trainers_libraries(pid: int) -> bool:
    """Whether a process has loaded torch and safetensors.

    Transformers itself is pure Python, and leaves no trace among the mapped files.
    """
    try:
        libraries = (PROC / str(pid) / "maps").read_bytes()
    except OSError:
        return False
    return b"/libtorch" in libraries and b"/safetensors/" in libraries


class JobControl(NamedTuple):
    """What the shell's job control has done with a process."""

    is_suspended: bool = False
    is_in_background: bool = False
    """Whether its terminal belongs to the shell or to another command."""


def standing(pid: int) -> JobControl:
    """Return whether a process is suspended, and whether it is in the background."""
    try:
        fields = (PROC / str(pid) / "stat").read_bytes().rpartition(b")")[2].split()
        state, _, group, _, _, foreground_group = fields[:6]
    except (OSError, ValueError):
        return JobControl()
    return JobControl(state == b"T", foreground_group not in (group, b"-1"))


def bytes_written(pid: int) -> int | None:
    """Return how much a process has written to any file, pipe or terminal.

    The count rises while a bar moves, and stands still in a hang.
    """
    try:
        counters = (PROC / str(pid) / "io").read_text().split()
        return int(counters[counters.index("wchar:") + 1])
    except (OSError, ValueError):
        return None
