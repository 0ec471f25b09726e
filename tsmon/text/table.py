"""Tables that drop their least important columns as the room shrinks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tsmon.text.lines import Line, Span, fit, join, line, squeeze, width_of

_GAP = 2


class Heading(NamedTuple):
    title: str
    priority: int = 0
    """Columns with the highest number go first. Those at 0 never do."""
    right: bool = False
    shrinks_to: int | None = None
    """The least width of a column that gives way before any is dropped."""
    squeezed: bool = False
    """Whether it gives way in the middle instead of at its end."""
    brief: Callable[[Line], Line] | None = None
    """A shorter form of a cell, which takes its place before anything is cut or dropped."""
    brief_title: str = ""
    """The title over the brief forms, if `title` would be wider than they are."""
    is_spare: bool = False
    """It only gets room that is left when all other columns are whole."""


@dataclass
class _Column:
    place: int
    """The index of its cell in each row."""
    heading: Heading
    width: int
    least_width: int

    @property
    def title(self) -> str:
        heading = self.heading
        fits = width_of(line(heading.title)) <= self.width
        return heading.title if fits else heading.brief_title or heading.title

    def fitted(self, cell: Line) -> Line:
        if self.heading.brief and width_of(cell) > self.width:
            cell = self.heading.brief(cell)
        spare = self.width - width_of(cell)
        if self.heading.squeezed and spare < 0:
            marks, name = cell[:-1], cell[-1]
            cell = (*marks, Span(squeeze(name.text, self.width - width_of(marks)), name.style))
        elif self.heading.right and spare > 0:
            cell = (Span(" " * spare), *cell)
        return fit(cell, self.width)


class Layout:
    """The column widths for some rows. With no `width`, nothing is cut."""

    def __init__(
        self, headings: Sequence[Heading], rows: Sequence[Sequence[Line]], width: int | None
    ) -> None:
        self._columns: list[_Column] = []
        for place, heading in enumerate(headings):
            cells = [row[place] for row in rows]
            is_empty = bool(cells) and not any(cells)
            if is_empty and heading.priority:
                continue
            wanted = max(map(width_of, [line(heading.title), *cells]))
            least = min(wanted, heading.shrinks_to or wanted)
            if heading.brief:
                title = line(heading.brief_title or heading.title)
                least = max(map(width_of, [title, *map(heading.brief, cells)]))
            self._columns.append(_Column(place, heading, wanted, least))
        if width is not None:
            self._drop_spare_columns(width)
            self._drop_columns(width)
            self._shrink_columns(width)

    def _drop_spare_columns(self, width: int) -> None:
        spare = [column for column in self._columns if column.heading.is_spare]
        for dropped in sorted(spare, key=lambda column: -column.heading.priority):
            if _with_gaps(column.width for column in self._columns) <= width:
                return
            self._columns.remove(dropped)

    def _drop_columns(self, width: int) -> None:
        """Until the rest would fit at their least widths."""
        optional = [column for column in self._columns if column.heading.priority]
        for dropped in sorted(optional, key=lambda column: -column.heading.priority):
            if _with_gaps(column.least_width for column in self._columns) <= width:
                return
            self._columns.remove(dropped)

    def _shrink_columns(self, width: int) -> None:
        """Brief forms first. Then a cell at a time, from the column that can best spare it."""
        with_brief = [column for column in self._columns if column.heading.brief]
        for column in sorted(with_brief, key=lambda column: -column.heading.priority):
            if _with_gaps(one.width for one in self._columns) > width:
                column.width = column.least_width
        excess = _with_gaps(column.width for column in self._columns) - width
        for _ in range(excess):
            roomiest = max(self._columns, key=lambda one: (one.width - one.least_width, one.width))
            roomiest.width = max(1, roomiest.width - 1)

    def header(self) -> Line:
        titles = [column.fitted(line((column.title, "dim"))) for column in self._columns]
        return join(titles, (Span(" " * _GAP),))

    def row(self, cells: Sequence[Line]) -> Line:
        parts = [column.fitted(cells[column.place]) for column in self._columns]
        return join(parts, (Span(" " * _GAP),))


def _with_gaps(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def table(
    headings: Sequence[Heading], rows: Sequence[Sequence[Line]], width: int | None
) -> list[Line]:
    """The header line, then a line for each row."""
    layout = Layout(headings, rows, width)
    return [layout.header(), *map(layout.row, rows)]
