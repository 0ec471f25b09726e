"""What the screen costs, counted in work and objects and not in time."""

import gc
import math
import re

import pytest
from textual import events

from tests.support.builders import (
    SAMPLES,
    entries,
    save,
    since,
    with_evals,
    write_console,
    write_events,
)
from tests.support.screen import watching
from tsmon.model.history import History, Series
from tsmon.ui import comparison, painter
from tsmon.ui.widgets import board


async def test_a_progress_bar_paints_the_charts_again_only_along_the_time_axis(
    tmp_path, monkeypatch
):
    writer, painted, paint = write_console(tmp_path, entries(100)), [], painter.paint
    monkeypatch.setattr(painter, "paint", lambda *job: painted.append(job) or paint(*job))

    async def paintings_for(step):
        painted.clear()
        writer.print(f"\r 10%|#         | {step}/1000 [02:{step - 100:02}<00:00,  1.00it/s]")
        await screen.shows(f"step {step} of 1000")
        await screen.settle()
        return len(painted)

    async with watching(tmp_path) as screen:
        assert await paintings_for(101) == 0
        await screen.press("x", "x")
        assert await paintings_for(102) > 0


async def test_a_long_run_is_painted_again_only_for_news_that_would_show(tmp_path, monkeypatch):
    history = entries(3002, every=1, total=5000, loss=since(3002, 9.0))
    writer, painted, paint = write_console(tmp_path, history[:3000], 5000), [], painter.paint
    monkeypatch.setattr(painter, "paint", lambda *job: painted.append(job[0].name) or paint(*job))
    monkeypatch.setattr("tsmon.ui.widgets.chart_grid._STAND_IN_SECONDS", math.inf)

    async def paintings_for(entry):
        painted.clear()
        writer.print_entry(entry, entry["step"])
        await screen.shows(f"step {entry['step']} of 5000")
        await screen.settle()
        return painted

    async with watching(tmp_path) as screen:
        assert await paintings_for(history[3000]) == []
        level = screen.app.session.report.current("loss")
        assert f"loss ≈{level:.4g}" in screen.unwrapped
        assert "loss" in await paintings_for(history[3001])


def rows_in(sent):
    return [int(row) for row in re.findall(r"\x1b\[(\d+);1H(?=\x1b\[[\d;]*m)", sent)]


async def rows_sent_for(screen, key):
    screen.driver.sent = ""
    await screen.press(key)
    return rows_in(screen.driver.sent)


async def test_only_the_rows_that_change_are_sent():
    async with watching(SAMPLES / "nan_hidden", clock=lambda: 2e9) as screen:
        assert await rows_sent_for(screen, "y") == [24]
        assert sorted(await rows_sent_for(screen, "2")) == list(range(1, 25))
        assert await rows_sent_for(screen, "j") == [4, 5]
        assert await rows_sent_for(screen, "ctrl+l") == list(range(1, 25))


@pytest.mark.parametrize("key", "0/s2")
async def test_an_idle_screen_sends_nothing(key):
    async with watching(SAMPLES / "nan_hidden", clock=lambda: 2e9) as screen:
        await screen.press(key)
        screen.driver.sent = ""
        for node in (screen.app, *screen.app.screen.walk_children()):
            for timer in list(node._timers):
                if timer._active.is_set():
                    await timer._tick(next_timer=0, count=1)
        for event in (events.AppBlur(), events.AppFocus()):
            screen.app.post_message(event)
            await screen.settle()
        assert screen.driver.sent == ""


async def test_old_curves_are_freed_without_the_collector(tmp_path):
    def held():
        return sum(isinstance(thing, Series | History) for thing in gc.get_objects())

    history = with_evals(entries(900, loss=since(300, math.nan)))
    writer = write_events(tmp_path, history[:40])
    async with watching(tmp_path) as screen:
        gc.collect()
        gc.disable()
        try:
            before = held()
            for entry in history[40:70]:
                writer.log(entry)
                await screen.shows(f"step {entry['step']} of")
            await screen.settle()
            assert held() - before < 30
        finally:
            gc.enable()


async def test_a_long_leaderboard_is_ranked_once_and_built_only_near_the_view(
    tmp_path, monkeypatch
):
    for number in range(150):
        save(
            tmp_path / f"trial-{number}",
            entries(20, loss=lambda *_, number=number: 1 + number / 100),
        )
    ranked, built = [], set()
    leaderboard, symbol = comparison.ranked_as_judged, board.symbol
    monkeypatch.setattr(
        comparison,
        "ranked_as_judged",
        lambda *question: ranked.append(question) or leaderboard(*question),
    )
    monkeypatch.setattr(
        board, "symbol", lambda report: built.add(report.run.name) or symbol(report)
    )
    async with watching(tmp_path) as screen:
        await screen.press("c", "j", "h", "G", "k")
        assert screen.row("▶").split()[2:4] == ["trial-148", "2.48"]
        assert len(ranked) == 1
        assert "trial-80" not in built
