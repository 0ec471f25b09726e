"""How often a recorded run is looked at, and which of its news must show at once."""

import time

import pytest

from tests.support.builders import wait_for
from tests.support.polling import settled
from tests.support.recordings import RankFile
from tsmon.model.reading import Place
from tsmon.monitor.pacing import Pacing
from tsmon.monitor.poller import Poller
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.monitor.reports import Reports
from tsmon.settings import Settings
from tsmon.sources.logs import LogSource
from tsmon.sources.source import Context, Poll
from tsmon.storage.store import Store

CONTEXT = Context(Store(), time.time, time.time())


@pytest.fixture
def rank(tmp_path):
    return RankFile(tmp_path / "run", time.time() - 25).train(20)


def beat(rank):
    rank.train(rank.step + 1).beat()


NEWS = {
    "a heartbeat": (beat, True),
    "an entry": (lambda rank: rank.train(30), False),
    "a NaN": (lambda rank: rank.write("nan", step=21), False),
    "an answer": (lambda rank: rank.write("answer", action="save", step=20), False),
    "the end": (lambda rank: rank.write("end", step=20, how="finished"), False),
    "a damaged line": (lambda rank: rank.write("nan", step="x"), False),
}


@pytest.mark.parametrize(("write", "can_wait"), NEWS.values(), ids=NEWS)
def test_only_a_heartbeat_can_wait(rank, write, can_wait):
    source = LogSource(Place(rank.path, rank.path), CONTEXT)
    before = source.poll()
    write(rank)
    after = source.poll()
    assert (after != before, after.adds_only_heartbeats_to(before)) == (True, can_wait)


def test_a_heartbeat_is_news_at_the_next_multiple_of_four_seconds(rank):
    def has_been_read():
        poller.advance(101.1, sparingly=False)
        return tree.polls[source] is not before

    tree = settled(rank.path.parents[1], CONTEXT)
    (source,) = tree.at([rank.path])
    tree.roots, before = [], tree.polls[source]
    poller = Poller(tree, ProbeTasks(CONTEXT), 2, 10, lambda: None)
    poller.clear_news()
    beat(rank)
    poller.hint(rank.path)
    poller.advance(101, sparingly=False)
    wait_for(has_been_read)
    poller.workers.stop()
    has_news = []
    for now in (103.9, 104):
        poller.advance(now, sparingly=False)
        has_news.append(poller.has_news)
    assert has_news == [False, True]


def test_a_recording_is_watched_for_events_and_its_job_is_looked_at_half_as_often(rank):
    run = rank.path.parents[1]
    tree, probe_tasks, pacing = settled(run, CONTEXT), ProbeTasks(CONTEXT), Pacing(2)
    reports = Reports(Settings(), probe_tasks)
    reports.update(tree.polls.values(), {}, (), time.time())
    (probe,) = probe_tasks.follow({run: reports.runs[run].run})
    pacing.update(tree, probe_tasks, reports.runs.values(), None, time.time())
    (recording,) = tree.at([rank.path])
    assert pacing.watched == {run, rank.path.parent}
    assert pacing.period(recording, tree.polls[recording]) == 2
    assert pacing.period(probe, Poll(probe.place)) == 4
