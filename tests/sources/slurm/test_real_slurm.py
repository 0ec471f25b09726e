"""The real Trainer under a real Slurm, seen from a login node and from the job's own node."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.builders import rules, steps, wait_for
from tests.support.environments import Venv
from tests.support.following import following
from tests.support.real_slurm import NODE, Slurm
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State
from tsmon.model.restarts import attempts_of
from tsmon.settings import Settings

pytestmark = pytest.mark.cluster
START_SECONDS = 240
TRAIN = "python -u train.py --logging_steps 5 --learning_rate 1e-2"


@pytest.fixture(scope="module")
def slurm():
    with Slurm() as cluster:
        yield cluster


class Project:
    def __init__(self, folder, slurm, stack, monkeypatch):
        self.folder, self.outputs = folder, folder / "outputs"
        self._slurm, self._stack, self._monkeypatch = slurm, stack, monkeypatch
        (folder / "logs").mkdir(parents=True)
        shutil.copy(Path(__file__).parents[2] / "support" / "cluster_job.py", folder / "train.py")

    def submit(self, command, *options):
        (self.folder / "job.sbatch").write_text(f"#!/bin/sh\n{command}\n")
        return self._slurm.submit(*options, "job.sbatch", cwd=self.folder)

    def followers(self):
        """One that sees the job's processes, and one that does not."""
        settings = Settings(interval=0.5)
        on_the_node = self._stack.enter_context(following(self.outputs, settings=settings))
        self._monkeypatch.setattr("tsmon.sources.tree.HostSource", lambda _: None)
        return on_the_node, self._stack.enter_context(following(self.outputs, settings=settings))


@pytest.fixture
def project(tmp_path, slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm.variables["SLURM_CONF"])
    monkeypatch.setattr("tsmon.sources.slurm.source.ROUND_SECONDS", 1.0)
    with ExitStack() as stack:
        stack.callback(slurm.cancel_all)
        yield Project(tmp_path.resolve() / "project", slurm, stack, monkeypatch)


def only_run(followers, condition):
    """What each follower shows, once it shows one run of which the condition holds."""

    def found(follower):
        reports = follower.snapshot.reports
        return len(reports) == 1 and condition(reports[0]) and reports[0]

    return [one.until(lambda one=one: found(one), START_SECONDS) for one in followers]


def in_state(state):
    return lambda report: report.status.state is state


def test_a_job_waits_runs_is_warned_of_its_limit_and_is_cut(project, slurm, tsmon):
    command = f"{TRAIN} --output_dir outputs/sft --max_steps 5000 --save_steps 50"
    job = project.submit(command, "--hold", "--time=2", "--output=logs/%x-%j.out")
    followers = project.followers()
    for report in only_run(followers, in_state(State.QUEUED)):
        assert report.run.find(SlurmJob).reason == "JobHeldUser"

    slurm.run("scontrol", "release", job)
    warned = only_run(followers, lambda report: report.run.step > 100 and report.flags)
    for report in warned:
        assert (report.run.name, report.status.state) == ("sft", State.RUNNING)
        assert (report.run.host, report.run.is_alive) == (NODE, True)
        assert rules(report)["time-limit"].severity == "warning"
    listed = tsmon("list", project.outputs, "--json").runs["sft"]["job"]
    assert (listed["id"], listed["state"]) == (job, "RUNNING")
    assert 0 < listed["seconds_left"] < 120

    foretold = int(re.search(r"about step (\d+)", rules(warned[0])["time-limit"].message)[1])
    for report in only_run(followers, lambda report: "TIME" in str(report.findings)):
        assert report.status.state is State.CRASHED
        assert "ask for a longer limit" in rules(report)["run-crashed"].advice
        # Slurm looks at the limits every 30 seconds, in which the job makes 150 steps.
        assert 0.7 * foretold < report.run.step < 1.3 * foretold + 150
    for follower in followers:
        follower.until(lambda one=follower: len(one.alerts) >= 2)
        assert follower.alerts == ["sft: time-limit", "sft: run-crashed"]

    wait_for(lambda: slurm.state(job) == "TIMEOUT")
    (project.folder / f"logs/job.sbatch-{job}.out").write_text("")
    (finding,) = tsmon("check", project.outputs, "--json").runs["sft"]["findings"]
    assert "hit its time limit of 2m (TIMEOUT)" in finding["message"]


def test_each_task_of_an_array_is_a_run_with_its_own_two_files(project, tsmon):
    command = f"{TRAIN} --output_dir outputs/task$SLURM_ARRAY_TASK_ID --max_steps 40"
    files = "--output=logs/%A_%a.out", "--error=logs/%A_%a.err"
    job = project.submit(f"{command} --seed $SLURM_ARRAY_TASK_ID", "--array=0-1%1", *files)
    followers = project.followers()
    for follower in followers:
        follower.until_run("task0", lambda report: report.run.step, START_SECONDS)
    states = {report.status.state for report in followers[1].snapshot.reports}
    assert State.QUEUED in states

    for follower in followers:
        follower.until_run("task1", in_state(State.FINISHED), START_SECONDS)
        assert list(follower.reports) == ["task0", "task1"]
        for task, report in enumerate(follower.reports.values()):
            assert report.run.find(SlurmJob).id == f"{job}_{task}"
            assert steps(report) == list(range(5, 41, 5))
    runs = tsmon("list", project.outputs, "--json").runs
    assert [run["job"]["id"] for run in runs.values()] == [f"{job}_0", f"{job}_1"]


def test_a_requeue_that_empties_the_log_resumes_as_one_run(project, slurm):
    command = f"srun {TRAIN} --output_dir outputs/sft --max_steps 150 --save_steps 40"
    job = project.submit(command, "--requeue")
    followers = project.followers()
    only_run(followers, lambda report: report.run.step > 50)
    slurm.run("scontrol", "requeue", job)
    only_run(followers, in_state(State.QUEUED))
    # A node refuses a job that starts within the second in which it ended there.
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now+5")

    for report in only_run(followers, in_state(State.FINISHED)):
        assert steps(report) == list(range(5, 151, 5))
        assert report.run.find(SlurmJob).restarts == 1
        assert report.flags == []
    assert "REQUEUE" not in (project.folder / f"slurm-{job}.out").read_text()


def test_a_recorded_job_keeps_its_ranks_and_usage_on_a_login_node(project, slurm, tsmon):
    job = project.submit(f"python -m tsmon run -- {TRAIN} --output_dir outputs/sft")
    followers = project.followers()
    for report in only_run(followers, lambda report: report.run.step > 30):
        assert report.run.find(Ranks) and report.run.is_alive
    run = tsmon("list", project.outputs, "--json").runs["sft"]
    assert run["job"]["id"] == job
    assert run["process"]["memory_bytes"] > 0

    slurm.run("scancel", job)
    for report in only_run(followers, lambda report: report.run.find(SlurmJob).is_own_cancel):
        assert (report.status.state, report.flags) == (State.STOPPED, [])
        assert "was cancelled" in rules(report)["run-stopped"].message


def test_every_job_that_fails_at_its_start_is_shown_and_alerted(project, slurm, tsmon):
    project.outputs.mkdir()
    (project.folder / "train.py").write_text("import no_such_module\n")
    (project.folder / "inner.sh").write_text("python train.py\n")
    (project.folder / "run.py").write_text("import train\n")
    followers = project.followers()
    causes = {
        project.submit(f"{TRAIN} --output_dir outputs/a"): "no_such_module",
        slurm.submit("--wrap", "python train.py", cwd=project.folder): "no_such_module",
        project.submit("srun sh inner.sh"): "no_such_module",
        project.submit("python -m train"): "no_such_module",
        project.submit("python run.py"): "no_such_module",
        project.submit("set -e\nno_conda activate\npython train.py"): "no_conda: not found",
        project.submit("python train.py", "--output=missing/%j.out"): "does not exist",
    }
    causes[project.submit("true", f"--dependency=afterok:{min(causes)}")] = "will never start"
    project.submit("echo prepared")
    slurm.run("salloc", "false", cwd=project.folder, check=False)
    failing = "echo $SLURM_JOB_ID; exit 7"
    job = slurm.run("srun", "sh", "-c", failing, cwd=project.folder, check=False)
    causes[job] = "exit status 7"

    for follower in followers:
        follower.until(lambda alerts=follower.alerts: len(alerts) >= len(causes), 60)
    runs = tsmon("check", project.outputs, "--json").runs.values()
    messages = {run["job"]["id"]: run["findings"][0]["message"] for run in runs}
    assert messages.keys() == causes.keys()
    assert all(causes[job] in message for job, message in messages.items()), messages
    for follower in followers:
        assert len(follower.alerts) == len(causes), "\n".join(follower.alerts)


def test_a_task_of_an_array_with_no_output_option_has_its_log(project):
    command = f"{TRAIN} --output_dir outputs/task$SLURM_ARRAY_TASK_ID --max_steps 400"
    job = project.submit(command, "--array=0-1%1")
    _, on_a_login_node = project.followers()
    on_a_login_node.until_run("task0", lambda report: report.run.step > 10, START_SECONDS)
    assert on_a_login_node.reports["task0"].run.console.path.name == f"slurm-{job}_0.out"


def test_a_chain_is_one_run_with_its_attempts_and_no_alarm(project, slurm):
    command = f"{TRAIN} --output_dir outputs/sft --max_steps 400 --save_steps 40"
    first = project.submit(command, "--time=60")
    project.submit(command, f"--dependency=afterany:{first}")
    followers = project.followers()
    for report in only_run(followers, lambda report: report.run.step > 50):
        assert report.run.find(SlurmJob).jobs_after == 1
    slurm.run("scontrol", "update", f"JobId={first}", "EndTime=now+1")

    for report in only_run(followers, in_state(State.FINISHED)):
        assert steps(report) == list(range(5, 401, 5))
        assert [attempt.ending for attempt in attempts_of(report)] == ["crashed", "finished"]
        assert report.flags == []
    for follower in followers:
        assert not any("run-" in alert for alert in follower.alerts)


def test_a_job_in_an_enabled_environment_is_recorded_for_a_login_node(project, tsmon, tmp_path):
    python = Venv(tmp_path / "venv").with_real_trainer().python
    assert tsmon("enable", "--python", python).status == 0
    # Nothing but the recording tells the folder or the losses.
    command = (
        f"{python} train.py --logging_steps 5 --output_dir outputs/$(echo sft) >/dev/null 2>&1"
    )
    project.submit(command)
    _, on_a_login_node = project.followers()
    on_a_login_node.until_run("sft", lambda report: report.run.step > 20, START_SECONDS)
    (report,) = on_a_login_node.snapshot.reports
    assert (report.status.state, report.run.find(Job)) == (State.RUNNING, None)
    assert report.run.find(Ranks) and report.run.is_alive
    assert steps(report)[:3] == [5, 10, 15]
    assert report.run.find(SlurmJob).is_running
