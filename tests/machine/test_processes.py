"""What `/proc` tells of a process, from a folder that stands in for it."""

import pytest

from tests.support.watches import made, written
from tsmon.machine import processes
from tsmon.machine.processes import JobControl, ProcessTable, Python


@pytest.fixture(autouse=True)
def proc(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "PROC", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("S 1 7 3 34816 7", JobControl()),
        ("S 1 7 3 0 -1", JobControl()),
        ("R 1 7 3 34816 3", JobControl(is_in_background=True)),
        ("T 1 7 3 34816 7", JobControl(is_suspended=True)),
        ("", JobControl()),
    ],
    ids=["in front", "no terminal", "behind", "suspended", "gone"],
)
def test_whether_a_process_is_suspended_or_in_the_background(proc, fields, expected):
    written(proc / "7" / "stat", f"7 (a (b) c) {fields}")
    assert processes.standing(7) == expected


@pytest.mark.parametrize(("age", "wait"), [(0, 0), (40, 10), (4000, 120)])
def test_a_process_that_turns_into_python_is_found_the_sooner_the_younger_it_is(
    proc, monkeypatch, age, wait
):
    pythons, table = {}, ProcessTable()
    monkeypatch.setattr(processes, "_examine", pythons.get)
    for pid in (7, 8):
        made(proc / str(pid))
    assert table.pythons(100) == table.pythons(100 + age) == []
    pythons |= {pid: Python(pid, 1, 0.0, ("python",)) for pid in (7, 8)}
    assert table.pythons(99 + age + wait) == []
    assert sorted(table.pythons(100 + age + wait)) == [pythons[7], pythons[8]]


def test_an_id_that_is_used_again_is_looked_at_at_once(proc, monkeypatch):
    pythons, table = {}, ProcessTable()
    monkeypatch.setattr(processes, "_examine", pythons.get)
    made(proc / "7")
    table.pythons(0)
    table.pythons(4000)
    (proc / "7").rmdir()
    table.pythons(4001)
    made(proc / "7")
    pythons[7] = Python(7, 1, 0.0, ("python",))
    assert table.pythons(4002) == [pythons[7]]
