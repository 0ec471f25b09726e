"""Real shells in tmux and screen, each with a server of its own, to start jobs in."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.builders import wait_for

SHELL = ["bash", "--norc", "--noprofile"]


def user_environment(**variables):
    """As a person has it: buffered output, and this Python first on the path."""
    dropped = ("PYTHONUNBUFFERED", "TMUX", "TMUX_PANE", "STY", "WINDOW")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    path = f"{Path(sys.executable).parent}{os.pathsep}{kept['PATH']}"
    return kept | {"PATH": path, "LC_ALL": "C.UTF-8", "HF_HUB_OFFLINE": "1"} | variables


class Shell:
    program = ""

    def __init__(self, folder, **variables):
        if not shutil.which(self.program):
            pytest.skip(f"{self.program} is not installed")
        # A socket's path must be short, which those of pytest are not.
        self._sockets = tempfile.TemporaryDirectory()
        self._folder = folder
        self._environment = user_environment(SCREENDIR=self._sockets.name, **variables)
        self.server = self._start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._sockets.cleanup()

    def close(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in (self.server, *self.server.children(recursive=True))[::-1]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

    def job(self):
        """The Python process that the shell has started, once it has."""

        def find():
            with contextlib.suppress(psutil.NoSuchProcess):
                family = self.server.children(recursive=True)
                return next((one for one in family if "python" in Path(one.exe()).name), None)

        return wait_for(find)

    def _run(self, *command):
        options = {"cwd": self._folder, "env": self._environment, "stdin": subprocess.DEVNULL}
        return subprocess.check_output(command, text=True, **options)


class Tmux(Shell):
    program = "tmux"

    def tmux(self, *words):
        return self._run("tmux", "-f", os.devnull, "-S", f"{self._sockets.name}/tmux", *words)

    def _start(self):
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", *SHELL)
        # Text that is typed before the prompt would be shown twice.
        wait_for(lambda: self.text.strip())
        return psutil.Process(int(self.tmux("display", "-p", "#{pid}")))

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def type(self, line):
        self.tmux("send-keys", "-l", f"{line}\r")


class GnuScreen(Shell):
    program = "screen"

    def _start(self):
        self._run("screen", "-c", os.devnull, "-U", "-dmS", "test", *SHELL)
        (socket,) = wait_for(lambda: os.listdir(self._sockets.name))
        server = psutil.Process(int(socket.partition(".")[0]))
        wait_for(server.children)
        return server

    def type(self, line):
        escaped = line.replace("$", "\\$")
        self._run("screen", "-S", "test", "-p", "0", "-X", "stuff", f"{escaped}\r")
