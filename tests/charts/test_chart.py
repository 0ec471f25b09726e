"""Which traces and events a chart has."""

import math

import numpy as np
import pytest

from tests.support.staged import attempts, finding, logged, staged
from tsmon.charts.chart import (
    KNOT,
    TOGETHER,
    Chart,
    of_run,
    of_runs,
    run_chart,
    run_identity,
    runs_together,
    together_chart,
)
from tsmon.model.curves import Best
from tsmon.model.history import EMPTY
from tsmon.model.outlook import Forecast, Outlook
from tsmon.model.run import Timeline

HISTORY = logged(10, loss=[3, 2, 1], eval_loss=[4, 2.5, 3.5], grad_norm=[1, 1, 2])


def fields(chart, *names):
    return [tuple(getattr(trace, name) for name in names) for trace in chart.traces]


def chart_of(names, asked=None):
    return of_run(staged(logged(**{name: [1, 2] for name in names})), asked or names)


def test_a_loss_shares_its_chart_with_its_evaluation():
    chart = run_chart(staged(HISTORY), "loss")
    assert chart._replace(traces=()) == Chart("loss", (), extent=(10, 30))
    assert fields(chart, "label", "style", "identity", "marker", "best") == [
        ("loss", "series0", 0, "", None),
        ("eval", "series1", 1, KNOT, Best("eval_loss", 2.5, 20)),
    ]
    assert fields(chart, "is_eval", "is_exact", "is_share", "is_at_right", "headline") == [
        (False, False, False, False, 1),
        (True, True, False, False, 3.5),
    ]


def test_an_evaluation_alone_keeps_its_name_and_its_colour():
    chart = run_chart(staged(HISTORY), "eval_loss")
    assert fields(chart, "label", "style", "marker") == [("eval_loss", "series1", "")]


def test_a_metric_that_is_not_logged_has_no_trace():
    assert run_chart(staged(HISTORY), "kl").traces == ()
    assert of_runs([(0, staged(HISTORY))], "kl") == Chart("kl", (), extent=(0, 1), overlay=True)


@pytest.mark.parametrize(
    ("name", "side"),
    [("loss", 1), ("grad_norm", 1), ("eval_accuracy", -1), ("reward", 0), ("whatever", 0)],
)
def test_a_metric_opens_at_the_side_that_is_worse(name, side):
    assert fields(chart_of([name]), "opens_at") == [(side,)]


SETS = ["eval_wiki_loss", "eval_wiki_runtime", "eval_code_loss", "eval_code_runtime"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["loss", SETS[0]], [("loss", ""), ("eval", KNOT)]),
        (["loss", SETS[0], SETS[2]], [("loss", ""), ("wiki", "w"), ("code", "c")]),
        (["loss", "eval_loss", SETS[0]], [("loss", ""), ("eval", "e"), ("wiki", "w")]),
        ([SETS[0], SETS[2]], [(SETS[0], ""), ("code", "c")]),
        (["loss", "lm", "mu"], [("loss", ""), ("lm", "m"), ("mu", "u")]),
        (["loss", "rewards/kl"], [("loss", ""), ("rewards/kl", "r")]),
        (["a/b", "b2"], [("a/b", ""), ("b2", "a")]),
    ],
)
def test_each_further_trace_gets_a_letter_of_its_label_that_is_free(names, expected):
    assert fields(chart_of([*names, *SETS], names), "label", "marker") == expected


def test_a_noisy_metric_stands_at_its_level_unless_it_ends_in_nan():
    def shown(*last):
        (trace,) = run_chart(staged(logged(loss=[1, 3] * 50 + [*last])), "loss").traces
        return trace.current, trace.headline

    assert shown() == pytest.approx((2, 2))
    current, headline = shown(math.nan)
    assert current is None and math.isnan(headline)
    assert fields(run_chart(staged(HISTORY), "loss"), "current") == [(None,), (None,)]


def test_each_resume_is_marked_once_and_a_fresh_start_is_not():
    starts = attempts(*((step, 30, None) for step in (5, 16, 0, 8, None, 16)))
    assert run_chart(staged(HISTORY, starts), "loss").restarts == (8, 16)


FINDINGS = {
    "own": finding("own", "warning", step=10),
    "note": finding("note", "note", step=11),
    "worst": finding("worst", metric="grad_norm", step=20),
    "same-step": finding("same-step", "warning", step=20),
    "follows": finding("follows", step=21, caused_by="worst"),
    "follows-too": finding("follows-too", step=22, caused_by="worst"),
    "slight": finding("slight", "note", step=23, caused_by="worst"),
    "crash": finding("crash", metric=None, step=30),
    "elsewhere": finding("elsewhere", "warning", "grad_norm", step=25),
}


@pytest.mark.parametrize(
    ("found", "drawn"),
    [
        ("own note", "own note"),
        ("worst own note elsewhere", "own note worst"),
        ("worst same-step", "worst"),
        ("worst follows own", "own worst"),
        ("worst slight follows follows-too", "follows worst"),
        ("crash own", "own"),
    ],
)
def test_a_chart_marks_its_own_findings_and_the_worst_flag(found, drawn):
    report = staged(HISTORY, findings=[FINDINGS[rule] for rule in found.split()])
    expected = [FINDINGS[rule] for rule in drawn.split()]
    onsets = run_chart(report, "loss").onsets
    assert onsets == tuple((mark.first_step, mark.severity, mark.rule) for mark in expected)


@pytest.mark.parametrize(
    ("of_each_run", "extent"),
    [
        ([[25, 100]], (0, 100)),
        ([[26, 100]], (26, 100)),
        ([[40]], (0, 40)),
        ([[0]], (0, 1)),
        ([[60, 90], [50, 70]], (50, 90)),
    ],
)
def test_the_x_axis_starts_at_0_unless_much_of_it_would_be_empty(of_each_run, extent):
    reports = [staged([{"loss": 1, "step": step} for step in steps]) for steps in of_each_run]
    assert of_runs(enumerate(reports), "loss").extent == extent


def test_overlaid_runs_keep_their_looks_and_have_a_forecast_only_if_it_is_a_range():
    def run(name, metric, *ends):
        return staged(HISTORY, name=name, outlook=Outlook(metric, Forecast(*ends)))

    reports = {
        9: run("a", "eval_loss", 1, 2),
        2: run("b", "eval_loss", 2, 2),
        1: staged(logged(loss=[1])),
        0: run("c", "loss", 1, 2),
    }
    chart = of_runs(reports.items(), "eval_loss")
    assert fields(chart, "label", "marker", "style", "identity", "forecast") == [
        ("a", "a", "series1", 9, (1, 2)),
        ("b", "3", "series2", 2, None),
        ("c", "1", "series0", 0, None),
    ]
    assert run_identity(35) == ("1", "series3")


def test_several_metrics_of_several_runs_each_get_a_look_and_no_forecast():
    first = staged(HISTORY, name="a", outlook=Outlook("loss", Forecast(1, 2)))
    chart = runs_together([first, staged(logged(40, loss=[1]), name="b")], ["loss", "grad_norm"])
    assert chart._replace(traces=()) == Chart("loss, grad_norm", (), (0, 40), overlay=True)
    assert fields(chart, "label", "marker", "forecast") == [
        ("a: loss", "1", None),
        ("b: loss", "2", None),
        ("a: grad_norm", "3", None),
    ]


@pytest.mark.parametrize(
    ("sizes", "at_right"),
    [
        ({"loss": 1, "eval_loss": 20}, False),
        ({"loss": 1, "eval_loss": 21}, True),
        ({"loss": 21, "eval_loss": 1}, True),
        ({"loss": 0, "eval_loss": 21}, False),
        ({"loss": math.nan, "eval_loss": 21}, False),
        ({"loss": 2, "grad_norm": 3}, False),
        ({"loss": 2, "grad_norm": 3.1}, True),
        ({"this": 2, "that": 3.1}, True),
        ({"this": 2, "that": -3}, False),
    ],
)
def test_marked_metrics_share_a_scale_if_they_are_of_a_size(sizes, at_right):
    first, second = sizes
    chart = together_chart(staged([sizes | {"step": 1}]), [first, "absent", second])
    assert chart.name == TOGETHER
    label = f"{second} →" if at_right else second
    assert fields(chart, "label", "is_at_right") == [(first, False), (label, at_right)]


def test_each_marked_metric_is_placed_by_its_finite_values():
    nan = math.nan
    report = staged(logged(loss=[2, nan, nan], kl=[nan, nan, 2], grad_norm=[50], entropy=[0.01]))
    chart = together_chart(report, ["loss", "kl", "grad_norm", "entropy"])
    assert [trace.is_at_right for trace in chart.traces] == [False, False, True, True]


@pytest.mark.parametrize(
    ("axis", "has_history", "has_timeline"),
    [("step", False, False), ("epoch", True, False), ("time", True, True)],
)
def test_a_chart_keeps_only_what_its_axis_needs(axis, has_history, has_timeline):
    timeline = Timeline(np.array([30]), np.array([9.0]), from_saves=False, longest_gap=0)
    (trace,) = run_chart(staged(HISTORY, timeline=timeline), "grad_norm").along(axis).traces
    assert (trace.history is not EMPTY, trace.timeline is timeline) == (has_history, has_timeline)
