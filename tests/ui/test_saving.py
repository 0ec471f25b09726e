"""The palette saves the chart in focus."""

from tests.support.builders import SAMPLES
from tests.support.figures import texts_of
from tests.support.screen import watching
from tsmon.storage.places import state_folder


async def test_the_palette_saves_the_chart_as_it_is_viewed_and_shows_the_path():
    async with watching(SAMPLES / "overfitting", size=(400, 40)) as screen:
        await screen.press("x")
        screen.send(":", *"save the chart", "enter")
        await screen.shows("Saved as")
        (saved,) = (state_folder() / "figures").iterdir()
        assert str(state_folder()) in screen.text
    assert saved.name.endswith("-overfitting-loss.svg")
    assert {"epoch", "eval_loss"} <= set(texts_of(saved.read_text()))


async def test_a_chart_that_cannot_be_saved_is_told_of():
    state_folder().parent.mkdir(exist_ok=True)
    state_folder().touch()
    async with watching(SAMPLES / "overfitting") as screen:
        screen.send(":", *"save the chart", "enter")
        await screen.shows("The chart was not saved")
