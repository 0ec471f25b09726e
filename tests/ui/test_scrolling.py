"""All of every list and text can be reached on a small screen."""

import re

import pytest

from tests.support.builders import SAMPLES, entries, hidden_nan, save, write_console
from tests.support.screen import TINY, watching

NAN_HIDDEN = SAMPLES / "nan_hidden"


async def read_through(screen, key="down", top=2):
    """Press a key for as long as that changes anything. Gives each screen, without its spaces."""
    seen, before = [], None
    while screen.text != before:
        before = screen.text
        seen.append("".join("".join(screen.rows[top:-1]).split()))
        await screen.press(key)
    return "\n".join(seen)


@pytest.mark.parametrize("key", ["down", "pagedown"])
async def test_the_end_of_the_advice_and_the_last_finding(key):
    async with watching(NAN_HIDDEN, TINY) as screen:
        await screen.press("4")
        seen = await read_through(screen, key)
        assert "whicharenotinitsfolder." in seen
        assert "(6evaluations)." in seen
        assert "nan-eval" in screen.row("▶")
        await read_through(screen, key.replace("down", "up"))
        assert "zero-loss" in screen.rows[2]
        assert "zero-loss" in screen.row("▶")


async def test_the_line_to_resume_with(tmp_path):
    history = entries(300, **hidden_nan(250))
    save(tmp_path, history[:20])
    save(tmp_path, history)
    async with watching(tmp_path, TINY) as screen:
        await screen.press("4")
        assert "resume_from_checkpoint" not in screen.text
        seen = await read_through(screen)
        assert "resume_from_checkpoint" in seen and 'checkpoint-200")' in seen


async def test_a_finding_that_is_taller_than_the_screen_scrolls_by_lines():
    async with watching(NAN_HIDDEN, TINY) as screen:
        await screen.press("4")
        second_line = screen.rows[3]
        await screen.press("down")
        assert screen.rows[2] == second_line
        await screen.press("e")
        assert screen.rows[0].startswith(" zero-loss")


async def test_findings_that_fit_are_walked_one_by_one():
    async with watching(NAN_HIDDEN) as screen:
        await screen.press("4", "j")
        assert "nan-grad" in screen.row("▶")
        await screen.press("e")
        assert screen.rows[0].startswith(" nan-grad")
        await screen.press("escape", "G", "enter")
        await screen.shows("eval NaN", "step 175")


async def test_an_argument_with_a_long_name():
    async with watching(NAN_HIDDEN, TINY) as screen:
        await screen.press("6")
        assert "gradient_accumulation_steps1" in await read_through(screen)


async def test_a_long_line_of_the_log_and_the_lines_that_follow(tmp_path):
    writer = write_console(tmp_path, entries(100))
    writer.print(f"\nRuntimeWarning: {'very ' * 60}long\n")
    async with watching(tmp_path, TINY) as screen:
        await screen.press("7")
        # More than four rows of it. How many more depends on the length of the log's path.
        assert screen.text.count("very") > 4 * len(screen.row("very very").split())
        await screen.shows("long")
        writer.print("one more line\n")
        await screen.shows("one more line")


async def test_the_help_to_its_last_line():
    async with watching(NAN_HIDDEN, TINY) as screen:
        await screen.press("?")
        assert re.search(r"↓ 11/\d+", screen.rows[-2])
        seen = await read_through(screen, "pagedown", top=0)
        assert "Ctrl+Zsuspend" in seen
        assert "zoomsachart." in seen
        assert "↓ " not in screen.rows[-2]


async def test_why_no_run_is_found(tmp_path):
    async with watching(tmp_path / "missing", TINY) as screen:
        assert "--logsGLOB." in await read_through(screen, top=1)


async def test_a_problem_that_belongs_to_no_run():
    async with watching(NAN_HIDDEN, TINY, also=["missing"]) as screen:
        await screen.press("4", "G")
        await screen.shows("missing: no such file or directory")


@pytest.mark.parametrize(
    ("opening", "first", "last"),
    [
        ("0", "run-0 ", "run-11"),
        ("c", "run-0 ", "run-11"),
        ("2", "loss", "probe_11"),
        ("3", " 10 ", " 120 "),
        ("5", "checkpoint-10 ", "checkpoint-120"),
    ],
)
async def test_both_ends_of_a_list(tmp_path, opening, first, last):
    probes = {f"probe_{number:02}": lambda step, _: step for number in range(12)}
    for number in range(12):
        save(tmp_path / "run-0", entries(10 * (number + 1), **probes))
        save(tmp_path / f"run-{number}", entries(10, **probes))
    async with watching(tmp_path, TINY) as screen:
        await screen.press("s", *"name", "enter", opening, "G")
        assert last in screen.row("▶")
        await read_through(screen, "pageup", top=1)
        assert first in screen.row("▶")


async def test_the_last_choice_of_a_picker_and_the_last_column_of_the_history():
    async with watching(NAN_HIDDEN, TINY) as screen:
        await screen.press("s")
        await read_through(screen, "pagedown")
        assert re.search(r"(\d+)/\1\b", screen.row("─ Sort by"))
        assert screen.choice == screen.rows[-2]
        await screen.press("escape", "3")
        assert "eval_steps_per_second" in await read_through(screen, "right")


async def test_the_end_of_a_table_that_is_too_long_to_lay_out_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("tsmon.ui.widgets.scrolling._BLOCK_ROWS", 2)
    for number in range(12):
        save(tmp_path / f"run-{number}", entries(10))
    async with watching(tmp_path, TINY) as screen:
        await screen.press("G", "k")
        assert "run-10" in screen.row("▶")
