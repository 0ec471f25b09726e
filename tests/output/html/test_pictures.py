"""Which charts a report has, and what its script is told of them."""

import pytest

from tests.support.figures import elements_of, texts_of
from tests.support.staged import finding, logged, staged
from tsmon.output.html.pictures import ReadoutCurve, effect_charts, overlays, run_charts
from tsmon.output.html.readouts import Readouts
from tsmon.sweeps.ranking import ranked


def test_a_chart_tells_the_script_each_curve_s_name_and_scale():
    clipped, readouts = "completions/clipped_ratio", Readouts()
    history = logged(10, reward=[1], completion_length=[100] * 3 + [200], **{clipped: [0.5]})
    _, chart = run_charts(staged(history), [], readouts)
    assert (chart.caption, chart.remark) == ("completion_length", "last 200")
    assert (chart.steps, chart.longest, chart.wide_drawing) == ((0, 40), 4, None)
    assert chart.curves == [
        ReadoutCurve("completion_length", stored_at=1, low=96, high=204, is_log=False),
        ReadoutCurve(clipped, stored_at=2, low=-0.04, high=1.04, is_log=False),
    ]
    assert elements_of(chart.drawing, "svg")[0].get("width") == "340"
    assert readouts.stored[2].values.tolist() == [0.5]


def test_a_chart_counts_the_entries_of_its_longest_curve():
    (chart,) = run_charts(staged(logged(loss=[1], eval_loss=[3, 2, 1])), [], Readouts())
    assert chart.longest == 3


@pytest.mark.parametrize(
    ("flagged", "pinned", "shown"),
    [("", "", "abcdef"), ("ghg?", "", "ghabcd"), ("", "h", "habcde"), ("hgfedcbb", "", "hgfedcb")],
)
def test_a_run_has_six_charts_or_one_for_each_flagged_metric(flagged, pinned, shown):
    findings = [finding("slight", "note", "h"), *(finding("x", metric=name) for name in flagged)]
    report = staged(logged(**{name: [1] for name in "abcdefgh"}), findings=findings)
    assert "".join(chart.caption for chart in run_charts(report, pinned, Readouts())) == shown


def rivals(count, settings="", **arguments):
    return [
        staged(
            logged(loss=[1], eval_loss=[100 + n], eval_f1=[0.5]),
            name=f"run{n}",
            arguments=dict.fromkeys(settings, n)
            | {key: each[n] for key, each in arguments.items()},
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(("count", "remark"), [(2, ""), (13, "the first 12 of 13 runs")])
def test_an_overlay_has_the_first_twelve_runs_with_the_best_on_top(count, remark):
    charts = overlays(ranked(rivals(count), "eval_loss", ["absent", "eval_f1"]), Readouts())
    assert [(chart.caption, chart.remark) for chart in charts] == [
        ("eval_loss", remark),
        ("eval_f1", remark),
    ]
    names = [f"run{n}" for n in range(min(count, 12))]
    assert [curve.label for curve in charts[0].curves] == names[::-1]
    assert elements_of(charts[0].wide_drawing, "svg")[0].get("width") == "840"
    assert [text for text in texts_of(charts[0].drawing) if text in names] == names


def test_an_effect_tells_the_script_each_run_s_setting_and_score():
    readouts = Readouts()
    (chart,) = effect_charts(
        ranked(rivals(2, optim=["b\n", "a"], seed=[1, 2]), "eval_loss"), readouts
    )
    assert (chart.caption, chart.steps) == ("By optim", pytest.approx((-1500, 11_500)))
    assert chart.curves == [
        ("run0", 0, 99.96, 101.04, False, "optim b\\n"),
        ("run1", 1, 99.96, 101.04, False, "optim a"),
    ]
    assert [(*steps, *values) for steps, values in readouts.stored] == [(10_000, 100), (0, 101)]


def test_a_run_s_place_on_an_effect_is_a_whole_number_for_the_script():
    readouts = Readouts()
    effect_charts(ranked(rivals(4, optim="abcd"), "eval_loss"), readouts)
    assert [stored.steps.tolist() for stored in readouts.stored] == [[0], [3333], [6667], [10_000]]


def test_there_are_at_most_nine_effects_and_none_across_experiments():
    assert len(effect_charts(ranked(rivals(2, "abcdefghij"), "eval_loss"), Readouts())) == 9
    mixed = rivals(2, "a", trainer=["SFTTrainer", "DPOTrainer"])
    assert effect_charts(ranked(mixed, "eval_loss"), Readouts()) == []


def test_a_curve_s_name_is_safe_for_the_script_to_show():
    (chart,) = run_charts(staged(logged(**{"a\x1b": [1]})), [], Readouts())
    assert chart.curves[0].label == "a\\x1b"
