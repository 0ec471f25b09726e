"""A recorded job on the screen, and the keys that act on a run."""

import time
from pathlib import Path

import pytest

from tests.support.builders import entries, hidden_nan, save
from tests.support.recordings import GPU, IN_BACKWARD, IN_THE_LOADER, RankFile, rotating
from tests.support.screen import watching
from tsmon.cli import parser
from tsmon.settings import Settings
from tsmon.ui import actions


async def test_the_machine_tab_says_where_the_time_of_a_far_job_goes(tmp_path):
    file = RankFile(tmp_path / "far", time.time() - 100).train(100, data=0.3, gpu=GPU)
    async with watching(tmp_path, (100, 30)) as screen:
        await screen.press("enter", "8")
        await screen.shows(
            "recorded on node-2", "on average a step is 30% data, 70% compute", "H100"
        )
        await screen.shows("peak GPU memory 58", "data % 30", "compute % 70", "GPU %")
        file.enter("evaluating")
        await screen.press("escape")
        await screen.until(lambda: "evaluating" in screen.row("● far"))


async def test_in_a_hang_the_machine_tab_has_each_ranks_stack(tmp_path):
    began = time.time() - 1100
    for rank in range(3):
        frames, events = (IN_THE_LOADER, 0) if rank == 2 else (IN_BACKWARD, 1)
        RankFile(tmp_path / "far", began, rank, 3).train(100).stand(1000, frames, events)
    async with watching(tmp_path) as screen:
        await screen.press("enter", "8")
        await screen.shows("rank 2, after step 100  the others wait for it", "ranks 0, 1, after")
        await screen.shows("/home/me/data.py:12 in __getitem__", "  torch/autograd/graph.py:860")


@pytest.mark.parametrize("answer", [["enter"], ["escape"], ["n", "enter"], ["y", "escape"]])
async def test_only_a_yes_acts(tmp_path, monkeypatch, answer):
    monkeypatch.setattr("tsmon.ui.actions.begin", lambda *_: pytest.fail("it has acted"))
    RankFile(tmp_path / "far", time.time() - 50, control=True).train(50)
    async with watching(tmp_path) as screen:
        await screen.press("X")
        await screen.shows("Stop far?")
        await screen.press(*answer)
        assert "Stop far?" not in screen.text


@pytest.mark.parametrize(
    ("key", "action", "said"), [("S", "save", "Saved"), ("X", "stop", "Stopped")]
)
async def test_a_request_reaches_the_job_and_its_answer_the_screen(tmp_path, key, action, said):
    file = RankFile(tmp_path / "far", time.time() - 50, control=True).train(50)
    async with watching(tmp_path) as screen:
        await screen.press(key, "y", "enter")
        await screen.until(file.path.with_suffix(f".{action}").exists)
        file.write("answer", action=action, step=52).write("end", how="stopped")
        await screen.until(lambda: screen.row(f"{said} "))


async def test_a_job_that_takes_no_requests_is_not_asked(tmp_path):
    save(tmp_path / "plain", entries(100))
    async with watching(tmp_path) as screen:
        await screen.press("S")
        await screen.shows("plain cannot be asked to save")


@pytest.mark.parametrize(("way", "step"), [((), 100), (("enter", "5"), 300)])
async def test_keep_takes_the_last_healthy_checkpoint_or_the_selected_one(tmp_path, way, step):
    for saved in (100, 300):
        save(tmp_path / "run", entries(saved, **hidden_nan(200)))
    async with watching(tmp_path) as screen:
        await screen.press(*way, "ctrl+k")
        await screen.shows(f"Keep checkpoint-{step} of run?")
        await screen.press("y", "enter")
        await screen.shows("Kept as")
    assert [path.name for path in tmp_path.glob("run/_tsmon/*")] == [f"kept-{step}"]


@pytest.mark.parametrize(
    ("key", "is_nan", "said"),
    [
        ("S", False, "would delete checkpoint-20 (the best), so tsmon first keeps a copy"),
        ("X", True, "The weights are NaN, so nothing is saved"),
    ],
)
async def test_the_question_says_what_will_happen(tmp_path, key, is_nan, said):
    file = rotating(tmp_path / "far", 2)
    if is_nan:
        file.write("nan_weights", step=80)
    async with watching(tmp_path) as screen:
        await screen.press(key)
        await screen.until(lambda: said in " ".join(screen.text.split()))


@pytest.mark.parametrize("command", ["keep", "save", "stop"])
def test_a_keys_command_reads_the_run_as_the_app_does(monkeypatch, command):
    calls = []
    monkeypatch.setattr("subprocess.call", lambda words, **_: calls.append(words[4:]) or 0)
    settings = Settings(
        file=Path("my.toml"), logs=("-a*", "b"), ignore=("nan-loss", "lr-jump"), attach=False
    )
    actions._carry_out(actions.Action("", "", [command, "/run"], "", ""), settings)
    given = parser.parse(calls[0])
    assert (given.config, given.logs) == (Path("my.toml"), ["-a*", "b"])
    assert given.ignore == ["nan-loss", "lr-jump"]
    assert given.no_attach
