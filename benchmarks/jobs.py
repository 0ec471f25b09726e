"""A crowded host, and what it costs to follow one job on it."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import WORK, rival
from benchmarks.probes import TSMON, cpu_seconds, drain, patched, terminal
from tests.support import shells
from tests.support.environments import Venv
from tests.support.terminal import Terminal

STAND_IN = Path(shells.__file__).parent / "stand_in.py"
SECONDS = 120
STEPS = "train(1000, pause=0.5)"
# The same steps inside a stand-in Trainer, whose events the real recorder hears.
RECORDED_STEPS = """
from transformers.trainer import Trainer
class Stepping(Trainer):
    max_steps = TOTAL
    def loop(self, state, control):
        state.log_history = history
        for number in range(1, TOTAL + 1):
            self.callback_handler.call_event("on_step_begin", self.args, state, control)
            train(number, pause=0.5)
            state.global_step = number
            self.callback_handler.call_event("on_step_end", self.args, state, control)
            if number % LOGGING_STEPS == 0:
                self.callback_handler.call_event("on_log", self.args, state, control)
Stepping(str(folder)).train()
"""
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


class Job(NamedTuple):
    """It makes two steps a second, and logs every ten."""

    outputs: Path
    shell: shells.Tmux
    gpu_code: str


class Watcher(NamedTuple):
    screen: Terminal
    shell: shells.Tmux | None = None
    """The job's, if the watcher reads its pane."""


def shares_of_a_core():
    """Each pair watches one job side by side, with no other job on the host."""
    to_a_log = "python -u train.py > outputs/run/train.log 2>&1"
    with _job(to_a_log) as job, _tsmon(job, "--no-attach") as alone, _tsmon(job) as attached:
        files_only, with_log = _shares(Watcher(alone), Watcher(attached))
    with _job("python train.py") as job, _tsmon(job) as own, _nvitop(job) as other:
        in_pane, nvitop = _shares(Watcher(own, job.shell), Watcher(other))
    return Shares(files_only, with_log, in_pane, nvitop)


def share_for_a_recorded_job():
    """The job is in a tmux pane, under `tsmon run`."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        python = Venv(Path(folder)).with_stand_in().python
        command = f"{TSMON} run -- {python} train.py"
        with _job(command, f"exec({RECORDED_STEPS!r})") as job, _tsmon(job) as screen:
            (share,) = _shares(Watcher(screen, job.shell))
            assert any(job.outputs.glob("run/_tsmon/*.jsonl")), "the job was not recorded"
    return share


@contextmanager
def _job(command, order=STEPS):
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        (folder / "outputs/run").mkdir(parents=True)
        shutil.copy(STAND_IN, folder / "train.py")
        (folder / "orders").write_text(f"{order}\n")
        with shells.Tmux(folder, JOB_FOLDER="outputs/run", JOB_ORDERS="orders") as shell:
            shell.type(command.replace("train.py", "train.py --output_dir outputs/run"))
            yield Job(folder / "outputs", shell, WITH_A_GPU.format(pid=shell.job().pid))


@contextmanager
def _tsmon(job, *flags):
    with terminal(*patched(job.gpu_code, "watch", job.outputs, *flags)) as screen:
        screen.wait_for("steps/s")
        yield screen


@contextmanager
def _nvitop(job):
    with terminal(rival("nvitop").with_name("python"), "-c", job.gpu_code + NVITOP) as screen:
        screen.wait_for("train.py")
        yield screen


def _shares(*watchers):
    _drain_all(watchers, 20)
    before = list(map(_all_cpu, watchers))
    _drain_all(watchers, SECONDS)
    after = list(map(_all_cpu, watchers))
    return [(end - begin) / SECONDS for begin, end in zip(before, after, strict=True)]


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
