"""The one widget: it shows lines, and sends the terminal only what has changed."""

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tsmon.text.lines import Line, width_of
from tsmon.text.safe import to_ascii
from tsmon.ui import palette


class Surface(Widget):
    DEFAULT_CSS = "Surface { width: 100%; height: 100%; }"
    ALLOW_SELECT = False

    def __init__(self, ascii_only: bool, theme: str) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.palette = theme
        self._ascii = ascii_only

    def show(self, lines: list[Line]) -> None:
        old, self.lines = self.lines, lines
        if len(old) != len(lines):
            self.refresh()
        elif regions := [
            _changed(y, before, after)
            for y, (before, after) in enumerate(zip(old, lines, strict=True))
            if before != after
        ]:
            self.refresh(*regions)

    def render_line(self, y: int) -> Strip:
        spans = self.lines[y] if y < len(self.lines) else ()
        segments = [
            Segment(to_ascii(text) if self._ascii else text, palette.style(words, self.palette))
            for text, words in spans
            if text
        ]
        return Strip(segments).adjust_cell_length(self.size.width, palette.style("", self.palette))


def _changed(y: int, before: Line, after: Line) -> Region:
    """The part of a row between the spans that are the same at both of its ends."""
    start = next((at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
    pairs = zip(before[start:][::-1], after[start:][::-1], strict=False)
    same_end = next((at for at, pair in enumerate(pairs) if pair[0] != pair[1]), 0)
    width = max(width_of(row[start : len(row) - same_end]) for row in (before, after))
    return Region(width_of(after[:start]), y, width, 1)
