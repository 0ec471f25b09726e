"""How far a trend averages."""

import numpy as np
import pytest

from tsmon.charts.smoothing import jitter, middle_of, trend


def zigzag(count, height=1.0):
    return 2 + height * (-1.0) ** np.arange(count)


def reach(values, smoothing, at):
    """The first and the last point of the trend that one value moves, counted from that value."""
    raised = values.copy()
    raised[at] += 1e-3
    moved = np.flatnonzero(np.abs(trend(raised, smoothing) - trend(values, smoothing)) > 1e-9)
    return moved[0] - at, moved[-1] - at


def test_jitter_is_the_distance_from_the_neighbours_of_a_curve_that_is_long_enough():
    assert jitter(zigzag(30, 0.25)) == 0.5
    assert jitter(zigzag(29)) == jitter(np.arange(30.0)) == 0


def test_jitter_is_measured_around_the_middle():
    assert middle_of(np.arange(10_000))[[0, -1]].tolist() == [1000, 8999]
    assert len(middle_of(np.arange(6000))) == 6000


@pytest.mark.parametrize(
    ("values", "smoothing", "points"),
    [
        pytest.param(zigzag(400), "light", 6 + 3, id="light"),
        pytest.param(zigzag(400), "medium", 16 + 8, id="medium"),
        pytest.param(zigzag(200), "strong", 20 + 10, id="strong"),
        pytest.param(zigzag(40), "medium", 3 + 1, id="a short curve as if it were longer"),
        pytest.param(zigzag(480, 0.001), "auto", 12 + 6, id="little noise"),
        pytest.param(zigzag(480), "auto", 20 + 10, id="much noise, up to a twelfth"),
        pytest.param(zigzag(120), "auto", 8 + 4, id="16 points are never too many"),
    ],
)
def test_a_trend_reaches_equally_far_to_both_sides(values, smoothing, points):
    assert reach(values, smoothing, len(values) // 2) == (-points, points)


def test_a_trend_of_a_line_is_that_line_and_ends_in_the_mean_of_the_last_values():
    line = np.arange(200.0)
    found = trend(line, "light")
    assert found[0] == pytest.approx(0, abs=1e-9)
    assert found[20:180] == pytest.approx(line[20:180])
    assert line[-6] < found[-1] < line[-4]


def test_a_noisy_start_is_averaged_from_its_first_point():
    assert trend(zigzag(400), "medium")[:5] == pytest.approx(2, abs=0.1)


def test_no_mean_reaches_across_a_break():
    stairs = np.repeat([3.0, 1.0, 7.0], [40, 2, 58])
    assert trend(stairs, "strong", [42, 0, 40, 100]).tolist() == stairs.tolist()


def test_a_short_stretch_between_breaks_stays_within_its_own_values():
    found = trend(zigzag(400), "strong", [200, 230])[200:230]
    assert found[10:] == pytest.approx(2, abs=0.1)


def test_a_long_curve_is_averaged_in_bins_of_which_the_last_takes_the_rest():
    found = trend(np.arange(2005.0), "strong")
    assert np.unique(found, return_counts=True)[1][[100, 0]].tolist() == [10, 10]
    assert len(found) == 2005 and np.ptp(found[-15:]) == 0
    assert found[1000:1010] == pytest.approx(1004.5)
