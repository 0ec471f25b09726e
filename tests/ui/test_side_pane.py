"""What the first screen shows in a small pane, and what can be asked of it by typing."""

import re
import time

import pytest

from tests.support.builders import (
    SAMPLES,
    entries,
    hidden_nan,
    save,
    with_evals,
    write_console,
    write_events,
)
from tests.support.screen import watching

PANES = [(60, 40), (80, 24)]


@pytest.mark.parametrize("size", PANES)
async def test_a_live_run_shows_its_numbers_and_three_charts(tmp_path, size):
    history = with_evals(entries(300), eval_loss=[3.0, 2.0, 1.5], eval_accuracy=[0.5, 0.6, 0.75])
    write_events(tmp_path / "job", history, began=time.time() - 300)
    async with watching(tmp_path, size) as screen:
        assert re.search(r"ETA +TRAIN +BEST EVAL", screen.row("RUN"))
        assert re.search(r"30% +1\dm +1\.\d+ +1\.5 loss", screen.row("▶"))
        assert re.findall(r"╭ (\w+)", screen.text) == ["loss", "grad_norm", "eval_accuracy"]


@pytest.mark.parametrize("size", [*PANES, (160, 48)])
async def test_no_column_moves_when_a_live_run_gets_an_evaluation_and_a_flag(tmp_path, size):
    history = with_evals(entries(200, **hidden_nan(150)), eval_loss=[2.5])
    write_console(tmp_path / "job", history[:5])
    async with watching(tmp_path, size) as screen:
        before = screen.row("RUN")
        save(tmp_path / "job", history)
        await screen.shows("step 200 of 1000", "2.5 loss", "Loss is 0")
        assert screen.row("RUN") == before


@pytest.mark.parametrize("name", ["job", "a-name-that-leaves-no-room-for-state"])
async def test_a_narrow_pane_gives_the_state_and_the_flag_once(tmp_path, name):
    write_console(tmp_path / name, entries(200, **hidden_nan(150)))
    async with watching(tmp_path, (66, 40)) as screen:
        assert (screen.text.count("running"), screen.text.count("zero-loss")) == (1, 1)


async def test_a_narrow_pane_says_how_old_an_unfinished_run_is(tmp_path):
    save(tmp_path, with_evals(entries(300), eval_loss=[2.0, 1.5]))
    async with watching(tmp_path, (60, 40), clock=lambda: time.time() + 3.5 * 86400) as screen:
        assert "unfinished" in screen.text and re.search(r"3d\w* ago", screen.text)


async def test_a_run_that_died_before_its_first_log_awaits_nothing(tmp_path):
    console = (SAMPLES / "oom_crash" / "train.log").read_text()
    crash = console[console.index("Traceback") :]
    (tmp_path / "console.log").write_text(f"  0%|          | 0/300 [00:00<?, ?it/s]\n{crash}")
    async with watching(tmp_path, (120, 35)) as screen:
        await screen.shows("crashed", "The run ended with no training loss in the console log.")


async def test_runs_out_of_sight_are_counted_with_their_flags(tmp_path):
    for number in range(9):
        fault = hidden_nan(150) if number else {}
        write_console(tmp_path / f"job{number}", entries(200, seed=number, **fault))
    async with watching(tmp_path) as screen:
        assert "↓ 4 more  4 running  3 ✖" in screen.text and "↑ 4" not in screen.text
        await screen.press("G")
        assert "↑ 4 more  4 running  4 ✖" in screen.text and "↓ 4" not in screen.text


@pytest.mark.parametrize("size", PANES)
async def test_advice_keeps_its_cause(size):
    async with watching(SAMPLES / "zero-loss-classifier", size) as screen:
        await screen.shows("Look at a batch. Likely causes are labels that are all the same")


async def test_a_checkpoint_at_risk_comes_with_the_key_that_keeps_it(tmp_path):
    history = entries(300, **hidden_nan(250))
    write_console(tmp_path, history)
    write_events(tmp_path, history, arguments={"save_total_limit": 2, "save_steps": 100})
    save(tmp_path, history[:20])
    async with watching(tmp_path) as screen:
        await screen.shows("checkpoint-200 now", "Ctrl+K keep it")
        assert "X stop" not in screen.text, "this job takes no requests"


async def test_an_early_stop_and_a_crash_say_why(tmp_path):
    history = with_evals(entries(300), eval_loss=[1.5, 1.6, 1.55])
    save(tmp_path, [*history, {"train_runtime": 9.0, "train_loss": 1.0, "step": 300}])
    async with watching(tmp_path, also=[SAMPLES / "oom_crash"]) as screen:
        assert "OutOfMemoryError" in screen.row("crashed")
        await screen.press("/", *"finished", "enter")
        assert "early stop" in screen.row("▶")
        await screen.shows("eval_loss had not improved in 2 evaluations, since step 100.")


async def test_the_arrow_of_the_ranking_points_the_way_that_the_values_go(tmp_path):
    save(tmp_path, with_evals(entries(300), eval_loss=[2.0, 1.5], eval_accuracy=[0.5, 0.7]))
    async with watching(tmp_path) as screen:
        await screen.press("c", "m", *"eval_loss", "enter")
        assert "BEST▴" in screen.row("RUN")
        await screen.press("m", *"accuracy", "enter")
        assert "BEST▾" in screen.row("RUN")


async def test_the_empty_screen_offers_the_demo(tmp_path):
    async with watching(tmp_path) as screen:
        await screen.shows("`tsmon demo`")


async def test_a_typed_step_is_found_in_the_charts_and_in_the_history(tmp_path):
    save(tmp_path, entries(2000), max_steps=3000)
    async with watching(tmp_path) as screen:
        screen.send(":", *"1,234", "enter")
        await screen.shows(" step 1230 ")
        await screen.press("3", ":", *"0.5k", "enter")
        assert screen.row("▶").split()[1] == "500"
        await screen.press("6", ":", *"99999", "enter")
        await screen.shows(" step 2000 ", "╭ grad_norm")


async def test_a_typed_y_range_holds_for_the_chart_in_focus_until_the_reset(tmp_path):
    save(tmp_path, entries(500))
    async with watching(tmp_path) as screen:
        await screen.press(":", *"y 1 1.5", "enter")
        assert screen.text.count("y 1:1.5") == 1
        assert re.search(r"^. *1\.5", screen.rows[screen.rows.index(screen.row("y 1:1.5")) + 1])
        await screen.press("0")
        assert "y 1:1.5" not in screen.text


@pytest.fixture
def classes(tmp_path):
    scores = {f"eval_f1_class_{number}": [0.5, 0.9 - abs(number - 9) / 100] for number in range(40)}
    save(tmp_path, with_evals(entries(200), eval_loss=[2.0, 0.1], **scores))
    return tmp_path


async def test_the_worst_of_forty_classes_is_three_keys_away(classes):
    async with watching(classes) as screen:
        await screen.press("2", "s", "enter")
        assert screen.row("▶").split()[1:3] == ["eval_f1_class_39", "0.60"]
        await screen.press("r")
        assert screen.row("▶").split()[1:3] == ["eval_f1_class_9", "0.90"]


async def test_marked_metrics_share_one_chart(classes):
    async with watching(classes) as screen:
        await screen.press("2", "space", "/", *"class_39", "enter", "space", "enter")
        assert re.search(r"╭ loss .*eval_f1_class_39 → 0\.6", screen.text)
        await screen.press("escape", "escape", "escape", "1")
        assert "→ 0.6" not in screen.text


@pytest.mark.parametrize("width", [60, 80, 160])
async def test_a_tab_has_one_name_at_every_width(width):
    async with watching(SAMPLES / "nan_hidden", (width, 24)) as screen:
        await screen.press("4")
        assert "4 flags" in screen.rows[1]
        await screen.press("5")
        assert "5 checkpoints" in screen.rows[1]


async def test_metrics_are_listed_by_the_numbers_in_their_names(classes):
    async with watching(classes) as screen:
        await screen.press("2")
        assert re.findall(r"class_(\d+)", screen.text)[:12] == [str(n) for n in range(12)]
