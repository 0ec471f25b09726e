"""The palette saves the chart in focus."""

import re
import shutil
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

from tests.support.builders import SAMPLES
from tests.support.figures import texts_of
from tests.support.panels import session_of, texts
from tests.support.posed import posed
from tests.support.screen import watching
from tsmon.storage.places import state_folder
from tsmon.ui.comparison import CompareState
from tsmon.ui.pages.compare import Overlay
from tsmon.ui.saving import save_chart
from tsmon.ui.tabs.charts import ChartsTab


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


def saved_from(charts, report):
    """The outcome of saving the chart in focus, on a page that has no app."""
    outcomes = SimpleQueue()
    app = SimpleNamespace(post_message=outcomes.put)
    charts.draw(80, 24)
    save_chart(SimpleNamespace(charts=charts, report=report, session=charts.session, app=app))
    return outcomes.get(timeout=10)


def test_a_figure_has_a_harmless_short_name_in_a_private_folder():
    report = posed(f"{'x' * 100}/../a b")
    for chart in ("loss", "grad_norm"):
        charts = ChartsTab(session_of(), report)
        charts.chosen = chart
        outcome = saved_from(charts, report)
        path = Path(outcome.text.removeprefix("Saved as "))
        assert (outcome.has_failed, path.parent) == (False, state_folder() / "figures")
        assert chart in texts_of(path.read_text())
        assert re.fullmatch(rf"\d{{8}}-\d{{6}}-(?=.{{84}}$)x+-\.\.-a-b-{chart}\.svg", path.name)
    assert state_folder().stat().st_mode & 0o77 == 0


def test_a_comparison_is_named_for_no_single_run_and_a_failure_is_one():
    session = session_of(posed("a"), posed("b"))
    overlay = Overlay(session, CompareState(session))
    assert saved_from(overlay, session.report).text.endswith("-runs-loss.svg")
    shutil.rmtree(state_folder())
    state_folder().touch()
    assert saved_from(overlay, session.report).has_failed


def test_with_no_chart_nothing_is_saved():
    session = session_of(posed())
    comparison = CompareState(session)
    comparison.metric = "unlogged"
    overlay = Overlay(session, comparison)
    overlay.draw(80, 24)
    for charts in (None, overlay):
        session.touch()
        save_chart(SimpleNamespace(charts=charts, session=session))
        assert texts([session.notice]) == ["There is no chart to save."]
