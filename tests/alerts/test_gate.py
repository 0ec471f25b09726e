"""When a run that has reached its last step is done, and whether it has finished."""

import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.builders import THEN, entries, in_memory
from tsmon.alerts.gate import all_are_done, has_finished
from tsmon.demo.writer import model_file_bytes
from tsmon.health.judge import judge
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job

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
