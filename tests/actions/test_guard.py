"""What the guard does for each fault. No job is really ended here."""

import os
import shutil
import time
from dataclasses import replace
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from tests.support.builders import (
    NAN,
    THEN,
    entries,
    hidden_nan,
    read_one,
    save,
    since,
    wait_for,
)
from tests.support.recordings import IN_BACKWARD, IN_THE_LOADER, RankFile
from tsmon.actions import keep
from tsmon.actions.guard import HUNG_SECONDS, Guard
from tsmon.alerts.events import Event
from tsmon.alerts.notifier import compose
from tsmon.alerts.pending import PendingAlert
from tsmon.health.judge import judge
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob

JOB = Job("train.py", THEN, Process("elsewhere", 7, THEN))
MASKED = {"loss": since(150, 0.0), "grad_norm": since(150, 0.0)}


@pytest.fixture(autouse=True)
def ended(monkeypatch):
    targets = []
    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)
    monkeypatch.setattr("tsmon.actions.guard.end", lambda job, *_: targets.append(job) or "Ended.")
    return targets


class Watch:
    def __init__(self, *, ends_jobs=True, done=()):
        self.results = SimpleQueue()
        self.guard = Guard(self.results.put, ends_jobs=ends_jobs, done=done)

    def look(self, report, now=THEN, *, is_fresh=True):
        """Returns the results of the actions that this look starts."""
        self.guard.look([report], [report] if is_fresh else [], now)
        results = []
        while self.guard._under_way:
            self.guard.settle(finished := self.results.get(timeout=30))
            results.append(finished.result)
        return results

    def actions(self, *arguments, **options):
        results = self.look(*arguments, **options)
        return [(result.action, result.is_done) for result in results]


def live(folder, *evidence, job=JOB, now=None):
    """The report of a folder, as if a job were training in it."""
    run = read_one(folder, attach=False).run
    facts = job, Life(job.process, alive=True, seen=True), *evidence, *run.evidence
    run = replace(run, evidence=facts, process=job.process, is_job_proven=job.is_proven)
    return judge(run, now or run.wrote_at)


def trained(folder, last, fault, job=JOB):
    if not folder.exists():
        save(folder, entries(100), at=THEN)
    save(folder, entries(last, **fault))
    return live(folder, job=job)


@pytest.mark.parametrize(
    ("fault", "ends_jobs", "is_ended"),
    [
        (hidden_nan(150), True, True),
        ({"loss": since(150, NAN)}, True, True),
        (hidden_nan(150), False, False),
        (MASKED, True, False),
    ],
)
def test_it_keeps_at_once_and_ends_only_nan_after_three_logs(
    tmp_path, ended, fault, ends_jobs, is_ended
):
    watch, run = Watch(ends_jobs=ends_jobs), tmp_path / "run"
    done = [watch.actions(trained(run, last, fault)) for last in (200, 220, 230, 240)]
    assert done == [[("keep", True)], [], [("end", True)] * is_ended, []]
    assert ended == [JOB.process] * is_ended
    kept = run / "_tsmon" / "kept-100" / "model.safetensors"
    assert not kept.samefile(run / "checkpoint-100" / kept.name)
    assert Watch(done=watch.guard.done).actions(live(run)) == []


@pytest.mark.parametrize("is_rotated", [False, True])
def test_an_ending_names_a_copy_that_the_snapshot_does_not_show_yet(tmp_path, is_rotated):
    watch, run = Watch(), tmp_path / "run"
    first = trained(run, 200, hidden_nan(150))
    if is_rotated:
        (run / "checkpoint-100").rename(tmp_path / "aside")
    later = trained(run, 230, hidden_nan(150))
    if is_rotated:
        (tmp_path / "aside").rename(run / "checkpoint-100")
    watch.look(first)
    assert watch.look(later)[-1].checkpoint == run / "_tsmon" / "kept-100"


def test_a_restarted_guard_names_the_copy_that_the_last_one_kept(tmp_path):
    first, run = Watch(), tmp_path / "run"
    first.look(trained(run, 200, hidden_nan(150)))
    second = Watch(done=first.guard.done)
    second.look(live(run))
    (ending,) = second.look(trained(run, 230, hidden_nan(150)))
    assert ending.message.endswith(f"Ended. Resume from {run}/_tsmon/kept-100.")


def test_the_copy_from_a_fault_that_has_passed_is_not_the_one_to_resume_from(tmp_path):
    watch, run = Watch(), tmp_path / "run"
    save(run, entries(100), at=THEN)
    save(run, entries(200, **hidden_nan(150)), at=THEN + 1)
    assert watch.actions(live(run)) == [("keep", True)]
    save(run, entries(300), at=THEN + 2)
    report = hung(run, step=300)
    watch.look(report)
    (ending,) = watch.look(report, THEN + HUNG_SECONDS)
    assert ending.checkpoint == run / "checkpoint-300"


def test_a_second_fault_of_one_job_has_its_own_checkpoint_kept(tmp_path):
    watch, run = Watch(), tmp_path / "run"
    watch.look(trained(run, 200, hidden_nan(150)))
    watch.look(trained(run, 300, {}))
    (result,) = watch.look(trained(run, 400, hidden_nan(350)))
    assert result.checkpoint == run / "_tsmon" / "kept-300"


def test_a_run_without_news_or_without_a_fault_is_left_alone(tmp_path):
    assert Watch().look(trained(tmp_path / "old", 200, hidden_nan(150)), is_fresh=False) == []
    assert Watch().look(trained(tmp_path / "sound", 200, {})) == []
    assert not list(tmp_path.glob("*/_tsmon"))


def test_a_job_is_ended_even_if_nothing_could_be_kept_but_not_on_a_match(tmp_path, ended):
    for is_proven in (True, False):
        watch, run = Watch(), tmp_path / str(is_proven)
        job = replace(JOB, is_proven=is_proven)
        assert watch.actions(trained(run, 200, hidden_nan(10), job)) == [("keep", False)]
        assert watch.actions(trained(run, 230, hidden_nan(10), job)) == [("end", is_proven)]
        assert watch.guard.has_signalled(live(run).run) == is_proven
    assert len(ended) == 1


def test_the_next_job_in_the_folder_gets_three_logs_of_its_own(tmp_path):
    watch, run = Watch(), tmp_path / "run"
    watch.look(trained(run, 200, hidden_nan(150)))
    other = replace(JOB, process=replace(JOB.process, pid=8))
    assert ("end", True) not in watch.actions(trained(run, 230, hidden_nan(150), other))


def test_the_action_is_part_of_the_alert(tmp_path):
    report = trained(tmp_path / "run", 200, hidden_nan(150))
    (result,) = Watch().look(report)
    fault = Event("finding", THEN, report, report.flags[0])
    action = Event("action", THEN, report, result=result)
    title, body = compose([PendingAlert.of(fault), PendingAlert.of(action)])
    assert title == "tsmon: run: zero-loss"
    assert body.splitlines()[1] == f"Kept checkpoint-100 as {result.checkpoint}."
    assert '"action": {"name": "keep", "done": true}' in action.to_json()


def full_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=9, free=0))


def killed_in_mid_copy(monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr(keep, "_copy_in_pieces", die)


def no_hard_links(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)


@pytest.mark.parametrize("mishap", [full_disk, killed_in_mid_copy, no_hard_links])
def test_no_mishap_loses_the_checkpoint(tmp_path, monkeypatch, mishap):
    original = save(tmp_path / "run", entries(100))
    content = {path.name: path.read_bytes() for path in original.iterdir()}
    mishap(monkeypatch)
    try:
        _, obstacle = keep.rescue(original.parent, read_one(tmp_path).run.checkpoints[0])
    except SystemExit:
        assert mishap is killed_in_mid_copy
    else:
        assert bool(obstacle) == (mishap is full_disk)
    shutil.rmtree(original)
    kept = tmp_path / "run" / "_tsmon" / "kept-100"
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == content


def test_two_guards_make_one_copy(tmp_path):
    report, watches = trained(tmp_path / "run", 200, hidden_nan(150)), [Watch(), Watch()]
    for watch in watches:
        watch.guard.look([report], [report], THEN)
    assert [watch.actions(report) for watch in watches] == [[("keep", True)]] * 2
    assert os.listdir(tmp_path / "run" / "_tsmon") == ["kept-100"]


def hung(folder, job=JOB, step=100):
    for rank, (frames, events) in enumerate([(IN_BACKWARD, 1), (IN_THE_LOADER, 0)]):
        RankFile(folder, THEN, rank, 2).train(step).stand(1000, frames, events)
    return live(folder, job=job, now=THEN + 1100)


def test_a_hang_gives_the_stuck_ranks_stack_and_is_ended_after_half_an_hour(tmp_path):
    watch, report = Watch(), hung(tmp_path)
    (stack,) = watch.look(report, is_fresh=False)
    assert stack.message.startswith("Rank 1 is stuck at data.py:12 in __getitem__, called from")
    assert (watch.actions(report, THEN + HUNG_SECONDS - 1), watch.guard.is_busy) == ([], True)
    assert watch.actions(report, THEN + HUNG_SECONDS) == [("end", True)]


def test_a_suspended_job_and_one_whose_steps_are_unseen_are_not_ended(tmp_path, ended):
    suspended = hung(tmp_path / "suspended", replace(JOB, is_suspended=True))
    save(tmp_path / "unseen", entries(100), at=THEN)
    unseen = live(tmp_path / "unseen", now=THEN + 4000)
    for report, expected in ((suspended, []), (unseen, [("stack", False), ("end", False)])):
        watch = Watch()
        assert watch.actions(report) + watch.actions(report, THEN + HUNG_SECONDS) == expected
    assert not ended


@pytest.mark.parametrize("control", [True, False])
def test_a_job_is_asked_to_save_by_the_length_of_its_saves(tmp_path, control):
    file = RankFile(tmp_path, time.time() - 100, control=control).train(50)
    file._seconds["saving"] += 100
    file.train(100)
    cut = file.now + 500
    report = live(tmp_path, SlurmJob("7", "7", "sft", "RUNNING", THEN, file.now - 100, cut))
    watch = Watch()
    assert watch.look(report, cut - 270) == []
    watch.guard.look([report], [report], cut - 255)
    if control:
        wait_for(file.path.with_suffix(".save").exists)
        file.write("answer", action="save", step=101)
    assert watch.actions(report, cut - 250) == [("save", True)] * control
