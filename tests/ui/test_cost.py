"""What the screen costs, counted in work and objects and not in time."""

import gc
import math
import threading

import pytest
from textual.strip import Strip

from tests.builders import SAMPLES, entries, save, since, with_evals, write_console, write_events
from tests.screen import watching
from tsmon import foreground
from tsmon.model.history import History, Series
from tsmon.ui import board, painter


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


async def test_old_rows_are_freed_without_the_collector():
    def strips():
        return sum(isinstance(thing, Strip) for thing in gc.get_objects())

    async with watching(SAMPLES / "nan_hidden") as screen:
        gc.disable()
        try:
            before = strips()
            await screen.press(*"h" * 20)
            assert strips() - before <= 24
        finally:
            gc.enable()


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
    ranked, built, leaderboard, symbol = [], set(), board.leaderboard, board.symbol
    monkeypatch.setattr(
        board, "leaderboard", lambda *question: ranked.append(question) or leaderboard(*question)
    )
    monkeypatch.setattr(
        board, "symbol", lambda report: built.add(report.run.name) or symbol(report)
    )
    async with watching(tmp_path) as screen:
        await screen.press("c", "j", "h", "G", "k")
        assert screen.row("▶").split()[2:4] == ["trial-148", "2.48"]
        assert len(ranked) == 1
        assert "trial-80" not in built


@pytest.fixture
def background():
    """A thread that gives way once."""
    yield threading.Thread(target=foreground.give_way, daemon=True)
    foreground.release()


async def test_reading_waits_for_a_key_and_goes_on_once_it_is_answered(background, monkeypatch):
    monkeypatch.setattr(foreground, "LONGEST_SECONDS", 3600)
    painting, mended, paint = threading.Event(), threading.Event(), painter.paint
    async with watching(SAMPLES / "nan_hidden") as screen:
        monkeypatch.setattr(
            painter, "paint", lambda *job: painting.set() or (mended.wait(60) and paint(*job))
        )
        await screen.pilot.press("+")
        await screen.until(painting.is_set)
        background.start()
        await screen.pilot.pause()
        assert background.is_alive()
        mended.set()
        await screen.until(lambda: not background.is_alive())


def test_a_held_key_does_not_stop_the_reading(background, monkeypatch):
    foreground.release()
    for seconds in (0, 3600):
        monkeypatch.setattr(foreground, "LONGEST_SECONDS", seconds)
        foreground.claim()
    background.start()
    background.join(30)
    assert not background.is_alive()
