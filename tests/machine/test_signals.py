"""Which processes get which signal. They are stand-ins, so that no real signal is sent."""

import os
from signal import SIGINT, SIGKILL

import psutil
import pytest

from tsmon.machine import signals
from tsmon.machine.family import kill_family
from tsmon.model.evidence import Process

# Above any id that Linux gives, so that none can be a real process's.
FIRST, SECOND, THIRD, FOURTH, MISSING = range(2**23, 2**23 + 5)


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
    table.start(FIRST)
    table.start(SECOND, parent=FIRST)
    table.start(os.getpid(), parent=SECOND)
    table.start(THIRD, parent=SECOND)
    table.start(FOURTH, parent=THIRD, dies_at=[SIGKILL] if is_deaf else [SIGINT])
    assert signals.end_processes(process(SECOND), grace=0) is is_deaf
    numbers = (SIGINT, SIGKILL) if is_deaf else (SIGINT,)
    assert table.sent == [(pid, number) for number in numbers for pid in (SECOND, THIRD, FOURTH)]


def test_a_process_that_has_gone_meanwhile_does_not_save_the_others(table):
    table.start(FIRST)
    gone = table.start(SECOND, parent=FIRST)
    gone.state, gone.error = psutil.STATUS_DEAD, psutil.NoSuchProcess(SECOND)
    table.start(THIRD, parent=FIRST)
    assert signals.end_processes(process(FIRST), grace=0) is False
    assert table.sent == [(FIRST, SIGINT), (THIRD, SIGINT)]


@pytest.mark.parametrize(
    ("top", "error"),
    [
        (process(MISSING), ProcessLookupError),
        (process(FIRST, owner=5), ProcessLookupError),
        (process(SECOND), PermissionError),
        (process(THIRD), TimeoutError),
    ],
    ids=["gone", "another's id", "forbidden", "stuck"],
)
def test_a_job_that_cannot_be_ended_raises_the_cause(table, top, error):
    table.start(FIRST)
    table.start(THIRD, dies_at=())
    table.start(SECOND).error = psutil.AccessDenied(SECOND)
    with pytest.raises(error):
        signals.end_processes(top, grace=0)


@pytest.mark.parametrize(
    ("pid", "is_part"), [(FIRST, False), (SECOND, True), (FOURTH, True), (MISSING, False)]
)
def test_a_job_is_its_process_and_all_below(table, pid, is_part):
    for child in (FIRST, SECOND, THIRD, FOURTH):
        table.start(child, parent=child - 1)
    assert signals.is_part_of(process(pid), process(SECOND)) is is_part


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
        table.start(FIRST, words=command.split())
    assert signals.is_a_kernel(process(FIRST)) is is_a_kernel


@pytest.mark.parametrize(("status", "killed"), [(None, [FIRST, THIRD, FOURTH]), (0, [])])
def test_a_command_of_tsmons_is_killed_before_its_children_unless_it_has_ended(
    table, status, killed
):
    command = table.start(FIRST)
    table.start(SECOND, parent=FIRST).error = psutil.AccessDenied(SECOND)
    table.start(THIRD, parent=FIRST)
    table.start(FOURTH, parent=THIRD)
    command.poll, command.wait = lambda: status, lambda: table.sent.append("collected")
    kill_family(command)
    assert table.sent == [(pid, SIGKILL) for pid in killed] + ["collected"] * bool(killed)
