"""What waits for each target, and what becomes of it. Stand-ins take the targets' place."""

import threading
import time
from queue import Empty, SimpleQueue
from types import SimpleNamespace

import pytest

from tests.support.stated_reports import report_at
from tsmon.alerts.dispatcher import Dispatcher, Timing
from tsmon.alerts.events import Event
from tsmon.alerts.pending import PendingAlert
from tsmon.settings import Settings


class Targets:
    """Notes each try, and holds it until the test has put its outcome into `outcomes`."""

    def __init__(self):
        self.tries, self.outcomes, self.complaints = SimpleQueue(), SimpleQueue(), []

    def dispatcher(self, timing, **settings):
        return Dispatcher(Settings(**settings), self.complaints.append, 9, timing)

    def take(self, *details):
        self.tries.put(details)
        return self.outcomes.get(timeout=30)

    def next_try(self):
        return self.tries.get(timeout=30)


@pytest.fixture
def targets(monkeypatch):
    class Address:
        def __init__(self, url, position):
            self.label = f"{url} {position}"

        def send(self, alerts):
            return stand_ins.take(*(alert.headline for alert in alerts))

    def run_command(command, alert, timeout, output):
        return stand_ins.take(command, alert.headline, timeout, output)

    stand_ins = Targets()
    monkeypatch.setattr("tsmon.alerts.dispatcher.Notifier", Address)
    monkeypatch.setattr("tsmon.alerts.dispatcher.run_command", run_command)
    return stand_ins


ARRIVES, FAILS = True, False
AT_ONCE = Timing(command=5, retries=(0,), gathering=0)


def alert(name, age=0):
    return Event("state", time.time() - age, report_at(100, name=name), alerts=True)


def waiting(dispatcher):
    return [[pending.headline for pending in outbox] for outbox in dispatcher.undelivered()]


def test_a_command_runs_once_for_each_alert_and_its_failure_is_told(targets):
    dispatcher = targets.dispatcher(AT_ONCE, exec=("first",))
    dispatcher.send([alert("a"), alert("printed")._replace(alerts=False), alert("b")])
    assert targets.next_try() == ("first", "a: running", 5, 9)
    assert waiting(dispatcher) == [["b: running"]]
    targets.outcomes.put(None)
    assert (targets.next_try()[1], dispatcher.failed) == ("b: running", False)
    targets.outcomes.put("exited with status 3")
    dispatcher.close(30)
    assert targets.complaints == ["--exec command 1 exited with status 3"]
    assert (dispatcher.failed, targets.tries.empty()) == (True, True)


def test_a_notification_waits_until_it_has_arrived_and_takes_later_alerts_along(targets):
    dispatcher = targets.dispatcher(AT_ONCE._replace(retries=(60,)), notify=("phone",))
    after_each_delivery = []
    dispatcher.on_delivery = lambda: after_each_delivery.append(waiting(dispatcher))
    dispatcher.send([alert("a")])
    assert targets.next_try() == ("a: running",)
    dispatcher.send([alert("b")])
    targets.outcomes.put(FAILS)
    assert targets.next_try() == ("a: running", "b: running")
    dispatcher.send([alert("c")])
    targets.outcomes.put(ARRIVES)
    assert targets.next_try() == ("c: running",)
    targets.outcomes.put(FAILS)
    targets.outcomes.put(ARRIVES)
    dispatcher.close(30)
    assert after_each_delivery == [[["c: running"]], [[]]]
    assert (targets.complaints, dispatcher.failed) == ([], False)


def test_alerts_that_follow_each_other_share_a_notification(targets):
    dispatcher = targets.dispatcher(Timing(), notify=("phone",), interval=20)
    dispatcher.send([alert("a")])
    with pytest.raises(Empty):
        targets.tries.get(timeout=0.05)
    dispatcher.send([alert("b")])
    targets.outcomes.put(ARRIVES)
    dispatcher.close(10)
    assert (targets.next_try(), targets.complaints) == (("a: running", "b: running"), [])


@pytest.mark.parametrize(("failures", "complaints"), [(3, 0), (4, 1), (9, 1)])
def test_an_outage_is_mentioned_once_from_the_fourth_failure(targets, failures, complaints):
    for outcome in [FAILS] * failures + [ARRIVES]:
        targets.outcomes.put(outcome)
    dispatcher = targets.dispatcher(AT_ONCE, notify=("phone",))
    dispatcher.send([alert("a")])
    dispatcher.close(30)
    assert [text.startswith("phone 1 ") for text in targets.complaints] == [True] * complaints
    assert (targets.tries.qsize(), dispatcher.failed) == (failures + 1, False)


def test_each_target_takes_up_its_own_alerts_unless_they_are_an_hour_old(targets):
    old, recent, other = map(PendingAlert.of, (alert("old", 3601), alert("a", 3500), alert("b")))
    dispatcher = targets.dispatcher(AT_ONCE, notify=("phone", "mail"), exec=("command",))
    dispatcher.resume([[old, recent], [other]])
    assert dispatcher.undelivered() == [[recent], [other], []]
    dispatcher.close(0)
    assert (dispatcher.failed, len(targets.complaints)) == (True, 1)
    assert "still being delivered" in targets.complaints[0]
    for _ in range(2):
        targets.outcomes.put(ARRIVES)


def test_a_retry_waits_its_turn_but_not_at_exit_and_no_thread_outlives_tsmon(targets):
    dispatcher = targets.dispatcher(AT_ONCE._replace(retries=(0, 60)), notify=("phone",))
    for outcome in (FAILS, FAILS, ARRIVES):
        targets.outcomes.put(outcome)
    dispatcher.send([alert("a")])
    assert [targets.next_try() for _ in range(2)] == [("a: running",)] * 2
    with pytest.raises(Empty):
        targets.tries.get(timeout=0.05)
    assert {thread.daemon for thread in threading.enumerate() if "alerts" in thread.name} == {True}
    dispatcher.close(10)
    assert (waiting(dispatcher), targets.complaints) == ([[]], [])


def test_only_the_alerts_that_have_grown_too_old_are_given_up(targets, monkeypatch):
    dispatcher = targets.dispatcher(AT_ONCE, notify=("phone",))
    dispatcher.send([alert("old", 3500), alert("fresh")])
    assert targets.next_try() == ("old: running", "fresh: running")
    later = SimpleNamespace(time=lambda: time.time() + 200, monotonic=time.monotonic)
    monkeypatch.setattr("tsmon.alerts.dispatcher.time", later)
    for outcome in (FAILS, ARRIVES):
        targets.outcomes.put(outcome)
    dispatcher.close(30)
    assert (targets.next_try(), dispatcher.failed) == (("fresh: running",), True)
    assert [complaint.endswith(" 1 alert") for complaint in targets.complaints] == [True]
