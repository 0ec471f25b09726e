"""What a run works out from its evidence, its recordings and its arguments."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.made_reports import points, report_of
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.remote import Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.recording import CONSOLE, EVENTS, STATE, Origin, Recording
from tsmon.model.run import Problem

PROCESS = Process("node-1", 42, THEN)
JOB = Job("train.py", THEN, PROCESS)
SLURM = SlurmJob("7", "7", "sft", "RUNNING", THEN)
PROVEN = {"is_job_proven": True, "is_batch_job": True}


def run_with(*evidence, history=(), **fields):
    return report_of("run", history, evidence=evidence, **fields).run


@pytest.mark.parametrize(
    ("run", "process", "slurm"),
    [
        (run_with(JOB, SLURM, **PROVEN), PROCESS, SLURM),
        (run_with(**PROVEN), None, None),
        (run_with(JOB, SLURM, is_batch_job=True), None, None),
        (run_with(JOB, SLURM, is_job_proven=True), PROCESS, None),
        (run_with(JOB, SLURM, Remote("gpu-box"), **PROVEN), None, None),
        (run_with(replace(SLURM, state="PENDING"), **PROVEN), None, None),
    ],
    ids=["proof", "no job", "a match", "in an allocation", "on another host", "queued"],
)
def test_only_a_proven_job_of_this_host_may_be_signalled_or_cancelled(run, process, slurm):
    assert (run.proven_process, run.proven_slurm_job) == (process, slurm)


def test_a_remote_run_has_its_host_in_its_id_and_can_be_stale():
    runs = [run_with(), run_with(Remote("box")), run_with(Remote("box", is_stale=True))]
    found = [(run.id.host, run.is_stale) for run in runs]
    assert found == [(None, False), ("box", False), ("box", True)]
    assert run_with(kind="slurm").id == ("slurm", Path("/runs/run"), None)


def test_whether_a_run_is_alive_is_unknown_without_evidence():
    lives = [run_with(Life(None, alive, seen=True)).is_alive for alive in (True, False)]
    assert [*lives, run_with().is_alive] == [True, False, None]


RECORDED = (Recording(STATE), Recording(EVENTS, process=Process("node-2", 1, THEN)))


@pytest.mark.parametrize(
    ("run", "host"),
    [
        (run_with(replace(SLURM, nodes="n[1-2]"), Remote("box")), "n[1-2]"),
        (run_with(SLURM, Remote("box"), process=PROCESS), "box"),
        (run_with(process=PROCESS, recordings=RECORDED), "node-1"),
        (run_with(recordings=RECORDED), "node-2"),
        (run_with(), None),
    ],
)
def test_the_host_is_slurms_then_the_links_then_a_processs(run, host):
    assert run.host == host


def test_a_run_tells_what_it_was_read_from():
    origin = Origin(Path("train.log"), deleted=True, last_bytes=(b"", b"oops"))
    later = replace(origin, path=Path("other.log"))
    state, console = Recording(STATE), Recording(CONSOLE, origin=origin)

    def told(*recordings):
        run = run_with(recordings=recordings)
        return run.read_from, run.is_only_remembered, run.writes_only_at_saves, run.console

    assert told() == ((), False, False, None)
    assert told(state) == (("state file",), False, True, None)
    assert told(state, console) == (("state file", "console log"), False, False, origin)
    assert told(console, replace(state, origin=later))[1:] == (True, False, origin)


def saved(step, *missing, numbered=True):
    return Checkpoint(Path(str(step)), step, THEN, missing=missing, numbered=numbered)


@pytest.mark.parametrize(
    ("checkpoints", "expected"),
    [
        ((saved(50, numbered=False), saved(100, "state"), saved(200, "state")), True),
        ((saved(200, "state"),), False),
        ((saved(100, "state"), saved(200)), False),
        ((), False),
    ],
)
def test_a_trainer_saves_no_state_if_it_has_gone_on_without_any(checkpoints, expected):
    assert run_with(history=points([1, 1]), checkpoints=checkpoints).saves_no_state is expected


@pytest.mark.parametrize(
    ("guessed", "fields", "label"),
    [
        (True, {}, "step ~100 of 1000"),
        (False, {}, "step 100 of 1000"),
        (True, {"step": 105}, "step 105 of 1000"),
        (True, {"recordings": (Recording(CONSOLE, reported_step=100), *RECORDED)}, "step 100 of"),
    ],
)
def test_a_step_is_marked_as_a_guess_unless_something_confirms_it(guessed, fields, label):
    run = run_with(history=points([1]), **fields)
    history = run.curves.history.with_steps(run.curves.history.steps, guessed=guessed)
    assert replace(run, curves=replace(run.curves, history=history)).step_label.startswith(label)


def test_a_step_label_leaves_out_an_unknown_total():
    assert run_with(step=5, max_steps=None).step_label == "step 5"


@pytest.mark.parametrize(
    ("arguments", "fields", "steps"),
    [
        ({"save_steps": 50}, {}, 50),
        ({"save_steps": 0.0125}, {}, 13),
        ({"save_steps": 0.1}, {"max_steps": None}, None),
        ({"save_steps": 0}, {}, None),
        ({"save_steps": 1e19}, {}, None),
        ({"save_steps": "50"}, {}, None),
        ({"save_steps": 50, "save_strategy": "no"}, {"epoch": 1.5}, None),
        ({"save_steps": 50, "save_strategy": "epoch"}, {"epoch": 1.5, "step": 300}, 200),
        ({"save_steps": 50, "save_strategy": "epoch"}, {"epoch": 1.5}, 1),
        ({"save_steps": 50, "save_strategy": "epoch"}, {}, None),
    ],
)
def test_the_steps_between_saves_follow_the_strategy(arguments, fields, steps):
    assert run_with(arguments=arguments, **fields).interval("save") == steps


def test_a_problem_may_hide_a_fault_if_something_went_unread():
    kinds = [{}, {"partial": True}, {"unread": True}]
    assert [Problem(Path(), "", **kind).may_hide_a_fault for kind in kinds] == [False, True, True]
