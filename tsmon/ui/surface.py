"""The one widget: it shows lines, and sends the terminal only the rows that have changed."""

from collections.abc import Iterable, Sequence

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tsmon.text.lines import Line, width_of
from tsmon.text.safe import to_ascii
from tsmon.ui import palette


class _Row(Strip):
    """A whole row. Asked for all of itself, a Strip caches itself, and only a full garbage collection frees it then."""

    __slots__ = ()

    def crop_extend(self, start: int, end: int, style: Style | None) -> Strip:
        return (
            self
            if (start, end) == (0, self.cell_length)
            else super().crop_extend(start, end, style)
        )

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        return [self] if (cuts := list(cuts)) == [self.cell_length] else super().divide(cuts)


class Surface(Widget):
    DEFAULT_CSS = "Surface { width: 100%; height: 100%; }"
    ALLOW_SELECT = False

    def __init__(self, ascii_only: bool, theme: str) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.palette = theme
        self._ascii = ascii_only
        self._strips: dict[int, tuple[object, Strip]] = {}

    def show(self, lines: list[Line]) -> None:
        old, self.lines, width = self.lines, lines, self.size.width
        if len(old) != len(lines):
            self.refresh()
        elif changed := [Region(0, y, width, 1) for y, row in enumerate(lines) if row != old[y]]:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        """The lines need no border or padding, so they skip Textual's styling pass."""
        blank = palette.style("", self.palette)
        return [self._strip(y).crop_extend(crop.x, crop.right, blank) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        return self._strip(y).adjust_cell_length(self.size.width, palette.style("", self.palette))

    def _strip(self, y: int) -> Strip:
        spans = self.lines[y] if y < len(self.lines) else ()
        if y not in self._strips or self._strips[y][0] != (spans, self.palette):
            segments = [
                Segment(to_ascii(text) if self._ascii else text, palette.style(words, self.palette))
                for text, words in spans
                if text
            ]
            self._strips[y] = (spans, self.palette), _Row(segments, width_of(spans))
        return self._strips[y][1]
