"""Which news a long run's picture may wait for."""

import math

import pytest

from tests.support.builders import entries, in_memory, since, with_evals
from tsmon.charts.chart import run_chart
from tsmon.charts.news import looks_alike
from tsmon.charts.view import View

PAINTED_AT, WIDTH = 2000, 100  # A dot is 10 steps wide.
EVERYTHING = View()


def chart(last, name="loss", evals=(), **overrides):
    history = entries(last, every=1, total=4000, **overrides)
    history = with_evals(history, every=667, eval_loss=evals)
    return run_chart(in_memory(history, 4000), name)


@pytest.mark.parametrize("name", ["loss", "learning_rate"])
@pytest.mark.parametrize(("added", "alike"), [(-1, False), (1, True), (9, True), (10, False)])
def test_less_than_a_dot_of_usual_values_looks_alike(name, added, alike):
    painted, grown = chart(PAINTED_AT, name), chart(PAINTED_AT + added, name)
    assert looks_alike(painted, grown, EVERYTHING, WIDTH) is alike


@pytest.mark.parametrize("value", [1.2, 0.3, math.nan, math.inf])
def test_an_unusual_value_shows_at_once(value):
    grown = chart(PAINTED_AT + 1, loss=since(PAINTED_AT + 1, value))._replace(onsets=())
    assert not looks_alike(chart(PAINTED_AT), grown, EVERYTHING, WIDTH)


def test_another_run_that_ends_alike_does_not_look_alike():
    other = chart(PAINTED_AT + 1, loss=lambda step, healthy: healthy + 5 * (step < 500))
    assert not looks_alike(chart(PAINTED_AT), other._replace(onsets=()), EVERYTHING, WIDTH)


def test_on_a_log_scale_a_fall_to_nearly_nothing_shows_at_once():
    def loss(step, _):
        return 1e-7 if step > PAINTED_AT else 0.02 + step % 9 / 100

    painted, grown = chart(PAINTED_AT, loss=loss), chart(PAINTED_AT + 1, loss=loss)
    assert looks_alike(painted, grown, EVERYTHING, WIDTH)
    assert not looks_alike(painted, grown, View(log=True), WIDTH)


def test_an_evaluation_a_finding_and_any_step_of_a_narrow_window_show_at_once():
    painted, grown = chart(PAINTED_AT, evals=[1, 2]), chart(PAINTED_AT + 1, evals=[1, 2])
    assert looks_alike(painted, grown, EVERYTHING, WIDTH)
    assert not looks_alike(painted, chart(PAINTED_AT + 1, evals=[1, 2, 2]), EVERYTHING, WIDTH)
    assert not looks_alike(painted, grown._replace(onsets=((5, "error"),)), EVERYTHING, WIDTH)
    assert not looks_alike(painted, grown, View(width=200), WIDTH)


@pytest.mark.parametrize("order", [1, -1], ids=["the first trace", "the last trace"])
def test_one_unusual_trace_among_usual_ones_shows_at_once(order):
    painted = chart(PAINTED_AT, evals=[1, 2])
    grown = chart(PAINTED_AT + 1, evals=[1, 2], loss=since(PAINTED_AT + 1, 0.3))
    painted = painted._replace(traces=painted.traces[::order])
    grown = grown._replace(traces=grown.traces[::order], onsets=painted.onsets)
    assert not looks_alike(painted, grown, EVERYTHING, WIDTH)


def test_a_resume_and_another_axis_show_at_once():
    painted, grown = chart(PAINTED_AT), chart(PAINTED_AT + 1)
    assert not looks_alike(painted, grown._replace(restarts=(5,)), EVERYTHING, WIDTH)
    assert not looks_alike(painted, grown, View(axis="epoch"), WIDTH)
