"""What the monitor and the alerts make of runs as they change."""

import os
import subprocess
import sys
import threading
import time

import pytest

from tests.support.builders import entries, hidden_nan, save, write_console, write_events
from tests.support.following import following
from tests.support.recordings import RankFile
from tsmon.health import judge
from tsmon.monitor import judging, reports
from tsmon.probes.disk import DiskProbe
from tsmon.runs.grouping import folders as grouping
from tsmon.settings import Settings
from tsmon.sources.logs import LogSource
from tsmon.storage.store import Store

HOST = os.uname().nodename
BROKEN = entries(250, **hidden_nan(150))


def test_a_late_and_shorter_copy_of_a_log_alerts_nothing_again(tmp_path):
    save(tmp_path / "run", BROKEN[:10])
    writer = write_console(tmp_path / "run", BROKEN[:12])
    with following(tmp_path) as follower:
        for entry in BROKEN[12:]:
            writer.print_entry(entry, entry["step"])
        follower.until_run("run", lambda report: report.run.step == 250)

        copy = write_console(tmp_path / ".elsewhere", BROKEN[:20], at=time.time() + 30)
        (copy.folder / "train.log").rename(writer.folder / "z.log")
        # The copy changes nothing, so a later run in that folder shows that it has been read.
        save(writer.folder / "later", entries(30))
        follower.until(lambda: len(follower.reports) == 2 and not follower.snapshot.pending)
        assert follower.reports["run"].run.step == 250
        writer.print_entry(entries(260, **hidden_nan(150))[-1], 260)
        follower.until_run("run", lambda report: report.run.step == 260)
    assert follower.alerts == ["run: zero-loss"]


def failing_for(name, function):
    """The function, but for raising when it is given that run."""

    def patched(*arguments):
        if any(getattr(argument, "name", None) == name for argument in arguments):
            raise ZeroDivisionError("planted")
        return function(*arguments)

    return patched


def faults_of(follower):
    snapshot = follower.snapshot
    problems = [*snapshot.problems, *(p for r in snapshot.reports for p in r.run.problems)]
    return [problem.message for problem in problems]


@pytest.mark.parametrize(
    ("module", "name"),
    [(judge, "status"), (reports, "status"), (judging, "assemble"), (DiskProbe, "look")],
    ids=["judging", "the clock's tick", "assembling", "a probe"],
)
def test_a_fault_in_one_run_ends_no_alerts_of_another(tmp_path, monkeypatch, module, name):
    monkeypatch.setattr(module, name, failing_for("bad", getattr(module, name)))
    for run in ("bad", "good"):
        save(tmp_path / run, BROKEN[:10])
    with following(tmp_path) as follower:
        save(tmp_path / "good", BROKEN)
        follower.until(lambda: follower.alerts)
    assert (follower.alerts, set(follower.reports)) == (["good: zero-loss"], {"bad", "good"})
    if module is not reports:  # The tick only asks whether to judge again.
        assert ["ZeroDivisionError: planted" in text for text in faults_of(follower)] == [True]


def test_a_fault_in_placing_one_log_ends_no_alerts(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping.Matcher, "share_out", lambda *_: 1 / 0)
    save(tmp_path / "good", BROKEN[:10])
    write_console(tmp_path, entries(50, seed=5))
    with following(tmp_path) as follower:
        save(tmp_path / "good", BROKEN)
        follower.until(lambda: follower.alerts == ["good: zero-loss"])
    assert [problem.path.name for problem in follower.snapshot.problems] == ["train.log"]


def test_a_fault_in_the_search_for_runs_keeps_them_and_is_tried_again(tmp_path, monkeypatch):
    save(tmp_path / "run", BROKEN[:10])
    with following(tmp_path) as follower:
        with monkeypatch.context() as patch:
            patch.setattr(reports.Grouper, "group", lambda *_: 1 / 0)
            save(tmp_path / "run", BROKEN[:12])
            follower.until(lambda: faults_of(follower))
            assert follower.reports["run"].run.step == 100
        save(tmp_path / "run", BROKEN)
        follower.until(lambda: follower.alerts == ["run: zero-loss"] and not faults_of(follower))


@pytest.fixture
def job():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_a_run_hangs_goes_on_and_dies(tmp_path, job):
    writer = write_events(tmp_path / "run", entries(100), time.time(), 0.01, host=HOST, pid=job.pid)
    skipped = [0]
    with following(tmp_path, clock=lambda: time.time() + skipped[0]) as follower:
        skipped[0] = 400
        follower.until(lambda: follower.alerts == ["run: run-hung"])
        skipped[0] = 0
        writer.log(entries(110)[-1])
        follower.until_run("run", lambda report: report.status.state == "running")
        job.kill()
        job.wait()
        follower.until(lambda: follower.alerts == ["run: run-hung", "run: run-stopped"])


def test_a_run_that_is_hung_at_the_start_is_never_called_stopped(tmp_path, job):
    write_events(tmp_path / "run", entries(100), time.time(), 0.01, host=HOST, pid=job.pid)
    with following(tmp_path, clock=lambda: time.time() + 400) as follower:
        assert follower.reports["run"].status.state == "hung"


class LaggingStore(Store):
    """Shows no change of an event file until the training process has been found gone."""

    def __init__(self):
        self.frozen = {}
        self.thawed = threading.Event()

    def stat(self, path):
        if "tfevents" in path.name and not self.thawed.is_set():
            return self.frozen.setdefault(path, super().stat(path))
        return super().stat(path)


def test_a_process_that_finishes_and_exits_between_two_reads_has_not_stopped(
    tmp_path, job, monkeypatch
):
    store, take = LaggingStore(), reports.ProbeTasks.take

    def thaw_at_death(probe_tasks, poll, logs):
        if not all(getattr(fact, "alive", True) for fact in poll.answer.evidence):
            store.thawed.set()
        return take(probe_tasks, poll, logs)

    monkeypatch.setattr(reports.ProbeTasks, "take", thaw_at_death)
    writer = write_events(tmp_path / "run", entries(990), time.time(), 0, host=HOST, pid=job.pid)
    with following(tmp_path, store=store) as follower:
        writer.log(entries(1000)[-1])
        job.kill()
        job.wait()
        follower.until(lambda: follower.alerts)
    assert follower.alerts == ["run: finished"]


def test_a_death_before_the_start_is_no_news_if_the_recording_is_read_late(tmp_path, monkeypatch):
    answered, take, look = threading.Event(), reports.ProbeTasks.take, LogSource._look
    monkeypatch.setattr(reports.ProbeTasks, "take", lambda *given: answered.set() or take(*given))
    monkeypatch.setattr(
        LogSource, "_look", lambda log, **options: answered.wait(30) and look(log, **options)
    )
    recording = RankFile(tmp_path, time.time() - 200).train(50)
    save(tmp_path, entries(40), at=recording.now - 10)
    with following(tmp_path, settings=Settings(interval=1)) as follower:
        follower.until_run(tmp_path.name, lambda report: report.status.state == "stopped")
    assert follower.alerts == []


def test_check_reports_the_other_runs_beside_one_that_cannot_be_judged(
    tsmon, tmp_path, monkeypatch
):
    monkeypatch.setattr(judge, "status", failing_for("bad", judge.status))
    for run in ("bad", "good"):
        save(tmp_path / run, entries(100))
    result = tsmon("check", tmp_path, "--json")
    states = {name: run["state"] for name, run in result.runs.items()}
    assert (result.status, states) == (2, {"bad": "unreadable", "good": "unfinished"})
