import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.charts.grid import Grid
from tsmon.charts.scale import Range
from tsmon.charts.y_axis import linear_labels, y_axis


def value_of(label):
    for suffix, power in {"k": "e3", "M": "e6", "G": "e9", "T": "e12"}.items():
        label = label.replace(suffix, power)
    return float(label)


@given(st.floats(-50, 50), st.floats(0.01, 80), st.integers(-9, 12), st.integers(3, 50))
def test_ticks_are_true_evenly_spaced_and_begin_on_the_top_row(low, span, power, rows):
    values = Range(low * 10.0**power, (low + span) * 10.0**power)
    axis = y_axis(values, rows, log=False)
    slack = 1e-6 * (values.high - values.low)
    assert axis.range.low - slack <= values.low and values.high <= axis.range.high + slack
    labelled = list(axis.labels)
    assert labelled[0] == 0
    assert len(set(np.diff(labelled))) == 1
    grid = Grid(10, rows, Range(0, 1), axis.range)
    assert [grid.row(value_of(label)) for label in axis.labels.values()] == labelled
    assert len({"e" in label for label in axis.labels.values() if label != "0"}) == 1
    if rows >= 8:
        assert (values.high - values.low) / (axis.range.high - axis.range.low) > 0.6


@given(st.floats(-8, 8), st.floats(0.01, 12), st.integers(3, 50))
def test_each_label_of_a_log_axis_stands_in_the_row_of_its_value(low, span, rows):
    axis = y_axis(Range(low, low + span), rows, log=True)
    grid = Grid(10, rows, Range(0, 1), axis.range)
    assert len(axis.labels) >= 2
    for row, label in axis.labels.items():
        assert grid.row(math.log10(float(label))) == row
    assert len({"e" in label for label in axis.labels.values()}) == 1


def test_a_low_log_axis_over_many_decades_does_not_leave_its_top_empty():
    axis = y_axis(Range(-5.5, 0.7), 7, log=True)
    assert axis.labels[0] == "1e1"


@pytest.mark.parametrize(
    ("low", "high", "rows", "labels"),
    [
        (0, 3e-4, 10, ["3e-4", "2e-4", "1e-4", "0"]),
        (0.5, 2, 10, ["2.0", "1.5", "1.0", "0.5"]),
        (0, 60000, 10, ["60k", "40k", "20k", "0"]),
        (1.00001, 1.00004, 10, ["1.00004", "1.00003", "1.00002", "1.00001"]),
    ],
)
def test_labels_share_one_format(low, high, rows, labels):
    assert list(y_axis(Range(low, high), rows, log=False).labels.values()) == labels


@pytest.mark.parametrize(
    ("ticks", "spacing", "labels"),
    [
        ([0.004, 0.002], 0.002, "0.004 0.002"),
        ([0.0101, 0.0102], 0.0001, "0.0101 0.0102"),
        ([0.0015, 0.001, 0.0005], 0.0005, "1.5e-3 1.0e-3 5.0e-4"),
        ([0.0005, 0.001, 0.0015], 0.0005, "5.0e-4 1.0e-3 1.5e-3"),
        ([-2.5e-5, 0, 2.5e-5], 2.5e-5, "-2.5e-5 0 2.5e-5"),
        ([0.25, 1e-17], 0.25, "0.25 0"),
        ([9000, 8000], 1000, "9000 8000"),
        ([12_500, 12_000], 500, "12.5k 12.0k"),
        ([12_050, 12_000], 50, "12050 12000"),
        ([2e14, 1e14], 1e14, "200T 100T"),
        ([2e15, 1e15], 1e15, "2e15 1e15"),
        ([0], 1e-5, "0"),
    ],
)
def test_labels_are_as_short_as_their_spacing_allows(ticks, spacing, labels):
    assert " ".join(linear_labels(ticks, spacing)) == labels


@pytest.mark.parametrize(
    ("low", "high", "rows", "log", "labels"),
    [
        pytest.param(1, 7, 10, False, "7 5 3 1", id="off the multiples, to fill the height"),
        pytest.param(-3, 3, 13, False, "3 2 1 0 -1 -2 -3", id="through 0"),
        pytest.param(0, 3, 4, False, "3 2 1 0", id="low"),
        pytest.param(0, 3, 1, False, "", id="one row"),
        pytest.param(-1, 1, 13, True, "10 3 1 0.3 0.1", id="halves of a decade"),
        pytest.param(-5, 1, 10, True, "1e1 1e-1 1e-3 1e-5", id="every other decade"),
    ],
)
def test_ticks_are_round_and_use_the_height(low, high, rows, log, labels):
    assert " ".join(y_axis(Range(low, high), rows, log=log).labels.values()) == labels


@pytest.mark.parametrize("rows", range(3, 14))
def test_a_loss_has_no_tick_below_0_and_an_axis_through_0_has_one_there(rows):
    for high in (0.7, 1.1, 2.3, 3.2, 5.1):
        assert min(map(float, y_axis(Range(0, high), rows, log=False).labels.values())) >= 0
        assert "0" in y_axis(Range(-high, 3), rows, log=False).labels.values()


def test_each_tick_lies_in_the_middle_of_its_row():
    """A row has four dots, so the outermost lie three eighths of a row beyond its tick."""
    assert y_axis(Range(0, 3), 4, log=False).range == (-0.375, 3.375)


def test_the_ticks_of_a_log_axis_stay_numbers_beyond_the_smallest_and_the_largest():
    labels = y_axis(Range(-400, 400), 5, log=True).labels
    assert list(labels.values()) == ["1e308", "1e0", "1e-308"]
