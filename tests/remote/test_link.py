import threading

import pytest

from tests.support.builders import wait_for
from tsmon.remote import wire
from tsmon.remote.link import HostState, Link
from tsmon.remote.ssh import Failure
from tsmon.settings import Settings


@pytest.mark.parametrize(("is_lasting", "waits"), [(True, [600] * 3), (False, [1, 2, 4])])
def test_a_refused_login_is_tried_again_far_later_than_a_dropped_link(
    monkeypatch, is_lasting, waits
):
    """Servers lock out an address that is refused a few times in a row."""
    link, asked = Link("box", "tsmon", wire.Request(["."], Settings(), follows=True)), []

    class Retry(threading.Event):
        def wait(self, timeout):
            asked.append(timeout)
            if len(asked) == len(waits):
                link.close()

    monkeypatch.setattr(link, "_attempt", lambda: Failure("refused", is_lasting=is_lasting))
    monkeypatch.setattr(link, "_retry", Retry())
    link.open()
    wait_for(lambda: len(asked) == len(waits))
    assert asked == waits
    assert link.view == HostState(failure=Failure("refused", is_lasting=is_lasting))
