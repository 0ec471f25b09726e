"""What a watcher saw of a job in a real pane, after both are gone."""

import json
import shutil
import time
from pathlib import Path

import pytest

from tests.support.builders import crash_of, read_all, read_one, steps, wait_for
from tests.support.following import following
from tests.support.recordings import STORED_RECENT
from tsmon.formats.recent_job import attempts_in, job_file, job_in
from tsmon.recorder import recent
from tsmon.sources.jobs import memory
from tsmon.sources.source import Context
from tsmon.storage.store import Store

TOKEN = f"hf_{'a1' * 17}"


@pytest.fixture(autouse=True)
def prompt_writes(monkeypatch):
    monkeypatch.setattr(memory, "_LEAST_REST_SECONDS", 0)
    monkeypatch.setattr(memory, "_REST_FACTOR", 0)


def has_losses_to(step):
    return lambda report: "loss" in report.run.metrics and steps(report)[-1] == step


def watch_until(bench, condition):
    with following(bench.outputs) as follower:
        return follower.until(lambda: any(map(condition, follower.reports.values())))


def close(shell):
    job = shell.job()
    shell.close()
    wait_for(lambda: not job.is_running() or job.status() == "zombie")


def the_file(pid="*"):
    (path,) = Path(recent.shelf_path(recent.JOBS)).glob(f"*-{pid}.jsonl")
    return path


def test_a_crash_outlives_its_pane_in_a_private_file_without_the_panes_text(bench, tsmon):
    shell = bench.shell()
    shell.type("python train.py")
    bench.order("print('a private remark')", "to 35")
    with following(bench.outputs) as follower:
        follower.until(lambda: any(map(has_losses_to(30), follower.reports.values())))
        bench.order(f"raise KeyError('{TOKEN}')")
        follower.until(lambda: follower.alerts)
        (seen,) = follower.reports.values()
    shell.close()
    report = read_one(bench.outputs)
    assert (report.run.name, report.status.state, report.run.step) == (seen.run.name, "crashed", 35)
    assert report.run.curves.history.has_the_entries_of(seen.run.curves.history)
    assert (crash_of(report), tsmon("check", bench.outputs).status) == (crash_of(seen), 1)
    path = the_file(seen.run.process.pid)
    text = path.read_text()
    assert [word for word in (TOKEN, "private remark", "Traceback") if word in text] == []
    assert path.stat().st_mode & 0o777 == 0o600

    assert list(read_all(".")) == []
    assert seen.run.name in read_all(".", mine=True)
    assert list(read_all(bench.outputs, now=time.time() + recent.SHOWN_SECONDS)) == []
    (bench.outputs / "a").rmdir()
    assert list(read_all(bench.outputs)) == []


@pytest.mark.parametrize(
    ("flags", "states"), [("--output_dir outputs/a", ["unfinished"]), ("", [])]
)
def test_a_job_that_outlived_its_watcher_is_given_no_ending(bench, flags, states):
    shell = bench.shell()
    shell.type(f"python train.py {flags}")
    bench.order("to 35")
    watch_until(bench, has_losses_to(30))
    close(shell)
    assert [report.status.state for report in read_all(bench.outputs).values()] == states


def test_a_later_watcher_has_the_losses_that_have_left_the_pane(bench):
    shell = bench.shell()
    shell.type("python train.py --output_dir outputs/a --logging_steps 10")
    bench.order("to 35")
    watch_until(bench, has_losses_to(30))
    bench.order(r"print('\033[H\033[2J\033[3J')", "to 55")
    wait_for(lambda: "55/1000" in shell.text)
    assert shell.text.count("'loss'") == 2
    assert steps(read_one(bench.outputs)) == [10, 20, 30, 40, 50]


def shelve_a_job(monkeypatch):
    """Returns the file of a job that ran on this host, in the working folder, and is gone."""
    monkeypatch.setattr(memory.processes, "exists", lambda process: False)
    shutil.copytree(STORED_RECENT / "jobs", recent.shelf_path(recent.JOBS))
    content = the_file().read_bytes().replace(b"node-2", memory.os.uname().nodename.encode())
    the_file().write_bytes(content.replace(b"/home/me", bytes(Path.cwd())))
    return the_file().read_bytes()


def test_a_path_that_answers_late_gets_its_remembered_jobs(monkeypatch):
    shelve_a_job(monkeypatch)
    context = Context(Store(), time.time, time.time())
    remembered = memory.RememberedJobs(context)
    assert remembered.sources() == []
    context.roots.add(Path.cwd())
    assert len(remembered.sources()) == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 1', b'"version": 2', "a newer tsmon wrote it"),
        (b'"pid": ', b'"pid": "x", "_": ', "it is damaged"),
        (b'"entries": [', b'"entries": [1, ', "it is damaged"),
        (b"]}\n", b"", "it is cut short"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(tsmon, monkeypatch, old, new, cause):
    content = shelve_a_job(monkeypatch).replace(old, new)
    the_file().write_bytes(content)
    monkeypatch.setattr(memory, "is_same_folder", lambda *_: True)
    assert f"{the_file()}: {cause}" in tsmon("list").err
    assert the_file().read_bytes() == content


def is_within(old, new):
    """Whether a record has lost nothing. It may have gained fields."""
    if isinstance(old, dict):
        return all(is_within(value, new[name]) for name, value in old.items())
    return old == new


def test_a_stored_job_of_version_1_opens_whole():
    (path,) = (STORED_RECENT / "jobs").iterdir()
    content = path.read_bytes()
    remembered, (attempt,) = job_in(content.partition(b"\n")[0]), attempts_in(content, path)
    assert (remembered.job.script, attempt.last_step) == ("train.py", 14)
    assert attempt.history["loss"].steps.tolist() == [5, 10]
    assert attempt.ending.cause == "KeyError: 'attention_mask'"
    rewritten = job_file(remembered, [attempt])
    for old, new in zip(content.splitlines(), rewritten.splitlines(), strict=True):
        assert is_within(json.loads(old), json.loads(new))
