"""The real Trainer with default arguments, started as people do, with nothing set up for tsmon."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.following import following
from tests.support.shells import GnuScreen, Tmux
from tsmon.model.evidence.job import Job
from tsmon.settings import Settings

pytestmark = pytest.mark.trainer
slow = pytest.mark.slow
SCRIPT = Path(__file__).with_name("plain_job.py").read_text()
# tsmon's own pace, since what counts is how soon a person would see it.
USUAL = Settings()
START_SECONDS = 180


class Project:
    def __init__(self, folder):
        self.folder = folder.resolve() / "project"
        self.outputs = self.folder / "outputs"
        self.folder.mkdir()

    def script(self, arguments=None):
        """With `arguments`, they are written in the script and not read from the command line."""
        lines = SCRIPT.splitlines()
        if arguments:
            at = next(at for at, line in enumerate(lines) if line.endswith("# ARGUMENTS"))
            lines[at] = f"arguments = TrainingArguments({arguments})"
        (self.folder / "train.py").write_text("\n".join(lines))

    def order(self, text, job="job"):
        (draft := self.folder / ".draft").write_text(text)
        draft.rename(self.folder / f".{job}")

    def shell(self, kind=Tmux, job="job"):
        return kind(self.folder, JOB_ORDERS=str(self.folder / f".{job}"))

    def listed(self):
        command = [sys.executable, "-m", "tsmon", "list", "./outputs", "--json"]
        output = subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout
        return json.loads(output)["runs"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def until_step(follower, step):
    def reached():
        reports = follower.snapshot.reports
        return len(reports) == 1 and reports[0].run.step == step and reports[0]

    return follower.until(reached, START_SECONDS)


def loss_steps(report):
    return report.run.metrics["loss"].steps.tolist() if "loss" in report.run.metrics else []


WAYS = {
    "tmux": (Tmux, ""),
    "screen": (GnuScreen, ""),
    "file": (Tmux, "> ../elsewhere.txt 2>&1"),
    "tee": (Tmux, "2>&1 | tee ../elsewhere.txt"),
}
FOLDERS = {
    "on the command line": (None, "--output_dir outputs/mine"),
    "in the script": ('output_dir="outputs/mine"', ""),
    "worked out by the script": ('os.path.join("outputs", "mine")', ""),
}
CASES = [
    pytest.param(way, where, marks=() if (way, where) == ("tmux", "in the script") else slow)
    for way in WAYS
    for where in FOLDERS
]


@pytest.mark.parametrize(("way", "where"), CASES)
def test_one_running_row_from_the_first_bar_to_the_crash(project, way, where):
    (kind, redirection), (arguments, flags) = WAYS[way], FOLDERS[where]
    project.script(arguments)
    project.order("95")
    with project.shell(kind) as shell, following(project.outputs, settings=USUAL) as follower:
        # Only its losses link a job to a folder that its script works out, once it has saved.
        is_stated = where != "worked out by the script"
        shell.type(f"python {'' if is_stated else '-u'} train.py {flags} {redirection}")
        until_step(follower, 95)
        name = "mine" if is_stated else f"train.py (pid {shell.job().pid})"
        follower.until_run(name, lambda report: report.status.ends_at, START_SECONDS)
        (run,) = project.listed()
        assert (run["name"], run["state"], run["step"]) == (name, "running", 95)
        assert (run["max_steps"], run["process"]["pid"]) == (3000, shell.job().pid)
        assert run["eta_seconds"] > 0
        assert not list(project.outputs.glob("mine/*"))

        project.order("1100")
        until_step(follower, 1100)
        follower.until_run("mine", lambda report: loss_steps(report) == [500, 1000])
        follower.until_run("mine", lambda report: len(report.run.checkpoints) == 2)
        assert [(run["name"], run["step"]) for run in project.listed()] == [("mine", 1100)]

        project.order("1100 raise")
        follower.until(lambda: follower.alerts, 5 + START_SECONDS)
        (report,) = follower.snapshot.reports
        assert (report.status.state, follower.alerts) == ("crashed", ["mine: run-crashed"])
        assert "RuntimeError: the puppet was told to fail" in report.findings[0].message
        assert loss_steps(report) == [500, 1000]


@slow
@pytest.mark.parametrize("kind", [Tmux, GnuScreen])
def test_losses_and_a_nan_show_before_any_save_and_a_kill_is_a_crash(project, kind):
    project.script('"outputs/mine", logging_steps=5 * 2')
    project.order("95")
    with project.shell(kind) as shell, following(project.outputs, settings=USUAL) as follower:
        shell.type("python train.py")
        assert loss_steps(until_step(follower, 95)) == list(range(10, 91, 10))
        assert [run["latest"].keys() >= {"loss"} for run in project.listed()] == [True]

        project.order("150 nan")
        follower.until(lambda: follower.alerts == ["mine: zero-loss"])
        until_step(follower, 150)
        shell.job().kill()
        follower.until_run("mine", lambda report: report.status.state == "crashed")
        shell.close()
        assert follower.alerts == ["mine: zero-loss", "mine: run-crashed"]
        assert loss_steps(follower.reports["mine"]) == list(range(10, 151, 10))


@slow
@pytest.mark.parametrize(
    "launcher",
    [
        "torchrun --standalone --nproc_per_node 2",
        "accelerate launch --multi_gpu --num_processes 2 --rdzv_backend c10d --main_process_port 0",
    ],
    ids=["torchrun", "accelerate"],
)
def test_two_ranks_are_one_job_and_it_finishes(project, launcher):
    project.script()
    project.order("40")
    flags = "--output_dir outputs/mine --max_steps 60 --use_cpu --dataloader_num_workers 1"
    with project.shell() as shell, following(project.outputs, settings=USUAL) as follower:
        shell.type(f"{launcher} train.py {flags}")
        until_step(follower, 40)
        (run,) = project.listed()
        assert (run["process"]["ranks"], run["process"]["pid"]) == (2, shell.job().pid)
        project.order("60")
        follower.until_run("mine", lambda report: report.run.find(Job).ended_at, START_SECONDS)
        assert follower.alerts == ["mine: finished"]


@slow
def test_three_jobs_from_one_folder_with_one_seed_are_never_mixed_up(project):
    project.script('"outputs/" + os.environ["JOB_ORDERS"][-1], logging_steps=10, save_steps=50')
    stops = {"a": 20, "b": 30, "c": 40}
    with ExitStack() as stack:
        follower = stack.enter_context(following(project.outputs, settings=USUAL))
        shells = {name: stack.enter_context(project.shell(job=name)) for name in stops}
        for name, shell in shells.items():
            project.order(str(stops[name]), name)
            shell.type("python train.py")
        pids = {shell.job().pid: name for name, shell in shells.items()}

        def shows(steps):
            runs = [report.run for report in follower.snapshot.reports if report.run.find(Job)]
            found = {pids[run.process.pid]: run for run in runs}
            assert all(run.name == name or "pid" in run.name for name, run in found.items())
            return {name: run.step for name, run in found.items()} == steps and found

        follower.until(lambda: shows(stops), START_SECONDS)
        for name in stops:
            # A job that has only just been seen to move may have got to the next save too.
            follower.until(lambda: min(r.age(time.time()) for r in follower.snapshot.reports) > 4)
            stops[name] += 50
            project.order(str(stops[name]), name)
            follower.until(lambda name=name: (runs := shows(stops)) and runs[name].name == name)
        assert (list(follower.reports), follower.alerts) == (["a", "b", "c"], [])


@slow
def test_a_real_leak_is_a_warning_and_the_same_job_without_it_is_quiet(project):
    project.script()
    with ExitStack() as stack:
        follower = stack.enter_context(following(project.outputs, settings=USUAL))
        for name, orders in (("leaky", "99999 slowly leak"), ("sound", "99999 slowly")):
            project.order(orders, name)
            shell = stack.enter_context(project.shell(job=name))
            shell.type(f"python train.py --output_dir outputs/{name} --max_steps 99999")
        follower.until(lambda: follower.alerts, START_SECONDS)
        follower.until_run("sound", lambda report: report.run.step > 240, START_SECONDS)
        assert follower.alerts == ["leaky: memory-filling"]
        assert follower.reports["sound"].findings == ()
