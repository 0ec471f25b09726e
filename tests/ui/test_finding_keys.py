"""The help, the footers, the pickers and the palette."""

import pytest

from tests.support.builders import SAMPLES, entries, save
from tests.support.screen import watching
from tsmon.settings import Settings
from tsmon.ui import keys


async def test_the_palette_does_an_action_that_is_typed_in_one_piece():
    async with watching(SAMPLES) as screen:
        screen.send(":", *"compare runs", "enter")
        await screen.shows("lower is better")
        screen.send("ctrl+p", *"log sc", "enter")
        await screen.until(lambda: " log " in screen.row("╭") + screen.row("╰"))


async def test_a_command_of_the_palette_is_done_before_the_keys_behind_it():
    async with watching(SAMPLES / "nan_hidden") as screen:
        await screen.press("enter")
        await screen.shows("1 charts")
        screen.send("8", ":", *"filter", "enter", *"jjjj", "escape", "down", *"jjj", "?")
        await screen.shows("Main keys")
        assert screen.app.failure is None
        await screen.press("escape")
        await screen.shows("1 charts")


async def test_the_palette_opens_any_run_and_its_name_stays_text(tmp_path):
    for name in ("plain", "[red]x[blue] \x1b[31m"):
        save(tmp_path / name, entries(100))
    async with watching(tmp_path) as screen:
        await screen.press("H", ":", *"open [")
        await screen.shows("open [red]x[blue] \\x1b[31m")
        await screen.press("enter")
        await screen.shows("1 charts")
        assert "[red]x[blue]" in screen.rows[0]
        screen.send(":", *"plain", "enter")
        await screen.until(lambda: "plain" in screen.rows[0])
        await screen.press("escape")
        await screen.shows("2 runs")


async def test_the_palette_keeps_to_ascii_and_closes():
    async with watching(SAMPLES, settings=Settings(ascii=True)) as screen:
        await screen.press(":", *"nothing like it", "enter", "ctrl+u")
        await screen.shows("mark a run or metric")
        assert screen.driver.sent.isascii()
        await screen.press("escape")
        assert "mark a run or metric" not in screen.text


def test_each_command_has_a_name_of_its_own():
    commands = keys.commands()
    assert len({command.name for command in commands}) == len(commands)
    assert ("zoom out", "-", "zoom(-1)") in commands
    assert {one.call.partition("(")[0] for one in commands} == set(keys.BY_ACTION) - {"palette"}


@pytest.mark.parametrize(("size", "pages"), [((80, 24), 3), ((160, 48), 1)])
async def test_the_help_opens_on_the_main_keys_and_names_all_others_below(size, pages):
    async with watching(SAMPLES / "nan_hidden", size) as screen:
        await screen.press("?")
        seen = screen.text
        assert all(keys.BY_ACTION[action].brief in seen for action in keys.MAIN_ACTIONS)
        for _ in range(pages - 1):
            await screen.press("pagedown")
            seen += screen.text
        assert [key.brief for key in keys.BY_ACTION.values() if key.brief not in seen] == []


async def test_a_picker_leaves_the_page_in_view_and_knows_the_rate_s_short_name():
    async with watching(SAMPLES / "nan_hidden") as screen:
        above = screen.rows[:8]
        await screen.press("C", *"lr")
        assert screen.rows[:8] == above
        await screen.press("enter")
        assert "learning_rate" in screen.row("RUN")


@pytest.mark.parametrize("width", [60, 80, 100, 200])
async def test_a_verdict_names_its_run_and_says_where_the_rest_is(width):
    async with watching(SAMPLES, (width, 24)) as screen:
        for _ in screen.app.session.rows:
            start = screen.rows.index(screen.row(f"─ {screen.app.session.report.run.name[:7]}"))
            verdict = screen.rows[start + 1 : screen.rows.index(screen.row("╭"))]
            assert not verdict or verdict[-1].rstrip().endswith((".", "4 read on", "7 log")), (
                screen.text
            )
            await screen.press("j")
