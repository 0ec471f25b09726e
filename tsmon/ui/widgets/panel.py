"""Widgets that draw themselves as lines."""

from collections.abc import Callable, Sequence

from rich.segment import Segment
from textual import events
from textual.app import App
from textual.color import TRANSPARENT
from textual.geometry import Offset, Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget

from tsmon.text.lines import BLANK, Line, fit, line, width_of
from tsmon.ui import theme
from tsmon.ui.session import Session

# Nothing is laid out for less. On a narrower terminal, the lines are cut.
LEAST_WIDTH = 20


def indented(row: Line, spaces: int = 1) -> Line:
    return (*line(" " * spaces), *row)


def to_strip(row: Line, app: App[object]) -> Strip:
    """Convert a line to Textual's form, in the app's theme."""
    theme_name = app.theme  # Textual is slow to give it.
    segments = [
        Segment(text, theme.style(words, theme_name, no_color=app.no_color))
        for text, words in row
        if text
    ]
    for line_filter in app.get_line_filters():
        segments = line_filter.apply(segments, TRANSPARENT)
    return Strip(segments, width_of(row))


class Panel(Widget, can_focus=True, inherit_bindings=False):
    """A widget that draws itself as lines.

    A subclass implements `draw`, and any of the ways to steer it that apply.
    """

    FOCUS_ON_CLICK = False
    # At each change of it, Textual would lay the page out again.
    virtual_size = Reactive(Size(), layout=False, repaint=False)

    def __init__(self, session: Session, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.session = session
        self._drawn_size: Size | None = None
        self._drawn_lines: list[Line] = []
        self._strips: dict[int, Strip] = {}

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the lines to show. They are padded and cut to the panel's size."""
        raise NotImplementedError

    def move(self, amount: int) -> None:
        """Go up (negative) or down by some rows."""

    def move_page(self, direction: int) -> None:
        """Go a page up (-1) or down (1)."""

    def move_to_edge(self, direction: int) -> None:
        """Go to the first (-1) or the last (1) row."""

    def step_back(self) -> bool:
        """Undo one thing for Esc, and tell whether there was any."""
        return False

    def click(self, at: Offset) -> None:
        """Handle a press of a mouse button."""

    def wheel(self, at: Offset, direction: int) -> None:
        self.move(direction)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.click(event.offset)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.wheel(event.offset, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.wheel(event.offset, 1)

    def redraw(self) -> None:
        """Draw again now, and refresh the rows that differ."""
        if self._drawn_size != self.outer_size:
            return  # All of it is about to be drawn.
        before = self._drawn_lines
        self._draw_lines()
        changed = [y for y, row in enumerate(self._drawn_lines) if row != before[y]]
        for y in changed:
            self._strips.pop(y, None)
        if changed:
            self.refresh(*(Region(0, y, self.outer_size.width, 1) for y in changed))

    def redraw_later(self) -> None:
        """Draw again when the screen is next painted, by which time a new size is known."""
        self._drawn_size = None
        self.refresh()

    def _draw_lines(self) -> None:
        width, height = self._drawn_size = self.outer_size
        lines = list(self.draw(max(width, LEAST_WIDTH), height))[:height]
        self._drawn_lines = lines + [BLANK] * (height - len(lines))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the lines to paint, without Textual's slow styling: a panel has no border."""
        if self._drawn_size != self.outer_size:
            self._draw_lines()
            self._strips.clear()
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        if y not in self._strips:
            row = self._drawn_lines[y] if y < len(self._drawn_lines) else BLANK
            self._strips[y] = to_strip(fit(row, self.outer_size.width), self.app)
        return self._strips[y]

    def notify_style_update(self) -> None:
        """Forget the styled lines, since the theme may have changed."""
        self._strips.clear()
        super().notify_style_update()


class Caption(Panel, can_focus=False):
    """Lines that a function gives for a width. One line high, unless its page says otherwise."""

    def __init__(
        self, session: Session, lines: Callable[[int], Sequence[Line]], *, id: str | None = None
    ) -> None:
        super().__init__(session, id=id)
        self._lines_for = lines

    def draw(self, width: int, height: int) -> Sequence[Line]:
        return self._lines_for(width)
