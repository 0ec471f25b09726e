"""How a table's cells are written, and which give way as the room shrinks."""

import pytest

from tsmon.text.lines import BLANK, line, plain
from tsmon.text.table import Heading, Layout, NumberCell, TwoForms, joined, table, with_numbers


def forms(whole, brief):
    return TwoForms(line(whole), line(brief))


def laid_out(headings, cells, width):
    """The header and the one row."""
    row = [line(cell) if isinstance(cell, str) else cell for cell in cells]
    return [plain(spans) for spans in table(headings, [row], width)]


def written(*column):
    return [plain(cell) for (cell,) in with_numbers([[cell] for cell in column])]


def test_a_joined_cell_has_a_brief_form_only_if_a_part_has_one():
    assert joined(line("a"), line("b")) == line("a", "b")
    assert joined(line("a"), forms("long", "l")) == TwoForms(line("a", "long"), line("a", "l"))


def test_numbers_line_up_and_each_metric_has_its_own_format():
    losses = [NumberCell(value, metric="loss") for value in (0.5, 0.125)]
    cells = [*losses, NumberCell(1234.5678, metric="ppl"), line("-")]
    assert written(*cells) == ["0.500", "0.125", " 1235", "-"]


def test_only_scores_get_the_digits_that_tell_them_apart():
    def column(**fields):
        return written(NumberCell(1.23451, **fields), NumberCell(1.23462, **fields))

    assert column() == ["1.2345", "1.2346"]
    assert column(is_score=False) == ["1.235", "1.235"]
    assert column(is_score=False, digits=2) == ["1.2", "1.2"]


def test_a_number_keeps_its_style_and_what_stands_around_it():
    cell = NumberCell(2, "bold", before=line("★ "), after=line(" loss"))
    assert with_numbers([[line("a"), cell]]) == [[line("a"), line("★ ", ("2", "bold"), " loss")]]


def test_an_empty_column_goes_unless_it_is_needed_or_has_room_reserved():
    headings = [
        Heading("A"),
        Heading("B", 1, field="b"),
        Heading("C", 1, reserves=3, field="c"),
        Heading("D", 1),
    ]
    assert laid_out(headings, ["", "", BLANK, "d"], None) == ["A  C    D", "        d"]
    layout = Layout(headings, [[BLANK] * 4], None)
    assert (layout.has("c"), layout.has("b")) == (True, False)
    assert plain(table(headings, [], None)[0]) == "A  B  C    D"


@pytest.mark.parametrize(
    ("width", "header", "row"),
    [
        (26, "A       PROGRESS  C  D  E", "aaaaaa   5 of 10  c  d  e"),
        (24, "A       PROGRESS  C  E", "aaaaaa   5 of 10  c  e"),
        (21, "A       PROGRESS  C", "aaaaaa   5 of 10  c"),
        (18, "A       DONE  C", "aaaaaa   50%  c"),
        (13, "A     DONE  C", "aaa…   50%  c"),
        (12, "A       DONE", "aaaaaa   50%"),
        (9, "A     ", "aaaaaa"),
        (3, "A  ", "aa…"),
    ],
)
def test_spare_columns_go_first_then_whole_forms_then_width_then_columns(width, header, row):
    headings = [
        Heading("A", shrinks_to=4),
        Heading("PROGRESS", 1, right=True, brief_title="DONE"),
        Heading("C", 5),
        Heading("D", 3, is_spare=True),
        Heading("E", 2, is_spare=True),
    ]
    cells = ["aaaaaa", forms("5 of 10", "50%"), "c", "d", "e"]
    assert laid_out(headings, cells, width) == [header, row]


def test_the_least_important_column_turns_brief_first_and_keeps_its_reserved_width():
    headings = [Heading("A", 1), Heading("B", 2, reserves=2)]
    cells = [forms("aaaa", "a"), forms("bbbb", "b")]
    assert [laid_out(headings, cells, width)[1] for width in (10, 9, 7)] == [
        "aaaa  bbbb",
        "aaaa  b ",
        "a  b ",
    ]


def test_a_title_with_no_brief_form_stays_whole_over_brief_cells():
    assert laid_out([Heading("STATE")], [forms("evaluating", "eval")], 6) == ["STATE", "eval "]


@pytest.mark.parametrize(("width", "widths"), [(34, [12, 20]), (28, [12, 14]), (22, [10, 10])])
def test_when_nothing_may_go_names_shrink_first_and_then_the_widest(width, widths):
    headings = [Heading("A", squeezed=True), Heading("B")]
    _, row = laid_out(headings, ["a" * 16, "b" * 20], width)
    assert list(map(len, row.split())) == widths


@pytest.mark.parametrize(
    ("last", "reserves", "width", "widths"),
    [
        pytest.param("b" * 40, 0, None, [30, 1, 40], id="no limit"),
        pytest.param("b" * 40, 0, 99, [30, 1, 40], id="room for all"),
        pytest.param("b" * 40, 0, 65, [30, 1, 30], id="what is left"),
        pytest.param("b" * 40, 0, 50, [21, 1, 24], id="up to 24 from the names"),
        pytest.param("b" * 40, 0, 35, [12, 1, 18], id="names keep 12"),
        pytest.param("b" * 40, 0, 28, [12, 14], id="planned at 14"),
        pytest.param("b" * 40, 20, 34, [12, 20], id="planned as reserved"),
        pytest.param("b" * 5, 0, 20, [10, 1, 5], id="a short one is planned as it is"),
        pytest.param(forms("b" * 40, "b" * 16), 0, 49, [28, 1, 16], id="only a brief form takes"),
    ],
)
def test_a_last_column_takes_the_rest(last, reserves, width, widths):
    headings = [
        Heading("A", shrinks_to=10, squeezed=True),
        Heading("M", 1),
        Heading("B", reserves=reserves, takes_the_rest=True),
    ]
    header, row = laid_out(headings, ["a" * 30, "m", last], width)
    assert list(map(len, row.split())) == widths
    assert len(header) == len(row) == sum(widths) + 2 * (len(widths) - 1)


def test_a_table_whose_columns_have_all_gone_is_blank():
    assert laid_out([Heading("LONG", 1)], ["a"], 2) == ["", ""]


def test_a_name_is_shortened_beside_its_symbol_and_keeps_its_style():
    rows = [[line("* ", (f"qwen-{size}-instruct-tuned", "bold"))] for size in ("7b", "14b")]
    _, first, *_, blank = table([Heading("RUN", squeezed=True)], [*rows, [line("x")], [BLANK]], 14)
    assert first == line("* ", ("qwen-7b…", "bold"), "    ")
    assert plain(blank) == " " * 14


def test_one_cell_with_a_brief_form_is_enough_for_its_column_to_turn_brief():
    rows = table([Heading("A")], [[forms("evaluating", "eval")], [line("done")]], 6)
    assert list(map(plain, rows)) == ["A   ", "eval", "done"]


def test_a_column_is_kept_for_text_in_any_row_and_any_span():
    rows = table([Heading("A", 1)], [[BLANK], [line("", "a")]], None)
    assert list(map(plain, rows)) == ["A", " ", "a"]


def test_a_brief_form_in_a_later_row_is_used_too():
    rows = table([Heading("A")], [[line("done")], [forms("evaluating", "eval")]], 6)
    assert list(map(plain, rows)) == ["A   ", "done", "eval"]


def test_names_are_shortened_to_the_room_beside_the_widest_symbol():
    rows = [[line("ab")], [line("** ", "qwen-7b-instruct")]]
    *_, row = table([Heading("RUN", squeezed=True)], rows, 16)
    assert plain(row) == "** qwen…instruct"


def test_only_columns_that_may_shrink_give_way_while_they_can():
    headings = [Heading("A"), Heading("B", shrinks_to=2)]
    assert laid_out(headings, ["a" * 9, "b" * 6], 14)[1] == "aaaaaaaaa  bb…"


def test_a_last_column_takes_the_room_that_its_widest_row_needs():
    headings = [Heading("A"), Heading("B", takes_the_rest=True)]
    rows = [[line("a"), line("b")], [line("a"), forms("b" * 20, "b")]]
    assert plain(table(headings, rows, 80)[-1]) == f"a  {'b' * 20}"


def test_names_keep_their_difference_in_any_column():
    rows = [[line("1"), line(f"qwen-instruct-{size}-tuned")] for size in ("7b", "14b")]
    _, *lines = table([Heading("N"), Heading("RUN", squeezed=True)], rows, 12)
    assert [plain(row).rstrip() for row in lines] == ["1  qwen…7b…", "1  qwen…14b…"]
