"""What is signalled to end a job, and what the user is told. Nothing is really signalled here."""

import os
from dataclasses import replace
from signal import SIGINT, SIGVTALRM
from types import SimpleNamespace

import pytest

from tests.support.stated_reports import ALIVE, DEAD, JOB, PROCESS, SLURM_JOB, run_at
from tsmon.actions import ending
from tsmon.actions.errors import NotDoneError
from tsmon.machine.slurm import SlurmError
from tsmon.model.evidence.remote import Remote

PROVEN = {"is_job_proven": True, "is_batch_job": True}


@pytest.fixture(autouse=True)
def no_kernel(monkeypatch):
    monkeypatch.setattr(ending, "is_a_kernel", lambda _: False)


def test_of_a_shared_slurm_job_only_the_runs_process_is_ended():
    run = run_at(100, JOB, SLURM_JOB, **PROVEN)
    neighbour, stranger = run_at(100, SLURM_JOB), run_at(100, replace(SLURM_JOB, number="9"))
    assert ending.target_of(run, [stranger]) == SLURM_JOB
    assert ending.target_of(run, [stranger, neighbour]) == PROCESS


def test_a_kernel_is_refused_even_inside_a_slurm_job(monkeypatch):
    monkeypatch.setattr(ending, "is_a_kernel", lambda process: process == PROCESS)
    with pytest.raises(NotDoneError, match="kernel"):
        ending.target_of(run_at(100, JOB, SLURM_JOB, **PROVEN))


def test_only_a_run_on_this_host_can_be_part_of_the_same_job(monkeypatch):
    monkeypatch.setattr(ending, "is_part_of", lambda process, top: process.pid == top.pid + 1)
    child = replace(PROCESS, host=os.uname().nodename, pid=PROCESS.pid + 1)
    run = run_at(100, JOB, is_job_proven=True)
    unrelated = None, replace(child, host="far"), replace(child, pid=99)
    assert ending.target_of(run, [run_at(100, process=other) for other in unrelated]) == PROCESS
    with pytest.raises(NotDoneError, match="also trains fold-2"):
        ending.target_of(run, [run_at(100, process=child, name="fold-2")])


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ((JOB, ALIVE, Remote("box")), "trains on box"),
        ((JOB, ALIVE), "no proof"),
        ((SLURM_JOB, ALIVE), "no proof"),
        ((JOB, DEAD), "no job"),
        ((ALIVE,), "no job"),
    ],
)
def test_a_run_with_nothing_to_signal_is_told_why(evidence, cause):
    with pytest.raises(NotDoneError, match=cause):
        ending.target_of(run_at(100, *evidence))


@pytest.mark.parametrize(
    ("was_killed", "how"),
    [(False, ""), (True, " It was killed, since it still ran 3 s after SIGINT.")],
)
def test_the_message_says_whether_a_process_had_to_be_killed(monkeypatch, was_killed, how):
    monkeypatch.setattr(
        ending, "end_processes", lambda *given: given == (PROCESS, 3) and was_killed
    )
    assert ending.end(PROCESS, 3.0) == f"Ended process 7 with no save.{how}"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ProcessLookupError, "has ended already"),
        (PermissionError, "belongs to another user"),
        (TimeoutError, "is still there after SIGKILL"),
    ],
)
def test_a_process_that_cannot_be_ended_is_named_with_the_cause(monkeypatch, error, cause):
    def fail(*_):
        raise error

    monkeypatch.setattr(ending, "end_processes", fail)
    with pytest.raises(NotDoneError, match=f"process 7 {cause}"):
        ending.end(PROCESS)


class Controller:
    """Slurm with one job, which ends at its nth signal and refuses any after that."""

    def __init__(self, monkeypatch, signals_to_end, *, refuses=False):
        self.orders, self._left, self._refuses = [], signals_to_end, refuses
        monkeypatch.setattr(ending, "Commands", lambda: self)
        monkeypatch.setattr(ending, "time", SimpleNamespace(sleep=self.orders.append))

    def output(self, command, *words):
        if command == "squeue":
            assert words == ("--me", "--noheader", "--states=RUNNING", "--format=%A %S")
            return "18 1699999000\n" + "8 1699999000\n" * (self._left > 0)
        if self._refuses or not self._left:
            raise SlurmError("scancel failed")
        self._left -= 1
        self.orders.append(" ".join((command, *words)))
        return ""


INTERRUPT, KILL = (
    [f"scancel --signal={number:d} 8", f"scancel --signal={number:d} --full 8"]
    for number in (SIGINT, SIGVTALRM)
)


@pytest.mark.parametrize(
    ("signals", "orders"),
    [(1, [INTERRUPT[0], 3]), (2, [*INTERRUPT, 3]), (4, [*INTERRUPT, 3, *KILL])],
    ids=["its step ends it", "its script ends it", "it is deaf"],
)
def test_a_slurm_job_is_interrupted_and_killed_only_if_it_outlasts_the_grace(
    monkeypatch, signals, orders
):
    controller = Controller(monkeypatch, signals)
    message = ending.end(SLURM_JOB, 3)
    assert message.startswith("Ended Slurm job 5_2 with no save.")
    assert (controller.orders, "killed" in message) == (orders, KILL[0] in orders)


def test_a_later_start_of_a_requeued_job_is_left_alone(monkeypatch):
    controller = Controller(monkeypatch, 1)
    with pytest.raises(NotDoneError, match="Slurm job 5_2 has ended already"):
        ending.end(replace(SLURM_JOB, started_at=SLURM_JOB.started_at - 100))
    assert controller.orders == []


def test_a_refusal_by_slurm_is_passed_on(monkeypatch):
    Controller(monkeypatch, 1, refuses=True)
    with pytest.raises(NotDoneError, match="scancel failed"):
        ending.end(SLURM_JOB)


def test_a_shared_slurm_job_with_no_known_process_is_named_and_spared():
    with pytest.raises(NotDoneError, match="Slurm job 5_2 does more"):
        ending.target_of(run_at(100, SLURM_JOB, **PROVEN), [run_at(100, SLURM_JOB)])


def test_a_kernel_is_refused_outside_slurm_too(monkeypatch):
    monkeypatch.setattr(ending, "is_a_kernel", lambda _: True)
    with pytest.raises(NotDoneError, match="kernel"):
        ending.target_of(run_at(100, JOB, **PROVEN))
