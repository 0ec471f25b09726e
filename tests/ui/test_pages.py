"""Each page keeps to its run, and each key to its meaning."""

import shutil
import string

import pytest

from tests.support.builders import SAMPLES, entries, save
from tests.support.screen import watching
from tsmon.ui import keys


@pytest.fixture
def two_live_runs(tmp_path):
    for name, step in (("alpha", 100), ("beta", 200)):
        save(tmp_path / name, entries(step))
    return tmp_path


async def filter_by_running(screen, folder):
    """A run counts as running once it has been seen to write."""
    save(folder / "alpha", entries(300))
    save(folder / "beta", entries(400))
    await screen.until(lambda: all("running" in screen.row(name) for name in ("alpha", "beta")))
    screen.send("/", *"running", "enter")
    await screen.shows("/running: 2")


async def finish_alpha(screen, folder):
    save(folder / "alpha", entries(1000))
    session = screen.app.session
    await screen.until(lambda: any(report.run.finished for report in session.snapshot.reports))
    await screen.settle()


async def test_an_open_run_stays_open_when_the_filter_drops_it(two_live_runs):
    async with watching(two_live_runs) as screen:
        await filter_by_running(screen, two_live_runs)
        await screen.press("enter")
        await finish_alpha(screen, two_live_runs)
        assert "alpha  finished" in screen.rows[0]
        await screen.press("y")
        assert screen.app.clipboard == str(two_live_runs / "alpha")
        await screen.press("]")
        assert "beta" in screen.rows[0]


async def test_a_chart_that_fills_the_overview_stays_its_run_s(two_live_runs):
    async with watching(two_live_runs) as screen:
        await filter_by_running(screen, two_live_runs)
        await screen.press("f")
        await finish_alpha(screen, two_live_runs)
        assert "alpha" in screen.rows[0]


async def test_a_compared_run_stays_when_the_filter_drops_it(two_live_runs):
    async with watching(two_live_runs) as screen:
        await filter_by_running(screen, two_live_runs)
        await screen.press("c")
        await finish_alpha(screen, two_live_runs)
        assert "alpha" in screen.row("▶")
        await screen.press("enter")
        assert "alpha  finished" in screen.rows[0]


async def test_an_open_run_that_is_deleted_is_said_to_be_gone_until_it_is_back(two_live_runs):
    async with watching(two_live_runs) as screen:
        await screen.press("5")
        shutil.rmtree(two_live_runs / "alpha")
        await screen.shows("The run is gone.")
        await screen.press("enter", "j", "y", "1", "h", "5")
        assert screen.app.clipboard == ""
        save(two_live_runs / "alpha", entries(50))
        await screen.shows("alpha", "checkpoint-50")


async def test_esc_drops_the_cursor_then_the_full_chart_then_the_filter_then_the_page():
    async with watching(SAMPLES / "nan_hidden") as screen:
        await screen.press("enter", "/", *"eval", "enter", "f", "h")
        assert " step 300 " in screen.row("╰")
        await screen.press("escape")
        assert " step 300 " not in screen.row("╰")
        assert "eval_runtime" not in screen.text
        await screen.press("escape")
        await screen.shows("eval_runtime", "/eval")
        await screen.press("escape")
        await screen.shows("1 charts", "grad_norm")
        await screen.press("escape")
        await screen.shows("1 run")


async def test_every_character_can_be_typed_and_the_arrows_still_move():
    async with watching(SAMPLES, (160, 48)) as screen:
        screen.send("/", *string.punctuation, *string.ascii_letters, *string.digits)
        await screen.shows(f"/{string.punctuation}{string.ascii_letters}{string.digits}")
        await screen.press("ctrl+u", *"zero-loss", "tab")
        first = screen.row("▶")
        await screen.press("down")
        assert screen.row("▶") not in (first, "")
        assert "/zero-loss " in screen.rows[-1]


async def test_a_filter_with_an_error_stays_open():
    async with watching(SAMPLES) as screen:
        await screen.press("/", *"los>1", "enter")
        assert "did you mean" in screen.rows[-1]
        await screen.press("left", "left", "s", "enter")
        assert "/loss>1: 5" in screen.rows[0]
        assert "Enter open" in screen.rows[-1]


async def test_a_picker_narrows_moves_and_cancels(tmp_path):
    save(tmp_path, entries(100, **{"[/x] \x1b[31m": lambda *_: 1}))
    async with watching(tmp_path) as screen:
        await screen.press("C", *"[/")
        assert "[/x] \\x1b[31m  last value" in screen.choice
        await screen.press("z")
        await screen.shows("Nothing matches.")
        await screen.press("enter", "C", *"loss", "down", "down")
        assert "best:loss" in screen.choice
        await screen.press("escape")
        assert "best:loss" not in screen.text
        await screen.press("C", *"loss", "down", "enter")
        assert "best:loss" in screen.row("RUN")


@pytest.mark.parametrize("opening", ["0", "+", "1", "c", "?"])
async def test_help_and_quit_are_in_the_footer_at_any_width(opening):
    async with watching(SAMPLES / "nan_hidden") as screen:
        await screen.press(opening)
        for width in (15, 21, 22, 23, 30, 40, 57, 80, 200):
            await screen.resize((width, 12))
            assert "? help  q quit" in screen.rows[-1], width


async def test_the_theme_changes_on_covered_pages_too(monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    dark, light = "48;2;18;18;18", "48;2;255;255;255"
    async with watching(SAMPLES / "nan_hidden") as screen:
        await screen.press("enter", "2", "T")
        for key in ("ctrl+l", "1", "escape", "s"):
            screen.driver.sent = ""
            await screen.press(key)
            assert light in screen.driver.sent and dark not in screen.driver.sent, key


async def test_every_action_of_the_table_is_bound_to_a_method():
    handled = set()
    async with watching(SAMPLES / "nan_hidden") as screen:
        for opening in ("0", "c", "escape", *"1234567"):
            await screen.press(opening)
            for node, binding, _, _ in screen.app.screen.active_bindings.values():
                action = binding.action.partition("(")[0]
                assert hasattr(node, f"action_{action}"), (node, action)
                handled.add(action)
    assert handled == set(keys.BY_ACTION)
