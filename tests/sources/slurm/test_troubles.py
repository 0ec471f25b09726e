"""Jobs that fail, never start, are cancelled, start over or are chained."""

import os
import time

import pytest

from tests.support.builders import entries, read_all, read_one, rules, save
from tests.support.following import following
from tsmon.health.resume import resumable
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State

HIDDEN = "#!/bin/sh\n./launch\n"
NO_CONDA = "slurm_script: line 5: conda: command not found"
MINE = f"CANCELLED by {os.getuid()}"


def notice(reason=""):
    return f"slurmstepd: error: *** JOB 1 ON node1 CANCELLED AT 2026-12-26T07:35:05{reason} ***\n"


def bar(step, total, seconds):
    clock = f"{seconds // 60:02}:{seconds % 60:02}<10:00, {step / max(seconds, 1):5.2f}it/s"
    return f"\r{100 * step // total:3}%|#         | {step}/{total} [{clock}]"


def fail(cluster, **changes):
    """The job `sft` has failed in a script that tells nothing."""
    cluster.script("job.sbatch", HIDDEN)
    (cluster.project / "slurm-1.out").write_text(f"loading\n{NO_CONDA}\n")
    cluster.play("ended", "sft", **{"State": "FAILED", **changes})


def queue_a_successor(cluster, reason="Dependency"):
    """Adds job 2, which waits to run the same script with the same argument."""
    before = {name: (cluster.folder / f"{name}.answer").read_text() for name in ("squeue", "sacct")}
    cluster.play("held", "sft", JobArrayID=2, JobID=2, Reason=reason, SubmitTime=cluster.began + 1)
    cluster.answer("squeue", before["squeue"] + (cluster.folder / "squeue.answer").read_text())
    cluster.answer("sacct", before["sacct"])


@pytest.mark.parametrize("commands", [("squeue",), ("sacct",)])
@pytest.mark.parametrize("path", [".", "outputs"])
def test_a_failed_job_shows_with_its_last_line_whatever_its_script(cluster, commands, path):
    fail(cluster, commands=commands)
    report = read_one(cluster.project / path)
    assert report.status.state is State.CRASHED
    assert rules(report)["run-crashed"].message.endswith(f"Its log ends: {NO_CONDA}.")
    assert b"loading" in report.run.console.last_bytes[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"SubmitLine": "srun --gpus 1 --pty bash"},
        {"SubmitLine": "salloc -N1"},
        {"State": MINE},
        {"End": int(time.time()) - 90_000},
        {"WorkDir": "/another/project"},
    ],
    ids=["a shell", "an allocation", "cancelled", "old", "elsewhere"],
)
def test_other_ends_give_no_row(cluster, changes):
    fail(cluster, commands=["sacct"], **changes)
    assert read_all(cluster.outputs) == {}


def test_an_allocation_is_no_failure_while_the_accounts_lag(cluster):
    fail(cluster, commands=["squeue"], STDERR="N/A", Command="(null)")
    assert read_all(cluster.outputs) == {}


def test_a_path_that_is_one_run_shows_no_other_failure(cluster):
    fail(cluster)
    save(cluster.outputs / "old", entries(1000))
    assert read_one(cluster.outputs / "old").flags == []
    assert len(read_all(cluster.outputs)) == 2


@pytest.mark.usefixtures("quick_rounds")
def test_a_job_that_fails_between_two_rounds_is_alerted(cluster):
    with following(cluster.outputs) as follower:
        follower.until(lambda: cluster.calls("squeue") > 1)
        fail(cluster, EndTime=int(time.time()) - 9)
        follower.until(lambda: follower.alerts)
    assert follower.alerts == ["sft (job 1): run-crashed"]


def test_a_missing_folder_for_the_log_is_named(cluster):
    cluster.play("running", "fails", EndTime=cluster.began + 1)
    crash = rules(read_one(cluster.outputs))["run-crashed"]
    assert crash.message.startswith("Crashed: Slurm job 2 failed")
    assert crash.message.endswith(f"does not exist: {cluster.project}/logs.")
    assert "Create it" in crash.advice


def test_a_failed_start_is_not_the_end_of_the_run_that_its_folder_holds(cluster):
    save(cluster.outputs / "sft", entries(1000), at=cluster.began - 900)
    (cluster.project / "slurm-1.out").write_text(f"{NO_CONDA}\n")
    cluster.play("ended", "sft", State="FAILED")
    assert "before its first step" in rules(read_one(cluster.outputs))["run-crashed"].message


def test_a_job_that_ended_well_with_no_training_is_no_run(cluster):
    (cluster.project / "slurm-1.out").write_text("done\n")
    cluster.play("ended", "sft", State="COMPLETED")
    assert read_all(cluster.project) == {}


@pytest.mark.parametrize(
    ("reason", "flags"),
    [
        ("DependencyNeverSatisfied", ["job-stalled"]),
        ("QOSMaxWallDurationPerJobLimit", ["job-stalled"]),
        ("QOSMaxJobsPerUserLimit", []),
        ("JobHeldUser", []),
    ],
)
def test_a_job_that_can_never_start_is_flagged(cluster, reason, flags):
    cluster.play("held", "sft", Reason=reason)
    assert list(rules(read_one(cluster.outputs))) == flags


@pytest.mark.parametrize(("seconds", "flags"), [(7000, []), (7300, ["job-stalled"])])
def test_a_job_with_no_step_for_two_hours_is_flagged(cluster, seconds, flags):
    (cluster.project / "slurm-1.out").write_text("waiting for the other nodes\n")
    (cluster.outputs / "sft").mkdir()
    cluster.play("running", "sft", StartTime=int(time.time()) - seconds)
    assert list(rules(read_one(cluster.outputs))) == flags


@pytest.mark.usefixtures("quick_rounds")
def test_a_job_that_comes_to_wait_for_ever_is_alerted(cluster):
    cluster.play("held", "sft", Reason="Dependency")
    with following(cluster.outputs) as follower:
        follower.until(lambda: follower.reports)
        cluster.play("held", "sft", Reason="DependencyNeverSatisfied")
        follower.until(lambda: follower.alerts)
    assert follower.alerts == ["sft (job 1): job-stalled"]


@pytest.mark.usefixtures("quick_rounds")
@pytest.mark.parametrize(
    ("state", "alerts"), [(MINE, []), ("CANCELLED by 424242", ["sft: run-crashed"])]
)
def test_a_cancel_is_alerted_only_if_it_was_somebody_elses(cluster, state, alerts):
    cluster.train("sft", "slurm-1.out")
    cluster.play("running", "sft")
    with following(cluster.outputs) as follower:
        follower.until_run("sft", lambda report: report.run.is_alive)
        cluster.log("slurm-1.out", entries(300), notice())
        follower.until_run("sft", lambda report: report.status.state is State.STOPPED)
        cluster.play("ended", "sft", State=state)
        follower.until_run("sft", lambda report: report.run.find(SlurmJob).has_ended)
        follower.until(lambda: len(follower.alerts) >= len(alerts))
    assert follower.alerts == alerts
    assert bool(follower.reports["sft"].flags) == bool(alerts)


def test_a_requeue_in_the_log_is_queued_before_slurm_says_so(cluster):
    cluster.train("sft", "slurm-1.out")
    cluster.log("slurm-1.out", entries(300), notice(" DUE TO JOB REQUEUE"))
    cluster.play("running", "sft")
    report = read_one(cluster.outputs)
    assert (report.status.state, report.flags) == (State.QUEUED, [])


@pytest.mark.parametrize(("restarts", "resumes"), [(1, "checkpoint-500"), (0, None)])
def test_a_job_that_began_again_is_told_the_checkpoint(cluster, restarts, resumes):
    save(cluster.outputs / "sft", entries(500, seed=1), at=cluster.began - 900)
    cluster.log("slurm-1.out", entries(60))
    cluster.play("running", "sft", RestartCnt=restarts)
    report = read_one(cluster.outputs)
    flag, checkpoint = rules(report)["mixed-runs"], resumable(report.run)
    assert "began again at step 0, and did not resume from checkpoint-500" in flag.message
    assert "Move" not in flag.advice
    assert (checkpoint and checkpoint.path.name) == resumes


def test_a_resume_whose_bar_srun_holds_back_is_placed_by_its_epochs(cluster):
    save(cluster.outputs / "sft", entries(200), at=cluster.began - 900)
    later = entries(230, first=210)
    printed = ({name: value for name, value in entry.items() if name != "step"} for entry in later)
    text = bar(0, 1000, 0) + "a warning\n" + "".join(f"{entry}\n" for entry in printed)
    (cluster.project / "slurm-1.out").write_text(text)
    cluster.play("running", "sft")
    report = read_one(cluster.outputs)
    assert (report.run.step, report.flags) == (230, [])


@pytest.mark.parametrize(("total", "is_flagged"), [(300, False), (900, True)])
def test_the_bar_alone_foretells_the_time_limit(cluster, total, is_flagged):
    (cluster.outputs / "sft").mkdir()
    text = "".join(bar(step, total, 10 * step) for step in range(60))
    (cluster.project / "slurm-1.out").write_text(text)
    cluster.play("running", "sft")
    assert ("time-limit" in rules(read_one(cluster.outputs))) == is_flagged


class TestAChain:
    def test_its_waiting_jobs_are_counted_in_its_run(self, cluster):
        cluster.train("sft", "slurm-1.out")
        cluster.play("running", "sft", EndTime=int(time.time()) + 200)
        queue_a_successor(cluster)
        report = read_one(cluster.outputs)
        assert report.run.find(SlurmJob).jobs_after == 1
        assert rules(report)["time-limit"].severity == "note"

    def test_a_cut_job_leaves_its_run_queued(self, cluster):
        cluster.train("sft", "slurm-1.out")
        cluster.log("slurm-1.out", entries(300), notice(" DUE TO TIME LIMIT"))
        cluster.play("running", "sft")
        queue_a_successor(cluster)
        assert read_one(cluster.outputs).status.state is State.QUEUED

    def test_a_job_that_waits_for_a_failed_one_hides_no_failure(self, cluster):
        cluster.train("sft", "slurm-1.out")
        cluster.play("ended", "sft", State="FAILED")
        queue_a_successor(cluster, "DependencyNeverSatisfied")
        flags = {name: list(rules(report)) for name, report in read_all(cluster.outputs).items()}
        assert flags == {"sft": ["run-crashed"], "sft (job 2)": ["job-stalled"]}

    @pytest.mark.parametrize("stage", ["running", "ended"])
    def test_a_save_that_was_cut_is_flagged_at_once(self, cluster, stage):
        save(cluster.outputs / "sft", entries(200), at=cluster.began - 900)
        half = cluster.outputs / "sft/checkpoint-300"
        half.mkdir()
        (half / "config.json").write_text("{}")
        (cluster.project / "slurm-1.out").write_text("")
        cluster.script("train.py", "from transformers import TrainingArguments\n")
        cluster.play(stage, "sft", StartTime=int(time.time()) + 1)
        flag = rules(read_one(cluster.outputs))["incomplete-checkpoint"]
        assert "checkpoint-300" in flag.message
