"""Ends the processes of a job on this host."""

import contextlib
import os
import signal
import time

import psutil

from tsmon.machine.processes import exists
from tsmon.model.evidence import Process

_POLL_SECONDS = 0.05
_KERNEL_WORDS = ("ipykernel", "colab_kernel_launcher", "xpython", "marimo")


def is_a_kernel(process: Process) -> bool:
    """Return whether a process is a notebook's kernel, which holds more than one training."""
    try:
        words = psutil.Process(process.pid).cmdline()
    except psutil.Error:
        return False
    return any(os.path.basename(word).startswith(_KERNEL_WORDS) for word in words[:4])


def is_part_of(process: Process, top: Process) -> bool:
    """Return whether a process is another one, or lies below it."""
    try:
        above = psutil.Process(process.pid).parents()
    except psutil.Error:
        return False
    return top.pid in (process.pid, *(parent.pid for parent in above))


def end_processes(top: Process, grace: float) -> bool:
    """Send SIGINT to a process and all below it, and SIGKILL to those left after `grace` seconds.

    Return whether SIGKILL was needed. Raises ProcessLookupError if the process has gone or its id
    is another's, PermissionError if it may not be signalled, and TimeoutError if it outlives both.
    """
    try:
        # psutil holds the start that it reads here against the id before each signal.
        family = [psutil.Process(top.pid)]
        if not exists(top):
            raise ProcessLookupError
        for number in (signal.SIGINT, signal.SIGKILL):
            family = _with_descendants(family)
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
            if _await_end(family, grace):
                return number == signal.SIGKILL
    except psutil.NoSuchProcess:
        raise ProcessLookupError from None
    except psutil.AccessDenied:
        raise PermissionError from None
    raise TimeoutError


def _with_descendants(family: list[psutil.Process]) -> list[psutil.Process]:
    """Return some processes followed by all below them, but for a tsmon that the job started."""
    found = list(family)
    for process in found:  # The list grows by each process's children.
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [
                child
                for child in process.children()
                if child.pid != os.getpid() and child not in found
            ]
    return found


def _await_end(family: list[psutil.Process], seconds: float) -> bool:
    """Return whether all processes end within a time. Their parents are left to collect them."""
    deadline = time.monotonic() + seconds
    while any(map(_lives, family)):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _lives(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
