"""Each start of a run, how it ended, and what that cost."""

import re

from tests.support.builders import (
    SAMPLES,
    THEN,
    entries,
    read_all,
    read_one,
    save,
    write_console,
    write_events,
)
from tests.support.screen import watching
from tsmon.output.life import attempts_fields, life_sentence

TRACEBACK = '\nTraceback (most recent call last):\n  File "t.py", line 1, in <module>\n'
OOM = f"{TRACEBACK}torch.OutOfMemoryError: CUDA out of memory.\n"


def starts_of(report):
    return [tuple(start.values()) for start in attempts_fields(report)]


def life(folder):
    return starts_of(read_one(folder))


def crash_and_resume(folder):
    """It saves at 200, crashes at 320, and has reached 500 again since."""
    save(folder, entries(200), at=THEN)
    write_console(folder, entries(320)).print(OOM)
    write_console(folder, entries(500, first=210))


def test_the_json_has_each_start(tmp_path, tsmon):
    crash_and_resume(tmp_path / "run")
    assert tsmon("list", "--json", tmp_path).runs["run"]["attempts"] == [
        {"first_step": 0, "last_step": 320, "ending": "crashed"},
        {"first_step": 200, "last_step": 500, "ending": None},
    ]


def test_a_start_of_which_nothing_was_kept_still_counts(tmp_path):
    save(tmp_path, entries(200), at=THEN)
    write_console(tmp_path, entries(320)).print(OOM)
    write_console(tmp_path, entries(260, first=210)).print(OOM)
    write_console(tmp_path, entries(1000, first=210))
    assert life(tmp_path) == [(0, 320, "crashed"), (200, 260, "crashed"), (200, 1000, "finished")]
    assert life_sentence(read_one(tmp_path)) == (
        "Resumed from step 200 after a crash at step 260; 60 steps lost. "
        "In all, 2 restarts lost 180 steps."
    )


def test_a_start_that_left_no_word_was_stopped_and_a_save_between_logs_is_found(tmp_path):
    arguments = {"save_steps": 70, "logging_steps": 50}
    write_events(tmp_path, entries(250, every=50), THEN, arguments=arguments)
    write_events(tmp_path, entries(400, every=50, first=250), THEN + 900, arguments=arguments)
    assert life(tmp_path)[0] == (0, 250, "stopped")
    assert life(tmp_path)[1][:2] == (210, 400)


def test_a_new_training_in_a_finished_run_s_folder_has_a_life_of_its_own(tmp_path):
    write_console(tmp_path, entries(1000))
    write_console(tmp_path, entries(100, seed=1))
    lives = sorted(map(starts_of, read_all(tmp_path).values()))
    assert lives == [[(0, 100, None)], [(0, 1000, "finished")]]


def test_starting_afresh_is_news_only_after_a_crash(tmp_path):
    for name, ending in {"stopped": "\n", "crashed": OOM}.items():
        write_console(tmp_path / name, entries(100)).print(ending)
        write_console(tmp_path / name, entries(50, seed=1))
    assert life_sentence(read_one(tmp_path / "stopped")) is None
    assert life_sentence(read_one(tmp_path / "crashed")).startswith("Started again after a crash")


def test_the_real_samples():
    assert life(SAMPLES / "oom_crash") == [(0, 169, "crashed")]
    assert life(SAMPLES / "mlm-pretrain") == []  # A state does not tell its starts.


async def test_the_overview_the_charts_and_the_run_s_page_tell_of_a_resume(tmp_path):
    crash_and_resume(tmp_path)
    async with watching(tmp_path) as screen:
        assert "resumed" in screen.row("▶")
        await screen.shows("↻ Resumed from step 200 after a crash at step 320; 120 steps lost.")
        assert any("↻" in row for row in screen.rows if row.startswith("│"))
        await screen.press("4")
        assert re.search(r"1 +0 +320 +120 +crashed: .*OutOfMemoryError", screen.text)
