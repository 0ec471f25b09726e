"""Verdicts, forecasts and what mattered, on the screen."""

import re
import time

import pytest

from tests.support.builders import entries, hidden_nan, save
from tests.support.screen import SIZES, TINY, watching
from tests.support.sweeps import write_sweep
from tsmon.monitor.load import survey
from tsmon.settings import Settings
from tsmon.ui.comparison import CompareState
from tsmon.ui.session import Session


@pytest.fixture
def sweep(tmp_path):
    return write_sweep(tmp_path)


@pytest.mark.parametrize("size", SIZES)
async def test_the_comparison_alone_gives_verdicts_and_reasons(sweep, size):
    async with watching(sweep, size) as screen:
        assert "leading" not in screen.text and "░" not in screen.text
        await screen.press("c", "G")
        assert "leading" in screen.row(" good ")
        assert re.search(r"poor .* stop +2\.\d+ to 2\.\d+", screen.row("▶"))
        await screen.shows("it improves too slowly to win", "░", "is the lowest tried")


async def test_a_band_lies_at_the_height_of_its_range(sweep):
    async with watching(sweep, (160, 48)) as screen:
        await screen.press("c")
        ends = [row[-8:] for row in screen.rows if row.startswith("│")]
        heights = {mark: next(y for y, end in enumerate(ends) if mark in end) for mark in "13"}
        assert heights["3"] < len(ends) / 2 < heights["1"]


@pytest.mark.parametrize(("fault", "has_band"), [({}, True), (hidden_nan(300), False)])
async def test_a_broken_run_has_no_band(tmp_path, fault, has_band):
    save(tmp_path, entries(500, **fault))
    async with watching(tmp_path) as screen:
        await screen.press("c")
        assert ("░" in screen.text) is has_band


async def test_a_finished_sweep_has_neither(tmp_path):
    async with watching(write_sweep(tmp_path, last=1000)) as screen:
        assert "VERDICT" not in screen.text and "░" not in screen.text
        await screen.press("c")
        assert "VERDICT" not in screen.text and "░" not in screen.text


async def test_a_verdict_is_not_shown_beside_another_metric(sweep):
    async with watching(sweep) as screen:
        await screen.press("c", "m", *"grad_norm", "enter")
        assert "VERDICT" not in screen.text and "░" not in screen.text


async def test_the_score_against_the_rate_is_on_a_log_axis(sweep):
    async with watching(sweep) as screen:
        await screen.press("c", "v")
        await screen.shows("best eval_loss against learning_rate (log)")
        (left, low), (middle, _), (right, high) = map(screen.place_of, ("●1", "●2", "●3"))
        assert abs((middle - left) - (right - middle)) <= 1 and left < right and high < low
        await screen.resize(TINY)
        await screen.press("v")
        assert "against" not in screen.text


async def test_several_metrics_are_compared_at_once(sweep):
    async with watching(sweep, (160, 48)) as screen:
        await screen.press("c", "M", *"grad_norm", "enter")
        assert "┏ eval_loss" in screen.text and "╭ grad_norm" in screen.text
        assert "grad_norm" in screen.row("RUN")
        await screen.press("M", *"grad_norm", "enter")
        assert "grad_norm" not in screen.text


async def test_copying_gives_the_markdown_of_compare(sweep, tsmon):
    async with watching(sweep) as screen:
        await screen.press("c", "Y")
        copied = screen.app.clipboard
    assert "| good |" in copied and copied in tsmon("compare", sweep, "--markdown").out


async def test_the_copied_markdown_has_a_column_for_an_added_metric(sweep):
    async with watching(sweep) as screen:
        await screen.press("c", "M", *"grad_norm", "enter", "Y")
        assert "| grad_norm |" in screen.app.clipboard.replace("\\", "")


def test_remarks_wait_until_all_runs_are_read(sweep):
    whole = survey([sweep], Settings())
    session = Session("", Settings(), time.time, lambda: None)
    session.painter.stop()
    session.take(whole._replace(pending=1))
    comparison = CompareState(session)
    assert comparison.entries and not comparison.remarks
    session.take(whole)
    comparison.update()
    assert "is the lowest tried" in comparison.remarks[0]
