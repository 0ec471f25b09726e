"""The view comes back for the same folder."""

import json
import shutil
import threading

import pytest

from tests.support.builders import NAN, SAMPLES, entries, save
from tests.support.screen import watching
from tsmon.settings import Settings
from tsmon.ui.remembered import Choices, ViewFile


@pytest.fixture
def runs(tmp_path):
    for name, step in {"alpha": 100, "beta": 200, "gamma": 300}.items():
        save(tmp_path / name, entries(step))
    return tmp_path


def remembering(folder, **options):
    return watching(folder, view_file=ViewFile([str(folder)]), **options)


def stored(folder, *changes):
    file = ViewFile([str(folder)])
    file.load()
    for choices in changes:
        file.save(choices)
    file.close(30)
    return file.path


async def test_every_choice_comes_back_for_that_folder_alone(runs):
    before = sorted(runs.rglob("*"))
    async with remembering(runs) as screen:
        await screen.press("C", *"lr", "enter", "s", *"step", "enter", "r", "w", "T")
        await screen.press("g", "j", "H", "2", "/", *"learning", "enter", "p")
    async with remembering(runs / "alpha" / "..") as screen:
        assert "learning_rate" in screen.row("RUN") and "step▾" in screen.row("RUN")
        assert "gamma" in screen.rows[2] and "beta" not in screen.text
        assert "1 hidden" in screen.rows[0]
        assert (screen.app.theme, screen.app.session.view.smoothing) == ("light", "off")
        assert screen.app.session.pinned == ["learning_rate"]
    async with remembering(runs / "alpha") as screen:
        assert screen.app.session.choices == Choices()
    assert sorted(runs.rglob("*")) == before


async def test_a_hidden_run_is_counted_alerts_and_can_be_brought_back(runs):
    async with watching(runs) as screen:
        await screen.press("H")
        assert "alpha" not in "".join(screen.rows[:-1])
        save(runs / "alpha", entries(400, loss=lambda *_: NAN))
        await screen.shows("1 hidden ✖", "1 error", "alpha", "nan-loss")
        await screen.press("u")
        assert "alpha" in screen.row("▶") and "beta" not in screen.text
        await screen.press("H")
        assert "hidden" not in screen.rows[0] and "beta" in screen.text


async def test_the_settings_decide_whatever_was_not_chosen_on_the_screen(runs):
    stored(runs, Choices(unpinned=("loss",)))
    settings = Settings(interval=0.05, theme="light", pinned=("loss", "grad_norm"))
    async with remembering(runs, settings=settings) as screen:
        assert (screen.app.theme, screen.app.session.pinned) == ("light", ["grad_norm"])


def test_a_theme_that_is_named_wins_and_the_stored_one_is_kept(runs):
    stored(runs, Choices(theme="light"))
    file = ViewFile([str(runs)], keeps_theme=True)
    assert file.load().theme is None
    file.save(Choices(sort="step"))
    file.close(30)
    assert ViewFile([str(runs)]).load() == Choices(sort="step", theme="light")


def test_tsmons_that_write_at_once_lose_nothing(runs):
    def choose(number):
        names = [f"{number}-{count}" for count in range(8)]
        stored_by_one = ViewFile([str(runs)])
        for count in range(1, 9):
            stored_by_one.save(Choices(columns=tuple(names[:count])))
        stored_by_one.save(Choices(columns=tuple(names[1:])))
        stored_by_one.close(30)

    threads = [threading.Thread(target=choose, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    expected = [f"{number}-{count}" for number in range(4) for count in range(1, 8)]
    assert sorted(ViewFile([str(runs)]).load().columns) == expected


@pytest.mark.parametrize(
    "content",
    [b'{"version": 1, "col', b"[]", b"\xff\x00\x9c", b'{"version": 1, "smoothing": ["x"]}', b""],
)
def test_a_damaged_file_is_named_and_set_aside(runs, content):
    path, said = stored(runs, Choices(sort="step")), []
    path.write_bytes(content)
    file = ViewFile([str(runs)])
    file.complain = said.append
    assert file.load() == Choices()
    assert path.with_suffix(".damaged").read_bytes() == content and not path.exists()
    assert len(said) == 1 and str(path.with_suffix(".damaged")) in said[0]


async def test_the_screen_tells_of_a_damaged_file_and_remembers_anew(runs):
    stored(runs, Choices(sort="step")).write_text("{")
    async with remembering(runs) as screen:
        await screen.shows("remembered view is damaged")
        await screen.press("r")
    assert ViewFile([str(runs)]).load().reverse


def test_the_file_of_a_later_version_is_left_as_it_is(runs):
    path = stored(runs, Choices(sort="step"))
    assert json.loads(path.read_text())["version"] == 1
    path.write_text('{"version": 2, "sort": {}}')
    stored(runs, Choices(sort="name"))
    assert path.read_text() == '{"version": 2, "sort": {}}'


async def test_a_state_folder_that_cannot_be_written_costs_only_the_memory(tmp_path, monkeypatch):
    shutil.copy(SAMPLES / "README.md", tmp_path / "a-file")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a-file"))
    async with remembering(SAMPLES / "nan_hidden") as screen:
        await screen.shows("The view is not remembered")
        await screen.press("T")
        assert screen.app.theme == "light"
