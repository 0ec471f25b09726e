"""Slurm's jobs as a login node sees them, from recorded answers."""

import os
import sys
import time

import psutil
import pytest

from tests.support.builders import (
    entries,
    read_all,
    read_one,
    rules,
    save,
    steps,
    wait_for,
)
from tests.support.following import following
from tests.support.recordings import GPU, RankFile
from tests.support.replay_slurm import BATCH_SCRIPT, recorded
from tests.support.screen import watching
from tests.support.terminal import Terminal
from tsmon.formats.launch.slurm_tables import SACCT, SQUEUE
from tsmon.machine.slurm import Commands
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import State
from tsmon.sources.slurm.survey import SlurmSurvey
from tsmon.sources.source import Context
from tsmon.storage.store import Store

CUT = "slurmstepd-node1: error: *** JOB 4 ON node1 CANCELLED AT 2026-12-26T07:35:05 DUE TO {} ***\n"


def is_(state):
    return lambda report: report.status.state is state


def test_the_answers_were_recorded_for_the_questions_of_today():
    asked = tuple(recorded()["squeue"]), tuple(recorded()["sacct"])
    assert asked == (SQUEUE, SACCT), "run `python -m tests.support.record_slurm`"


def test_a_running_job_gives_its_run_a_log_a_node_and_the_time_left(cluster, tsmon):
    cluster.train("sft", "slurm-1.out")
    cluster.play("running", "sft")
    (run,) = tsmon("list", cluster.outputs, "--json").runs.values()
    assert (run["name"], run["state"], run["step"], run["host"]) == ("sft", "running", 300, "node1")
    left = pytest.approx(cluster.began + 3600 - time.time(), abs=30)
    assert run["job"] == {"id": "1", "state": "RUNNING", "seconds_left": left, "reason": None}
    assert run["process"] is None


@pytest.mark.parametrize(("script", "job"), [(BATCH_SCRIPT, "1"), ("#!/bin/sh\n./launch\n", None)])
def test_only_proof_names_a_slurm_job_to_cancel(cluster, script, job):
    cluster.script("job.sbatch", script)
    cluster.train("sft", "slurm-1.out")
    cluster.play("running", "sft")
    run = read_one(cluster.outputs).run
    assert (run.find(SlurmJob).id, run.proven_slurm_job and run.proven_slurm_job.id) == ("1", job)


def test_a_new_folder_in_a_path_is_near_a_job_however_deep_the_path_lies(cluster):
    cluster.answer("scontrol", "#!/bin/sh\npython train.py\n")
    cluster.script("job.sbatch", "#!/bin/sh\npython train.py\n")
    watched = cluster.outputs / "team" / "model" / "task" / "sweep"
    (watched / "run").mkdir(parents=True)
    cluster.play("running", "sft")
    context = Context(Store(), time.time, time.time(), roots={watched})
    (job,) = SlurmSurvey(context, Commands()).jobs()
    assert (job.new_folders, job.is_wanted) == ((watched / "run",), True)


def test_no_attach_asks_slurm_nothing(cluster, tsmon):
    cluster.train("sft", "slurm-1.out")
    cluster.play("running", "sft")
    run = tsmon("list", cluster.outputs, "--json", "--no-attach").runs["sft"]
    assert (run["step"], run["job"], cluster.calls("squeue")) == (200, None, 0)


def test_a_job_that_hides_its_folder_is_linked_by_its_losses(cluster):
    cluster.script("job.sbatch", "#!/bin/sh\n./launch\n")
    cluster.train("a", "slurm-3.out", last=250, seed=1)
    cluster.train("b", "slurm-1.out", last=300, seed=2)
    cluster.play("running", "sft", "cancelled")
    found = {
        name: (report.run.find(SlurmJob).id, report.run.step)
        for name, report in read_all(cluster.outputs).items()
    }
    assert found == {"a": ("3", 250), "b": ("1", 300)}


def test_a_job_that_writes_elsewhere_shows_only_with_mine(cluster, tsmon, tmp_path):
    cluster.train("sft", "slurm-1.out")
    cluster.play("running", "sft")
    save(tmp_path / "other/run", entries(100, seed=7))
    assert list(tsmon("list", tmp_path / "other", "--json").runs) == ["run"]
    assert tsmon("list", tmp_path / "other", "--json", "--mine").runs["sft"]["step"] == 300


def test_a_job_that_trains_nothing_is_no_row(cluster):
    cluster.script("job.sbatch", "#!/bin/sh\ntar cf data.tar data\n")
    (cluster.project / "slurm-1.out").write_text("packing\n")
    cluster.play("running", "sft", "waits|odd name")
    assert read_all(cluster.project) == {}


async def test_a_waiting_job_is_queued_with_its_reason(cluster):
    cluster.play("held", "sft")
    async with watching(cluster.outputs) as screen:
        await screen.shows("sft (job 1)", "queued", "until you run `scontrol release`")


def test_an_array_has_a_row_for_each_task_that_runs_and_one_for_the_rest(cluster, tsmon):
    cluster.train("sweep0", "logs/sweep-5_0.out")
    cluster.play("running", "sweep")
    runs = tsmon("list", cluster.outputs, "--json").runs.values()
    found = {(run["job"]["id"], run["state"], run["step"], run["job"]["reason"]) for run in runs}
    assert found == {("5_0", "running", 300, None), ("5_[1-3%1]", "queued", 0, "JobArrayTaskLimit")}


@pytest.mark.parametrize("commands", [("squeue",), ("sacct",)])
def test_a_traceback_in_the_error_file_is_the_cause_and_not_the_exit_status(cluster, commands):
    cluster.train("fails", "logs/fails-2.out")
    traceback = "Traceback (most recent call last):\n  File \"t.py\", line 1\nKeyError: 'text'\n"
    (cluster.project / "logs/fails-2.err").write_text(traceback)
    cluster.play("running", "fails", commands=commands)
    report = read_one(cluster.outputs)
    assert report.run.step == 300
    assert "KeyError: 'text'" in rules(report)["run-crashed"].message


@pytest.mark.parametrize("commands", [("squeue",), ("sacct",)], ids=["listed", "forgotten"])
@pytest.mark.parametrize(
    ("name", "number", "changes", "cause", "cure"),
    [
        ("sft", 1, {}, "hit its time limit of 1m", "longer limit"),
        ("fails", 2, {}, "failed with exit status 3", ""),
        ("cancelled", 3, {"State": "CANCELLED by 424242"}, "was cancelled", "cancelled the job"),
        ("preempted", 8, {}, "was preempted", "Submit it again"),
        ("lost", 9, {}, "lost a node", "Submit it again"),
        # The Slurm that was recorded had no control groups, and so no limit on memory.
        ("lost", 9, {"State": "OUT_OF_MEMORY"}, "ran out of memory", "--mem"),
    ],
)
def test_slurm_names_the_ending_of_a_silent_log(
    cluster, commands, name, number, changes, cause, cure
):
    cluster.train(name, "logs/fails-2.out" if name == "fails" else f"slurm-{number}.out")
    cluster.play("struck", name, commands=commands, **changes)
    report = read_one(cluster.outputs)
    crash = rules(report)["run-crashed"]
    assert (report.status.state, report.run.step) == (State.CRASHED, 300)
    assert f"Slurm job {number} {cause}" in crash.message
    assert cure in crash.advice
    assert "checkpoint-200" in crash.advice


def test_an_old_ending_is_not_that_of_a_run_which_has_gone_on(cluster):
    cluster.train("sft", "slurm-1.out", at=cluster.began + 320)
    save(cluster.outputs / "sft", entries(400))
    cluster.play("ended", "sft", End=cluster.began + 330, EndTime=cluster.began + 330)
    report = read_one(cluster.outputs)
    assert (report.run.find(SlurmJob), report.flags) == (None, [])


def test_a_recorded_job_keeps_its_gpus_and_its_heartbeat(cluster, tsmon):
    RankFile(cluster.outputs / "sft", time.time() - 95).train(95, gpu=GPU)
    cluster.log("slurm-1.out", entries(90))
    cluster.play("running", "sft")
    run = tsmon("list", cluster.outputs, "--json").runs["sft"]
    assert (run["state"], run["job"]["id"], run["gpus"]) == ("running", "1", [GPU])
    assert run["process"]["pid"] == 7


@pytest.mark.parametrize(("folders", "job"), [("a", "1"), ("ab", None)])
def test_a_recording_that_names_a_job_proves_its_folder_unless_there_are_two(cluster, folders, job):
    cluster.script("job.sbatch", "#!/bin/sh\n./launch\n")
    for name in folders:
        RankFile(cluster.outputs / name, time.time() - 95, slurm_job="1").train(95)
    cluster.play("running", "sft")
    proven = read_all(cluster.outputs)["a"].run.proven_slurm_job
    assert (proven and proven.id) == job


@pytest.mark.parametrize(("quiet", "flags"), [(100, []), (120, ["run-silent"])])
def test_a_log_may_lag_by_a_minute_and_twenty_steps(cluster, quiet, flags):
    cluster.train("sft", "slurm-1.out", at=time.time() - quiet)
    cluster.play("running", "sft")
    assert list(rules(read_one(cluster.outputs))) == flags


def test_an_edited_script_gives_way_to_slurms_copy(cluster):
    (cluster.project / "job.sbatch").write_text("#!/bin/sh\npython train.py --output_dir /next\n")
    (cluster.outputs / "sft").mkdir()
    cluster.log("slurm-1.out", entries(50))
    cluster.play("running", "sft")
    assert read_one(cluster.outputs).run.path == cluster.outputs / "sft"


@pytest.mark.parametrize(("is_edited", "folder"), [(False, "sft"), (True, None)])
def test_the_script_of_a_job_that_slurm_forgot_counts_unless_it_was_edited(
    cluster, is_edited, folder
):
    if is_edited:
        os.utime(cluster.project / "job.sbatch")
    (cluster.outputs / "sft").mkdir()
    log = cluster.log("slurm-1.out", entries(50))
    cluster.play("struck", "sft", commands=["sacct"])
    assert read_one(cluster.project).run.path == (cluster.outputs / folder if folder else log)


def test_a_job_whose_folder_a_later_job_has_saved_to_is_an_attempt_of_that_run(cluster):
    cluster.script("job.sbatch", "#!/bin/sh\n./launch\n")
    cluster.log("slurm-1.out", entries(250), at=cluster.began + 250)
    save(cluster.outputs / "sft", entries(400), save_steps=200)
    cluster.play("ended", "sft", End=cluster.began + 260, EndTime=cluster.began + 260)
    assert list(read_all(cluster.project)) == ["outputs/sft"]


@pytest.mark.usefixtures("quick_rounds")
def test_slurm_is_asked_for_only_so_many_scripts_a_round(cluster):
    (cluster.project / "job.sbatch").unlink()
    cluster.play("held", "sft")
    row = (cluster.folder / "squeue.answer").read_text().split("\x1f", 2)[2]
    cluster.answer("squeue", "".join(f"{n}\x1f{n}\x1f{row}" for n in range(1, 26)))
    assert (len(read_all(cluster.outputs)), cluster.calls("scontrol")) == (20, 20)
    with following(cluster.outputs) as follower:
        follower.until(lambda: len(follower.reports) == 25)
    assert cluster.calls("scontrol") == 20 + 25


@pytest.mark.usefixtures("quick_rounds")
def test_a_script_that_slurm_was_too_slow_to_give_is_asked_for_again(cluster, monkeypatch):
    monkeypatch.setattr("tsmon.machine.slurm.ANSWER_SECONDS", 1.0)
    (cluster.project / "job.sbatch").unlink()
    cluster.play("held", "sft")
    cluster.replace("scontrol", "exec sleep 30")
    with following(cluster.outputs) as follower:
        follower.until(lambda: cluster.calls("scontrol"))
        cluster.mend("scontrol")
        follower.until(lambda: follower.reports)


def test_a_job_that_ended_before_the_start_is_not_alerted(cluster):
    cluster.train("sft", "slurm-1.out")
    cluster.play("ended", "sft")
    with following(cluster.outputs) as follower:
        follower.until_run("sft", is_(State.CRASHED))
    assert follower.alerts == []


def test_squeue_is_asked_once_for_all_runs_and_updates(cluster):
    cluster.train("sft", "slurm-1.out")
    cluster.train("cancelled", "slurm-3.out", seed=1)
    cluster.play("running", "sft", "cancelled")
    with following(cluster.outputs) as follower:
        for last in (310, 320, 330):
            cluster.log("slurm-1.out", entries(last))
            follower.until_run("sft", lambda report, last=last: report.run.step == last)
    assert [cluster.calls(name) for name in ("squeue", "sacct", "scontrol")] == [1, 1, 0]


@pytest.mark.usefixtures("quick_rounds")
class TestAsTheQueueChanges:
    def test_sacct_is_asked_once_for_a_job_that_has_gone(self, cluster):
        cluster.train("sft", "slurm-1.out")
        cluster.play("running", "sft")
        with following(cluster.outputs) as follower:
            follower.until_run("sft", lambda report: report.run.is_alive)
            cluster.play("ended", "sft", commands=["sacct"])
            follower.until_run("sft", is_(State.CRASHED))
            rounds = cluster.calls("squeue")
            wait_for(lambda: cluster.calls("squeue") > rounds + 2)
        assert (follower.alerts, cluster.calls("sacct")) == (["sft: run-crashed"], 2)

    def test_with_no_accounts_a_job_that_has_gone_has_stopped(self, cluster):
        cluster.replace("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
        cluster.train("sft", "slurm-1.out")
        cluster.play("running", "sft")
        with following(cluster.outputs) as follower:
            follower.until_run("sft", lambda report: report.run.is_alive)
            cluster.play("ended")
            follower.until_run("sft", is_(State.STOPPED))
        assert follower.snapshot.problems == ()

    def test_a_requeue_that_empties_the_log_is_one_run_with_no_alert(self, cluster):
        cluster.train("requeued", "slurm-4.out")
        cluster.play("running", "requeued")
        with following(cluster.outputs) as follower:
            follower.until_run("requeued", lambda report: report.run.is_alive)
            now = int(time.time()) - 30
            cluster.play("ended", "requeued", SubmitTime=now)
            follower.until_run("requeued", is_(State.QUEUED))
            cluster.log("slurm-4.out", entries(300), CUT.format("JOB REQUEUE"))

            cluster.play("restarted", "requeued", SubmitTime=now, StartTime=now)
            cluster.log("slurm-4.out", entries(210, first=210))
            follower.until_run("requeued", lambda report: report.run.step == 210)
            follower.until_run("requeued", is_(State.RUNNING))
        (report,) = follower.snapshot.reports
        assert (steps(report), follower.alerts) == (list(range(10, 211, 10)), [])

    @pytest.mark.parametrize(
        ("script", "message"),
        [
            ("echo 'Socket timed out' >&2; exit 1", "squeue failed (Socket timed out)"),
            ("echo 'Down for maintenance'", "tsmon cannot read: Down for maintenance"),
            ("printf '1\\037RUNNING\\037\\n'", "tsmon cannot read"),
            ("exec sleep 600", "squeue gave no answer"),
        ],
    )
    def test_a_failing_squeue_is_named_and_ends_no_job(self, cluster, monkeypatch, script, message):
        cluster.train("sft", "slurm-1.out")
        cluster.play("running", "sft")
        with following(cluster.outputs) as follower:
            follower.until_run("sft", lambda report: report.run.is_alive)
            if "sleep" in script:
                monkeypatch.setattr("tsmon.machine.slurm.ANSWER_SECONDS", 0.5)
            cluster.replace("squeue", script)
            (problem,) = follower.until(lambda: follower.snapshot.problems)
            assert message in problem.message
            cluster.log("slurm-1.out", entries(310))
            follower.until_run("sft", lambda report: report.run.step == 310 and report.run.is_alive)

            cluster.mend("squeue")
            follower.until(lambda: not follower.snapshot.problems)
        assert follower.alerts == []


def test_a_squeue_that_hangs_holds_nothing_up_and_ends_with_tsmon(cluster, monkeypatch):
    monkeypatch.setattr("tsmon.sources.slurm.source._FIRST_ANSWER_SECONDS", 0.05)
    cluster.replace("squeue", "exec sleep 600")
    cluster.train("sft", "slurm-1.out")
    with following(cluster.outputs) as follower:
        follower.until_run("sft", lambda report: report.run.step == 200)
        (squeue,) = wait_for(
            lambda: [p for p in psutil.Process().children() if "600" in p.cmdline()]
        )
    wait_for(lambda: not squeue.is_running())


def test_a_failing_squeue_changes_no_exit_status(cluster, tsmon):
    cluster.replace("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    save(cluster.outputs / "run", entries(1000))
    result = tsmon("check", cluster.outputs)
    assert (result.status, result.err.count("Unable to contact")) == (0, 1)


def test_the_users_own_formats_do_not_reach_squeue(cluster, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "PD")
    cluster.replace("squeue", f'[ -n "$SQUEUE_STATES" ] || cat {cluster.folder}/squeue.answer')
    cluster.play("held", "sft")
    assert read_one(cluster.outputs).status.state is State.QUEUED


def test_until_done_waits_for_a_job_in_the_queue(cluster):
    cluster.play("running", "sweep", State="PENDING")
    log = cluster.train("done", "outputs/done/train.log")
    quick = "import tsmon.sources.slurm.source as s, tsmon.cli.main as m; s.ROUND_SECONDS = 0.02"
    words = "check", cluster.outputs, "--follow", "--until=done", "--interval=0.05"
    with Terminal([sys.executable, "-c", f"{quick}; m.main()", *words]) as terminal:
        terminal.wait_for("following")
        save(log.parent, entries(1000))
        terminal.wait_for("Finished")
        rounds = cluster.calls("squeue")
        terminal.until(lambda: cluster.calls("squeue") > rounds + 2)
        cluster.play("ended")
        assert terminal.wait_for_exit() == 0
