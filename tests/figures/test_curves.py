"""The layers, axes and legend that a chart becomes."""

import math

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts.chart import Onset, of_run, of_runs, run_chart, together_chart
from tsmon.charts.view import View
from tsmon.figures.curves import curve_plot
from tsmon.figures.plot import Look
from tsmon.model.outlook import Forecast, Outlook

TO_TEN = View("off", y_range=(0, 10))
LINE = Look("series0", 1.5)
NOISY, STRAIGHT = [4, 6] * 25, np.linspace(6, 4, 50).tolist()


def chart_of(**series):
    return of_run(staged(logged(10, **series)), list(series))


def overlay_of(*curves):
    runs = [staged(logged(loss=curve), name=f"run{n}") for n, curve in enumerate(curves)]
    return of_runs(enumerate(runs), "loss")


def spelt_out(layers):
    """Each layer's look, and the places of its points that have a height."""
    found = []
    for look, across, heights in layers:
        places = np.stack((across, heights), axis=1)[~np.isnan(heights)]
        found.append((look, [tuple(place) for place in places.round(3).tolist()]))
    return found


def labels(plot):
    return [entry.label for entry in plot.legend]


def test_a_run_s_plot_has_its_lines_then_its_events_its_star_and_its_arrows():
    chart = chart_of(loss=[8, 500, -2, math.nan], eval_loss=[9, 5, 6, 7])
    chart = chart._replace(onsets=(Onset(20, "warning", "spike"),), restarts=(30,))
    plot = curve_plot(chart, TO_TEN)
    evaluation = Look("series1", 1.5, symbol="dot")
    onset, resume = Look("warning", 1, (4, 3)), Look("note", 1, (4, 3))
    star = Look("series1", symbol="star")
    assert spelt_out(plot.layers) == [
        (LINE, [(0.25, 0.8), (0.5, 11), (0.75, -0.2)]),
        (evaluation, [(0.25, 0.9), (0.5, 0.5), (0.75, 0.6), (1, 0.7)]),
        (onset, [(0.5, 0), (0.5, 1)]),
        (resume, [(0.75, 0), (0.75, 1)]),
        (star, [(0.5, 0.5)]),
        (Look("series0", symbol="up"), [(0.5, 1)]),
        (Look("series0", symbol="down"), [(0.75, 0)]),
    ]
    assert plot.legend == [
        (LINE, "loss"),
        (evaluation, "eval_loss"),
        (onset, "spike from step 20"),
        (resume, "resumed"),
        (star, "best 5 at step 20"),
        (Look("note", symbol="up"), "above the scale"),
        (Look("note", symbol="down"), "below the scale"),
    ]
    assert spelt_out(plot.not_finite) == [(Look("error", symbol="cross"), [(1, 1)])]
    assert (plot.x_axis[:2], plot.y_axis[:2]) == (("step", (0, 40)), ("loss", (0, 10)))
    assert plot.axis_of(is_at_right=True) is plot.y_axis
    assert (plot.right_axis, plot.notes, plot.is_of_runs) == (None, [], False)


def test_every_event_and_the_marks_of_every_trace_are_drawn():
    chart = chart_of(eval_loss=[3, 2, 3, 99], eval_f1=[5, 6, 7, -9])
    onsets = Onset(10, "warning", "spike"), Onset(20, "error", "nan")
    plot = curve_plot(chart._replace(onsets=onsets, restarts=(30, 40)), TO_TEN)
    assert [
        (look.style, look.symbol, places[0]) for look, places in spelt_out(plot.layers)[2:]
    ] == [
        ("warning", None, (0.25, 0)),
        ("error", None, (0.5, 0)),
        ("note", None, (0.75, 0)),
        ("note", None, (1, 0)),
        ("series1", "star", (0.5, 0.2)),
        ("series2", "star", (0.75, 0.7)),
        ("series1", "up", (1, 1)),
        ("series2", "down", (1, 0)),
    ]


def test_what_lies_out_of_view_is_not_marked():
    chart = chart_of(loss=[1, 1, 99, 1, 1], kl=[1, 1, math.nan, 1, 1], eval_loss=[6, 5, 4, 5, 6])
    chart = chart._replace(restarts=(39,))
    plot = curve_plot(chart, View(y_range=(0, 10), width=10))
    assert (labels(plot), plot.not_finite) == (["loss", "kl", "eval_loss"], [])


@pytest.mark.parametrize("values", [[5], [5, -1], [20, 11]], ids=["alone", "below", "above"])
def test_a_best_value_that_is_alone_or_off_the_scale_gets_no_star(values):
    plot = curve_plot(chart_of(eval_loss=values), TO_TEN)
    assert "star" not in [layer.look.symbol for layer in plot.layers]


def test_a_start_off_the_scale_gets_one_arrow():
    plot = curve_plot(chart_of(loss=[30, 20, 5, 5]), TO_TEN)
    assert spelt_out(plot.layers)[1] == (Look("series0", symbol="up"), [(0.25, 1)])


@pytest.mark.parametrize(
    ("values", "view", "label", "ends"),
    [
        ([100, 200], View(), "loss", (96, 204)),
        ([10, 100], View(log=True), "loss, log scale", (0.96, 2.04)),
        ([math.nan], View(), "loss", (0, 1)),
    ],
)
def test_the_y_axis_leaves_a_little_room_and_names_its_scale(values, view, label, ends):
    axis = curve_plot(chart_of(loss=values), view).y_axis
    assert (axis.label, axis.range, axis.is_log) == (label, pytest.approx(ends), bool(view.log))


def test_a_smoothed_line_lies_over_its_faint_values():
    plot = curve_plot(chart_of(loss=NOISY), View(y_range=(0, 10)))
    faint = Look("series0", 0.7, opacity=0.35)
    assert plot.legend == [(LINE, "loss, smoothed"), (faint, "as logged")]
    raw, trend = plot.layers
    assert (raw.look, raw.heights.tolist()) == (faint, [0.4, 0.6] * 25)
    assert trend.look == LINE and trend.heights == pytest.approx(0.5, abs=0.04)
    assert plot.notes == []


@pytest.mark.parametrize(
    ("curves", "starts"),
    [([NOISY, NOISY], ["The curves"]), ([NOISY, STRAIGHT], ["The noisy curves"]), ([STRAIGHT], [])],
)
def test_an_overlay_has_no_raw_values_and_says_which_curves_are_smoothed(curves, starts):
    plot = curve_plot(overlay_of(*curves), View(clip=False))
    assert [note.partition(" of loss")[0] for note in plot.notes] == starts
    assert len(plot.layers) == len(curves) and plot.is_of_runs


def test_the_legend_of_an_overlay_is_in_the_order_of_the_runs_whichever_lies_on_top():
    chart = overlay_of([1, math.nan], [math.nan, 1])
    plot = curve_plot(chart._replace(traces=chart.traces[::-1]), TO_TEN)
    assert labels(plot) == ["run0", "run1"]
    assert [layer.look.style for layer in plot.layers] == ["series1", "series0"]
    assert [layer.look.style for layer in plot.not_finite] == ["series1", "series0"]


@pytest.mark.parametrize(
    ("series", "smoothing", "looks"),
    [
        ({"loss": [1] * 3}, "off", [((), "dot")]),
        ({"loss": [1] * 4}, "off", [((), None)]),
        ({"eval_x": [1] * 40}, "off", [((), "dot")]),
        ({"eval_x": [1] * 41}, "off", [((), None)]),
        ({"eval_x": [1] * 40}, "light", [((), None)]),
        ({"x": [1] * 4, "eval_x": [1] * 40}, "off", [((), None), ((), "dot")]),
        ({"x": [1] * 4, "eval_x": [1] * 41}, "off", [((), None), ((5, 2), None)]),
    ],
)
def test_few_points_are_dots_and_lines_that_look_alike_get_dashes(series, smoothing, looks):
    plot = curve_plot(chart_of(**series), View(smoothing))
    lines = [layer.look for layer in plot.layers if layer.look.opacity == 1]
    assert [(look.dashes, look.symbol) for look in lines] == looks


def test_a_run_has_its_dashes_also_where_it_is_alone():
    (layer,) = curve_plot(of_runs([(1, staged(logged(loss=[1])))], "loss"), TO_TEN).layers
    assert layer.look.dashes == (5, 2)


def test_the_right_axis_names_its_metrics_and_shows_a_share_in_percent():
    clipped = "completions/clipped_ratio"
    report = staged(logged(reward=[1, 2], completion_length=[100, 200], **{clipped: [0, 0.5]}))
    plot = curve_plot(run_chart(report, "completion_length"), View())
    assert labels(plot) == ["completion_length", f"{clipped}, right axis"]
    assert plot.right_axis[:2] == (clipped, (-0.04, 1.04))
    assert " ".join(tick.label for tick in plot.right_axis.ticks) == "0% 20% 40% 60% 80% 100%"
    assert plot.right_axis.ticks[1].position == pytest.approx(0.24 / 1.08)
    assert plot.layers[1].heights[1] == pytest.approx(0.5)
    sides = [plot.axis_of(is_at_right=is_at_right) for is_at_right in (False, True)]
    assert sides == [plot.y_axis, plot.right_axis]
    marked = curve_plot(together_chart(report, ["reward", "completion_length"]), View())
    assert marked.right_axis.ticks[0].label == "100"


def test_each_axis_of_marked_metrics_names_all_that_are_on_it():
    series = {"loss": [1], "kl": [50], "eval_loss": [1], "entropy": [70]}
    plot = curve_plot(together_chart(staged(logged(**series)), list(series)), View())
    assert (plot.y_axis.label, plot.right_axis.label) == ("loss, eval_loss", "kl, entropy")
    assert labels(plot) == ["loss", "kl, right axis", "eval_loss", "entropy, right axis"]


def test_a_smoothed_evaluation_has_its_faint_values_too():
    plot = curve_plot(chart_of(x=NOISY, eval_x=NOISY), View("strong"))
    faint = [layer.look.style for layer in plot.layers if layer.look.opacity < 1]
    assert faint == ["series0", "series1"]


def test_forecasts_are_bars_side_by_side_in_a_margin_beyond_the_ticks():
    def run(*ends):
        return staged(logged(22, loss=[100, 50, 20, 10]), outlook=Outlook("loss", Forecast(*ends)))

    plot = curve_plot(of_runs(enumerate([run(1, 10), run(10, 100)]), "loss"), View(log=True))
    assert plot.x_axis.range == (0, 100)
    assert plot.x_axis.ticks[-1] == (0.8, "80")
    assert spelt_out(plot.layers[2:]) == [
        (Look("series0", 4, opacity=0.55), [(0.98, 0.037), (0.98, 0.5)]),
        (Look("series1", 4, opacity=0.55), [(0.94, 0.5), (0.94, 0.963)]),
    ]
    assert "80% range" in labels(plot)[-1]


def test_a_forecast_follows_a_log_scale_that_the_data_chose():
    decay = logged(loss=[100 / step for step in range(1, 101)])
    chart = of_runs([(0, staged(decay, outlook=Outlook("loss", Forecast(0.1, 0.2))))], "loss")
    axis = curve_plot(chart, View()).y_axis
    assert axis.is_log and 10**axis.range.low == pytest.approx(0.09, abs=0.01)
