"""The recorder inside a stand-in for the Trainer."""

import sys
from pathlib import Path

import pytest

from tests.support.builders import read_one, steps
from tests.support.environments import Venv
from tsmon.model.evidence.ranks import Ranks

UNDER_CONTROL = (sys.executable, "-m", "tsmon", "run", "--control", "--")
TRAINER = "from transformers.trainer import CallbackHandler, Trainer\ntrainer = Trainer('out')\n"
OWN_HANDLER = """
class Handler(CallbackHandler):
    def call_event(self, event, args, state, control): return {}
trainer.callback_handler = Handler()
trainer.train()
"""
NEVER_THE_BEST = """
import pathlib, time
def loop(state, control):
    control.should_training_stop = False
    print("before", trainer._determine_best_metric())
    next(pathlib.Path("out").rglob("*.jsonl")).with_suffix(".save").touch()
    deadline = time.monotonic() + 30
    while not control.should_save and time.monotonic() < deadline:
        time.sleep(0.01)
        trainer.callback_handler.call_event("on_step_end", trainer.args, state, control)
    print("after", trainer._determine_best_metric())
trainer.args.save_strategy, trainer.loop = "best", loop
trainer._determine_best_metric = lambda: False
trainer.train()
"""
COUNTING_READS = """
import types
from tsmon.recorder.rank_recorder import RankRecorder
trainer.args.world_size = {}
sys.modules["torch"].distributed = types.SimpleNamespace(is_available=bool)
recorder = RankRecorder(trainer, "out", "control", is_trial=False)
loss = types.SimpleNamespace(item=lambda: print("read") or 1.0)
for step in (1, 2):
    for _ in range(8):
        recorder.check_loss(loss)
    recorder.steer(step, None, None)
"""


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv").with_stand_in()


@pytest.mark.parametrize("body", ["control", "super().call_event(event, args, state, control)"])
def test_a_handler_with_a_dispatch_of_its_own_is_heard_once(venv, body):
    venv.run(TRAINER + OWN_HANDLER.format(body), launcher=UNDER_CONTROL)
    report = read_one("out")
    assert steps(report) == [1, 2, 3]
    assert report.run.recordings[0].origin.path.read_text().count('"setup"') == 1


def test_a_request_makes_a_trainer_save_that_only_saves_its_best(venv):
    result = venv.run(TRAINER + NEVER_THE_BEST, launcher=UNDER_CONTROL)
    assert result.stdout.splitlines() == ["before False", "after True", "trained"]


@pytest.mark.parametrize(("ranks", "reads"), [(1, 0), (2, 2)])
def test_control_waits_for_the_gpu_only_with_several_ranks_and_once_a_step(venv, ranks, reads):
    program = f"import sys\n{TRAINER}{COUNTING_READS.format(ranks)}"
    result = venv.run(program, PYTHONPATH=str(Path(__file__).parents[2]))
    assert (result.returncode, result.stdout.count("read")) == (0, reads)


@pytest.mark.parametrize(("before", "job"), [("", "81"), ("sys.modules['ipykernel'] = sys", None)])
def test_the_slurm_job_is_recorded_unless_it_is_a_notebooks(venv, before, job):
    program = f"import os, sys\nos.close(0)\n{before}\n{TRAINER}trainer.train()"
    venv.run(program, launcher=UNDER_CONTROL, SLURM_JOB_ID="81")
    assert read_one("out").run.find(Ranks).first.slurm_id == job
