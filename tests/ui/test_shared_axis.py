"""Runs with different batch sizes, compared on an axis other than steps."""

import time

import pytest

from tests.support.builders import in_memory, write_state
from tests.support.screen import watching
from tsmon.charts.view import View
from tsmon.model.report import Snapshot
from tsmon.settings import Settings
from tsmon.ui.comparison import CompareState
from tsmon.ui.session import Session


def history(steps_per_epoch, epochs, offset):
    """An eval loss of `offset` + 1 / epoch, four times an epoch."""
    return [
        {
            "step": round(quarter / 4 * steps_per_epoch),
            "epoch": quarter / 4,
            "eval_loss": offset + 4 / quarter,
            "num_tokens": 250 * quarter,
            "train_runtime": 15.0 * quarter,
        }
        for quarter in range(1, 4 * epochs + 1)
    ]


SMALL, LARGE = history(400, 2, offset=0.0), history(100, 3, offset=0.1)


def comparison_on(axis, **histories):
    session = Session("", Settings(), time.time, lambda: None)
    session.painter.stop()
    session.take(Snapshot(tuple(in_memory(found, name=name) for name, found in histories.items())))
    session.view = View(axis=axis)
    return CompareState(session)


@pytest.mark.parametrize(
    ("axis", "at", "values"),
    [
        ("step", "300", {"small": 4 / 3, "large": 0.1 + 1 / 3}),
        ("epoch", "2", {"small": 0.5, "large": 0.6}),
        ("tokens", "2000", {"small": 0.5, "large": 0.6}),
        ("time", "2m00s", {"small": 0.5, "large": 0.6}),
    ],
)
def test_the_point_that_all_have_reached_lies_on_the_axis(axis, at, values):
    comparison = comparison_on(axis, small=SMALL, large=LARGE)
    assert comparison.axis.format(comparison.shared_step) == at
    found = {entry.report.run.name: comparison.shared_value(entry) for entry in comparison.entries}
    assert found == pytest.approx(values)


def test_there_is_no_such_point_if_all_end_there():
    assert comparison_on("epoch", small=SMALL, large=history(100, 2, 0.1)).shared_step is None


def test_the_chart_s_points_lie_together_at_one_epoch_and_are_made_once():
    comparison = comparison_on("epoch", small=SMALL, large=LARGE)
    chart = comparison.chart("eval_loss")
    steps = {trace.label: trace.series.steps.tolist() for trace in chart.traces}
    assert steps["small"] == steps["large"][:8] and steps["large"][-1] == chart.extent[1]
    assert comparison.chart("eval_loss") == chart


def test_a_run_without_the_axis_leaves_all_on_steps():
    bare = [{"step": 50, "eval_loss": 1.0}]
    assert comparison_on("epoch", small=SMALL, bare=bare).axis.name == "step"


async def test_the_cursor_reads_every_run_at_one_epoch(tmp_path):
    for name, logged in (("small", SMALL), ("large", LARGE)):
        write_state(tmp_path / name / "trainer_state.json", logged)
    async with watching(tmp_path, (120, 30)) as screen:
        await screen.press("c", "x", "left", *"," * 8)
        await screen.shows("EPOCH 1 ", " epoch 1 ")
        assert " 1 " in screen.row(" small ").partition("small")[2]
        assert " 1.1 " in screen.row(" large ")
