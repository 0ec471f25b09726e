"""The completions tab, with a listing that is given."""

from pathlib import Path

import pytest

from tests.support.panels import requests_of, session_of, words
from tests.support.posed import posed
from tsmon.model.evidence.remote import Remote
from tsmon.sources.completions import Listing, Row
from tsmon.ui.completions_reader import CompletionsReader
from tsmon.ui.tabs.completions import CompletionsTab

ROW = Row(Path("a.parquet"), 0, 10, "Q", "A", 1, {"right": 1.0, "brief": 0.5, "seed": 7.0}, 0.25)
LOGGED = [{"step": 10, "rewards/right/mean": 1.0, "rewards/brief/mean": 0.5}]


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    listing = Listing((ROW,), files=1)
    monkeypatch.setattr(CompletionsReader, "listing", lambda *_: listing)
    monkeypatch.setattr(CompletionsReader, "whole", lambda *_: None)


def test_only_the_logged_rewards_count_in_the_table_and_on_a_completions_page():
    tab = CompletionsTab(session_of(), posed(history=LOGGED))
    requests = requests_of(tab)
    assert words(tab.draw(120, 5))[1:] == [
        "STEP REWARD right brief ADV CHARS PROMPT COMPLETION",
        "▶ 10 1.5 1 0.5 0.25 1 Q A",
    ]
    tab.action_open()
    assert words(requests[0].text(120))[0] == "step 10 · right 1 · brief 0.5 · advantage 0.25"


def test_a_run_on_another_host_does_not_get_the_files_at_its_path_here():
    tab = CompletionsTab(session_of(), posed(history=LOGGED, evidence=(Remote("box"),)))
    assert words(tab.draw(200, 5))[1].startswith("This run is on box")


def test_it_says_so_until_the_files_are_read(monkeypatch):
    tab = CompletionsTab(session_of(), posed(history=LOGGED))
    tab.draw(120, 5)
    monkeypatch.setattr(CompletionsReader, "listing", lambda *_: None)
    assert words(tab.draw(120, 5)) == ["", "Reading…"]
