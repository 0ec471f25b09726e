"""What Slurm's word adds to a run."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.readings import job, recording, slurm_job
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.evidence import Crash, Ending, Interruption, Life, Process, Termination, Trial
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.slurm import Cancellation
from tsmon.model.run import Run
from tsmon.runs.building.slurm import with_slurm

BUG, KILL = Crash("ValueError: no"), Crash("SIGTERM")
BY_A_PERSON = Crash("*** JOB 7 ON node-1 CANCELLED AT 2026-01-01T10:00:00 ***")
OWN_CANCEL = {"is_own_cancel": True}


def slurm(state="RUNNING", **facts):
    return slurm_job(state=state, facts=facts).slurm


def run_with(*evidence, **fields):
    return Run(Path("/runs/a"), evidence=tuple(filter(None, evidence)), **fields)


@pytest.mark.parametrize(
    ("told", "logged", "expected"),
    [
        (slurm("TIMEOUT"), None, "TIMEOUT"),
        (slurm("TIMEOUT"), KILL, "TIMEOUT"),
        (slurm("TIMEOUT"), Termination(), "TIMEOUT"),
        (slurm("TIMEOUT"), replace(BUG, maybe_caught=True), "TIMEOUT"),
        (slurm("TIMEOUT"), BUG, BUG),
        (slurm("TIMEOUT"), Interruption(), Interruption()),
        (slurm("FAILED"), None, "FAILED"),
        (slurm("FAILED"), KILL, KILL),
        (slurm("COMPLETED"), None, None),
        (slurm("CANCELLED"), BY_A_PERSON, "CANCELLED"),
        (slurm("CANCELLED", **OWN_CANCEL), BY_A_PERSON, Cancellation()),
        (slurm("CANCELLED", **OWN_CANCEL), BUG, BUG),
        (slurm(), BY_A_PERSON, Cancellation()),
        (slurm(), KILL, KILL),
        (slurm(), Termination(), Termination()),
    ],
)
def test_slurm_gives_the_ending_unless_the_log_has_the_first_cause(told, logged, expected):
    run = with_slurm(run_with(logged, Trial()), told)
    endings = [fact for fact in run.evidence if isinstance(fact, Ending)]
    found = [getattr(ending, "slurm_state", "") or ending for ending in endings]
    assert found == ([expected] if expected else [])
    assert Trial() in run.evidence and told in run.evidence


def ending_with(*last_bytes, at=THEN - 60):
    return run_with(recordings=(recording(last_bytes=last_bytes, at=at),))


ALL_FIGURES = {"limit_seconds": 7200, "exit_status": 3}


@pytest.mark.parametrize(
    ("told", "run", "cause"),
    [
        (slurm("TIMEOUT", **ALL_FIGURES), ending_with(b"oops\n"), "limit of 2h00 (TIMEOUT)."),
        (slurm("TIMEOUT"), run_with(), "time limit (TIMEOUT)."),
        (slurm("FAILED", **ALL_FIGURES), run_with(), "7 failed with exit status 3 (FAILED)."),
        (slurm("FAILED"), ending_with(b"out\n", b"first\nlast\n", b""), ": last"),
        (slurm("FAILED"), ending_with(b"y" + b"x" * 200), ": " + "x" * 200),
        (slurm("FAILED"), ending_with(b"oops\n", at=THEN - 61), "7 failed (FAILED)."),
        (slurm("FAILED"), ending_with(b"oops\n 10%|#  | 1/10\n"), "(FAILED)."),
        (slurm("FAILED"), ending_with(b"oops\n{'loss': 1}\n"), "(FAILED)."),
        (slurm("FAILED"), ending_with(b"\n"), "(FAILED)."),
        (slurm("FAILED", missing_log_folder="/logs"), ending_with(b"oops\n"), ": /logs"),
    ],
    ids=[
        *("a limit", "no limit", "a status", "a last line", "a long one", "an older log"),
        *("a bar", "an entry", "no line", "no folder for the log"),
    ],
)
def test_the_cause_has_what_slurm_and_the_end_of_the_log_know(told, run, cause):
    crash = with_slurm(run, told).find(Crash)
    assert crash.cause.endswith(cause)
    assert crash.lacks_log_folder is bool(told.missing_log_folder)


@pytest.mark.parametrize("before_summary", [True, False])
def test_a_summary_after_the_kill_is_still_known_as_such(before_summary):
    run = with_slurm(run_with(replace(KILL, before_summary=before_summary)), slurm("TIMEOUT"))
    assert run.find(Crash).before_summary is before_summary


def heard(seconds_after):
    return Ranks((Rank(),), THEN + seconds_after)


@pytest.mark.parametrize(
    ("told", "evidence", "life"),
    [
        (slurm(), None, Life(None, alive=True, seen=True)),
        (slurm("COMPLETED", is_past=True), heard(9), Life(None, alive=False, seen=False)),
        (slurm("PENDING", restarts=1), None, Life(None, alive=False, seen=True)),
        (slurm("PENDING"), None, None),
        (slurm(), job(1).job, None),
        (slurm(), heard(0), None),
        (slurm(), heard(-1), Life(None, alive=True, seen=True)),
    ],
    ids=["running", "past", "requeued", "queued", "a process", "a heartbeat", "an old heartbeat"],
)
def test_slurm_says_whether_a_job_lives_unless_something_knows_better(told, evidence, life):
    process = Process("node-1", 5, THEN)
    run = with_slurm(run_with(evidence, process=process), told)
    assert (run.find(Life), run.process) == (life, None if life else process)


def test_a_run_that_has_gone_on_after_its_job_is_left_as_it_is():
    for told, wrote_at in ((slurm("FAILED"), THEN + 261), (None, THEN)):
        run = run_with(wrote_at=wrote_at)
        assert with_slurm(run, told) is run
    for told in (slurm("FAILED", ends_at=THEN + 201), slurm(ends_at=THEN)):
        assert told in with_slurm(run_with(wrote_at=THEN + 261), told).evidence


@pytest.mark.parametrize(("wrote_at", "expected"), [(None, THEN), (THEN + 9, THEN + 9)])
def test_a_run_that_has_written_nothing_is_as_old_as_its_job(wrote_at, expected):
    assert with_slurm(run_with(wrote_at=wrote_at), slurm()).wrote_at == expected


FOREIGN = Checkpoint(Path("checkpoint-5"), 5, THEN - 1, lineage=Lineage.FOREIGN)
SAVING = FOREIGN._replace(saving=True, lineage=Lineage.OWN)


@pytest.mark.parametrize(
    ("told", "checkpoint", "changes"),
    [
        (slurm("TIMEOUT"), SAVING, {"saving": False}),
        (slurm(restarts=1), SAVING, {}),
        (slurm(restarts=1), FOREIGN, {"lineage": Lineage.BEFORE_REQUEUE}),
        (slurm("TIMEOUT", restarts=1), FOREIGN, {"lineage": Lineage.BEFORE_REQUEUE}),
        (slurm(restarts=1), FOREIGN._replace(written_at=THEN + 1), {}),
        (slurm(), FOREIGN, {}),
    ],
)
def test_an_end_cuts_a_save_short_and_a_requeue_explains_older_saves(told, checkpoint, changes):
    run = with_slurm(run_with(checkpoints=(checkpoint,)), told)
    assert run.checkpoints == (checkpoint._replace(**changes),)
