"""The log tab."""

from pathlib import Path

import pytest

from tests.support.panels import session_of, texts
from tests.support.posed import posed
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.recording import STATE, Origin, Recording
from tsmon.ui.tabs.log import LogTab

CONSOLE = Recording(STATE, origin=Origin(Path("/a.log"), last_bytes=(b"printed\n",)))
RANKS = Ranks((Rank(), Rank(1, traceback="Traceback\nKeyError: \udc80")), 0)


def tab_of(**fields):
    return LogTab(session_of(), posed(**fields))


def test_the_console_comes_before_a_recorded_traceback_and_each_names_its_origin():
    assert texts(tab_of(recordings=(CONSOLE,), evidence=(RANKS,)).text(80)) == ["printed", "/a.log"]
    recorded = tab_of(evidence=(RANKS,))
    assert texts(recorded.text(80)) == ["Traceback", "KeyError: ?", "from the job's recording"]
    assert recorded.subject() != tab_of().subject()


@pytest.mark.parametrize("evidence", [(), (Ranks((Rank(),), 0),)])
def test_with_neither_it_says_how_to_get_a_log(evidence):
    assert "--logs GLOB" in texts(tab_of(evidence=evidence).text(300))[1]
