"""Ending a job. Every process that is signalled here was started by the test."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support import shells
from tests.support.builders import THEN, entries, in_memory, wait_for
from tests.support.real_slurm import Slurm
from tsmon.actions import ending
from tsmon.actions.ending import end, other_live_runs, target_of
from tsmon.actions.errors import NotDoneError
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.remote import Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.monitor.load import Loaded

# It notes SIGTERM, at which a Trainer could save, and may ignore SIGINT.
SCRIPT = """
import os, pathlib, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: pathlib.Path("terminated").touch())
signal.signal(signal.SIGINT, signal.SIG_IGN if "deaf" in sys.argv else signal.default_int_handler)
if "family" in sys.argv and os.fork() == 0:
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pathlib.Path(f"child-{os.getpid()}").touch()
pathlib.Path(f"pid-{os.getpid()}").touch()
time.sleep(120)
"""
SLURM = SlurmJob("7", "7", "sft", "RUNNING", THEN, THEN)
STAND_IN = Path(shells.__file__).with_name("stand_in.py")
ORDERS = "train(20)\nsave()\ntrain(1000, pause=0.2)\n"


@pytest.fixture
def start():
    def started(*words):
        child = subprocess.Popen([sys.executable, "job.py", *words], stderr=subprocess.DEVNULL)
        stack.callback(child.wait)
        stack.callback(child.kill)
        wait_for(Path(f"pid-{child.pid}").exists)
        return child, Process("here", child.pid, psutil.Process(child.pid).create_time())

    Path("job.py").write_text(SCRIPT)
    with ExitStack() as stack:
        yield started


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def noted_pid(kind):
    (note,) = wait_for(lambda: list(Path().glob(f"{kind}-*")))
    return int(note.name.partition("-")[2])


def stand_in_command(name):
    variables = f"JOB_FOLDER={name} JOB_ORDERS={name}.orders"
    return f"{variables} {sys.executable} train.py --output_dir {name}"


def have_both_saved():
    return len(list(Path().glob("*/checkpoint-20/trainer_state.json"))) == 2


def run_with(*evidence, **facts):
    return replace(in_memory(entries(100)).run, evidence=evidence, **facts)


@pytest.mark.parametrize(
    ("kind", "number"),
    [("plain", signal.SIGINT), ("deaf", signal.SIGKILL), ("suspended", signal.SIGKILL)],
)
def test_a_job_gets_sigint_and_then_sigkill_but_never_sigterm(start, kind, number):
    (child, process), (bystander, _) = start(kind), start()
    if kind == "suspended":
        child.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(child.pid).status() == psutil.STATUS_STOPPED)
    said = end(process, grace=30 if kind == "plain" else 0.1)
    assert (child.wait(30), "killed" in said) == (-number, number == signal.SIGKILL)
    assert (bystander.poll(), Path("terminated").exists()) == (None, False)


def test_a_rank_that_outlives_its_launcher_is_killed_too(start):
    _, process = start("family")
    rank = noted_pid("child")
    end(process, grace=0.3)
    assert has_ended(rank)


def test_a_job_beside_it_in_one_shell_script_goes_on(start):
    script = f"{sys.executable} job.py & {sys.executable} job.py; wait"
    with subprocess.Popen(["bash", "-c", script], stderr=subprocess.DEVNULL) as driver:
        wait_for(lambda: len(list(Path().glob("pid-*"))) == 2)
        broken, healthy = psutil.Process(driver.pid).children()
        try:
            end(Process("here", broken.pid, broken.create_time()), grace=0.1)
            assert (has_ended(broken.pid), has_ended(healthy.pid)) == (True, False)
        finally:
            healthy.kill()


def test_a_job_that_has_forked_another_run_is_refused(start):
    _, process = start("family")
    fork = Process(os.uname().nodename, noted_pid("child"), process.alive_at)
    run = run_with(Job("train.py", THEN, process), is_job_proven=True)
    try:
        with pytest.raises(NotDoneError, match="the same job also trains fold-2"):
            target_of(run, [run_with(process=fork, name="fold-2")])
    finally:
        os.kill(fork.pid, signal.SIGKILL)


def test_a_reused_id_is_not_signalled(start):
    child, process = start()
    with pytest.raises(NotDoneError, match="has ended already"):
        end(replace(process, alive_at=process.alive_at - 60), grace=0.1)
    assert child.poll() is None


def test_a_kernel_a_match_and_another_host_are_refused(start):
    _, process = start("ipykernel_launcher")
    job, life = Job("train.py", THEN, process), Life(process, alive=True, seen=True)
    refusals = {
        "kernel": (job, life),
        "no proof": (replace(job, is_proven=False), life),
        "trains on box": (job, life, Remote("box")),
        "no job": (life,),
    }
    for cause, evidence in refusals.items():
        with pytest.raises(NotDoneError, match=cause):
            target_of(run_with(*evidence, is_job_proven=cause != "no proof"))


def test_a_slurm_job_is_ended_whole_only_if_the_run_has_it_to_itself(monkeypatch):
    run = run_with(SLURM, is_job_proven=True, is_batch_job=True)
    assert target_of(run) == SLURM
    with pytest.raises(NotDoneError, match="does more than train"):
        target_of(run, [run_with(SLURM)])
    monkeypatch.setenv("SLURM_JOB_ID", SLURM.number)
    with pytest.raises(NotDoneError, match="does more than train"):
        target_of(run)


def test_stop_now_refuses_a_job_that_has_started_a_run_to_which_no_path_leads(tsmon):
    shutil.copy(STAND_IN, "train.py")
    Path("inner.orders").write_text(ORDERS)
    inner = stand_in_command("inner")
    Path("outer.orders").write_text(
        f"__import__('subprocess').Popen({inner!r}, shell=True)\n{ORDERS}"
    )
    with subprocess.Popen(stand_in_command("outer"), shell=True, start_new_session=True) as outer:
        try:
            wait_for(have_both_saved)
            refusal = tsmon("stop", "outer", "--now")
            assert (refusal.status, outer.poll()) == (1, None)
            assert "the same job also trains inner" in refusal.err
        finally:
            os.killpg(outer.pid, signal.SIGKILL)


def test_the_other_live_runs_leave_out_the_run_itself_and_its_own_job(monkeypatch):
    def row(name, pid, *, alive=True, **facts):
        process = Process("here", pid, THEN)
        evidence = Job("train.py", THEN, process), Life(process, alive, seen=True)
        return run_with(*evidence, path=Path("/", name), name=name, is_job_proven=True, **facts)

    def load(paths, settings):
        assert (paths, settings.mine) == ([run.path], True)
        return Loaded([row("run", 9), *others], [])

    run = row("run", 1)
    others = [row("same process", 1), row("batch job", 2, kind="slurm")]
    others += [row("dead", 3, alive=False), row("sibling", 4), row("loading", 5, kind="process")]
    monkeypatch.setattr(ending, "load", load)
    assert [other.name for other in other_live_runs(run)] == ["sibling", "loading"]


@pytest.fixture(scope="module")
def slurm():
    with Slurm() as cluster:
        yield cluster


@pytest.mark.cluster
@pytest.mark.parametrize("launcher", ["", "srun"])
@pytest.mark.parametrize("kind", ["plain", "deaf"])
def test_under_slurm_a_job_fails_and_gets_no_sigterm(slurm, monkeypatch, launcher, kind):
    monkeypatch.setenv("SLURM_CONF", slurm.variables["SLURM_CONF"])
    monkeypatch.setenv("SLURM_TIME_FORMAT", "%s")
    Path("job.py").write_text(SCRIPT)
    number = slurm.submit("--wrap", f"{launcher} python job.py {kind}", cwd=Path.cwd())
    pid = noted_pid("pid")
    began = int(subprocess.check_output(["squeue", "-h", "-j", number, "-o", "%S"]))
    job = replace(SLURM, id=number, number=number, started_at=began)
    with pytest.raises(NotDoneError, match="has ended already"):
        end(replace(job, started_at=began - 100))  # An earlier start of a requeued job.
    end(job, grace=2)
    wait_for(lambda: has_ended(pid) and slurm.state(number) == "FAILED")
    assert not Path("terminated").exists()


@pytest.mark.cluster
def test_stop_now_spares_a_run_beside_it_in_the_same_slurm_job(slurm, monkeypatch, tsmon):
    monkeypatch.setenv("SLURM_CONF", slurm.variables["SLURM_CONF"])
    shutil.copy(STAND_IN, "train.py")
    commands = []
    for name in ("broken", "healthy"):
        Path(f"{name}.orders").write_text(ORDERS)
        commands.append(f"{stand_in_command(name)} & echo $! > {name}.pid")
    number = slurm.submit("--wrap", "; ".join([*commands, "wait"]), cwd=Path.cwd())
    try:
        wait_for(have_both_saved)
        broken, healthy = (int(Path(f"{name}.pid").read_text()) for name in ("broken", "healthy"))
        assert f"Ended process {broken}" in tsmon("stop", "broken", "--now").err
        assert (has_ended(broken), has_ended(healthy)) == (True, False)
    finally:
        subprocess.run(["scancel", number], check=True)
