"""The threads that poll."""

import threading
from types import SimpleNamespace

from tests.support.builders import wait_for
from tsmon.monitor.workers import Priority, Workers


def source(name, answers):
    class Named:
        def poll(self):
            answers.wait(30)
            return SimpleNamespace(name=name, behind=False)

    return Named()


def test_a_poll_that_hangs_holds_up_no_other_and_all_threads_end():
    others, woken = set(threading.enumerate()), threading.Event()
    late, at_once = threading.Event(), threading.Event()
    at_once.set()
    workers = Workers(woken.set)
    workers.submit(source("dead mount", late), None, Priority.URGENT)
    workers.submit(source("local disk", at_once), None, Priority.USUAL)
    wait_for(lambda: workers.supervise(0, sparingly=False) or woken.is_set())
    assert [poll.name for _, poll in workers.results] == ["local disk"]
    late.set()
    workers.stop()
    wait_for(lambda: set(threading.enumerate()) <= others)
