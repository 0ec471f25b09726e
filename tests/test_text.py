import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.text.lines import fit, line, plain, squeeze, width_of, wrap
from tsmon.text.numbers import duration, number
from tsmon.text.safe import cells, safe, to_ascii

NAMES = st.text(st.sampled_from("ab /[]-_実験🚀é\x1b\x9b\n\u202e\udcff"), max_size=40)


@given(NAMES, st.integers(0, 30))
def test_any_name_fits_its_width_exactly_and_holds_no_control(name, width):
    assert width_of(fit(line(name), width)) == width
    assert cells(squeeze(name, width)) <= width
    assert safe(name).isprintable()
    assert to_ascii(safe(name)).isascii()
    assert len(to_ascii(safe(name))) == cells(safe(name))
    assert all(width_of(row) <= width + 4 for row in wrap(name, width + 4))


def test_an_escape_is_spelt_out():
    assert plain(line("a\x1b]0;x\x07")) == r"a\x1b]0;x\x07"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.13149, "0.1315"),
        (20.513, "20.51"),
        (7e-4, "7e-4"),
        (1.5e-5, "1.5e-5"),
        (123456, "123456"),
        (-1e300, "-1e300"),
    ],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


def test_durations_are_never_finer_than_a_minute():
    assert [duration(seconds) for seconds in (59, 840, 3900, 40_000, 300_000)] == [
        "<1m",
        "14m",
        "1h05",
        "11h",
        "3d",
    ]
