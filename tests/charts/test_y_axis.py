import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.charts.grid import Grid
from tsmon.charts.scale import Range
from tsmon.charts.y_axis import y_axis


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
