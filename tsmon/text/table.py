"""Tables that drop their least important columns as the room shrinks."""

from collections.abc import Sequence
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


class Layout:
    """The column widths for some rows. With no `width`, nothing is cut."""

    def __init__(
        self, headings: Sequence[Heading], rows: Sequence[Sequence[Line]], width: int | None
    ) -> None:
        self._headings = headings
        self._widths = {
            index: max(width_of(line(heading.title)), *(width_of(row[index]) for row in rows), 0)
            for index, heading in enumerate(headings)
            if not rows or not heading.priority or any(row[index] for row in rows)
        }
        if width is not None:
            self._narrow(width)

    def _narrow(self, width: int) -> None:
        widths = self._widths
        least = {
            index: min(wanted, self._headings[index].shrinks_to or wanted)
            for index, wanted in widths.items()
        }
        for index in sorted(widths, key=lambda index: -self._headings[index].priority):
            if (
                self._headings[index].priority
                and sum(least.values()) + _GAP * (len(least) - 1) > width
            ):
                del widths[index], least[index]
        for _ in range(sum(widths.values()) + _GAP * (len(widths) - 1) - width):
            widest = max(widths, key=lambda index: (widths[index] - least[index], widths[index]))
            widths[widest] = max(1, widths[widest] - 1)

    def header(self) -> Line:
        return self.row([line((heading.title, "dim")) for heading in self._headings])

    def row(self, cells: Sequence[Line]) -> Line:
        parts = []
        for index, width in self._widths.items():
            heading, cell = self._headings[index], cells[index]
            room = width - width_of(cell)
            if heading.squeezed and room < 0:
                *lead, name = cell
                cell = (*lead, Span(squeeze(name.text, width - width_of(tuple(lead))), name.style))
            elif heading.right and room > 0:
                cell = (Span(" " * room), *cell)
            parts.append(fit(cell, width))
        return join(parts, (Span(" " * _GAP),))


def table(
    headings: Sequence[Heading], rows: Sequence[Sequence[Line]], width: int | None
) -> list[Line]:
    """The header line, then a line for each row."""
    layout = Layout(headings, rows, width)
    return [layout.header(), *map(layout.row, rows)]
