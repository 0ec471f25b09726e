"""What the border of a chart says."""

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts.chart import of_run, of_runs, run_chart
from tsmon.charts.frame import frame, legend_height
from tsmon.charts.paint import Picture
from tsmon.charts.view import View
from tsmon.text.lines import line, plain


def chart_of(**series):
    return of_run(staged(logged(10, **series)), list(series))


def framed(chart, width, cursor=None, **fields):
    picture = Picture([line(" " * (width - 2))], **fields)
    return [plain(row) for row in frame(chart, picture, View(), width, cursor)]


def title(chart, width=60, cursor=None):
    return framed(chart, width, cursor)[0].strip("╭╮─ ")


PAST_ITS_BEST = chart_of(loss=[3, 2, 1.23456789], eval_loss=[4, 2.5, 3.5])
CLIPPED = "completions/clipped_ratio"


@pytest.mark.parametrize(
    ("series", "text"),
    [
        ({"loss": [1, 3] * 50}, "loss ≈2"),
        ({"eval_loss": [4]}, "eval_loss 4"),
        ({"eval_loss": [4, 2]}, "eval_loss 2 ★"),
        ({"eval_loss": [2, 4]}, "eval_loss 4  ★ 2 @10"),
        ({"loss": [1], "eval_loss": [4, 2]}, "loss 1  ⠶ eval 2 ★"),
        ({"eval_loss": [4, 2], "kl": [1]}, "eval_loss 2  kl 1  ★ 2 @20"),
        ({"eval_loss": [2, 4], "eval_f1": [2, 1]}, "eval_loss 4  [v] eval 1"),
    ],
)
def test_the_title_has_each_value_and_the_one_best_evaluation(series, text):
    assert title(chart_of(**series)) == text


@pytest.mark.parametrize(("share", "text"), [(0.25, "25%"), (1.5, "1.5"), (-1, "-1")])
def test_a_share_is_a_percentage_if_it_can_be_one(share, text):
    report = staged(logged(reward=[1], completion_length=[0.5], **{CLIPPED: [share]}))
    assert title(run_chart(report, "completion_length")) == f"length 0.5  clipped {text}"


def test_the_cursor_reads_exact_values_and_else_the_nearest_with_its_step():
    assert title(PAST_ITS_BEST, cursor=30) == "loss 1.2345679  ⠶ eval 3.5"
    assert title(PAST_ITS_BEST, cursor=26) == "loss 1.235 @30  ⠶ eval 3.5 @30"


def test_a_chart_of_several_runs_or_of_nothing_has_only_its_name():
    overlay = of_runs(enumerate([staged(logged(loss=[1]))] * 9), "loss")
    assert title(overlay) == title(run_chart(staged(logged(kl=[1])), "loss")) == "loss"
    assert legend_height(overlay, 20) == 0
    assert " step 1 " in framed(of_runs([], "loss"), 30, 1, column_steps=np.arange(9))[-1]


@pytest.mark.parametrize(
    ("name", "width", "text"),
    [
        ("rewards/margins", 21, "rewards/margins 1"),
        ("rewards/margins", 20, "…/margins 1"),
        ("rewards/margins", 14, "rewards… 1"),
        ("rewards/format/mean", 20, "rewards…mean 1"),
        ("first_part_of_it", 18, "first…of_it 1"),
    ],
)
def test_a_name_gives_way_to_its_value(name, width, text):
    assert title(chart_of(**{name: [1]}), width) == text


@pytest.mark.parametrize(
    ("width", "top", "bottom"),
    [
        (43, "╭ loss 1.235  ⠶ eval 3.5  ★ 2.5 @20 ─ log ╮", "╰─"),
        (42, "╭ loss 1.235  ⠶ eval 3.5 ─────────── log ╮", "╰─"),
        (31, "╭ loss 1.235  ⠶ eval 3.5 ─────╮", "╰ log ─"),
    ],
)
def test_notes_take_the_place_of_the_best_value_and_then_move_down(width, top, bottom):
    first, _, last = framed(PAST_ITS_BEST, width, notes=("log",))
    assert first == top and last.startswith(bottom)


@pytest.mark.parametrize(
    ("width", "rows"),
    [
        (58, ["aaaa 1  bbbb 2  cccc 3  dddd 4"]),
        (57, ["aaaa 1  bbbb 2  cccc 3", "dddd 4"]),
        (30, ["aaaa 1  bbbb 2", "cccc 3  dddd 4"]),
        (29, ["aaaa 1", "bbbb 2", "cccc 3  dddd 4"]),
    ],
)
def test_traces_that_do_not_fit_the_title_get_up_to_two_rows(width, rows):
    chart = chart_of(aaaa=[1], bbbb=[2], cccc=[3], dddd=[4])
    assert [row.strip("╭╮─│ ") for row in framed(chart, width)[:-2]] == rows
    assert legend_height(chart, width) == len(rows) - 1


def test_a_long_name_counts_for_no_more_than_it_can_be_cut_to():
    chart = chart_of(**{letter * 30: [1] for letter in "abc"})
    assert [legend_height(chart, width) for width in (80, 79, 20)] == [0, 1, 2]


def test_the_bottom_has_the_cursor_then_the_unit_then_the_ticks_that_have_room():
    chart, ticks = chart_of(loss=[1]), ((0, "0"), (8, "100"), (15, "200"), (23, "300"))
    axis = {"margin": 4, "ticks": ticks, "column_steps": np.arange(0, 250, 10)}
    assert framed(chart, 30, unit="step", **axis)[-1] == "╰────0──────100────200────300╯"
    assert framed(chart, 30, unit="epoch", **axis)[-1] == "╰────0──────100─────── epoch ╯"
    assert framed(chart, 30, 80, **axis)[1:] == [
        "│            │               │",
        "╰────0─── step 80 ─200────300╯",
    ]
    assert framed(chart, 30, 999, **axis)[1:] == framed(chart, 30, **axis)[1:]


def test_the_cursor_lights_up_a_drawn_cell_and_the_focus_thickens_the_border():
    picture = Picture([line(("ab", "dim"), ("cde", "series0"))], 2, column_steps=np.arange(4))
    row = frame(chart_of(loss=[1]), picture, View(), 7, 1, focused=True)[1]
    assert row[:4] == (("┃", "accent"), ("ab", "dim"), ("c", "series0"), ("d", "series0 selected"))


def test_a_top_with_no_notes_is_unbroken():
    assert framed(chart_of(loss=[1]), 14)[0] == "╭ loss 1 ────╮"


def test_a_frame_with_no_room_is_blank():
    assert framed(chart_of(loss=[1]), 3) == ["   "] * 3
