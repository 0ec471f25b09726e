"""`tsmon run`, `save`, `stop` and `keep` with the real Trainer."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.builders import read_one, rules, steps
from tests.support.following import following
from tests.support.shells import user_environment
from tests.support.terminal import Terminal
from tsmon.model.evidence.ranks import Ranks
from tsmon.settings import Settings

pytestmark = pytest.mark.trainer
slow = pytest.mark.slow
SCRIPT = Path(__file__).with_name("recorded_job.py")
PATIENCE = 240
PYTHON = "python"
TORCHRUN = "torchrun --standalone --nproc_per_node 2"
ACCELERATE = (
    "accelerate launch --multi_gpu --num_processes 2 --rdzv_backend c10d --main_process_port 0"
)


class Project:
    def __init__(self, folder, stack):
        self.folder = folder
        self.run = folder / "outputs"
        self.environment = user_environment(JOB_ORDERS=str(folder / ".orders"))
        self._stack = stack
        shutil.copy(SCRIPT, folder / "train.py")

    def order(self, text):
        (draft := self.folder / ".draft").write_text(text)
        draft.rename(self.folder / ".orders")

    def start(self, launcher, flags="", into="outputs"):
        return self.shell(f"exec {launcher} train.py --use_cpu --output_dir {into} {flags}")

    def shell(self, command):
        with open(self.folder / ".console", "a") as console:
            process = subprocess.Popen(
                ["sh", "-c", command],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
            )
        self._stack.callback(end, process)
        return process

    def completes(self, process):
        assert process.wait(PATIENCE) == 0, self.console

    @property
    def console(self):
        return (self.folder / ".console").read_text()

    @contextmanager
    def watched(self, **settings):
        with following(self.run, settings=Settings(interval=0.2, **settings)) as follower:
            yield lambda condition: self._until(follower, condition)

    def _until(self, follower, condition):
        follower.until_run("outputs", condition, PATIENCE)
        return follower.reports["outputs"]


def end(process):
    if process.poll() is None:
        for one in (*psutil.Process(process.pid).children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait()


@pytest.fixture
def project(tmp_path):
    with ExitStack() as stack:
        yield Project(tmp_path.resolve(), stack)


def resumes(project, launcher, checkpoint):
    """Ten more steps with real losses, from the checkpoint of a run that logs every five."""
    step = json.loads((checkpoint / "trainer_state.json").read_text())["global_step"]
    project.order("99999")
    flags = f"--resume_from_checkpoint {checkpoint} --max_steps {step + 10}"
    project.completes(project.start(f"tsmon run --control -- {launcher}", flags))
    report = read_one(project.run)
    assert (report.status.state, report.run.step) == ("finished", step + 10)
    assert steps(report) == list(range(5, step + 11, 5))
    assert (report.run.metrics["loss"].values > 0).all()
    return report


@slow
@pytest.mark.parametrize("launcher", [PYTHON, TORCHRUN, ACCELERATE], ids=lambda it: it.split()[0])
def test_the_final_weights_are_the_same_to_the_bit(project, launcher):
    project.order("99999")
    flags = "--max_steps 40 --logging_steps 5 --save_steps 20 --gradient_accumulation_steps 2"
    project.completes(project.start(launcher, flags, into="plain"))
    project.completes(project.start(f"tsmon run --control -- {launcher}", flags))
    plain, recorded = (project.folder / name / "model.safetensors" for name in ("plain", "outputs"))
    assert plain.read_bytes() == recorded.read_bytes()
    assert "tsmon:" not in project.console

    report = read_one(project.run)
    assert (report.status.state, report.findings, report.run.problems) == ("finished", (), ())
    assert len(report.run.find(Ranks).ranks) == (1 if launcher == PYTHON else 2)
    state = json.loads((project.run / "checkpoint-40" / "trainer_state.json").read_text())
    shutil.rmtree(project.run / "checkpoint-20")
    shutil.rmtree(project.run / "checkpoint-40")
    losses = read_one(project.run).run.metrics["loss"].values.tolist()
    assert losses == [entry["loss"] for entry in state["log_history"]]


def test_on_a_bare_terminal_losses_and_a_hidden_nan_show_before_any_save(project):
    project.order("30 odd")
    command = "tsmon run -- python train.py --output_dir outputs --logging_steps 10"
    variables = " ".join(f"{name}={project.environment[name]}" for name in ("PATH", "JOB_ORDERS"))
    words = ["sh", "-c", f"cd {project.folder} && exec env {variables} {command}"]
    with Terminal(words, (100, 30)) as terminal, project.watched() as until:
        report = until(lambda report: report.run.step == 30 and "nan-loss" in rules(report))
        assert (report.status.state, report.run.checkpoints) == ("running", ())
        assert steps(report) == [10, 20, 30]
        assert (report.run.metrics["loss"].values > 1).all()
        assert list(rules(report)) == ["nan-loss"]
        assert "NaN at step 15" in rules(report)["nan-loss"].message

        terminal.send(b"\x03")
        report = until(lambda report: report.status.state == "stopped")
        assert "Ctrl+C" in rules(report)["run-stopped"].message


@slow
def test_a_sleeping_loader_on_one_rank_of_two_is_named_from_the_files_alone(project):
    line = next(n for n, text in enumerate(SCRIPT.read_text().splitlines(), 1) if "SLEEPS" in text)
    project.order("99999 slowly")
    project.start(f"tsmon run -- {TORCHRUN}", "--logging_steps 10")
    named = f"wait for rank 1, which is in its data loader, at train.py:{line} in __getitem__"
    with project.watched(attach=False) as until:
        assert until(lambda report: report.run.step > 60 and report.run.is_alive).findings == ()
        project.order("99999 sleep")
        until(lambda report: any(named in finding.message for finding in report.findings))


@slow
def test_a_slow_loader_is_flagged_with_its_share(project):
    project.order("99999 starve")
    project.start("tsmon run -- python")
    with project.watched() as until:
        report = until(lambda report: "gpu-starved" in rules(report))
    assert int(re.match(r"(\d+)% of each step", rules(report)["gpu-starved"].message)[1]) > 60


@slow
def test_twenty_saves_and_a_stop_on_two_ranks(project, tsmon):
    project.order("99999")
    flags = "--max_steps 99999 --save_steps 99999 --logging_steps 5"
    job = project.start(f"tsmon run --control -- {TORCHRUN}", flags)
    with project.watched() as until:
        until(lambda report: report.run.step)
        results = [tsmon(command, project.run) for command in ["save"] * 20 + ["stop"]]
        project.completes(job)
        live = until(lambda report: report.status.state != "running")
    assert [result.status for result in results] == [0] * 21
    saved = [Path(result.out.strip()) for result in results]
    assert sorted(saved) == sorted(project.run.glob("checkpoint-*"))
    assert all((checkpoint / "rng_state_1.pth").exists() for checkpoint in saved)
    for report in (live, read_one(project.run)):
        assert report.status.state == "stopped"
        assert "Stopped by request" in rules(report)["run-stopped"].message
        assert "ended-early" not in rules(report)

    # A request that nobody took, as after `kill -9` of the command.
    next(project.run.glob("_tsmon/*rank0.jsonl")).with_suffix(".stop").touch()
    resumes(project, TORCHRUN, saved[-1])


def has_finite_weights(checkpoint):
    from safetensors.numpy import load_file

    weights = load_file(checkpoint / "model.safetensors").values()
    return all(np.isfinite(weight).all() for weight in weights)


def has_found_nan(report):
    return report.run.find(Ranks).first.nan_weights_step is not None


def trained_past_two_saves(project, launcher, flags, *, is_nan):
    project.order("25 early")
    flags += " --max_steps 99999 --save_steps 99999 --logging_steps 5"
    job = project.start(f"tsmon run --control -- {launcher}", flags)
    with project.watched() as until:
        until(lambda report: report.run.step == 25)
        project.order("99999 slowly nan" if is_nan else "99999 slowly")
        until(has_found_nan if is_nan else lambda report: report.run.step > 25)
    return job


@slow
@pytest.mark.parametrize("command", ["save", "stop"])
@pytest.mark.parametrize("is_nan", [False, True], ids=["healthy", "NaN"])
@pytest.mark.parametrize("limit", [1, 2])
def test_a_request_leaves_a_checkpoint_with_finite_weights(project, tsmon, limit, is_nan, command):
    job = trained_past_two_saves(project, PYTHON, f"--save_total_limit {limit}", is_nan=is_nan)
    result = tsmon(command, project.run)
    assert result.status == (1 if is_nan and command == "save" else 0)
    if command == "stop":
        assert job.wait(PATIENCE) == (1 if is_nan else 0)
        assert (project.run / "model.safetensors").exists() != is_nan
        report = read_one(project.run)
        assert report.status.state == "stopped"
        assert report.run.step == report.run.find(Ranks).first.last_reply.step
    left = list(project.run.glob("checkpoint-*"))
    assert len(left) == limit
    assert all(map(has_finite_weights, left))
    healthy = tsmon("checkpoints", project.run, "--healthy").out
    assert healthy == (f"{project.run}/checkpoint-20\n" if is_nan else result.out)


@slow
def test_two_ranks_with_nan_weights_stop_with_no_save_and_can_be_resumed(project, tsmon):
    job = trained_past_two_saves(project, TORCHRUN, "--save_total_limit 1", is_nan=True)
    result = tsmon("stop", project.run)
    assert (result.status, result.out) == (0, f"{project.run}/checkpoint-20\n")
    assert job.wait(PATIENCE) != 0
    assert "with NaN weights" in rules(read_one(project.run))["run-stopped"].message
    assert "nan-loss" not in rules(resumes(project, TORCHRUN, Path(result.out.strip())))


@slow
def test_requests_save_although_only_the_best_is_saved_and_spared(project, tsmon):
    project.order("99999 slowly worsening")
    flags = "--save_strategy best --metric_for_best_model loss --eval_strategy steps --eval_steps 1"
    job = project.start("tsmon run --control -- python", f"{flags} --save_total_limit 1")
    with project.watched() as until:
        until(lambda report: report.run.step > 2)
    assert Path(tsmon("save", project.run).out.strip()).is_dir()
    stopped_at = Path(tsmon("stop", project.run).out.strip())
    project.completes(job)
    assert set(project.run.glob("checkpoint-*")) == {project.run / "checkpoint-1", stopped_at}
    assert has_finite_weights(stopped_at)


@slow
def test_a_folder_that_cannot_be_written_gives_one_warning(project):
    project.order("99999")
    project.run.mkdir()
    (project.run / "_tsmon").write_text("a file, where the folder should be")
    project.completes(project.start("tsmon run --control -- python", "--max_steps 200"))
    assert project.console.count("tsmon: cannot write the recording") == 1
    assert read_one(project.run).status.state == "finished"


@slow
def test_a_bypassed_recorder_is_named(project):
    project.order("20")
    project.start("tsmon run -- env PYTHONPATH=. python")
    with project.watched() as until:
        until(lambda report: "not-recorded" in rules(report))


@slow
def test_record_does_the_same_from_inside(project):
    project.order("99999")
    program = (
        "import runpy, sys, tsmon; tsmon.record(); del sys.argv[0]; runpy.run_path(sys.argv[0])"
    )
    flags = "--max_steps 20 --logging_steps 10 --save_strategy no"
    project.completes(project.start(f"python -c '{program}'", flags))
    report = read_one(project.run)
    assert (report.status.state, steps(report)) == ("finished", [10, 20])


@slow
@pytest.mark.skipif("TSMON_OTHER_PYTHON" not in os.environ, reason="it names no other Python")
def test_another_python_without_tsmon(project, tsmon):
    python = os.environ["TSMON_OTHER_PYTHON"]
    assert python != sys.executable
    project.order("99999 odd")
    launcher = f"tsmon run --control -- {python} -m torch.distributed.run --standalone"
    job = project.start(f"{launcher} --nproc_per_node 2", "--max_steps 99999 --logging_steps 10")
    with project.watched() as until:
        until(lambda report: report.run.step > 20 and "nan-loss" in rules(report))
    assert [tsmon(command, project.run).status for command in ("save", "stop")] == [0, 0]
    project.completes(job)
    assert read_one(project.run).status.state == "stopped"
