"""Where the frame, the labels and the legend of a figure go, in pixels."""

import numpy as np
import pytest

from tsmon.charts.scale import Range
from tsmon.charts.ticks import Tick
from tsmon.figures.layout import PlotFrame, PlotSize, place_legend, place_plot
from tsmon.figures.lettering import text_width, wrapped
from tsmon.figures.plot import Axis, Layer, LegendEntry, Look, Plot

DIGIT = 7.04
SIZE = PlotSize(400, 100)


def axis(label, ticks):
    return Axis(label, Range(0, 1), [Tick(*tick) for tick in ticks.items()])


def plot_of(x=None, y=None, **fields):
    return Plot(x or axis("step", {0.5: "50"}), y or axis("loss", {0.25: "2"}), [], [], **fields)


def rounded(found):
    """Nested places to a hundredth of a pixel, as lists."""
    if isinstance(found, list | tuple):
        return [rounded(part) for part in found]
    return round(found, 2) if isinstance(found, float) else found


def test_a_text_is_as_wide_as_its_characters():
    assert [text_width(text) for text in ("00", "im", "模")] == pytest.approx([14.08, 14.74, 13.75])


@pytest.mark.parametrize(
    ("text", "room", "lines"),
    [
        ("11 22", 5 * DIGIT, ["11 22"]),
        ("111 22", 5 * DIGIT, ["111", "22"]),
        ("iiiimmmm", 3.5 * DIGIT, ["ii", "ii", "mm", "mm"]),
        ("12345", 2.5 * DIGIT, ["12", "34", "5"]),
        ("123", 1, ["1", "2", "3"]),
        ("1", 99, ["1"]),
        ("1" * 300, 9999, ["1" * 99 + "…" + "1" * 100]),
    ],
)
def test_a_text_takes_as_few_lines_as_fit(text, room, lines):
    assert wrapped(text, room) == lines


def test_shares_count_from_the_bottom_left_of_the_frame():
    frame, shares = PlotFrame(left=10, top=20, right=110, bottom=220), np.array([0, 0.25])
    assert (frame.x_of(shares).tolist(), frame.y_of(shares).tolist()) == ([10, 35], [220, 170])


def test_each_label_stands_at_its_tick_and_each_axis_has_its_name():
    placed = place_plot(plot_of(), SIZE)
    assert rounded(placed.frame) == [52.86, 11, 378.4, 111]
    assert rounded([placed.x_ticks, placed.y_ticks, placed.right_ticks]) == [[215.63], [86], []]
    assert rounded(placed.texts) == [
        ["2", 47.86, 89.85, "end", False],
        ["loss", 15, 57.5, "middle", True],
        ["50", 215.63, 130, "middle", False],
        ["step", 215.63, 144, "middle", False],
    ]
    assert placed.height == 149


def test_a_right_axis_and_a_row_of_crosses_take_their_room_from_the_frame():
    right = axis("kl", {0: "0", 0.5: "12345"})
    crosses = Layer(Look("error", symbol="cross"), np.ones(1), np.ones(1))
    placed = place_plot(plot_of(right_axis=right, not_finite=[crosses]), SIZE)
    assert rounded([placed.frame, placed.right_ticks]) == [[52.86, 27, 336.8, 111], [111, 69]]
    assert rounded(placed.texts[2:6]) == [
        ["NaN", 47.86, 12.85, "end", False],
        ["0", 341.8, 114.85, "start", False],
        ["12345", 341.8, 72.85, "start", False],
        ["kl", 393, 57.5, "middle", True],
    ]


def test_a_name_longer_than_its_axis_takes_another_line():
    # The y axis has 107 pixels for its name, and the x axis 297.
    y, x = axis("1" * 15 + "2" * 15 + "3", {}), axis("4" * 45, {})
    placed = place_plot(plot_of(x, y), SIZE)
    assert rounded([text[:3] for text in placed.texts]) == [
        ["1" * 15, 15, 57.5],
        ["2" * 15, 29, 57.5],
        ["3", 43, 57.5],
        ["4" * 42, 229.63, 144],
        ["444", 229.63, 158],
    ]
    assert placed.height == 163
    assert rounded(place_plot(plot_of(y=axis("1" * 15 + "i", {})), SIZE).frame.left) == 66.86


def test_a_label_that_would_touch_the_last_one_is_left_out():
    y = axis("", {0: "a", 0.5: "b", 0.63: "c", 0.65: "d"})
    x = axis("x", {0.5: "11", 0.55: "22", 0.56: "33"})
    placed = place_plot(plot_of(x, y), SIZE)
    assert [text.text for text in placed.texts] == ["a", "b", "d", "11", "33", "x"]
    assert (len(placed.y_ticks), len(placed.x_ticks)) == (3, 3)


def test_a_legend_fills_rows_and_has_its_notes_below():
    labels = ["1", "22", "3", "4" * 12, ""]
    entries = [LegendEntry(Look(f"series{n}"), label) for n, label in enumerate(labels)]
    legend = place_legend(entries, ["5" * 14, "6"], width=100)
    assert rounded([(look.style, x, y) for look, x, y in legend.samples]) == [
        ["series0", 4, 11],
        ["series1", 46.04, 11],
        ["series2", 4, 25],
        ["series3", 4, 39],
        ["series4", 4, 67],
    ]
    assert rounded([text[:3] for text in legend.texts]) == [
        ["1", 27, 14.85],
        ["22", 69.04, 14.85],
        ["3", 27, 28.85],
        ["4" * 9, 27, 42.85],
        ["444", 27, 56.85],
        ["", 27, 70.85],
        ["5" * 13, 4, 84.85],
        ["5", 4, 98.85],
        ["6", 4, 112.85],
    ]
    assert legend.height == 124


@pytest.mark.parametrize(("width", "rows"), [(81, 1), (80, 2)])
def test_entries_share_a_row_only_with_a_gap_between_them(width, rows):
    legend = place_legend([LegendEntry(Look("note"), "1")] * 2, [], width)
    assert legend.height == 12 + 14 * rows


def test_an_empty_legend_has_only_its_edges():
    assert place_legend([], [], 100) == ([], [], 12)
