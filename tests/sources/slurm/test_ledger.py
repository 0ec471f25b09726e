"""`sacct` is asked again after it has failed, but not for ever."""

import os
import time

import pytest

from tests.support.replay_slurm import Replay
from tsmon.formats.launch.slurm_tables import SEPARATOR
from tsmon.machine.slurm import Commands
from tsmon.sources.slurm.ledger import Ledger

FAILING = "echo 'sacct: error: Connection refused' >&2; exit 1"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    replay = Replay(tmp_path / "bin", tmp_path)
    monkeypatch.setenv("PATH", f"{replay.folder}{os.pathsep}{os.environ['PATH']}")
    return replay


@pytest.fixture
def ledger():
    return Ledger(Commands(), time.time)


def states(ledger):
    return [row.job.state for row in ledger.update()]


@pytest.mark.parametrize("script", [FAILING, "true"], ids=["failing", "lagging"])
def test_an_ending_is_learnt_in_a_later_round(slurm, ledger, script):
    slurm.play("running", "sft")
    assert states(ledger) == ["RUNNING"]
    slurm.play("ended", "sft", commands=["sacct"])
    slurm.replace("sacct", script)
    assert states(ledger) == states(ledger) == ["UNKNOWN"]
    slurm.mend("sacct")
    assert states(ledger) == states(ledger) == ["TIMEOUT"]
    assert slurm.calls("sacct") == 4


def test_past_jobs_are_learnt_in_a_later_round_and_are_no_news(slurm, ledger):
    slurm.play("ended", "sft", commands=["sacct"])
    slurm.replace("sacct", FAILING)
    assert states(ledger) == []
    slurm.mend("sacct")
    (row,) = ledger.update()
    assert (row.job.state, row.job.is_past) == ("TIMEOUT", True)


def test_a_cluster_with_no_accounts_is_left_alone_after_ten_rounds(slurm, ledger):
    slurm.replace("sacct", FAILING)
    slurm.play("running", "sft")
    ledger.update()
    slurm.play("ended")
    for _ in range(13):
        assert states(ledger) == ["UNKNOWN"]
    assert slurm.calls("sacct") == 10 + 10  # For the past, and for this job.


def test_a_sacct_that_lacks_the_submit_line_is_asked_without_it(slurm, ledger):
    slurm.play("ended", "sft", commands=["sacct"])
    *cells, _, end = (slurm.folder / "sacct.answer").read_text().split(SEPARATOR)
    slurm.answer("sacct", SEPARATOR.join([*cells, end]))
    refusal = "echo 'sacct: error: Invalid field requested: \"SubmitLine\"' >&2; exit 1"
    answer = f"cat {slurm.folder}/sacct.answer"
    slurm.replace("sacct", f'case "$*" in *SubmitLine*) {refusal};; esac; {answer}')
    assert states(ledger) == ["TIMEOUT"]


def test_the_submit_line_of_a_new_job_is_asked_for_once(slurm, ledger):
    assert ledger.update() == []
    slurm.play("running", "sft")
    ledger.update()
    (row,) = ledger.update()
    assert (row.submit_line.split()[-2:], slurm.calls("sacct")) == (["job.sbatch", "sft"], 2)


@pytest.mark.parametrize("status", ["137:0", 137 << 8])
def test_both_forms_of_squeues_exit_status_are_read(slurm, ledger, status):
    slurm.play("running", "fails", commands=["squeue"], exit_code=status)
    assert ledger.update()[0].job.exit_status == 137


def test_a_submit_line_is_asked_for_again_while_the_accounts_lag(slurm, ledger):
    ledger.update()
    slurm.play("running", "sft", commands=["squeue"])
    assert [ledger.update()[0].submit_line for _ in range(4)] == [""] * 4
    slurm.play("running", "sft")
    assert ledger.update()[0].submit_line.endswith("job.sbatch sft")
