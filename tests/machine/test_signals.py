"""Which processes get which signal. They are stand-ins, so that no real signal is sent."""

import os
from signal import SIGINT, SIGKILL

import psutil
import pytest

from tsmon.machine import signals
from tsmon.machine.family import kill_family
from tsmon.model.evidence import Process


class StandIn:
    """Offers what `psutil.Process` does, and dies at the signals of `dies_at`."""

    def __init__(self, table, pid, parent=None, dies_at=(SIGINT, SIGKILL), words=()):
        self.pid, self.parent, self.dies_at, self.words = pid, parent, dies_at, words
        self.state, self.error, self._table = psutil.STATUS_RUNNING, None, table

    def children(self, *, recursive=False):
        processes = self._table.values()
        return [child for child in processes if self in child.parents()[: 9 if recursive else 1]]

    def parents(self):
        return [self.parent, *self.parent.parents()] if self.parent else []

    def send_signal(self, number):
        if self.error:
            raise self.error
        self._table.sent.append((self.pid, number))
        if number in self.dies_at:
            self.state = psutil.STATUS_ZOMBIE

    def kill(self):
        self.send_signal(SIGKILL)

    def cmdline(self):
        return self.words

    def is_running(self):
        return self.state != psutil.STATUS_DEAD

    def status(self):
        return self.state


class Table(dict):
    def __init__(self):
        self.sent = []

    def start(self, pid, parent=None, **traits):
        self[pid] = StandIn(self, pid, self.get(parent), **traits)
        return self[pid]

    def __missing__(self, pid):
        raise psutil.NoSuchProcess(pid)


@pytest.fixture
def table(monkeypatch):
    table = Table()
    monkeypatch.setattr(psutil, "Process", table.__getitem__)
    monkeypatch.setattr(signals, "exists", lambda process: process.owner is None)
    return table


def process(pid, owner=None):
    return Process("here", pid, 0.0, owner)


@pytest.mark.parametrize("is_deaf", [False, True])
def test_all_below_a_job_are_signalled_once_but_not_a_tsmon_that_it_started(table, is_deaf):
    table.start(-1)
    table.start(-2, parent=-1), table.start(os.getpid(), parent=-2), table.start(-3, parent=-2)
    table.start(-4, parent=-3, dies_at=[SIGKILL] if is_deaf else [SIGINT])
    assert signals.end_processes(process(-2), grace=0) is is_deaf
    numbers = (SIGINT, SIGKILL) if is_deaf else (SIGINT,)
    assert table.sent == [(pid, number) for number in numbers for pid in (-2, -3, -4)]


def test_a_process_that_has_gone_meanwhile_does_not_save_the_others(table):
    table.start(-1)
    gone = table.start(-2, parent=-1)
    gone.state, gone.error = psutil.STATUS_DEAD, psutil.NoSuchProcess(-2)
    table.start(-3, parent=-1)
    assert signals.end_processes(process(-1), grace=0) is False
    assert table.sent == [(-1, SIGINT), (-3, SIGINT)]


@pytest.mark.parametrize(
    ("top", "error"),
    [
        (process(-9), ProcessLookupError),
        (process(-1, owner=5), ProcessLookupError),
        (process(-2), PermissionError),
        (process(-3), TimeoutError),
    ],
    ids=["gone", "another's id", "forbidden", "stuck"],
)
def test_a_job_that_cannot_be_ended_raises_the_cause(table, top, error):
    table.start(-1), table.start(-3, dies_at=())
    table.start(-2).error = psutil.AccessDenied(-2)
    with pytest.raises(error):
        signals.end_processes(top, grace=0)


@pytest.mark.parametrize(("pid", "is_part"), [(-1, False), (-2, True), (-4, True), (-9, False)])
def test_a_job_is_its_process_and_all_below(table, pid, is_part):
    for child in (-1, -2, -3, -4):
        table.start(child, parent=child + 1)
    assert signals.is_part_of(process(pid), process(-2)) is is_part


@pytest.mark.parametrize(
    ("command", "is_a_kernel"),
    [
        ("python -u -m ipykernel_launcher", True),
        ("python /env/bin/marimo edit", True),
        ("python train.py --seed 1 marimo", False),
        (None, False),
    ],
)
def test_a_kernel_is_known_by_the_start_of_its_command(table, command, is_a_kernel):
    if command:
        table.start(-1, words=command.split())
    assert signals.is_a_kernel(process(-1)) is is_a_kernel


@pytest.mark.parametrize(("status", "killed"), [(None, [-1, -3, -4]), (0, [])])
def test_a_command_of_tsmons_is_killed_before_its_children_unless_it_has_ended(
    table, status, killed
):
    command = table.start(-1)
    table.start(-2, parent=-1).error = psutil.AccessDenied(-2)
    table.start(-3, parent=-1), table.start(-4, parent=-3)
    command.poll, command.wait = lambda: status, lambda: table.sent.append("collected")
    kill_family(command)
    assert table.sent == [(pid, SIGKILL) for pid in killed] + ["collected"] * bool(killed)
