"""What a figure shows is what was logged."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import NAN, entries, hidden_nan, in_memory, since, with_evals
from tests.support.figures import elements_of, stretches_of, texts_of
from tests.support.sweeps import member
from tsmon.charts.chart import of_runs, run_chart, together_chart
from tsmon.charts.scale import Range
from tsmon.charts.ticks import Tick
from tsmon.charts.view import AXES, SMOOTHINGS, View
from tsmon.figures.axes import value_axis
from tsmon.figures.curves import curve_plot
from tsmon.figures.files import figure
from tsmon.figures.layout import PlotSize, place_plot
from tsmon.figures.lettering import text_width
from tsmon.sweeps.outlooks import Outlooks

PLAIN = View(smoothing="off", log=False, clip=False)


def drawn(history, metric="loss", view=PLAIN):
    return figure([curve_plot(run_chart(in_memory(history), metric), view)], "a run")


def losses(values):
    return [{"loss": value, "step": step} for step, value in enumerate(values, 1)]


def test_a_line_reads_true_against_its_axis_and_breaks_at_a_nan():
    drawing = drawn(losses([4.0, 3.0, NAN, 2.5, 1.0]))
    before, after = stretches_of(drawing)
    assert [*before, *after] == pytest.approx([4, 3, 2.5, 1], abs=0.01)
    assert {"loss", "step", "NaN"} <= set(texts_of(drawing))


def test_a_long_curve_is_thinned_and_keeps_a_lone_spike():
    values = [1 + step % 7 / 100 for step in range(20_000)]
    values[12_345], values[777] = 3.0, 0.5
    (line,) = stretches_of(drawn(losses(values)))
    assert len(line) < 1000 and (line.min(), line.max()) == pytest.approx((0.5, 3), abs=0.01)


def test_the_legend_names_onsets_the_best_value_and_the_smoothing():
    history = with_evals(entries(1000, **hidden_nan(500)), eval_loss=[2.0, 1.5, 1.75])
    texts = texts_of(drawn(history, view=View("strong")))
    assert {"zero-loss from step 500", "best 1.5 at step 200", "loss, smoothed"} <= set(texts)


def test_a_finding_that_follows_from_another_is_marked_on_its_own_chart():
    history = entries(1000, grad_norm=since(600, NAN), loss=since(500, 0.0))
    assert "nan-grad from step 600" in texts_of(drawn(history, "grad_norm"))


def test_a_value_off_the_scale_gets_an_arrow():
    history = losses([1.0, 1.1, 9.0, 1.2])
    assert "above the scale" in texts_of(drawn(history, view=View(y_range=(1, 2))))
    assert "above the scale" not in texts_of(drawn(history))


def test_a_metric_of_another_size_gets_the_right_axis():
    chart = together_chart(in_memory(entries(100)), ["loss", "learning_rate"])
    plot = curve_plot(chart, PLAIN)
    assert (plot.y_axis.label, plot.right_axis.label) == ("loss", "learning_rate")
    assert all(np.ptp(layer.heights) > 0.9 for layer in plot.layers)


def test_overlaid_runs_look_different_and_share_one_legend():
    runs = [member(f"run{index}", 1 + index / 10, last=200) for index in range(20)]
    plots = [curve_plot(of_runs(enumerate(runs), name), PLAIN) for name in ("loss", "eval_loss")]
    assert len({entry.look for entry in plots[0].legend}) == 20
    assert texts_of(figure(plots, "runs")).count("run7") == 1


def test_a_forecast_stands_beyond_the_last_step():
    runs = Outlooks().added_to([member("good", 1), member("poor", 2)])
    plot = curve_plot(of_runs(enumerate(runs), "eval_loss"), View(log=False))
    line, _, bar, *_ = plot.layers
    low, high = plot.y_axis.range
    assert bar.across.min() > line.across.max()
    assert low + bar.heights * (high - low) == pytest.approx(runs[0].outlook.forecast)


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0.04, 6, ["0.1", "0.3", "1", "3"]),
        (9e-4, 20, ["0.001", "0.01", "0.1", "1", "10"]),
        (1e-9, 20, ["1e-8", "1e-6", "1e-4", "0.01", "1"]),
        (1.9, 2.35, ["1.9", "2.0", "2.1", "2.2", "2.3"]),
    ],
)
def test_the_ticks_of_a_log_axis_lie_at_their_values(low, high, labels):
    ticks = value_axis("loss", Range(math.log10(low), math.log10(high)), is_log=True).ticks
    assert [tick.label for tick in ticks] == labels
    values = [low * (high / low) ** tick.position for tick in ticks]
    assert values == pytest.approx(list(map(float, labels)))


def test_the_labels_at_the_ends_of_the_x_axis_stay_in_the_picture():
    ticks = [Tick(0, "a long label at the very start"), Tick(1, "a long one at the end")]
    plot = curve_plot(run_chart(in_memory(entries(100)), "loss"), PLAIN)
    plot = plot._replace(x_axis=plot.x_axis._replace(ticks=ticks))
    places = {text.text: text.x for text in place_plot(plot, PlotSize(600, 200)).texts}
    first, last = (tick.label for tick in ticks)
    assert places[first] - text_width(first) / 2 == pytest.approx(0)
    assert places[last] + text_width(last) / 2 == pytest.approx(600)


def test_a_name_stays_text_and_a_long_one_is_wrapped_whole():
    names = ["<script>f()</script> & \x1b[31m \uffff \udcff", "x" * 150]
    runs = [in_memory(entries(100), name=name) for name in names]
    drawing = figure([curve_plot(of_runs(enumerate(runs), "loss"), PLAIN)], names[0])
    drawing.encode()
    assert "<script>f()</script> & \\x1b[31m \\uffff \\udcff" in texts_of(drawing)
    assert not elements_of(drawing, "script") and names[1] in "".join(texts_of(drawing))


VALUES = st.floats() | st.sampled_from([0.0, 1.0, 1 + 1e-11, -1.0, 1e300, 5e-324])
STEPS = st.none() | st.integers(1, 100)
VIEWS = st.builds(
    View,
    smoothing=st.sampled_from(list(SMOOTHINGS)),
    log=st.none() | st.booleans(),
    clip=st.booleans(),
    axis=st.sampled_from(AXES),
    width=STEPS,
    right=STEPS,
    y_range=st.sampled_from([None, None, (-1e308, 0.0), (1e-320, 1e308), (1.0, 1 + 1e-15)]),
)


@given(st.lists(st.tuples(VALUES, st.sampled_from([1, 25])), min_size=1, max_size=4), VALUES, VIEWS)
def test_any_values_give_a_figure_with_finite_places(stretches, other, view):
    history = losses([value for value, length in stretches for _ in range(length)])
    history += [{"eval_loss": other, "epoch": other, "step": len(history)}]
    for path in elements_of(drawn(history, view=view), "path"):
        assert re.fullmatch(r"([Mmlahz -]|\d{1,9}(?!\d))*", path.get("d"))
