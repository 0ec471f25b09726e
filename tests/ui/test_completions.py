"""The completions tab. tests/data/grpo holds files that TRL wrote."""

import re
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from tests.support.builders import NAN, entries, save
from tests.support.screen import watching
from tsmon.formats import completions as parser
from tsmon.sources import completions as source
from tsmon.sources.completions import CompletionsFolder
from tsmon.storage.store import Store
from tsmon.ui.tabs import completions as tab

REAL = Path(__file__).parents[1] / "data" / "grpo"


@pytest.fixture
def run(tmp_path):
    save(tmp_path, entries(100, reward=lambda *_: 1, reward_std=lambda *_: 1))
    (tmp_path / "completions").mkdir()
    return tmp_path


def write(run, step, **columns):
    path = run / "completions" / f"completions_{step:05}.parquet"
    parquet.write_table(pyarrow.table(columns), path)
    return path


def listing(run):
    return list(CompletionsFolder(run, Store()).listings())[-1]


async def test_an_empty_answer_that_earns_reward_is_three_keys_away():
    async with watching(REAL) as screen:
        await screen.press("9")
        await screen.shows("1/48")
        assert screen.row("STEP").split()[:6] == [
            "STEP",
            "REWARD",
            "correct",
            "brevity",
            "ADV",
            "PROMPT",
        ]
        assert "(empty)" not in screen.row("▶")
        await screen.press("s", "enter")
        assert re.search(r" 0\.5 +0 +0\.5 .*\(empty\)", screen.row("▶"))


async def test_new_files_show_and_the_selection_keeps_to_its_completion(run):
    write(run, 10, completion=["first", "second"], style=[1.0, NAN], advantage=[0.5, -0.5])
    async with watching(run) as screen:
        await screen.press("9")
        await screen.shows("second")
        await screen.press("j")
        write(run, 110, completion=["third"], style=[-1.0], advantage=[0.0])
        save(run, entries(110, reward=lambda *_: 1, reward_std=lambda *_: 1))
        await screen.shows("third", "3/3")
        assert "second" in screen.row("▶")
        await screen.press("right")
        assert "third" in screen.row("▶")
        await screen.press("s", *"style", "enter", "r")
        assert re.findall("first |second|third", "\n".join(screen.rows[3:])) == [
            "third",
            "first ",
            "second",
        ]


async def test_a_text_is_read_in_full_and_stays_text(run):
    hostile = "[bold]x[/] \x1b]0;title\x07\x1b[31m \u202e"
    long = f"{hostile}\n" + "word " * 100 + "\nthe end"
    write(run, 10, prompt=[[{"role": "user", "content": hostile}]], completion=[long])
    async with watching(run) as screen:
        await screen.press("9")
        await screen.shows("[bold]x[/] \\x1b]0;")
        await screen.press("enter")
        await screen.shows("the end", "Prompt [bold]x[/] \\x1b]0;title\\x07\\x1b[31m \\u202e")
        assert "\x1b]0;" not in screen.driver.sent and "\u202e" not in screen.driver.sent


async def test_a_cut_file_is_named_beside_the_others(run):
    write(run, 10, completion=["sound"])
    cut = write(run, 20, completion=["lost"])
    cut.write_bytes(cut.read_bytes()[:-20])
    async with watching(run, (120, 24)) as screen:
        await screen.press("9")
        await screen.shows("sound", "00020.parquet: not a whole parquet file")


async def test_an_empty_tab_says_what_would_fill_it(run, monkeypatch):
    async with watching(run) as screen:
        await screen.press("9")
        await screen.shows("log_completions=True")
        write(run, 10, completion=["unseen"])
        for module in (source, tab):
            monkeypatch.setattr(module, "has_reader", lambda: False)
        await screen.press("escape", "9")
        await screen.shows("1 file of completions", "pip install pyarrow")


def test_a_file_that_is_something_else_or_too_large_is_refused(run, monkeypatch):
    monkeypatch.setattr(parser, "MOST_BYTES", 1 << 20)
    write(run, 1, other=[1])
    write(run, 2, completion=["x" * 10_000] * 1000)  # It takes a few KB on disk.
    (run / "completions" / "completions_00003.parquet").mkdir()
    assert [problem.message for problem in listing(run).problems] == [
        "a folder, not a regular file",
        "it unpacks to over 1 MiB",
        "it has no column 'completion'",
    ]


def test_a_text_counts_for_each_row_even_in_a_column_of_categories(run, monkeypatch):
    monkeypatch.setattr(parser, "MOST_BYTES", 1 << 20)
    write(run, 1, completion=pyarrow.array(["x" * 10_000] * 200).dictionary_encode())
    assert [problem.message for problem in listing(run).problems] == ["it unpacks to over 1 MiB"]


def test_only_the_newest_are_kept_and_none_is_read_twice(run, monkeypatch):
    monkeypatch.setattr(source, "MOST_KEPT", 4)
    for step in (9, 10, 100_000):
        write(run, step, completion=["a", "b"])
    folder = CompletionsFolder(run, Store())
    *_, first = folder.listings()
    assert ([row.step for row in first.rows], first.unread) == ([100_000] * 2 + [10] * 2, 1)
    monkeypatch.setattr(source, "read_completions", lambda *_: pytest.fail("read again"))
    assert list(folder.listings()) == [first]
