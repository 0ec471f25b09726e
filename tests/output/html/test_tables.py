"""How the report's tables are split to fit a page."""

import pytest

from tsmon.output.html.tables import HtmlColumn, TablePart, split
from tsmon.output.ranking_table import ColumnKind, RankingColumn
from tsmon.text.lines import line
from tsmon.text.table import Heading


def test_a_leaderboard_s_column_keeps_its_side_and_a_metric_its_spelling():
    cells = [line(("stop", "bold"))]
    verdicts = RankingColumn(Heading("VERDICT"), cells, ColumnKind.VERDICT)
    metric = RankingColumn(Heading("WER", right=True), cells, ColumnKind.FIELD)
    assert HtmlColumn.of(verdicts) == ("Verdict", ["stop"], False, True)
    assert HtmlColumn.of(metric) == ("WER", ["stop"], True, False)


@pytest.mark.parametrize(
    ("title", "text", "width", "is_long"),
    [
        ("rewards/of_it", "1", 10, False),
        ("a", "模" * 13, 28, False),
        ("a", "x" * 27, 28, True),
        ("x" * 27, "1", 28, True),
    ],
)
def test_a_column_is_as_wide_as_its_longest_piece_up_to_a_limit(title, text, width, is_long):
    column = HtmlColumn(title, ["", text])
    assert (column.width, column.is_long) == (width, is_long)


@pytest.mark.parametrize(
    ("lengths", "parts"),
    [([24, 0, 24, 24, 1], ["acd", "e"]), ([24, 24, 25, 1], ["ab", "cd"]), ([0], [])],
)
def test_columns_that_are_not_empty_fill_one_page_after_another(lengths, parts):
    columns = [HtmlColumn(title, ["", "x" * n]) for title, n in zip("abcde", lengths, strict=False)]
    assert ["".join(column.title for column in part.columns) for part in split(columns)] == parts


def test_a_part_leaves_out_the_rows_that_have_nothing_in_it():
    columns = [HtmlColumn("a", ["1", "", ""]), HtmlColumn("b", ["", "", "2"])]
    assert TablePart(columns).rows == [0, 2]
