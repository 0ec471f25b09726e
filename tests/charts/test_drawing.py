"""Where a trace's line and symbols fall, on a grid with a column for each step."""

import math

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts.chart import of_run, of_runs, together_chart
from tsmon.charts.drawing import Drawing
from tsmon.charts.grid import Grid
from tsmon.charts.scale import Range
from tsmon.charts.scene import scene_of
from tsmon.charts.view import View

WIDTH, HEIGHT = 40, 5
THIN, KNOT = "⠒", "⠛"


def chart_of(every=1, **series):
    return of_run(staged(logged(every, **series)), list(series))


def drawn(chart, smoothing="off", **view):
    """The character and style of each cell that is not blank, by its row and column."""
    scene = scene_of(chart, View(smoothing, log=False, y_range=(0, 19), **view))
    grid = Grid(WIDTH, HEIGHT, scene.x_range, scene.y_range)
    Drawing(grid, scene, overlay=chart.overlay).draw()
    rows = ([(char, style) for text, style in row for char in text] for row in grid.lines())
    return {
        (y, x): cell for y, row in enumerate(rows) for x, cell in enumerate(row) if cell[0] != " "
    }


def places(cells, wanted):
    """Where a character or a style is."""
    return [place for place, cell in cells.items() if wanted in cell]


def columns(cells, wanted):
    return [x for _, x in places(cells, wanted)]


def test_values_off_the_scale_get_arrows_and_a_start_gets_only_one():
    cells = drawn(chart_of(4, loss=[99, 99, 10, 99, 99, 10, -9, 10, 19, 0]))
    assert places(cells, "↑") == [(0, 4), (0, 16), (0, 20)]
    assert places(cells, "↓") == [(4, 28)]
    assert cells[4, 28] == ("↓", "series0 bold")
    assert not [x for _, x in cells if 16 < x < 20]


def test_each_trace_gets_its_line_its_arrows_and_its_star():
    series = {"eval_loss": [3, 2, 3, 99], "eval_f1": [12, 13, 14, 12], "kl": [8, 8, -9, 8]}
    cells = drawn(chart_of(10, **series))
    assert {place: cell for place, cell in cells.items() if "bold" in cell[1]} == {
        (4, 20): ("★", "series1 bold"),
        (0, 39): ("↑", "series1 bold"),
        (1, 30): ("★", "series2 bold"),
        (4, 30): ("↓", "series3 bold"),
    }
    assert all(len(places(cells, f"series{colour}")) > 15 for colour in (1, 2, 3))


def test_a_start_below_the_scale_gets_one_arrow():
    assert places(drawn(chart_of(10, loss=[-9, -9, 10, 10])), "↓") == [(4, 10)]


@pytest.mark.parametrize(
    ("values", "stars"),
    [([14, 6, 10, 18], [(3, 20)]), ([14, -6, 10, 18], []), ([30, 20, 25, 25], []), ([6], [])],
    ids=["the best", "below the scale", "above it", "the only one"],
)
def test_the_best_of_several_evaluations_gets_a_star(values, stars):
    assert places(drawn(chart_of(10, eval_loss=values)), "★") == stars


def test_a_trace_with_no_finite_value_leaves_the_others_as_they_are():
    alone = drawn(chart_of(10, loss=[10] * 4))
    assert drawn(chart_of(10, loss=[10] * 4, kl=[math.nan] * 4)) == alone


@pytest.mark.parametrize(
    ("every", "name", "knots"),
    [
        pytest.param(20, "loss", [0, 39], id="two points could be overlooked"),
        pytest.param(10, "loss", [], id="a line needs none"),
        pytest.param(8, "eval_x", [8, 16, 24, 32, 39], id="a few evaluations"),
        pytest.param(5, "eval_x", [], id="many evaluations alone"),
    ],
)
def test_few_points_are_knots(every, name, knots):
    assert columns(drawn(chart_of(every, **{name: [11] * (WIDTH // every)})), KNOT) == knots


def test_many_evaluations_on_the_training_curve_are_evenly_spaced_knots_up_to_the_last():
    cells = drawn(chart_of(2, x=[3] * 20, eval_x=[3] * 20))
    assert columns(cells, KNOT) == columns(cells, "series1") == [*range(4, 40, 4), 39]


def test_an_evaluation_with_knots_needs_no_marker():
    assert not places(drawn(chart_of(10, x=[2] * 4, eval_x=[11] * 4)), "⠶")


def test_a_letter_stays_on_a_line_that_has_knots():
    assert len(places(drawn(chart_of(20, loss=[2] * 2, kl=[11] * 2)), "k")) == 1


def test_a_smoothed_evaluation_has_one_marker_in_place_of_knots():
    cells = drawn(chart_of(x=[2] * 40, eval_x=[10] * 40), "light")
    assert places(cells, "⠶") == [(2, 33)]


def test_markers_of_different_lines_stand_at_different_places():
    runs = [staged(logged(loss=[value] * 40)) for value in (14, 6)]
    cells = drawn(of_runs(enumerate(runs), "loss"))
    assert (places(cells, "1"), places(cells, "2")) == ([(1, 12), (1, 28)], [(3, 18), (3, 33)])
    assert places(drawn(chart_of(loss=[14] * 40, kl=[6] * 40)), "k") == [(3, 33)]


def test_a_trace_at_the_right_is_drawn_against_its_own_scale():
    report = staged(logged(10, loss=[10] * 4, grad_norm=[900, 800, 700, 600]))
    cells = drawn(together_chart(report, ["loss", "grad_norm"]))
    line = places(cells, "series1")
    assert (line[0], line[-1]) == ((0, 10), (4, 39))
    assert {y for y, _ in places(cells, "series0")} == {2}


@pytest.mark.parametrize(("low", "high", "rows"), [(2, 18, {0, 4}), (7, 13, {1, 3})])
def test_raw_values_that_would_fill_the_chart_with_stripes_are_dots(low, high, rows):
    cells = drawn(chart_of(loss=[low, high] * 20), "strong")
    assert {y for y, _ in places(cells, "faint")} == rows


def test_each_raw_dot_stands_at_its_step():
    cells = drawn(chart_of(loss=[2, 18] * 20), "strong")
    assert [x for y, x in places(cells, "faint") if y == 0] == [*range(2, 40, 2), 39]


def test_raw_values_that_jitter_little_are_a_line():
    cells = drawn(chart_of(loss=[10] * 20 + [19] + [10] * 19), "strong")
    assert {y for y, _ in places(cells, "faint")} >= {0, 1}


def test_several_smoothed_curves_have_no_raw_values_behind_them():
    cells = drawn(chart_of(loss=[2, 18] * 20, kl=[2, 18] * 20), "strong")
    assert not places(cells, "faint")


def test_a_trend_that_is_flat_between_steps_keeps_its_corners():
    cells = drawn(chart_of(loss=[18] * 20 + [2] * 20), "light")
    assert [cells[place][0] for place in ((0, 2), (0, 15), (4, 25), (4, 38))] == [THIN] * 4


def test_a_line_to_a_point_out_of_view_leaves_at_its_true_height():
    cells = drawn(chart_of(100, loss=[2, 18, 2]), width=100, right=250)
    assert [{y for y, x in cells if x == column} for column in (0, 39)] == [{2}, {2}]


def test_no_marker_stands_beside_another_or_off_its_line():
    grid = Grid(9, 1, Range(0, 9), Range(0, 1))
    cells = grid.line_cells(np.array([2.0, 6.5]), np.full(2, 0.6), np.zeros(0))
    grid.weave([(cells, "series0")])
    for share, marker in ((0.5, "a"), (0.3, "b"), (0.7, "c"), (0, "d")):
        grid.label(cells, np.array([share]), marker, "series0")
    assert "".join(span.text for span in grid.lines()[0]) == f"  b{THIN}a{THIN}c  "


def test_a_flag_stands_behind_curves_and_in_front_of_faint_values():
    grid = Grid(1, 3, Range(0, 1), Range(0, 1))
    grid.put(np.zeros(1), 0, "x", "series0")
    grid.put(np.zeros(1), 1, "y", "faint")
    grid.flag(0.5, "▲", "warning")
    grid.flag(1.5, "✖", "error")
    assert grid.lines() == [(("x", "series0"),), (("▲", "warning"),), (("┊", "warning"),)]
