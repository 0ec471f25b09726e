"""The report's tables, split into parts that each fit a printed page."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tsmon.output.ranking_table import ColumnKind, RankingColumn
from tsmon.text.lines import plain
from tsmon.text.safe import cells

# Widths are in characters. A page has this many beside the names.
_PAGE_WIDTH = 78
_PADDING = 2
# A longer value is broken over several lines.
_WIDEST_CELL = 26
_AFTER_A_SEPARATOR = re.compile(r"(?<=[_/])")


class HtmlColumn(NamedTuple):
    """A column of plain texts."""

    title: str
    texts: list[str]
    is_right: bool = False
    holds_verdicts: bool = False

    @classmethod
    def of(cls, column: RankingColumn) -> "HtmlColumn":
        """Return a leaderboard's column without its styles."""
        texts = list(map(plain, column.cells))
        return cls(column.title, texts, column.heading.right, column.kind is ColumnKind.VERDICT)

    @property
    def title_words(self) -> list[str]:
        """The parts of the title, between which it may be broken."""
        return _AFTER_A_SEPARATOR.split(self.title)

    @property
    def is_long(self) -> bool:
        """Whether its values may be broken. A number never is."""
        return max(map(cells, (*self.title_words, *self.texts))) > _WIDEST_CELL

    @property
    def width(self) -> int:
        return _PADDING + min(_WIDEST_CELL, max(map(cells, (*self.title_words, *self.texts))))


class TablePart(NamedTuple):
    """Some columns of a table, which stand beside the names of its rows."""

    columns: list[HtmlColumn]

    @property
    def rows(self) -> list[int]:
        """The indexes of the rows that have anything in these columns."""
        across = zip(*(column.texts for column in self.columns), strict=True)
        return [index for index, texts in enumerate(across) if any(texts)]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)


def split(columns: Sequence[HtmlColumn]) -> list[TablePart]:
    """Return the columns that are not empty, in as few parts as fit a page."""
    return list(_parts([column for column in columns if any(column.texts)]))


def _parts(columns: Sequence[HtmlColumn]) -> Iterator[TablePart]:
    """Yield the columns in order, in groups that are each no wider than a page."""
    part = TablePart([])
    for column in columns:
        if part.width + column.width > _PAGE_WIDTH:
            yield part
            part = TablePart([])
        part.columns.append(column)
    if part.columns:
        yield part
