"""When a run that has reached its last step is done, and whether it has finished."""

import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.builders import THEN, entries, in_memory
from tests.support.stated_reports import ALIVE, DEAD, SLURM_JOB, report_at, saved_at
from tsmon.alerts.gate import all_are_done, has_finished
from tsmon.demo.writer import model_file_bytes
from tsmon.health.judge import judge
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.remote import Remote
from tsmon.model.recording import CONSOLE, Origin, Recording
from tsmon.model.report import State
from tsmon.model.run import Timeline

JOB = Job("train.py", THEN - 1000, Process("host", 7, THEN - 1000))


def at_its_end(*evidence, **facts):
    run = in_memory(entries(1000)).run
    return judge(replace(run, finished=True, wrote_at=THEN, evidence=evidence, **facts), THEN)


@pytest.mark.parametrize(
    ("written_at", "length", "waited", "is_done"),
    [(THEN, None, 9, True), (THEN, -1, 9, False), (1, None, 9, False), (1, None, 3601, True)],
    ids=["whole", "half written", "an earlier run's", "none within an hour"],
)
def test_a_live_job_is_done_once_its_model_is_whole(tmp_path, written_at, length, waited, is_done):
    model = tmp_path / "model.safetensors"
    model.write_bytes(model_file_bytes(model.name)[:length])
    os.utime(model, (written_at, written_at))
    life = Life(JOB.process, alive=True, seen=True)
    report = at_its_end(JOB, life, path=tmp_path, has_saved_final=True)
    assert all_are_done([SimpleNamespace(report=report, fresh=True)], THEN + waited) == is_done


@pytest.mark.parametrize("missing", [(), ("state",)])
def test_a_run_that_died_in_its_last_save_has_not_finished(missing):
    earlier = Checkpoint(Path("checkpoint-900"), 900, THEN)
    last = Checkpoint(Path("checkpoint-1000"), 1000, THEN, missing=missing)
    assert has_finished(at_its_end(checkpoints=(earlier, last))) == (not missing)


LOG = (Recording(CONSOLE, origin=Origin(last_bytes=(b"100%",))),)
FINISHES = {
    "running": (report_at(1000), False),
    "it has summed up": (
        report_at(1000, State.FINISHED, DEAD, recordings=LOG, has_saved_final=True),
        True,
    ),
    "it died before the summary": (report_at(1000, State.FINISHED, DEAD, recordings=LOG), False),
    "its job is unknown": (report_at(1000, State.FINISHED, recordings=LOG), True),
    "no console would show it": (report_at(1000, State.FINISHED, DEAD), True),
    "an earlier save is cut": (
        report_at(1000, State.FINISHED, checkpoints=(saved_at(8), saved_at(9, missing=("state",)))),
        True,
    ),
}


@pytest.mark.parametrize(("report", "expected"), FINISHES.values(), ids=FINISHES)
def test_a_run_at_its_last_step_has_finished_unless_it_died_there(report, expected):
    assert has_finished(report) == expected


def followed(report, *, fresh=False, has_a_job=False, is_copy=False):
    return SimpleNamespace(report=report, fresh=fresh, has_a_job=has_a_job, is_copy=is_copy)


PENDING = replace(SLURM_JOB, state="PENDING")
PACE = Timeline(np.array([10, 20]), np.array([0.0, 10.0]), from_saves=False, longest_gap=10)
CRASHED = followed(report_at(100, State.CRASHED), fresh=True)
OTHERS = {
    "training": (followed(report_at(100), fresh=True), False),
    "hung": (followed(report_at(100, State.HUNG), fresh=True), False),
    "hung with no news": (followed(report_at(100, State.HUNG), has_a_job=True), True),
    "a job with no news": (followed(report_at(100), has_a_job=True), False),
    "a pace with no news": (followed(report_at(100, timeline=PACE)), False),
    "a copy": (followed(report_at(100, timeline=PACE), is_copy=True), True),
    "a download": (followed(report_at(100)), True),
    "queued": (followed(report_at(0, State.QUEUED, PENDING)), False),
    "loading": (followed(report_at(0, State.WAITING, SLURM_JOB)), False),
    "an empty folder": (followed(report_at(0, State.WAITING)), True),
    "held": (followed(report_at(0, State.QUEUED, replace(PENDING, reason="JobHeldUser"))), True),
    "cancelled": (followed(report_at(0, State.WAITING, replace(PENDING, state="CANCELLED"))), True),
    "stopped in a live job": (followed(report_at(100, State.STOPPED, SLURM_JOB)), True),
    "unreadable": (followed(report_at(0, State.UNREADABLE), fresh=True), True),
    "unfinished": (followed(report_at(100, State.UNFINISHED), fresh=True), False),
    "a closed pipe": (followed(report_at(100, State.UNFINISHED, copied=True), fresh=True), True),
    "in its last save": (followed(report_at(1000, State.FINISHED, ALIVE), fresh=True), False),
}


@pytest.mark.parametrize(("other", "is_done"), OTHERS.values(), ids=OTHERS)
def test_a_gate_waits_for_each_run_that_may_still_train(monkeypatch, other, is_done):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    assert all_are_done([CRASHED, other], THEN) == is_done


def test_a_gate_waits_until_some_run_has_had_news():
    assert not all_are_done([followed(CRASHED.report)], THEN)


def summed_up(*evidence, **fields):
    report = report_at(1000, State.FINISHED, *evidence, has_saved_final=True, **fields)
    return [followed(report, fresh=True)]


def test_a_gate_inside_a_slurm_job_waits_neither_for_that_nor_for_the_queue(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", SLURM_JOB.number)
    assert all_are_done([*summed_up(SLURM_JOB), OTHERS["queued"][0]], THEN)


@pytest.mark.parametrize(
    ("evidence", "is_done"),
    [
        ((), True),
        ((JOB,), False),
        ((JOB, DEAD), True),
        ((replace(JOB, ended_at=THEN),), True),
        ((SLURM_JOB,), False),
        ((replace(SLURM_JOB, state="COMPLETED"),), True),
    ],
    ids=["no job", "live", "dead", "ended", "running in Slurm", "completed"],
)
def test_only_a_live_job_is_given_time_to_save_its_model(evidence, is_done):
    assert all_are_done(summed_up(*evidence), THEN) == is_done


@pytest.mark.parametrize(
    ("name", "evidence", "fields", "is_done"),
    [
        ("adapter_model.safetensors", (), {}, True),
        ("value_model.safetensors.bin", (), {}, False),
        ("model.safetensors", (Remote("box"),), {}, False),
        ("model.safetensors", (), {"kind": "process"}, False),
        (
            "model.safetensors",
            (),
            {"checkpoints": (saved_at(900, written_at=1), saved_at(1000))},
            False,
        ),
        ("model.safetensors", (), {"checkpoints": (saved_at(1000, numbered=False),)}, True),
    ],
    ids=["adapter", "no weights", "another host", "no folder", "before the last save", "itself"],
)
def test_the_model_must_be_the_runs_own_and_follow_its_last_checkpoint(
    tmp_path, name, evidence, fields, is_done
):
    (tmp_path / name).write_bytes(model_file_bytes("model.safetensors"))
    os.utime(tmp_path / name, (THEN, THEN))
    assert all_are_done(summed_up(JOB, *evidence, path=tmp_path, **fields), THEN) == is_done


def test_a_model_is_not_saved_while_one_of_its_files_is_an_earlier_runs(tmp_path):
    for name, written_at in (("model.safetensors", THEN), ("adapter_model.safetensors", 1)):
        (tmp_path / name).write_bytes(model_file_bytes("model.safetensors"))
        os.utime(tmp_path / name, (written_at, written_at))
    assert not all_are_done(summed_up(JOB, path=tmp_path), THEN)
