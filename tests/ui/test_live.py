import errno
import os
import shutil
import threading
import time
from dataclasses import dataclass

import pytest
from watchdog.observers import Observer

from tests.support.builders import entries, hidden_nan, save, write_console, write_events
from tests.support.screen import watching
from tsmon.demo.writer import state_text
from tsmon.model.evidence import Evidence
from tsmon.probes.disk import DiskProbe
from tsmon.settings import Settings
from tsmon.sources.checkpoints import states
from tsmon.storage.store import Store

# With events the poll is too slow to be what finds a change.
WAYS = {"events": {"settings": Settings(interval=3600)}, "poll": {"events": False}}


@pytest.mark.parametrize("way", WAYS)
async def test_a_save_rotation_and_a_second_run_show_without_a_key(tmp_path, way):
    save(tmp_path / "first", entries(100))
    async with watching(tmp_path, **WAYS[way]) as screen:
        await screen.shows("step 100 of 1000", "╭ loss")
        text = state_text(entries(200), 1000)
        (saving := tmp_path / "first/checkpoint-200").mkdir()
        (saving / "trainer_state.json").write_text(text[:900])
        await screen.until(lambda: len(screen.app.session.report.run.checkpoints) == 2)
        assert "step 100 of 1000" in screen.text

        save(tmp_path / "first", entries(200))
        await screen.shows("step 200 of 1000", "running")
        save(tmp_path / "first", entries(300, **hidden_nan(250)), keep=1)
        await screen.shows("step 300 of 1000", "Loss is 0 since step 250")

        save(tmp_path / "sweep/second", entries(50))
        await screen.shows("sweep/second", "2 runs")
        shutil.rmtree(tmp_path / "first")
        await screen.until(lambda: "first" not in screen.text and "step 50 of 1000" in screen.text)


async def test_a_root_that_appears_later_or_is_made_again_is_found(tmp_path):
    async with watching(root := tmp_path / "outputs") as screen:
        for step in (100, 50):
            await screen.shows("No run found", "no such file or directory")
            save(root / "run", entries(step))
            await screen.shows(f"step {step} of 1000")
            shutil.rmtree(root)


async def test_rotation_keeps_the_history_on_screen(tmp_path):
    save(tmp_path / "run", entries(100))
    last = save(tmp_path / "run", entries(200))
    async with watching(tmp_path) as screen:
        shutil.rmtree(last)
        await screen.shows("step 200 of 1000", "no longer on disk")


async def test_a_state_that_stays_cut_is_named_beside_the_last_good_data(tmp_path):
    state = save(tmp_path, entries(100)) / "trainer_state.json"
    clock = [time.time()]
    async with watching(tmp_path, clock=lambda: clock[0]) as screen:
        os.truncate(state, 500)
        clock[0] += 30
        await screen.shows(
            "checkpoint-100/trainer_state.json: cut off at byte 500", "step 100 of 1000", "╭ loss"
        )


async def test_a_folder_that_hangs_holds_up_neither_the_others_nor_the_keys(tmp_path):
    for name in ("dead", "one", "two"):
        save(tmp_path / name, entries(100))
    mended = threading.Event()

    class Hanging(Store):
        def entries(self, folder, most):
            if folder.name == "dead":
                mended.wait(60)
            return super().entries(folder, most)

    try:
        async with watching(tmp_path, store=Hanging(), overdue=0.2) as screen:
            await screen.shows("2 runs", "no answer for 0.2 s")
            save(tmp_path / "two", entries(200))
            await screen.until(lambda: "20%" in screen.row("two"))
            await screen.press("5")
            await screen.shows("CHECKPOINT")
            screen.send("q")
            await screen.until(lambda: screen.app.return_code == 0)
    finally:
        mended.set()


@pytest.mark.parametrize("number", [errno.ESTALE, errno.EIO])
async def test_a_read_that_fails_is_named_and_tried_again(tmp_path, monkeypatch, number):
    def fail(path, earlier):
        raise OSError(number, os.strerror(number))

    save(tmp_path, entries(100))
    async with watching(tmp_path) as screen:
        with monkeypatch.context() as patch:
            patch.setattr(states, "read_state", fail)
            save(tmp_path, entries(200), at=time.time() - 1.9)
            await screen.shows(os.strerror(number)[1:], "step 100 of 1000")
        await screen.until(
            lambda: "step 200 of 1000" in screen.text and os.strerror(number)[1:] not in screen.text
        )


async def test_at_the_inotify_limit_the_poll_takes_over(tmp_path, monkeypatch):
    refused = threading.Event()

    def refuse(*_, **__):
        refused.set()
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Observer, "schedule", refuse)
    async with watching(tmp_path) as screen:
        await screen.until(refused.is_set)
        save(tmp_path / "run", entries(100))
        await screen.shows("step 100 of 1000")


async def test_a_log_is_followed_and_read_afresh_when_it_is_replaced(tmp_path):
    writer = write_console(tmp_path, entries(100))
    async with watching(tmp_path) as screen:
        await screen.shows("step 100 of 1000", "console log")
        writer.print_entry(entries(110)[-1], 110)
        await screen.shows("step 110 of 1000")
        (tmp_path / "train.log").write_text("")
        write_console(tmp_path, entries(300, seed=1), max_steps=700)
        await screen.shows("step 300 of 700")
        await screen.press("7")
        assert screen.text.count("%|") == 1
        assert "'epoch': '0.3'" in screen.text


async def test_a_new_fault_rings_the_bell_and_shows_a_toast(tmp_path, monkeypatch):
    writer = write_events(tmp_path / "[b]run", entries(100), time.time() - 100)
    async with watching(tmp_path) as screen:
        monkeypatch.setattr(screen.app, "bell", (bell := threading.Event()).set)
        writer.log(entries(110, **hidden_nan(110))[-1])
        await screen.until(bell.is_set)
        await screen.shows("[b]run: zero-loss")
        await screen.press("0")
        await screen.until(lambda: "[b]run: zero-loss" not in screen.text)


@dataclass(frozen=True)
class Weather(Evidence):
    label = "weather"
    text = "[b]fine"


async def test_the_config_tab_shows_evidence_that_has_a_label(tmp_path, monkeypatch):
    monkeypatch.setattr(DiskProbe, "look", lambda probe, run: [Weather()])
    save(tmp_path, entries(100))
    async with watching(tmp_path) as screen:
        await screen.press("6")
        assert screen.row("weather").split() == ["weather", "[b]fine"]
