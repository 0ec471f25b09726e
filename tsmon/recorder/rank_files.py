"""Where one rank's recording goes, and how the user's recent runs come to know of it."""

from __future__ import annotations

import math
import os
import sys
import time
from typing import Any

from . import names, recent
from .faults import guarded
from .journal import CANNOT_WRITE, Journal

_READ_AND_WRITE = 0o666
# A pointer is written again so often, since its age tells whether its run is recent.
_POINTER_SECONDS = recent.SPARED_SECONDS / 2


class RankFiles:
    """A rank's journal: in the output folder if the user has asked for it, and else on a shelf.

    For a journal in the output folder, the first rank puts a pointer on that shelf.
    """

    def __init__(self, folder: str, rank: int, mode: str | None, *, is_trial: bool) -> None:
        """Choose the files. `mode` is that of `tsmon run`, or None in an enabled environment."""
        pid, folder = os.getpid(), os.path.abspath(folder)
        self._rank = rank
        self._writer = {"version": names.VERSION, "host": os.uname().nodename, "pid": pid}
        self._writer |= {"rank": rank, "trial": is_trial}
        self._folders = {"output_dir": folder, "real_output_dir": os.path.realpath(folder)}
        self._is_shelved = mode is None
        self._pointer: Journal | None = None
        self._pointed_at = -math.inf

        name = names.FILE_PATTERN.replace("*", f"{time.time_ns() // 10**6}-{pid}-rank{rank}")
        if self._is_shelved:
            self.journal = self._shelved(name)
            return
        actions = (names.SAVE, names.STOP) if mode == names.CONTROL and rank == 0 else ()
        self.journal = Journal(os.path.join(folder, names.FOLDER, name), _make_in_output, actions)
        if rank == 0:
            with guarded(CANNOT_WRITE):
                self._pointer = self._shelved(os.path.splitext(name)[0] + names.POINTER_ENDING)

    def start(self, **fields: Any) -> None:
        """Write the first line of each file. The journal's gets these further fields."""
        folders = self._folders if self._is_shelved else None
        self.journal.write("start", folders, **self._writer, **fields, slurm_job=_slurm_job())
        self.keep_pointer_fresh()

    def keep_pointer_fresh(self) -> None:
        if self._pointer and time.monotonic() - self._pointed_at > _POINTER_SECONDS:
            self._pointed_at = time.monotonic()
            self._pointer.write("pointer", self._folders, **self._writer)

    def close(self) -> None:
        """Wait a moment for the queued lines."""
        self.journal.close()
        if self._pointer:
            self._pointer.close()

    def _shelved(self, name: str) -> Journal:
        return Journal(os.path.join(recent.shelf_path(recent.RECORDINGS), name), self._make_shelf)

    def _make_shelf(self, folder: str) -> int:
        recent.make_shelf(folder)
        if self._rank == 0:  # The bounds must hold even if no tsmon is ever opened.
            recent.prune(folder, time.time())
        return recent.FILE_MODE


def _slurm_job() -> str | None:
    """Return the id of the Slurm job that this training is, if it is one.

    In a notebook or on a terminal, the job is a person's session and must never be cancelled.
    """
    is_interactive = "ipykernel" in sys.modules or any(map(os.isatty, (0, 1, 2)))
    return None if is_interactive else os.environ.get("SLURM_JOB_ID")


def _make_in_output(folder: str) -> int:
    """Make a folder that is no more open than the output folder, and return such a file's mode."""
    output_folder = os.path.dirname(folder)
    os.makedirs(output_folder, exist_ok=True)
    mode = os.stat(output_folder).st_mode
    os.makedirs(folder, mode, exist_ok=True)
    return mode & _READ_AND_WRITE
