"""The checks of a job's first steps, and the preflight, with the real Trainer."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import read_one, rules
from tests.support.shells import user_environment
from tsmon.model.evidence.inspection import Inspection
from tsmon.recorder.inside.notes import ALL_RULES, WEIGHT_RULES

pytestmark = [pytest.mark.trainer, pytest.mark.slow]
SCRIPT = Path(__file__).with_name("inspected_jobs.py")
RUN = [sys.executable, "-m", "tsmon", "run"]
FLAGS = {
    "sound": set(),
    "unused_head": {"idle-weights"},
    "unused_pooler": set(),
    "head_left_out": {"idle-weights"},
    "only_the_head": set(),
    "frozen_head": {"idle-weights"},
    "frozen_trained_head": set(),
    "bf16": {"rounded-updates"},
    "bf16_warming_up": {"rounded-updates"},
    "bf16_warming_up_to_enough": set(),
}


def printed(*command):
    done = subprocess.run(command, env=user_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def digests(*command):
    return [line for line in printed(*command).splitlines() if line.startswith("digest")]


def test_each_job_gets_its_flags_and_trains_as_it_would_alone(tmp_path):
    alone = digests(sys.executable, SCRIPT, tmp_path / "alone", *FLAGS)
    assert len(alone) == len(FLAGS)
    assert digests(*RUN, "--", sys.executable, SCRIPT, tmp_path, *FLAGS) == alone
    reports = {name: read_one(tmp_path / name) for name in FLAGS}
    assert {name: set(rules(reports[name])) & set(ALL_RULES) for name in FLAGS} == FLAGS
    for report in reports.values():
        assert dict(report.run.find(Inspection).skipped).keys().isdisjoint(WEIGHT_RULES)


def test_a_preflight_on_two_ranks_leaves_no_checkpoint_and_no_event_file(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node=2"]
    output = printed(*RUN, "--preflight", "--", *torchrun, SCRIPT, tmp_path / "outputs", "saving")
    assert "Passed: no-eos" in output
    assert not (tmp_path / "outputs").exists()
