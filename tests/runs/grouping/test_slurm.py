"""How a Slurm job is joined with its recordings, its log and its processes."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, bar, folder, job, log, recording, slurm_job, started
from tsmon.model.evidence import Crash
from tsmon.model.evidence.job import NoConsoleReason
from tsmon.model.evidence.ranks import Rank
from tsmon.model.recording import RECORDER
from tsmon.runs.grouping.slurm import started_jobs, with_recorded_folders

LOGS = (ROOT / "train.log",)
THROUGH_SRUN = {"slurm_id": "7", "no_console_reason": NoConsoleReason.NOWHERE}


def recorded(name, heard_at=THEN, slurm_id="7"):
    ranks = (Rank(slurm_id=slurm_id, heard_at=heard_at),)
    return log(recording((), f"{name}/_tsmon/rank0.jsonl", kind=RECORDER, ranks=ranks))


@pytest.mark.parametrize(
    ("recordings", "restarts", "name"),
    [
        ([recorded("a"), recorded("a"), recorded("b", slurm_id="8")], 0, "a"),
        ([recorded("a", THEN - 60), recorded("b", THEN - 61)], 0, "a"),
        ([recorded("b", THEN - 61)], 1, "b"),
        ([recorded("a"), recorded("b")], 0, None),
        ([recorded("not-found"), log(recording(entries(10), "a/train.log"))], 0, None),
    ],
    ids=["its own", "an older one of its id", "before a requeue", "two folders", "none"],
)
def test_the_one_folder_whose_recording_names_a_job_is_its_output_dir(recordings, restarts, name):
    listed = slurm_job(
        output_dir=ROOT / "stated", is_a_trainers=False, facts={"restarts": restarts}
    )
    expected = replace(listed, output_dir=ROOT / name, is_a_trainers=True) if name else listed
    assert with_recorded_folders([listed], [folder("a"), folder("b"), *recordings]) == [expected]


def test_a_job_takes_the_facts_of_its_process_which_is_then_no_job_of_its_own():
    listed = slurm_job(logs=LOGS, arguments={"seed": 1, "bf16": True}, is_troubled=True)
    inside = job(1, states="a", arguments={"seed": 2}, is_wanted=False, **THROUGH_SRUN)
    others = [folder("a"), job(2), job(3, slurm_id="8")]
    readings, (found,) = started_jobs([inside, *others], [listed])
    assert readings == others
    assert found == replace(
        inside.job,
        slurm=listed.slurm,
        logs=LOGS,
        no_console_reason=None,
        arguments={"seed": 2, "bf16": True},
        is_wanted=True,
        is_troubled=True,
    )


def test_each_job_takes_its_own_process_and_stays_wanted_and_untroubled():
    inside = [job(pid, is_wanted=False, **THROUGH_SRUN | {"slurm_id": str(pid)}) for pid in (7, 8)]
    readings, found = started_jobs(inside, [slurm_job("7"), slurm_job("8")])
    facts = [(joined.process.pid, joined.is_wanted, joined.is_troubled) for joined in found]
    assert (readings, facts) == ([], [(7, True, False), (8, True, False)])


@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_job_is_wanted_if_its_process_is(is_wanted):
    inside = job(1, is_wanted=is_wanted, **THROUGH_SRUN)
    _, (found,) = started_jobs([inside], [slurm_job(is_wanted=False)])
    assert found.is_wanted is is_wanted


def process(pid, seconds_after, ended_at=None):
    return started(job(pid, ended_at=ended_at, **THROUGH_SRUN), seconds_after)


@pytest.mark.parametrize(
    ("processes", "pid"),
    [
        ([process(1, 0, THEN + 5), process(2, 20), process(3, 10), process(4, 30)], 3),
        ([process(1, 0, THEN + 5), process(2, 20, THEN + 25), process(3, 10, THEN + 15)], 2),
        ([process(1, -5)], 1),
        ([process(1, -6)], None),
    ],
    ids=["the first that lives", "the last of a loop", "about as old", "before a requeue"],
)
def test_one_process_stands_for_the_job(processes, pid):
    _, (found,) = started_jobs(processes, [slurm_job()])
    assert (found.process and found.process.pid) == pid


@pytest.mark.parametrize(("logs", "is_joined"), [(LOGS, True), ((ROOT / "own.log",), False)])
def test_a_process_with_a_console_of_its_own_stays_a_job_of_its_own(logs, is_joined):
    inside = [process(1, 0), job(2, slurm_id="7", logs=logs)]
    readings, found = started_jobs(inside, [slurm_job(logs=LOGS)])
    assert (readings, len(found)) == (([], 1) if is_joined else (inside, 0))


@pytest.mark.parametrize(
    ("state", "attempts", "is_dropped"),
    [
        ("COMPLETED", [recording(at=THEN + 260)], True),
        ("COMPLETED", [recording(at=THEN + 261)], False),
        ("COMPLETED", [recording(entries(10)), recording()], False),
        ("COMPLETED", [recording(), recording(entries(10))], False),
        ("COMPLETED", [recording(ending=Crash("ValueError"))], False),
        ("FAILED", [recording()], False),
    ],
    ids=[
        *("only a bar", "another job has written since", "training first", "training last"),
        *("a crash", "a failure"),
    ],
)
def test_the_log_of_a_job_that_did_other_work_is_no_run(state, attempts, is_dropped):
    listed = slurm_job(state=state, logs=(*LOGS, ROOT / "unread.err"))
    readings, _ = started_jobs([log(*attempts)], [slurm_job("6"), listed])
    assert (readings == []) is is_dropped


def test_a_log_is_kept_if_one_of_the_jobs_files_has_been_written_since():
    both = [log(recording()), log(recording((), "train.err", at=THEN + 900))]
    listed = slurm_job(state="COMPLETED", logs=(*LOGS, ROOT / "train.err"))
    assert started_jobs(both, [listed]) == (both, [listed])


@pytest.mark.parametrize(("clock", "seconds"), [({"clock": bar({1: 5, 9: 40})}, 41), ({}, 1)])
def test_a_requeued_job_began_when_its_longest_log_says(clock, seconds):
    listed = slurm_job(state="PENDING", logs=(ROOT / "train.err", ROOT / "unread", *LOGS))
    longest = log(recording(clock=bar({1: 900})), recording(at=THEN - 70, **clock))
    _, found = started_jobs([log(recording((), "train.err")), longest], [listed])
    assert found == [replace(listed, started_at=THEN - 70 - seconds, ended_at=THEN - 50)]


def test_a_queued_job_with_no_log_has_not_started():
    assert started_jobs([], [slurm_job(state="PENDING", logs=LOGS)]) == ([], [])


def test_a_requeued_job_does_not_take_the_process_of_its_earlier_start():
    listed = slurm_job(state="PENDING", logs=LOGS)
    _, (found,) = started_jobs([process(1, -90, THEN - 60), log(recording())], [listed])
    assert found.process is None
