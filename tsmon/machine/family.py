"""Ends a command that tsmon itself has started."""

import contextlib
import subprocess

import psutil


def kill_family(command: subprocess.Popen[bytes]) -> None:
    """Kill a command and all below it. Parents go first, so that no shell runs its next line."""
    if command.poll() is not None:
        return
    top = psutil.Process(command.pid)
    for process in (top, *top.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process.kill()
    command.wait()
