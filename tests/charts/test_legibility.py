"""What a chart must not hide, flatten or make up."""

import math
import random

import pytest

from tests.support.builders import NAN, SAMPLES, entries, in_memory, read_one, with_evals
from tsmon.charts.chart import of_runs, run_chart
from tsmon.charts.frame import frame, legend_height
from tsmon.charts.layouts import headline, headline_of, plans
from tsmon.charts.paint import paint
from tsmon.charts.scale import linear_range
from tsmon.charts.view import View
from tsmon.text.lines import plain

WIDTH, HEIGHT = 60, 12


def painted(chart):
    return paint(chart, View(), WIDTH, HEIGHT)


def overlaid(*losses):
    reports = [
        in_memory([{"loss": loss(step), "step": step} for step in range(10, 1001, 10)])
        for loss in losses
    ]
    return painted(of_runs(enumerate(reports), "loss"))


def cells_of(picture, style):
    """The row, column and character of all that is drawn in a style."""
    found = []
    for y, row in enumerate(picture.lines):
        styled = [(char, span.style) for span in row for char in span.text][picture.margin :]
        found += [
            (y, x, char)
            for x, (char, words) in enumerate(styled)
            if char != " " and style in words.split()
        ]
    return found


def row_at(picture, style, step):
    return next(y for y, x, _ in cells_of(picture, style) if x >= picture.column_of(step))


def test_equal_runs_each_keep_a_share_of_their_line():
    picture = overlaid(*[lambda step: 1 / step**0.2] * 3)
    for index in range(3):
        cells = cells_of(picture, f"series{index}")
        assert len(cells) > WIDTH / 6
        assert str(index + 1) in {char for _, _, char in cells}


def test_nan_has_a_row_of_its_own_and_no_place_among_the_values():
    picture = overlaid(lambda step: NAN if step > 500 else 1.5, lambda step: 2 - step / 1000)
    first, *others = map(plain, picture.lines)
    assert set(first.replace("NaN", "", 1)) == {" ", "×"}
    assert "×" not in "".join(others)


def test_an_early_drop_leaves_the_height_to_where_runs_differ():
    picture = overlaid(*(lambda s, end=end: end + 8 * math.exp(-s / 40) for end in (1.0, 1.2)))
    assert row_at(picture, "series0", 900) - max(y for y, *_ in cells_of(picture, "series1")) >= 3
    assert "↑" in plain(picture.lines[0])


def test_a_diverged_run_flattens_the_others_only_while_it_is_the_selected_one():
    healthy = [lambda step, end=end: end - step / 1e4 for end in (1.0, 1.1, 1.2, 1.3)]

    def top_label(*losses):
        return float(plain(overlaid(*losses).lines[0]).split()[0])

    assert top_label(float, *healthy) < 2
    assert top_label(*healthy, float) >= 1000


def test_many_spikes_do_not_flatten_the_rise_and_its_onset_is_marked():
    def loss(step, _):
        level = 1.0 if step < 1500 else 2.0
        return level * (15 if step % 400 in range(200, 230) else random.Random(step).gauss(1, 0.02))

    chart = run_chart(in_memory(entries(3000, every=1, loss=loss), 3000), "loss")
    picture = painted(chart)
    line = [(y, x) for y, x, char in cells_of(picture, "series0") if char != "↑"]
    before, after = ([y for y, x in line if x == picture.column_of(s)] for s in (800, 2400))
    assert min(before) - max(after) >= HEIGHT / 2
    assert "↑" in plain(picture.lines[0])


def test_an_onset_is_marked_even_where_the_line_fills_its_column():
    history = entries(1000, loss=lambda step, _: NAN if step > 990 else 1 + 9 * (step >= 500))
    chart = run_chart(in_memory(history), "loss")
    picture = painted(chart._replace(onsets=((495, "warning", "loss-spike"),)))
    assert [char for *_, char in cells_of(picture, "warning")].count("▲") == 1


def test_an_evaluation_is_a_knot_in_its_own_line():
    history = with_evals(entries(1000), every=200, eval_loss=[2.9, 2.45, 2.2, 2.33, 2.6])
    picture = painted(run_chart(in_memory(history), "loss"))
    cells = cells_of(picture, "series1")
    for step in (200, 400, 800):
        dots = [ord(char) - 0x2800 for _, x, char in cells if abs(x - picture.column_of(step)) < 2]
        assert max(bits.bit_count() for bits in dots) >= 4
    assert "●" not in {char for *_, char in cells}


def logging(*names):
    metrics = {name: lambda step, _: 0.5 - step / 4000 for name in names}
    return in_memory(entries(100, **metrics))


PAIRS = [f"{kind}/{side}" for kind in ("rewards", "logps") for side in ("chosen", "rejected")]
DPO = logging(*PAIRS, "rewards/margins", "rewards/accuracies", *(f"eval_{name}" for name in PAIRS))
GRPO = logging(
    *("reward", "kl", "frac_reward_zero_std", "rewards/format/mean", "rewards/format/std"),
    *("rewards/correct_reward_func/mean", "completions/mean_length", "completions/clipped_ratio"),
)
PPO = logging("objective/scores", "objective/rlhf_reward", "policy/approxkl", "objective/kl")
SETS = logging("eval_wiki_loss", "eval_wiki_runtime", "eval_code_loss", "eval_code_runtime")


@pytest.mark.parametrize(
    ("report", "charts"),
    [
        (DPO, ["rewards/chosen rewards/rejected", "loss", "rewards/accuracies", "rewards/margins"]),
        (
            GRPO,
            [
                "reward rewards/format/mean rewards/correct_reward_func/mean",
                "kl",
                "completions/mean_length completions/clipped_ratio",
                "frac_reward_zero_std",
            ],
        ),
        (PPO, ["objective/scores objective/rlhf_reward", "objective/kl"]),
        (SETS, ["loss eval_code_loss eval_wiki_loss", "grad_norm", "learning_rate"]),
    ],
)
def test_each_kind_of_training_has_its_charts_and_every_metric_is_on_one(report, charts):
    curves = report.run.curves
    shown = [" ".join(plans(curves)[name].metrics) for name in headline(curves)]
    assert shown[: len(charts)] == charts
    everything = [metric for plan in plans(curves).values() for metric in plan.metrics]
    assert sorted(everything) == sorted(curves.names)


def test_a_flag_on_the_rate_does_not_give_it_the_largest_chart():
    assert headline_of(read_one(SAMPLES / "schedule_ends_early"))[:2] == ["loss", "learning_rate"]


def test_a_narrow_chart_names_every_part_of_the_reward_in_full():
    chart = run_chart(GRPO, "reward")
    lines = frame(chart, paint(chart, View(), 34, 6), View(), 36)
    assert len(lines) == 6 + 2 + legend_height(chart, 36)
    text = " ".join(map(plain, lines))
    assert "correct 0.475" in text and "format 0.475" in text


def test_a_marker_that_does_not_begin_its_name_is_set_in_brackets():
    parts = {f"rewards/{name}_format/mean": lambda *_: 0.5 for name in ("soft", "strict")}
    report = in_memory(entries(100, reward=lambda *_: 1, reward_std=lambda *_: 1, **parts))
    chart = run_chart(report, "reward")
    title = plain(frame(chart, paint(chart, View(), 78, 6), View(), 80)[0])
    assert "  soft_format 0.5  [t] strict_format 0.5" in title


def test_the_clipped_share_has_its_own_scale():
    history = entries(
        100,
        reward_std=lambda *_: 1,
        **{
            "completions/mean_length": lambda step, _: 400 + step,
            "completions/clipped_ratio": lambda step, _: 0.5,
        },
    )
    picture = painted(run_chart(in_memory(history), "completions/mean_length"))
    assert plain(picture.lines[0]).split()[-1] == "100%"
    rows = {y for y, _, char in cells_of(picture, "series1") if char not in "10%"}
    assert rows <= {HEIGHT // 2 - 1, HEIGHT // 2} and rows
    assert float(plain(picture.lines[0]).split()[0]) in range(500, 530)


@pytest.mark.parametrize(("value", "top"), [(1.0, 1.0), (0.9, 1.0), (0.5, 0.75), (2.0, 3.0)])
def test_a_constant_share_gets_no_axis_above_one(value, top):
    assert linear_range(value, value).high == top
