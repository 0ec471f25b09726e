"""A crowded host, and what it costs to follow one job on it."""

import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import WORK, rival
from benchmarks.probes import cpu_seconds, drain, patched, terminal
from tests import shells
from tests.terminal import Terminal

STAND_IN = Path(shells.__file__).parent / "jobs" / "stand_in.py"
SECONDS = 120
WITH_A_GPU = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from benchmarks import nvml_stand_in
nvml_stand_in.install({pid})
"""
NVITOP = "from nvitop.cli import main; main()"


class Shares(NamedTuple):
    files_only: float
    with_log: float
    in_pane: float
    nvitop: float


@contextmanager
def crowd(count):
    """So many idle processes of this user's, which cost more to dismiss than another's."""
    sleepers = [subprocess.Popen(["sleep", "3600"]) for _ in range(count)]
    try:
        yield
    finally:
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()


class Watcher(NamedTuple):
    screen: Terminal
    shell: shells.Tmux | None
    """The job's, if the watcher may ask tmux about it."""


def shares_of_a_core():
    """Of a job that makes two steps a second and logs every ten. All four run side by side."""
    to_a_log = "python -u train.py > outputs/run/train.log 2>&1"
    with ExitStack() as stack:
        watchers = [
            _watched_job(stack, to_a_log, "--no-attach"),
            _watched_job(stack, to_a_log),
            in_pane := _watched_job(stack, "python train.py"),
            _nvitop(stack, in_pane.shell.job().pid),
        ]
        _drain_all(watchers, 20)
        before = list(map(_all_cpu, watchers))
        _drain_all(watchers, SECONDS)
        after = list(map(_all_cpu, watchers))
    return Shares(*((end - begin) / SECONDS for begin, end in zip(before, after, strict=True)))


def _watched_job(stack, command, *flags):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=WORK)))
    (folder / "outputs/run").mkdir(parents=True)
    shutil.copy(STAND_IN, folder / "train.py")
    (folder / "orders").write_text("train(1000, pause=0.5)\n")
    shell = stack.enter_context(shells.Tmux(folder, JOB_FOLDER="outputs/run", JOB_ORDERS="orders"))
    shell.type(command.replace("train.py", "train.py --output_dir outputs/run"))
    code = WITH_A_GPU.format(pid=shell.job().pid)
    screen = stack.enter_context(terminal(*patched(code, "watch", folder / "outputs", *flags)))
    screen.wait_for("steps/s")
    return Watcher(screen, shell)


def _nvitop(stack, pid):
    python = rival("nvitop").with_name("python")
    screen = stack.enter_context(terminal(python, "-c", WITH_A_GPU.format(pid=pid) + NVITOP))
    screen.wait_for("train.py")
    return Watcher(screen, None)


def _drain_all(watchers, seconds):
    for _ in range(seconds):
        for watcher in watchers:
            drain(watcher.screen, 1 / len(watchers))


def _all_cpu(watcher):
    """Its own, that of the commands that it has run, and that of the tmux server."""
    own = watcher.screen.family()[0].cpu_times()
    seconds = cpu_seconds(watcher.screen) + own.children_user + own.children_system
    if watcher.shell:
        server = watcher.shell.server.cpu_times()
        seconds += server.user + server.system
    return seconds
