"""Whole pictures. Each curve is lopsided, so that a flip or a shift shows."""

import math

from tests.support.builders import in_memory, with_evals
from tests.support.golden import assert_golden
from tsmon.charts.chart import of_run
from tsmon.charts.frame import frame
from tsmon.charts.paint import paint
from tsmon.charts.view import View
from tsmon.text.lines import plain

WIDTH, HEIGHT = 50, 8


def drawn(history, names=("loss",)):
    chart = of_run(in_memory(history), names)._replace(onsets=())
    return frame(chart, paint(chart, View(), WIDTH - 2, HEIGHT), View(), WIDTH)


def text_of(lines):
    return "".join(f"{plain(row)}\n" for row in lines)


def without_style(lines, unwanted):
    """The lines, with blanks in place of what has that style."""
    blanked = []
    for row in lines:
        spans = list(row)
        for index, span in enumerate(row):
            if span.style == unwanted:
                spans[index] = span._replace(text=" " * len(span.text))
        blanked.append(spans)
    return blanked


def falling_with_a_hump(step):
    return 1 + 3 * math.exp(-step / 150) + math.exp(-(((step - 700) / 60) ** 2))


def test_points_that_lie_apart_are_joined_by_lines():
    losses = {100: 4.0, 300: 2.0, 500: 2.5, 1000: 1.0}
    history = [{"loss": loss, "step": step} for step, loss in losses.items()]
    history = with_evals(history, every=300, eval_loss=[3.5, 3.0, 3.25])
    assert_golden("chart-sparse.txt", text_of(drawn(history, ["loss", "eval_loss"])))


def test_a_dense_curve_is_one_unbroken_line():
    history = [{"loss": falling_with_a_hump(step), "step": step} for step in range(1, 1001)]
    assert_golden("chart-dense.txt", text_of(drawn(history)))


def test_a_noisy_curve_gets_a_smooth_line_over_its_faint_points():
    """The golden shows the chart twice: whole, and without what is faint."""
    history = [
        {"loss": falling_with_a_hump(step) + 0.5 * math.sin(step**2), "step": step}
        for step in range(1, 1001)
    ]
    lines = drawn(history)
    trend = "".join(f"{plain(row).rstrip()}\n" for row in without_style(lines[1:-1], "faint"))
    assert_golden("chart-smoothed.txt", text_of(lines) + trend)
