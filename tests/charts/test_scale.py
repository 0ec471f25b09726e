"""Which values an axis holds, and which it leaves out."""

import math

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts import scale
from tsmon.charts.axes import by_step
from tsmon.charts.chart import run_chart
from tsmon.charts.scale import Range


def points_of(values, window=None, steps=None):
    history = logged(10, loss=values)
    if steps:
        history = [entry | {"step": step} for entry, step in zip(history, steps, strict=True)]
    (trace,) = run_chart(staged(history), "loss").traces
    return scale.points_in_view(trace, by_step, np.array(window or (0, 10 * len(values))))


def arrays(*curves):
    return [np.array(curve, dtype=float) for curve in curves]


def test_a_window_has_its_points_and_one_more_on_each_side():
    points = points_of([1, 2, math.inf, 1e308, 5, 6], (30, 40))
    assert (points.x.tolist(), points.inside) == ([20, 30, 40, 50], slice(1, 3))
    assert points.y == pytest.approx([2, math.nan, 1e300, 5], nan_ok=True)
    assert scale.to_scale_by(points).tolist() == [1e300]


def test_points_that_were_logged_out_of_order_are_drawn_in_order():
    assert points_of([1, 2, 3], steps=[10, 30, 20]).y.tolist() == [1, 3, 2]


def test_a_window_between_two_points_is_scaled_by_them_and_one_past_the_end_by_none():
    assert scale.to_scale_by(points_of([1, 2, 4, 8], (22, 28))).tolist() == [2, 4]
    assert scale.to_scale_by(points_of([1, 2], (22, 28))).tolist() == []


def test_the_x_axis_holds_every_trace_and_always_has_a_width():
    points, window = points_of([1]), np.array([10, 20])
    slower = points._replace(to_x=lambda steps: 3.0 * steps)
    assert scale.x_range([points, slower], window) == (10, 60)
    for moment, width in ((0.0, 1e-6), (1e12, 1000)):
        still = points._replace(to_x=lambda _, moment=moment: np.full(2, moment))
        assert scale.x_range([still], window) == (moment, moment + width)


def test_a_log_scale_has_no_place_for_0_or_less():
    exponents = scale.logarithms(np.array([100, 0, -1, 1e-320]))
    assert exponents.tolist() == [2, -math.inf, -math.inf, -300]


ZIGZAG = [10, 12] * 10


@pytest.mark.parametrize(
    ("curve", "ends"),
    [
        pytest.param([*ZIGZAG[:8], 99], (10, 99), id="too few to tell"),
        pytest.param([*ZIGZAG[:9], 17], (10, 17), id="on the upper fence"),
        pytest.param([*ZIGZAG[:9], 17.1], (10, 12), id="above it"),
        pytest.param([*ZIGZAG[:9], 5], (5, 12), id="on the lower fence"),
        pytest.param([*ZIGZAG[:9], 4.9], (10, 12), id="below it"),
        pytest.param([1] * 15 + [99] + [1] * 15, (1, 99), id="beside a flat line"),
        pytest.param([*ZIGZAG, 99, 99, 99, 99, *ZIGZAG], (10, 12), id="spikes"),
        pytest.param([*ZIGZAG, -9, -9, -9, -9, *ZIGZAG], (10, 12), id="dips"),
        pytest.param([*ZIGZAG, *[99] * 8, *ZIGZAG], (10, 99), id="too many for spikes"),
        pytest.param([10, 12] * 4 + [99, 99] + [10, 12] * 4, (10, 99), id="too short for spikes"),
        pytest.param([99, 99, 99, 99, *ZIGZAG, *ZIGZAG], (10, 99), id="a start"),
        pytest.param([*ZIGZAG, *ZIGZAG, 99, 99, 99, 99], (10, 99), id="an end"),
    ],
)
def test_only_outliers_and_spikes_that_came_back_are_left_off_the_scale(curve, ends):
    assert scale.clipped_range(arrays(curve), overlay=False) == ends


def test_one_run_s_scale_holds_all_its_metrics():
    curves = arrays([2, 3], [1, 2], [5, 9])
    assert scale.clipped_range(curves, overlay=False) == scale.whole_range(curves) == (1, 9)


NEAR = [[10, 11], [11, 12], [10, 12]]


@pytest.mark.parametrize(
    ("runs", "ends"),
    [
        pytest.param([[11, 99], *NEAR], (10, 12), id="a stray above"),
        pytest.param([[-99, 11], *NEAR], (10, 12), id="a stray below"),
        pytest.param([NEAR[0], [-99, 99], *NEAR[1:]], (10, 12), id="a stray among the others"),
        pytest.param([*NEAR[:2], [-99, 99], NEAR[2]], (10, 12), id="a stray further on"),
        pytest.param([[11, 17], *NEAR], (10, 17), id="not far enough"),
        pytest.param([*NEAR, [11, 99]], (10, 99), id="the last run stays"),
        pytest.param([[11, 99], *NEAR[1:]], (10, 99), id="too few runs"),
        pytest.param([[99], [1], [1], [1]], (1, 99), id="the others are flat"),
        pytest.param([[11, 99]] * 2 + NEAR * 2, (10, 12), id="two of eight"),
        pytest.param([[99, 50, 14, 12, 11, 10], [13]], (10, 15), id="a steep fall"),
        pytest.param([[0, 5, 10, 12, 13, 14]], (9, 14), id="a steep rise"),
        pytest.param([[15.9, 15, 14, 12, 11, 10]], (10, 15.9), id="a gentle start"),
        pytest.param([[99, 14, 12, 11, 10]], (10, 99), id="too short for an opening"),
        pytest.param([[99, 50, 1, 1, 1, 1]], (1, 99), id="flat after its opening"),
        pytest.param([[*ZIGZAG, 99, 99, 99, 99, *ZIGZAG]], (10, 12), id="spikes"),
    ],
)
def test_overlaid_runs_are_scaled_by_where_they_differ(runs, ends):
    assert scale.clipped_range(arrays(*runs), overlay=True) == ends


def test_a_zoomed_overlay_has_no_opening_to_cut():
    runs = arrays([99, 50, 14, 12, 11, 10])
    assert scale.clipped_range(runs, overlay=True, is_zoomed=True) == (10, 99)


def falling(settled):
    """From 100 to 0, and at most at `settled` after its first 30%."""
    return [100, 80, 60, 40, *np.linspace(settled, 0, 8).tolist()]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("curve", "height"),
    [
        pytest.param(falling(20), 40, id="the rest gets half"),
        pytest.param(falling(1), 12.5, id="magnified at most eight times"),
        pytest.param(falling(23), 100, id="the rest has room"),
        pytest.param(falling(0), 100, id="the rest is flat"),
        pytest.param(falling(20)[:-1], 100, id="too short"),
        pytest.param([100, 80, 60, 0, *[math.nan] * 8], 100, id="no rest"),
    ],
)
def test_a_steep_opening_is_cut_at_its_side(curve, height, side):
    def turned(*values):
        return [500 + side * value for value in values]

    traces = [points_of(turned(0)), points_of(turned(*curve))]
    cut = scale.without_steep_opening(Range(*sorted(turned(0, 100))), traces, side)
    assert cut == tuple(sorted(turned(0, height)))


DECAY = [100 / step for step in range(1, 101)]


@pytest.mark.parametrize(
    ("curves", "is_log"),
    [
        pytest.param([DECAY], True, id="a power law"),
        pytest.param([[50], DECAY], True, id="beside a lone evaluation"),
        pytest.param([[*DECAY, 0]], False, id="it reaches 0"),
        pytest.param([np.geomspace(1e4, 1, 11)], False, id="too short"),
        pytest.param([np.geomspace(1e4, 1, 12)], True, id="just long enough"),
        pytest.param([np.linspace(100, 1, 100)], False, id="it fills the height"),
        pytest.param([[*np.geomspace(99, 2, 20), *np.linspace(2, 1, 80)]], False, id="it settles"),
        pytest.param([[*np.linspace(100, 30, 30), *DECAY[30:]]], False, id="a third is high"),
        pytest.param([np.divide(DECAY, 1000)], True, id="at any size"),
        pytest.param([[1, 1.1] * 45 + [6] * 10 + [999]], False, id="one outlier"),
    ],
)
def test_a_log_scale_is_for_a_curve_that_keeps_falling_by_factors(curves, is_log):
    assert scale.calls_for_a_log_scale(arrays(*curves)) is is_log


@pytest.mark.parametrize(
    ("values", "ends"),
    [((1, 2), (1, 2)), ((0, 0), (0, 1)), ((-4, -4), (-6, -2)), ((4, 4 + 1e-13), (2, 6))],
)
def test_a_flat_line_gets_room_around_it(values, ends):
    assert scale.linear_range(*values) == pytest.approx(ends)


def test_a_flat_line_on_a_log_scale_gets_a_factor_of_two():
    assert scale.log_range(0, 1e-13) == pytest.approx((-0.3, 0.3))
    assert scale.log_range(0, 0.01) == (0, 0.01)
