"""What `tsmon save` and `tsmon stop` print. No job is really asked or ended here."""

import errno
from pathlib import Path

import pytest

from tests.support.builders import entries, hidden_nan, read_one, save
from tests.support.posed import PROCESS, saved, with_a_job
from tsmon.actions.at_risk import AtRisk
from tsmon.model.evidence.ranks import Rank, Reply


def trained(folder, onset=None):
    """A run with checkpoints at the steps 100 and 200."""
    for step in (100, 200):
        save(folder, entries(step, **hidden_nan(onset) if onset else {}))
    return folder


@pytest.fixture
def job(monkeypatch):
    """Has the job give a reply, after it has gone through some phases. Gives the requests."""

    def answer_with(reply, phases=(), at_risk=()):
        def request(report, action, on_waiting, on_keeping):
            requests.append(action)
            for risk in at_risk:
                on_keeping(risk)
            for phase in phases:
                on_waiting(Rank(phase=phase))
            return reply

        requests = []
        monkeypatch.setattr("tsmon.cli.save.request", request)
        return requests

    return answer_with


@pytest.mark.parametrize("command", ["save", "stop"])
def test_a_request_tells_each_wait_once_and_prints_the_new_checkpoint(
    tsmon, tmp_path, job, command
):
    run, best = trained(tmp_path / "run"), AtRisk(saved(100, size=500), "the best")
    requests = job(Reply(command, 230), ["evaluating"] * 2 + ["training"] * 2, [best])
    status, out, err = tsmon(command, run, "--no-attach")
    assert (status, out, requests) == (0, f"{run}/checkpoint-230\n", [command])
    keeping, first_wait, second_wait = err.splitlines()
    assert "checkpoint-100 (the best), 500 B" in keeping
    assert first_wait.endswith("is evaluating") and second_wait.endswith("is finishing its step")


@pytest.mark.parametrize(
    ("onset", "printed", "said"),
    [(150, "{}/checkpoint-100\n", "is checkpoint-100"), (10, "", "none is healthy")],
)
def test_a_stop_with_no_save_prints_the_last_healthy_checkpoint(
    tsmon, tmp_path, job, onset, printed, said
):
    run = trained(tmp_path / "run", onset)
    job(Reply("stop", 230, has_saved=False))
    status, out, err = tsmon("stop", run, "--no-attach")
    assert (status, out) == (0, printed.format(run))
    assert "step 230" in err and said in err


def test_an_error_of_the_disk_names_its_file_or_else_the_run(tsmon, tmp_path, monkeypatch):
    def refuse(*_):
        raise errors.pop(0)

    errors = [OSError(errno.EIO, "I/O error", "/a/file"), OSError(errno.EIO, "I/O error")]
    monkeypatch.setattr("tsmon.cli.save.request", refuse)
    run = trained(tmp_path / "run")
    assert tsmon("save", run, "--no-attach") == (1, "", "tsmon: /a/file: I/O error\n")
    assert tsmon("save", run, "--no-attach") == (1, "", f"tsmon: {run}: I/O error\n")


def test_a_folder_with_no_run_is_bad_usage(tsmon, tmp_path):
    assert tsmon("stop", tmp_path, "--no-attach")[:2] == (2, "")


@pytest.fixture
def ended(monkeypatch):
    """Gives every run a job, and keeps those that are ended."""
    targets = []
    monkeypatch.setattr(
        "tsmon.cli.acting.the_report",
        lambda arguments: with_a_job(read_one(*arguments.paths, attach=False)),
    )
    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)
    monkeypatch.setattr("tsmon.cli.stop.end", lambda job: targets.append(job) or "Ended.")
    return targets


@pytest.mark.parametrize(
    ("onset", "printed", "kept"),
    [(None, "checkpoint-200", []), (150, "_tsmon/kept-100", ["kept-100"])],
    ids=["sound", "spoiled"],
)
def test_ending_a_job_first_keeps_a_checkpoint_that_spoiled_weights_could_displace(
    tsmon, tmp_path, ended, onset, printed, kept
):
    run = trained(tmp_path / "run", onset)
    assert tsmon("stop", "--now", run) == (0, f"{run}/{printed}\n", "tsmon: Ended.\n")
    assert ([path.name for path in run.glob("_tsmon/*")], ended) == (kept, [PROCESS])


def test_a_job_with_no_healthy_checkpoint_is_ended_too(tsmon, tmp_path, ended):
    status, out, err = tsmon("stop", "--now", trained(tmp_path / "run", 10))
    assert (status, out, ended) == (0, "", [PROCESS])
    assert "no healthy checkpoint" in err


def test_a_checkpoint_that_cannot_be_kept_is_still_printed(tsmon, tmp_path, ended):
    run = trained(tmp_path / "run", 150)
    (run / "_tsmon").touch()
    status, out, err = tsmon("stop", "--now", run)
    assert (status, out, ended) == (0, f"{run}/checkpoint-100\n", [PROCESS])
    assert "checkpoint-100 could not be kept" in err


def test_a_checkpoint_that_the_dying_job_deletes_is_not_printed(
    tsmon, tmp_path, ended, monkeypatch
):
    last = trained(tmp_path / "run") / "checkpoint-200"
    monkeypatch.setattr("tsmon.cli.stop.end", lambda _: last.rename(Path("gone")).name)
    assert tsmon("stop", "--now", last.parent)[:2] == (0, "")


def test_a_run_with_no_job_is_not_ended_and_nothing_is_copied(tsmon, tmp_path):
    run = trained(tmp_path / "run", 150)
    status, out, err = tsmon("stop", "--now", "--no-attach", run)
    assert (status, out, (run / "_tsmon").exists()) == (1, "", False)
    assert "run was not ended: no job" in err


def test_a_copy_that_is_safe_already_is_not_copied_again(tsmon, tmp_path, ended):
    run = trained(tmp_path / "run", 150)
    safe = (run / "checkpoint-100").rename(run / "last-checkpoint")
    assert tsmon("stop", "--now", run)[:2] == (0, f"{safe}\n")
