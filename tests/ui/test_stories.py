import math
import re
import time

import pytest
from rich.color import Color, ColorSystem
from textual import events

from tests.support.builders import (
    NAN,
    SAMPLES,
    THEN,
    entries,
    save,
    with_evals,
    write_events,
    write_state,
)
from tests.support.screen import SIZES, watching
from tsmon.demo.simulation import Simulation
from tsmon.settings import Settings
from tsmon.ui import keys, theme

sizes = pytest.mark.parametrize("size", SIZES, ids=str)


@sizes
async def test_the_first_screen_answers_without_a_key(size):
    async with watching(SAMPLES / "nan_hidden", size) as screen:
        assert re.search(r"✖ nan_hidden +finished .*100%.* zero-loss", screen.text)
        await screen.shows(
            "Loss is 0 since step 175",
            "checkpoint-100",
            "loss 0  ⠶ eval NaN",
            "grad_norm NaN",
            "learning_rate",
        )
        assert len(re.findall("[⠁-⣿]", screen.text)) > 50


@sizes
async def test_find_the_exact_step_and_value_of_one_spike_in_100000_steps(tmp_path, size):
    history = [
        {"loss": 47.125 if n == 61234 else 1 + 1 / n + n % 13 / 100, "step": n}
        for n in range(1, 100_001)
    ]
    write_state(tmp_path / "trainer_state.json", history, 100_000)
    async with watching(tmp_path, size) as screen:
        assert "↑" in screen.text
        await screen.press("enter", "f", "^")
        await screen.shows("loss 47.125", "step 61234")
        await screen.press("left", "right")  # Walking over the spike lands on it.
        await screen.shows("loss 47.125", "step 61234")
        await screen.press(*"+" * 13, ".")
        await screen.shows(f"loss {history[61234]['loss']:.8g}", "step 61235", "zoomed")


@sizes
async def test_pick_the_best_of_a_sweep_and_see_which_hyperparameter_made_it(tmp_path, size):
    for number in range(20):
        rate = (number + 1) * 1e-5
        evals = [1 + abs(number - 13) / 50 + 1 / n for n in range(1, 4)]
        write_events(
            tmp_path / f"trial-{number}",
            with_evals(entries(300, seed=number), eval_loss=evals),
            arguments={"learning_rate": rate, "seed": 42},
        )
    async with watching(tmp_path, size) as screen:
        await screen.press("a", "c")
        await screen.shows("eval_loss, lower is better", "20 runs")
        assert re.search(r"trial-13 +1\.333 .* 1\.4e-4", screen.row("▶"))
        assert "learning_rate" in screen.row("BEST")
        assert "seed" not in screen.text

        await screen.press("escape", "a", "/")
        await screen.type("learning_rate>1.75e-4")
        await screen.press("enter", "s")
        await screen.type("best:eval_loss")
        await screen.press("enter")
        assert re.findall(r"■ (trial-\d+)", screen.text) == ["trial-17", "trial-18", "trial-19"]
        assert "1.413" in screen.row("trial-17")


@sizes
async def test_follow_a_live_run_while_zoomed_in(tmp_path, size):
    history = entries(2000, total=5000)
    writer = write_events(tmp_path, history[:100], time.time() - 1000, max_steps=5000)

    async def log(entries, step):
        for entry in entries:
            writer.log(entry)
        await screen.shows(f"step {step} of 5000")
        await screen.settle()
        return [int(tick) for tick in re.findall(r"\d+", screen.row("╰"))]

    async with watching(tmp_path, size) as screen:
        await screen.press("enter", "f", "t")
        ticks = await log(history[100:150], 1500)
        assert (ticks[0], ticks[-1]) == (1400, 1500)
        await screen.press("<")  # Away from the edge, the view stays where it is.
        assert 1375 <= max(await log(history[150:], 2000)) <= 1475


@sizes
async def test_from_a_finding_to_its_chart_and_back_and_take_it_along(size):
    async with watching(SAMPLES, size) as screen:
        await screen.press("/", *"schedule", "enter", "4")
        await screen.shows("stalled-lr", "explained by stalled-lr")
        await screen.press("enter")
        await screen.shows("learning_rate 0", "step 90")
        await screen.press("escape", "e")
        await screen.shows("Stays quiet on")
        await screen.press("escape", "Y")
        assert "The learning rate is 0 since step 90" in screen.app.clipboard
        await screen.press("5", "k", "y")
        assert screen.app.clipboard == str(SAMPLES / "schedule_ends_early/checkpoint-200")
        await screen.shows("Copied: ")
        await screen.press("6")
        assert "linear" in screen.row("lr_scheduler_type")


async def test_the_neighbouring_run_keeps_the_view_and_a_filter_says_why():
    async with watching(SAMPLES) as screen:
        await screen.press("enter", "L", "x")
        name = screen.app.session.report.run.name
        await screen.press("]")
        assert name not in screen.rows[0]
        await screen.shows(" log ", " epoch ")
        await screen.press("escape", "/", *"los>1")
        assert "did you mean 'loss'" in screen.rows[-1]


async def test_one_of_186_metrics_is_found_by_typing_and_pinned(tmp_path):
    history = [
        entry | {f"probe/layer_{n}": n + entry["step"] for n in range(183)}
        for entry in entries(100)
    ]
    write_state(tmp_path / "trainer_state.json", history)
    async with watching(tmp_path) as screen:
        assert "layer_177" not in screen.text
        await screen.press("2", "/", *"177", "enter", "p")
        assert "pinned" in screen.row("▶")
        await screen.press("space")
        assert "marked" in screen.row("▶")
        await screen.press("space", "escape", "escape")
        await screen.shows("probe/layer_177 277", "1 run")


async def test_rows_do_not_jump_under_the_cursor(tmp_path):
    for name in "bc":
        save(tmp_path / name, entries(100))
    async with watching(tmp_path) as screen:
        await screen.press("j")
        save(tmp_path / "a", entries(100, loss=lambda *_: NAN))
        await screen.shows("3 runs")
        assert " c " in screen.row("▶")


async def test_the_mouse_selects_points_and_zooms():
    async with watching(SAMPLES, (160, 48)) as screen:
        await screen.click(screen.place_of("linear_warmup"))
        await screen.click((30, 30))
        assert "linear_warmup" in screen.row("▶")
        assert re.search(r" step \d+ ", screen.row("╰"))
        await screen.mouse((30, 30), events.MouseScrollUp)
        assert "zoomed" in screen.rows[-1]
        await screen.mouse(screen.place_of("linear_warmup"), events.MouseScrollUp)
        assert "linear_warmup" not in screen.row("▶")


async def test_the_mouse_chooses_a_tab_a_row_and_a_choice():
    async with watching(SAMPLES / "nan_hidden") as screen:
        await screen.press("s")
        await screen.mouse(screen.place_of("urgency"), events.MouseScrollDown)
        assert "name" in screen.choice
        await screen.type("grad")
        await screen.click(screen.place_of("last value"))
        assert "grad_norm▴" in screen.row("STATE")
        await screen.press("enter")
        await screen.click(screen.place_of("checkpoints"))
        await screen.click(screen.place_of("checkpoint-200"))
        await screen.press("y")
        assert screen.app.clipboard.endswith("checkpoint-200")
        await screen.click(screen.place_of("flags"))
        await screen.click(screen.place_of("the model cannot learn"))
        assert "nan-grad" in screen.row("▶")
        await screen.click(screen.place_of("config"))
        await screen.mouse((10, 10), events.MouseScrollDown)
        assert "↓ 24/" in screen.text


@pytest.mark.parametrize("page", "0c1234567")
async def test_every_key_works_on_every_page_of_odd_runs(tmp_path, page):
    odd = {
        "[/x] lr[3e-4] \x1b]0;title\x07": [
            {"loss": value, "[b]\x1b[31m": 1, "step": n}
            for n, value in enumerate([0, -1, NAN, math.inf, 1e300])
        ],
        "実験🚀": [{"eval_f1": 0.5, "step": 1}],
        "empty": [],
    }
    for name, history in odd.items():
        write_state(tmp_path / name / "trainer_state.json", history)
    (tmp_path / "broken/checkpoint-1").mkdir(parents=True)
    (tmp_path / "broken/checkpoint-1/trainer_state.json").write_text("<html>")
    left_out = ("quit", "suspend", "back", "tab", "theme", "help")
    every = [next(iter(key.keys)) for key in keys.BY_ACTION.values() if key.action not in left_out]
    async with watching(tmp_path) as screen:
        await screen.press(":", *"open lr")
        await screen.shows("[/x] lr[3e")
        await screen.press("escape")
        for run in range(4):
            opening = ("escape",) * 5 + ("g", *"j" * run, page)
            await screen.press(*opening)
            for key in every:
                listener, report = screen.app.focused, screen.app.page.report
                await screen.press(key)
                assert screen.rows[0].strip() and screen.rows[-1].strip()
                if (screen.app.focused, screen.app.page.report) != (listener, report):
                    screen.send(*opening)
                    await screen.settle()
        assert "\x1b]0;" not in screen.driver.sent


async def test_a_window_shrunk_to_nothing_comes_back(monkeypatch):
    monkeypatch.setattr("tsmon.ui.app._CLOCK_SECONDS", 3600)  # A tick would mend a stale page.
    async with watching(SAMPLES, clock=lambda: 2e9) as screen:
        for page in ("0", "s", "escape", "/", "escape", "c", "escape", *"1234567", "?"):
            await screen.press(page)
            before = screen.rows
            for size in ((10, 3), (1, 1), (50, 15), (200, 60), (80, 24)):
                await screen.resize(size)
            await screen.until(lambda before=before: screen.rows == before)


async def test_a_page_that_was_covered_during_a_resize_fits_the_new_size():
    async with watching(SAMPLES, (100, 30), clock=lambda: 2e9) as screen:
        await screen.press("c")
        before = screen.text
        await screen.resize((160, 20))
        assert "BEST" in screen.rows[1]  # A long board stands beside the chart.
        await screen.press("?")
        await screen.resize((100, 30))
        await screen.press("?")
        assert screen.text == before


async def test_ascii_mode_sends_only_ascii():
    async with watching(SAMPLES, settings=Settings(ascii=True)) as screen:
        for key in ("0", "s", "é", "escape", "c", "escape", "2", "?"):
            await screen.press(key)
            assert screen.driver.sent.isascii()
            assert "??" not in screen.text


async def test_empty_states_teach(tmp_path):
    (tmp_path / "a/tmp-checkpoint-500").mkdir(parents=True)
    write_events(tmp_path / "b", [], THEN, arguments={"logging_steps": 200})
    async with watching(tmp_path, (120, 30)) as screen:
        await screen.shows("waiting", "No save is complete yet", 'report_to="tensorboard"')
        await screen.press("j")
        await screen.shows("logs it every 200 steps")


async def test_the_demo_goes_wrong_in_four_ways_within_half_a_minute(tmp_path):
    simulation = Simulation(tmp_path)
    for _ in range(110):
        simulation.advance()
    async with watching(tmp_path, (120, 40)) as screen:
        await screen.shows(
            "zero-loss",
            "diverging-loss",
            "OutOfMemoryError",
            "overfitting",
            "8 runs · 3 errors · 1 warning",
        )


@pytest.mark.parametrize("look", theme.THEMES)
def test_no_colour_vanishes_at_sixteen(look):
    reduced = {
        name: Color.parse(value).downgrade(ColorSystem.STANDARD).number
        for name, value in theme.THEMES[look].variables.items()
    }
    assert [name for name, number in reduced.items() if number == reduced["back"]] == ["back"]
    assert len({reduced[name] for name in ("error", "warning", "good", "text")}) == 4
