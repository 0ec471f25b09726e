"""The runs here and on a host, as one. The host's answers are given, and no ssh is started."""

from pathlib import Path
from threading import current_thread

import pytest

from tests.support.builders import entries, save, wait_for
from tests.support.following import followed
from tests.support.posed import posed
from tsmon.model.expression import Threshold
from tsmon.model.report import Snapshot
from tsmon.model.run import Problem
from tsmon.remote.hosts import Hosts
from tsmon.remote.link import HostState, Link
from tsmon.remote.monitor import HostsMonitor
from tsmon.remote.places import Places
from tsmon.settings import Settings


@pytest.fixture(autouse=True)
def no_ssh(monkeypatch):
    monkeypatch.setattr(Link, "open", lambda link: setattr(link, "view", HostState(Snapshot())))


def test_a_hosts_news_is_published_and_a_field_is_unknown_only_if_no_run_has_it(tmp_path):
    save(tmp_path / "near", entries(20))
    settings = Settings(attach=False, flag_if=tuple(map(Threshold.parse, ["loss > 9", "odd > 1"])))
    hosts = Hosts(Places([str(tmp_path)], {"box": ["out"]}), settings, follows=True)
    (link,) = hosts.links
    with followed(HostsMonitor(hosts)) as follower:
        assert list(follower.reports) == ["near"]
        problems = Problem(Path("b"), "loss", kind="unknown-field"), Problem(Path("a"), "denied")
        link.view = HostState(Snapshot((posed("far"),), problems))
        link.on_change()
        follower.until(lambda: list(follower.reports) == ["near", "box:far"], seconds=10)
    denied, unknown = follower.snapshot.problems
    assert (denied.path, "odd" in unknown.message) == (Path("box:a"), True)


def test_no_field_is_unknown_while_a_host_has_yet_to_answer_and_a_stop_ends_the_thread(tmp_path):
    save(tmp_path / "near", entries(20))
    settings = Settings(attach=False, flag_if=(Threshold.parse("odd > 1"),))
    hosts = Hosts(Places([str(tmp_path)], {"box": ["out"]}), settings, follows=True)
    hosts.links[0].view = HostState()
    monitor, published = HostsMonitor(hosts), []
    monitor.start(lambda snapshot: published.append((snapshot, current_thread())), pytest.fail)
    try:
        wait_for(lambda: published and published[-1][0].has_curves, 10)
    finally:
        monitor.stop()
    snapshot, thread = published[-1]
    thread.join(10)
    assert (snapshot.problems, thread.is_alive()) == ((), False)
