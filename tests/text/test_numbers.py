"""Scores keep the digits that matter, and a column has one format."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.text.numbers import column_format, number


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.99996, "0.99996"), (99.9996, "99.9996"), (1.00004, "1"), (1 - 1e-15, "1"), (9.99996, "10")],
)
def test_a_score_short_of_perfect_does_not_read_as_perfect(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.84, 0.836, 0.9], "0.840 0.836 0.900"),
        ([0.99994, 0.99991], "0.99994 0.99991"),
        ([0.99996, 0.97], "0.99996 0.97000"),
        ([1.659, 0.0504, 1.009, 0], "1.659 0.050 1.009 0"),
        ([1.5, 2.25, 3e-6, math.nan], "1.50 2.25 3e-6 NaN"),
        ([2e-5, 1.25e-4], "2.00e-5 1.25e-4"),
        ([0.6, 0.61], "0.60 0.61"),
        ([20.0, 300.0], "20 300"),
        ([0.1 + 0.2, 0.3], "0.3 0.3"),
    ],
)
def test_a_column_has_one_format(values, texts):
    assert " ".join(map(column_format(values), values)) == texts


@given(st.lists(st.floats(), max_size=5))
def test_any_column_is_written_near_its_values(values):
    form = column_format(values)
    for value in values:
        if math.isfinite(value) and abs(value) < 1e300:
            assert float(form(value)) == pytest.approx(value, rel=0.06, abs=1e-320)
