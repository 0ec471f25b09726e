"""A crowded host, and what it costs to follow one job on it."""

import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import WORK
from benchmarks.probes import cpu_seconds, drain, patched, terminal
from tests import fake_nvml
from tests.shells import Tmux

STAND_IN = Path(fake_nvml.__file__).parent / "jobs" / "stand_in.py"
SECONDS = 120
WITH_A_GPU = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from tests import fake_nvml
fake_nvml.install(setattr, lambda: [fake_nvml.card(0, [{pid}], 97, 61)])
"""


class Shares(NamedTuple):
    files_only: float
    with_log: float
    in_pane: float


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


def shares_of_a_core():
    """Of a job that makes two steps a second and logs every ten. All three run side by side."""
    to_a_log = "python -u train.py > outputs/run/train.log 2>&1"
    with ExitStack() as stack:
        watched = [
            _watched_job(stack, to_a_log, "--no-attach"),
            _watched_job(stack, to_a_log),
            _watched_job(stack, "python train.py"),
        ]
        _drain_all(watched, 20)
        before = [_all_cpu(*pair) for pair in watched]
        _drain_all(watched, SECONDS)
        after = [_all_cpu(*pair) for pair in watched]
    return Shares(*((end - begin) / SECONDS for begin, end in zip(before, after, strict=True)))


def _watched_job(stack, command, *flags):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=WORK)))
    (folder / "outputs/run").mkdir(parents=True)
    shutil.copy(STAND_IN, folder / "train.py")
    (folder / "orders").write_text("train(1000, pause=0.5)\n")
    shell = stack.enter_context(Tmux(folder, JOB_FOLDER="outputs/run", JOB_ORDERS="orders"))
    shell.type(command.replace("train.py", "train.py --output_dir outputs/run"))
    code = WITH_A_GPU.format(pid=shell.job().pid)
    screen = stack.enter_context(terminal(*patched(code, "watch", folder / "outputs", *flags)))
    screen.wait_for("steps/s")
    return screen, shell


def _drain_all(watched, seconds):
    for _ in range(seconds):
        for screen, _ in watched:
            drain(screen, 1 / len(watched))


def _all_cpu(screen, shell):
    """tsmon's own, that of the tmux commands that it has run, and that of the tmux server."""
    own, server = screen.family()[0].cpu_times(), shell.server.cpu_times()
    commands = own.children_user + own.children_system
    return cpu_seconds(screen) + commands + server.user + server.system
