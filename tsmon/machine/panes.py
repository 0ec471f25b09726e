"""The text of a tmux pane or a GNU screen window, from the program that keeps it."""

import contextlib
import os
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from tsmon.machine.processes import PROC

_ANSWER_SECONDS = 1.0
_WAIT_STEP_SECONDS = 0.01
_RECENT_ROWS = 100


class PaneError(Exception):
    """The pane is closed, or its server is gone or stuck."""


class Pane(ABC):
    """A terminal whose text tmux or screen can give."""

    label: ClassVar[str]

    @abstractmethod
    def lines(self, *, whole: bool) -> list[str]:
        """Return the pane's lines, with wrapped rows joined again.

        Unless `whole`, the older ones may be left out.
        """


def pane_of(terminal: Path, variables: Mapping[str, str]) -> Pane | None:
    """Return the pane that is a job's terminal, given the job's environment.

    None if it is neither in tmux nor in screen. Raises PaneError.
    """
    if "TMUX" in variables:
        tmux = _tmux_client(variables["TMUX"])
        listing = _run([*tmux, "list-panes", "-a", "-F", "#{pane_tty} #{pane_id}"])
        # The variable outlives its pane: a job can be in screen or `script` inside tmux.
        for row in listing.splitlines():
            pane_terminal, _, pane_id = row.partition(" ")
            if pane_terminal == str(terminal):
                return _TmuxPane(tmux, pane_id)
    if "STY" in variables and variables.get("WINDOW", "").isdigit():
        return _ScreenWindow(variables)
    return None


def _tmux_client(variable: str) -> list[str]:
    """Return the command that talks to the server which a value of `$TMUX` names.

    It is the server's own program where that can be found, since versions do not always mix.
    """
    socket, *numbers = variable.rsplit(",", 2)
    program = "tmux"
    if numbers and numbers[0].isdigit():
        link = PROC / numbers[0] / "exe"
        with contextlib.suppress(OSError):
            if link.lstat().st_uid == os.getuid() and link.readlink().name.startswith("tmux"):
                program = str(link)
    return [program, "-u", "-S", socket]


class _TmuxPane(Pane):
    label = "tmux pane"

    def __init__(self, tmux: list[str], pane_id: str) -> None:
        self._command = [*tmux, "capture-pane", "-p", "-J", "-t", pane_id]

    def lines(self, *, whole: bool) -> list[str]:
        first_row = "-" if whole else f"-{_RECENT_ROWS}"
        return _run([*self._command, "-S", first_row]).split("\n")


class _ScreenWindow(Pane):
    label = "screen window"

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._command = ["screen", "-S", variables["STY"], "-p", variables["WINDOW"], "-X", "eval"]
        self._sockets = {name: variables[name] for name in variables.keys() & {"SCREENDIR"}}

    def lines(self, *, whole: bool) -> list[str]:
        """Have screen write the window to a file, and read that.

        screen does not say when it is done, so it is asked for a second file afterwards.
        """
        with tempfile.TemporaryDirectory(prefix="tsmon-") as folder:
            copy, marker = Path(folder, "window"), Path(folder, "done")
            _run([*self._command, f'hardcopy -h "{copy}"', f'hardcopy "{marker}"'], self._sockets)
            deadline = time.monotonic() + _ANSWER_SECONDS
            while not marker.exists():
                if time.monotonic() > deadline:
                    raise PaneError
                time.sleep(_WAIT_STEP_SECONDS)
            # It keeps only the low byte of each character, so nothing but ASCII is true.
            return _rejoined(copy.read_bytes().decode("ascii", "replace").split("\n"))


def _rejoined(rows: list[str]) -> list[str]:
    """Join the rows that screen has wrapped into lines again.

    screen does not tell which they are. They fill the window, but for a space at their end.
    """
    width = max(map(len, rows))
    lines: list[str] = []
    goes_on = False
    for row in rows:
        if goes_on:
            lines[-1] += row
        else:
            lines.append(row)
        is_open_dict = "{'" in lines[-1] and not lines[-1].endswith("}")
        goes_on = len(row) == width and not row.endswith(("]", "}"))
        if is_open_dict and len(row) == width - 1:
            lines[-1] += " "
            goes_on = True
    return lines


def _run(command: list[str], variables: Mapping[str, str] | None = None) -> str:
    """Run tmux or screen, and return its output. Raises PaneError."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
            check=True,
            env={**os.environ, **variables} if variables else None,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise PaneError from error
    return done.stdout.decode(errors="replace")
