"""Lays out tables that drop their least important columns as the room shrinks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tsmon.text.lines import BLANK, Line, Span, fit, join, line, width_of
from tsmon.text.names import shortened
from tsmon.text.numbers import USUAL_DIGITS, column_format

_GAP = 2
_NARROWEST_NAMES = 12
# A column that takes the rest is planned at most this wide, and takes up to that from the names.
_PLANNED_REST, _WIDEST_REST = 14, 24


class Heading(NamedTuple):
    title: str
    priority: int = 0
    """Columns with the highest number go first. Those at 0 never do."""
    right: bool = False
    shrinks_to: int | None = None
    """The least width of a column that gives way before any is dropped."""
    squeezed: bool = False
    """Whether the last span of each cell is a name, which keeps the part that tells it apart."""
    brief_title: str = ""
    """The title over the brief forms, if `title` would be wider than they are."""
    is_spare: bool = False
    """It only gets room that is left when all other columns are whole."""
    reserves: int = 0
    """The width that it has even while it is empty, so that no column moves when it fills."""
    takes_the_rest: bool = False
    """It is the last column, and the others are laid out as if it were narrow.

    It then gets the room that is left, and the names give way if even its brief cells need more.
    """
    field: str | None = None
    """What it shows, by the name that the user sorts by."""


class TwoForms(NamedTuple):
    """A cell with a brief form, which takes its place before anything is cut or dropped."""

    whole: Line
    brief: Line


TextCell = Line | TwoForms


def _whole(cell: TextCell) -> Line:
    return cell.whole if isinstance(cell, TwoForms) else cell


def _brief(cell: TextCell) -> Line:
    return cell.brief if isinstance(cell, TwoForms) else cell


def joined(*parts: TextCell) -> TextCell:
    """Return one cell of several parts, with a brief form if any of them has one."""
    whole = tuple(span for part in parts for span in _whole(part))
    brief = tuple(span for part in parts for span in _brief(part))
    return whole if whole == brief else TwoForms(whole, brief)


class NumberCell(NamedTuple):
    """A cell whose number is written only once the others of its column are known."""

    value: float
    style: str = ""
    before: TextCell = BLANK
    after: TextCell = BLANK
    metric: str = ""
    """In a column of several metrics, each has its own format."""
    is_score: bool = True
    """Whether it must read differently from any other value of its metric."""
    digits: int = USUAL_DIGITS


Cell = TextCell | NumberCell


def with_numbers(rows: Sequence[Sequence[Cell]]) -> list[list[TextCell]]:
    """Return the rows with their numbers written: in one format and width for each column."""
    columns = map(_written, zip(*rows, strict=True))
    return list(map(list, zip(*columns, strict=True)))


def _written(column: Sequence[Cell]) -> list[TextCell]:
    """Return a column's cells with its numbers as text, aligned and alike for each metric."""
    numbers = {row: cell for row, cell in enumerate(column) if isinstance(cell, NumberCell)}
    by_metric = defaultdict(list)
    for cell in numbers.values():
        by_metric[cell.metric].append(cell)
    formats = {}
    for metric, cells in by_metric.items():
        values = (cell.value for cell in cells)
        formats[metric] = column_format(values, cells[0].digits, tells_apart=cells[0].is_score)
    texts = {row: formats[cell.metric](cell.value) for row, cell in numbers.items()}
    width = max(map(len, texts.values()), default=0)
    return [
        joined(cell.before, (Span(texts[row].rjust(width), cell.style),), cell.after)
        if isinstance(cell, NumberCell)
        else cell
        for row, cell in enumerate(column)
    ]


@dataclass
class _Column:
    place: int
    """The index of its cell in each row."""
    heading: Heading
    width: int
    least_width: int
    has_brief: bool
    short_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        heading = self.heading
        fits = width_of(line(heading.title)) <= self.width
        return heading.title if fits else heading.brief_title or heading.title

    def room_to_spare(self) -> tuple[int, bool, int]:
        """Return a key by which the column that can best give up a cell is the greatest."""
        can_shrink = self.heading.squeezed and self.width > _NARROWEST_NAMES
        return max(0, self.width - self.least_width), can_shrink, self.width

    def fitted(self, forms: TextCell) -> Line:
        """Return a cell shortened or padded to the column's width."""
        cell = _whole(forms)
        spare = self.width - width_of(cell)
        if spare < 0:
            cell = _brief(forms)
            spare = self.width - width_of(cell)
        if self.heading.squeezed and spare < 0:
            *symbols, name = cell
            cell = (*symbols, Span(self.short_names.get(name.text, name.text), name.style))
        elif spare > 0:
            padding = Span(" " * spare)
            return (padding, *cell) if self.heading.right else (*cell, padding)
        return fit(cell, self.width)


class Layout:
    """Chooses the columns and their widths for some rows. With no `width`, nothing is cut."""

    def __init__(
        self, headings: Sequence[Heading], rows: Sequence[Sequence[TextCell]], width: int | None
    ) -> None:
        """Choose the columns and their widths, dropping and shrinking some to fit `width`."""
        self._columns: list[_Column] = []
        for place, heading in enumerate(headings):
            cells = [row[place] for row in rows]
            is_empty = bool(cells) and not any(span.text for cell in cells for span in _whole(cell))
            if is_empty and heading.priority and not heading.reserves:
                continue
            wanted, least = _widths(heading, cells)
            if heading.takes_the_rest and width is not None:
                wanted = least = heading.reserves or min(least, _PLANNED_REST)
            self._columns.append(_Column(place, heading, wanted, least, _has_brief(cells)))
        if width is not None:
            self._drop_spare_columns(width)
            self._drop_columns(width)
            self._shrink_columns(width)
            self._give_out_the_rest(rows, width)
            self._shorten_names(rows)

    def _drop_spare_columns(self, width: int) -> None:
        spare = [column for column in self._columns if column.heading.is_spare]
        for dropped in sorted(spare, key=lambda column: -column.heading.priority):
            if self._room_left(width) >= 0:
                return
            self._columns.remove(dropped)

    def _drop_columns(self, width: int) -> None:
        """Drop the least important columns until the rest would fit at their least widths."""
        optional = [column for column in self._columns if column.heading.priority]
        for dropped in sorted(optional, key=lambda column: -column.heading.priority):
            if _with_gaps(column.least_width for column in self._columns) <= width:
                return
            self._columns.remove(dropped)

    def _shrink_columns(self, width: int) -> None:
        """Narrow the columns to fit: first to their brief forms, then the roomiest by a cell at a
        time.
        """
        with_brief = [column for column in self._columns if column.has_brief]
        for column in sorted(with_brief, key=lambda column: -column.heading.priority):
            if self._room_left(width) < 0:
                column.width = column.least_width
        for _ in range(-self._room_left(width)):
            roomiest = max(self._columns, key=_Column.room_to_spare)
            roomiest.width = max(1, roomiest.width - 1)

    def _room_left(self, width: int) -> int:
        return width - _with_gaps(column.width for column in self._columns)

    def _give_out_the_rest(self, rows: Sequence[Sequence[TextCell]], width: int) -> None:
        """Widen a last column that takes the rest, even at the cost of the names."""
        if not self._columns or not self._columns[-1].heading.takes_the_rest:
            return
        names, last = self._columns[0], self._columns[-1]
        wanted, least = _widths(last.heading, [row[last.place] for row in rows])
        last.width = min(wanted, last.width + self._room_left(width))
        taken = max(0, min(min(least, _WIDEST_REST) - last.width, names.width - _NARROWEST_NAMES))
        names.width -= taken
        last.width += taken

    def _shorten_names(self, rows: Sequence[Sequence[TextCell]]) -> None:
        for column in self._columns:
            if column.heading.squeezed:
                cells = [_whole(row[column.place]) for row in rows if row[column.place]]
                symbols_width = max((width_of(cell[:-1]) for cell in cells), default=0)
                names = tuple(cell[-1].text for cell in cells)
                column.short_names = shortened(names, column.width - symbols_width)

    def has(self, shown: str) -> bool:
        """Return whether the column that shows a field has found room."""
        return any(column.heading.field == shown for column in self._columns)

    def header(self) -> Line:
        titles = [column.fitted(line((column.title, "dim"))) for column in self._columns]
        return join(titles, (Span(" " * _GAP),))

    def row(self, cells: Sequence[TextCell]) -> Line:
        parts = [column.fitted(cells[column.place]) for column in self._columns]
        return join(parts, (Span(" " * _GAP),))


def _has_brief(cells: Sequence[TextCell]) -> bool:
    return any(isinstance(cell, TwoForms) for cell in cells)


def _widths(heading: Heading, cells: Sequence[TextCell]) -> tuple[int, int]:
    """Return the width of a column's whole cells, and the least that it can do with."""
    wanted = max(map(width_of, {line(heading.title), *map(_whole, cells)}))
    least = min(wanted, heading.shrinks_to or wanted)
    if _has_brief(cells):
        title = line(heading.brief_title or heading.title)
        least = max(map(width_of, {title, *map(_brief, cells)}))
    return max(wanted, heading.reserves), max(least, heading.reserves)


def _with_gaps(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def table(
    headings: Sequence[Heading], rows: Sequence[Sequence[TextCell]], width: int | None
) -> list[Line]:
    """Return the header line, then a line for each row."""
    layout = Layout(headings, rows, width)
    return [layout.header(), *map(layout.row, rows)]
