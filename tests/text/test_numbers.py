"""Scores keep the digits that matter, and a column has one format."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.text.numbers import column_format, number, speed, worded


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.999961, "0.99996"),
        (99.9996, "99.9996"),
        (1.00004, "1"),
        (1 - 1e-15, "1"),
        (9.99996, "10"),
    ],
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


@pytest.mark.parametrize("other", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
def test_no_score_in_a_column_reads_as_perfect_whatever_stands_beside_it(other):
    assert column_format([other, 0.99996])(0.99996) == "0.99996"


@given(st.lists(st.floats(), max_size=5))
def test_any_column_is_written_near_its_values(values):
    form = column_format(values)
    for value in values:
        if math.isfinite(value) and abs(value) < 1e300:
            assert float(form(value)) == pytest.approx(value, rel=0.06, abs=1e-320)


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (1234.5, 2, "1234"),
        (99.9, 2, "99.9"),
        (0.996, 2, "0.996"),
        (12.34, 3, "12.3"),
        (123.4, 4, "123.4"),
    ],
)
def test_fewer_digits_cut_no_whole_part_and_make_no_score_perfect(value, digits, text):
    assert number(value, digits) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.123456, 12.3456, 1234.56], "0.12 12.35 1234.56"),
        ([-0.123456, -12.3456, -1234.56], "-0.12 -12.35 -1234.56"),
        ([1.23456e-5, 2e-5], "1.23e-5 2.00e-5"),
        ([2e9, 3e9, math.inf], "2e9 3e9 inf"),
        ([123456.7, 234567.8], "123457 234568"),
        ([100.5, 200.5, 300.5, 0.5, 0.5432], "100.5 200.5 300.5 0.5 0.543"),
        ([1.5, 2.5, 3.5, 4.5, 1.2345e8], "1.5 2.5 3.5 4.5 1.2e8"),
        ([1.5, 2.5, 3.5, 0.00123], "1.5 2.5 3.5 0.00123"),
        ([1.5, 2.5, 3.5, 4.5, -1.2345e8], "1.5 2.5 3.5 4.5 -1.2e8"),
        ([-1.2345, -2.3456, -3.4567], "-1.234 -2.346 -3.457"),
        ([0.99999999, 0.1234567], "1.0000000 0.1234567"),
        ([0.5, 0.5000001], "0.5000000 0.5000001"),
        ([0.5, 0.50000001], "0.5 0.5"),
        ([0.99999999, 0.5], "1 0.5"),
        ([0.0, math.nan], "0 NaN"),
    ],
)
def test_a_column_s_format_suits_its_middle_value_and_far_ones_keep_their_digits(values, texts):
    assert " ".join(map(column_format([None, *values]), values)) == texts


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        (None, "", ""),
        (True, "", "true"),
        (12345678, "", "12345678"),
        (0.002, "", "0.002"),
        (0.002, "learning_rate", "2e-3"),
        (0.002, "min_lr", "2e-3"),
        (0.0, "learning_rate", "0"),
        (1.0, "learning_rate", "1"),
    ],
)
def test_a_setting_is_written_as_people_type_it(value, name, text):
    assert worded(value, name) == text


@pytest.mark.parametrize(
    ("pace", "text"),
    [(1, "1 step/s"), (1.02, "1 step/s"), (1.5, "1.5 steps/s"), (0.4, "2.5 s/step")],
)
def test_a_slow_pace_is_in_seconds_a_step(pace, text):
    assert speed(pace) == text
