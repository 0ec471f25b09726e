"""Shortened names keep what tells them apart."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsmon.text.lines import line, plain
from tsmon.text.names import shortened
from tsmon.text.safe import cells, safe
from tsmon.text.table import Heading, table


def short(names, width):
    return list(shortened(tuple(names), width).values())


def test_words_that_all_names_share_go_first():
    names = [f"llama-8b-lora-{rank}-cosine-seed1" for rank in ("r8", "r16")]
    assert short(names, 16) == ["llama…r8…seed1", "llama…r16…seed1"]


def test_a_number_is_one_word():
    assert short(["run_lr2.5e-4_wd0.01_final", "run_lr1.5e-4_wd0.01_final"], 11) == [
        "…lr2.5e-4…",
        "…lr1.5e-4…",
    ]


def test_each_family_of_names_keeps_its_own_difference():
    names = [f"{model}-base-{size}-tuned-well" for model in ("bert", "electra") for size in "ab"]
    assert short(names, 11) == ["bert…a…well", "bert…b…well", "electra…a…", "electra…b…"]


def test_names_with_no_words_are_shown_from_where_they_differ():
    names = [f"averyverylongstart{part}andaveryverylongend" for part in ("One", "Two")]
    assert short(names, 10) == ["…artOnean…", "…artTwoan…"]


def test_an_accent_that_is_stored_apart_from_its_letter_takes_no_room():
    name = "re\u0301sume\u0301"
    assert short([name], 6) == [name]


@given(st.lists(st.text("ab1e-_/.日", max_size=30), max_size=6), st.integers(0, 20))
def test_any_names_fit_and_those_that_fit_stay(names, width):
    for name, text in shortened(tuple(map(safe, names)), width).items():
        assert cells(text) <= width
        assert text == name or cells(name) > width


@pytest.mark.parametrize("width", [16, 24, 40])
def test_a_table_keeps_the_difference_between_its_names(width):
    rows = [[line("* ", f"qwen-7b-instruct-{part}-cosine-warmup-packing-final")] for part in "xy"]
    _, *lines = table([Heading("RUN", shrinks_to=8, squeezed=True)], rows, width)
    assert "x" in plain(lines[0]) and "y" in plain(lines[1])


@pytest.mark.parametrize(
    ("names", "width", "expected"),
    [
        pytest.param(["aa-bb-cc-dd"], 8, ["aa…cc-dd"], id="from the left, after the first"),
        pytest.param(["aa-bb-cc-dd"], 3, ["aa…"], id="the first word stays longest"),
        pytest.param(["-" * 9], 5, ["--…--"], id="no word"),
        pytest.param(["-".join("abcde" * 13)], 5, ["a-…-e"], id="too many words"),
        pytest.param(["_aa__bb-cc_"], 8, ["_aa…cc_"], id="separators stay"),
        pytest.param(["xx-yy-zz", "zz"], 6, ["xx-yy…", "zz"], id="a short name's words count"),
        pytest.param(
            ["aa-aa-bb-cc", "bb"], 8, ["aa-aa…cc", "bb"], id="a word counts once in a name"
        ),
        pytest.param(
            ["aa-xx-one", "aa-yy-one", "bb-xx-two", "cc-xx-six"],
            4,
            ["…xx…", "…yy…", "bb…", "cc…"],
            id="the one word that tells it from another",
        ),
        pytest.param(["abXdefghij", "abYdefghij"], 5, ["abXd…", "abYd…"], id="an early difference"),
        pytest.param(
            ["abXdefghij", "abYdefghij", "cdXdefghik", "cdYdefghik"],
            5,
            ["abXd…", "abYd…", "cdXd…", "cdYd…"],
            id="several names that would read alike",
        ),
        pytest.param(["x" * 12, "x" * 13], 6, ["…xxx", "…xxxx"], id="one begins the other"),
        pytest.param(
            [f"longstart{part}longending" for part in ("AA", "BB", "AC")],
            7,
            ["…artAA…", "…artBB…", "…artAC…"],
            id="from where any two differ",
        ),
    ],
)
def test_the_words_that_tell_least_are_left_out(names, width, expected):
    assert short(names, width) == expected
