"""When the sources are first polled."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tsmon.monitor.poller import Poller


@pytest.mark.parametrize(("seconds", "has_waited_enough"), [(0.4, False), (0.6, True)])
def test_the_jobs_wait_half_a_second_for_a_path_that_does_not_answer(
    monkeypatch, seconds, has_waited_enough
):
    path, jobs, polled = Mock(first_wait=0), Mock(first_wait=0.1), []
    monkeypatch.setattr(Poller, "_submit", lambda _, source: polled.append(source))
    poller = Poller(SimpleNamespace(roots=[path, jobs]), None, 1, 60, lambda: None)
    due_at = time.monotonic() + jobs.first_wait
    for now in (due_at, due_at + seconds):
        poller.advance(now, sparingly=True)
    assert polled == ([path, jobs] if has_waited_enough else [path])
