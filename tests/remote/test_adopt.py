"""A host's snapshot as it is shown here."""

from pathlib import Path

import pytest

from tests.support.posed import posed
from tsmon.model.report import Snapshot
from tsmon.model.run import Problem
from tsmon.model.run_id import RunId
from tsmon.remote.adopt import Adopter
from tsmon.remote.link import HostState
from tsmon.remote.ssh import Failure
from tsmon.settings import Settings

THERE = Snapshot((posed(wrote_at=100.0),))


@pytest.fixture
def adopter():
    return Adopter("box", Settings(), is_one_of_several=False)


def test_problems_and_moves_get_the_host(adopter):
    job, run = RunId.of_process(7), RunId("files", Path("/runs/run"))
    problems = Problem(Path("/a"), "denied", unread=True), Problem(Path("/b"), "cut")
    here = adopter.adopt(HostState(Snapshot(problems=problems, moved={job: run})))
    assert here.problems == (
        Problem(Path("box:/a"), "denied", unread=True),
        Problem(Path("box:/b"), "cut"),
    )
    assert here.moved == {RunId("process", job.path, "box"): RunId("files", run.path, "box")}


def test_a_report_stays_the_same_object_until_it_or_the_link_changes(adopter):
    def shown(*state, **fields):
        return adopter.adopt(HostState(*state, **fields)).reports[0]

    assert shown(THERE) is shown(THERE)
    assert shown(THERE, skew=50).run.wrote_at == 150
    assert shown(THERE, Failure("down"), skew=50).run.is_stale
    assert adopter.adopt(HostState(Snapshot(), Failure("down"), skew=50)).reports == ()


@pytest.mark.parametrize(
    ("snapshot", "is_lost", "message"),
    [
        (None, False, "refused"),
        (THERE, False, "connection lost, reconnecting: refused"),
        (THERE, True, "no connection for over 2 minutes: refused"),
    ],
)
def test_a_link_that_is_down_is_a_problem_that_may_hide_a_fault(
    adopter, snapshot, is_lost, message
):
    here = adopter.adopt(HostState(snapshot, Failure("refused"), is_lost))
    assert here.problems == (Problem(Path("box"), message, unread=True),)
