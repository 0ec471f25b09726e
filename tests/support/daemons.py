"""Servers that a test starts for itself, on loopback, with all their files in one folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.builders import wait_for

PACKAGES = "slurm-wlm slurmdbd munge mariadb-server openssh-server"


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    assert found, f"{name} is missing: apt-get install --no-install-recommends {PACKAGES}"
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Daemons:
    """Each stays in the foreground as a child of the test, and they end in reverse order."""

    def __init__(self):
        self.stack = ExitStack()
        # Not pytest's folder, whose name can be too long for a Unix socket.
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="tsmon-")))
        self.variables = {}

    def __enter__(self):
        with self.stack:
            self.start()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def start(self):
        raise NotImplementedError

    def launch(self, name, *words, ready):
        log = self.folder / f"{name}.log"
        with open(log, "a") as output:
            process = subprocess.Popen(
                [program(name), *words],
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)
        wait_for(lambda: process.poll() is not None or ready(), 90)
        assert process.poll() is None, log.read_text()
        return process

    def run(self, name, *words, check=True, **options):
        options.setdefault("env", os.environ | self.variables)
        options["executable"] = program(name)
        done = subprocess.run([name, *words], capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()
