"""Panels that scroll: a text, and a list with a selected row. Only the lines in view are built."""

from collections.abc import Sequence

from textual.geometry import Offset, Size, clamp
from textual.scroll_view import ScrollView

from tsmon.text.lines import BLANK, Line, fit, line, restyle, spread, width_of, wrap
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Panel, indented

_WHEEL_LINES = 3
# Columns are sized for this many rows at a time, so that they hold still while scrolling.
_BLOCK_ROWS = 40


def highlighted(row: Line, width: int) -> Line:
    """Return a row as it looks when it is selected."""
    return restyle(fit((*line(("▶", "accent")), *row), width), "selected")


def labelled(label: str, style: str, text: str, column: int, width: int) -> list[Line]:
    """Return a label with a text that starts at `column`: beside it, or below a long one."""
    lead = line((label, style))
    if width_of(lead) < column:
        return wrap(text, width, lead=fit(lead, column))
    return [*wrap(label, width, style), *wrap(text, width, lead=fit(BLANK, column))]


class Scrolling(Panel, ScrollView):
    """A panel that shows a part of its lines."""

    HEADING_LINES = 0
    """The lines at the top that stay in place."""
    FROM_END = False
    """Whether it opens at its end, and follows new lines for as long as it is there."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.follows = self.FROM_END

    @property
    def top(self) -> int:
        """The first line in view."""
        return self.scroll_offset.y

    @property
    def room(self) -> int:
        """The number of lines in view."""
        return max(1, self.outer_size.height - self.HEADING_LINES)

    @property
    def page_length(self) -> int:
        return max(1, self.room - 1)  # One line stays, to keep one's place by.

    def set_length(self, lines: int) -> None:
        self.virtual_size = Size(self.outer_size.width, self.HEADING_LINES + lines)
        self.scroll_to_line(self.top)

    def scroll_to_line(self, top: int) -> None:
        if clamp(top, 0, self.max_scroll_y) != self.top:  # Textual is slow even to stay put.
            self.scroll_to(y=top, animate=False, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Do nothing, where Textual would refresh: a redraw follows whatever scrolls."""

    def in_view(self, text: Sequence[Line], width: int) -> list[Line]:
        """Return the part of a text that shows, with a sign if more lies below."""
        end = self.top + self.room
        lines = list(text[self.top : end])
        if end < len(text):
            lines[-1] = spread(lines[-1], line((f"↓ {end}/{len(text)}", "dim")), width)
        return lines


class TextView(Scrolling):
    """A text that scrolls. A subclass implements `text`, and `subject` if the text can change."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._wrapped_for: object = None
        self._wrapped: list[Line] = []

    def text(self, width: int) -> Sequence[Line]:
        raise NotImplementedError

    def subject(self) -> object:
        """Return what the text is made from. It is made again when this changes."""
        return None

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the part of the text in view, wrapped anew if its subject or width changed."""
        wanted = width, self.subject()
        if wanted != self._wrapped_for:
            self._wrapped_for = wanted
            self._wrapped = [indented(row) for row in self.text(width - 2)]
        self.set_length(len(self._wrapped))
        if self.follows:
            self.scroll_to_line(self.max_scroll_y)
        return self.in_view(self._wrapped, width)

    def move(self, amount: int) -> None:
        self.scroll_to_line(self.top + amount)
        self.follows = self.FROM_END and self.top == self.max_scroll_y

    def move_page(self, direction: int) -> None:
        self.move(direction * self.page_length)

    def move_to_edge(self, direction: int) -> None:
        self.move(direction * len(self._wrapped))

    def wheel(self, at: Offset, direction: int) -> None:
        self.move(direction * _WHEEL_LINES)


class RowList(Scrolling):
    """Rows under a heading. A subclass implements `count` and `table`."""

    HEADING_LINES = 1

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._selected = 0

    def count(self) -> int:
        raise NotImplementedError

    def table(self, rows: range, width: int) -> Sequence[Line]:
        """Return the heading, and then a line for each of these rows."""
        raise NotImplementedError

    def empty(self, width: int) -> Sequence[Line]:
        """Return what to show when there is no row."""
        return []

    @property
    def selected(self) -> int:
        last = max(0, self.count() - 1)
        return last if self.follows else min(self._selected, last)

    def select(self, index: int) -> None:
        self._selected = index
        self.follows = self.FROM_END and index == self.count() - 1

    @property
    def nearby(self) -> range:
        """The rows to size the columns by, which include all those in view."""
        block = self.selected // _BLOCK_ROWS * _BLOCK_ROWS
        return range(max(0, block - self.room), min(self.count(), block + _BLOCK_ROWS + self.room))

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the heading and the rows in view, scrolled so that the selected one shows."""
        count, selected = self.count(), self.selected
        self.set_length(count)
        if not count:
            return self.empty(width)
        self.scroll_to_line(clamp(self.top, selected - self.room + 1, selected))
        rows = range(self.top, min(count, self.top + self.room))
        heading, *body = self.table(rows, width - 1)
        lines = [indented(heading)]
        for index, row in zip(rows, body, strict=True):
            lines.append(highlighted(row, width) if index == selected else indented(row))
        return lines

    def move(self, amount: int) -> None:
        if self.count():
            self.select(clamp(self.selected + amount, 0, self.count() - 1))

    def move_page(self, direction: int) -> None:
        self.move(direction * self.page_length)

    def move_to_edge(self, direction: int) -> None:
        self.move(direction * self.count())

    def click(self, at: Offset) -> None:
        index = self.top + at.y - self.HEADING_LINES
        if self.top <= index < self.count():
            self.select(index)
