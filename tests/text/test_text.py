import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.text.lines import Span, fit, flow, head, line, plain, squeeze, width_of, wrap
from tsmon.text.numbers import duration, number
from tsmon.text.safe import cells, safe, to_ascii

# With a combining accent, and emoji that are made of several characters.
PIECES = [*"ab /[]-_実験🚀é\x1b\x9b\n\u202e\udcff", "e\u0301", "❤\ufe0f", "👩\u200d🔬"]
NAMES = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(NAMES, st.integers(0, 30))
def test_any_name_fits_its_width_exactly_and_holds_no_control(name, width):
    assert width_of(fit(line(name), width)) == width
    assert cells(squeeze(name, width)) <= width
    assert safe(name).replace("\u200d", "").isprintable()  # An emoji's joiner is harmless.
    assert to_ascii(safe(name)).isascii()
    assert len(to_ascii(safe(name))) == cells(safe(name))
    assert all(width_of(row) <= width + 4 for row in wrap(name, width + 4))


def rows_of(lines):
    return [plain(row) for row in lines]


@given(NAMES, st.integers(4, 30))
def test_wrapping_loses_nothing_but_spaces(text, width):
    assert "".join(rows_of(wrap(text, width))).replace(" ", "") == safe(text).replace(" ", "")


def test_one_wide_word_does_not_narrow_its_paragraph():
    assert [width_of(row) for row in wrap("模型 " + "a " * 60, 40)] == [40, 39, 39, 3]


def test_a_paragraph_hangs_below_its_lead_and_ends_in_an_ellipsis():
    lines = wrap("one two three four five six", 12, lead=line("? "), most=2)
    assert rows_of(lines) == ["? one two", "  three fou…"]


def test_sentences_flow_into_one_paragraph_and_keep_their_styles():
    lines = flow([Span("go on", "bold"), Span("go on \a", "dim")], 10, line("> "))
    assert lines == [
        line("> ", ("go on ", "bold"), ("go", "dim")),
        line("  ", ("on \\x07", "dim")),
    ]
    _, second = flow([Span("same", "bold"), Span("same", "dim")], 4, line())
    assert second[-1] == ("same", "dim")


def test_no_row_begins_with_the_space_after_a_long_word():
    assert rows_of(wrap("abcdefgh ij", 4)) == ["abcd", "efgh", "ij"]


def test_wrapping_takes_markup_and_emoji_codes_as_text():
    assert rows_of(wrap("[bold]x[/bold] :smile: [/]", 14)) == ["[bold]x[/bold]", ":smile: [/]"]


@pytest.mark.parametrize(
    ("text", "width", "start"),
    [("a模型", 2, "a"), ("a模型", 3, "a模"), ("模e\u0301", 1, ""), ("模型", 9, "模型")],
)
def test_a_text_is_cut_between_characters_by_their_cells(text, width, start):
    assert head(text, width) == start


def test_a_squeezed_name_keeps_an_emoji_whole():
    heart = "❤\ufe0f"
    assert squeeze(heart * 9, 9) == f"{heart * 2}…{heart * 2}"


def test_ascii_has_a_question_mark_for_each_cell():
    assert to_ascii("★ 模é 👩\u200d🔬 ⠉⣀⣿") == "* ??? ?? '.:"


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


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(59, "<1m"), (840, "14m"), (3900, "1h05"), (40_000, "11h"), (300_000, "3d")],
)
def test_durations_are_never_finer_than_a_minute(seconds, text):
    assert duration(seconds) == text
