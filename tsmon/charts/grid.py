"""The cells inside a chart's axes.

A position across is an `x` on the axis. A position up is a height: 0 at the bottom of the chart
and 1 at its top. Rows of cells count from the top, and rows of dots from the bottom.
"""

import numpy as np

from tsmon.charts.canvas import BRAILLE, DOTS_ACROSS, DOTS_DOWN, Cells, draw_segments, to_cells
from tsmon.charts.columns import filled, segments, to_columns
from tsmon.charts.scale import Range
from tsmon.model.history import Floats, Ints
from tsmon.text.lines import Line, Span

_BLANK = 0


class Grid:
    """Each cell has one character and one style: the last drawn, so colours never bleed."""

    def __init__(self, width: int, height: int, x_range: Range, y_range: Range) -> None:
        self.width, self.height = width, height
        self.x_range, self.y_range = x_range, y_range
        self._dots_across, self._dots_down = DOTS_ACROSS * width, DOTS_DOWN * height
        self._codes: Cells = np.full((height, width), ord(" "), dtype=np.uint32)
        self._style_ids = np.full((height, width), _BLANK, dtype=np.int16)
        self._styles = [""]

    def columns(self, x: Floats) -> Ints:
        return self._dot_columns(x) // DOTS_ACROSS

    def column(self, x: float) -> int:
        return int(self.columns(np.array([x]))[0])

    def rows(self, y: Floats) -> Ints:
        return self.rows_at_heights(self.y_range.share(y))

    def row(self, y: float) -> int:
        return int(self.rows(np.array([y]))[0])

    def rows_at_heights(self, heights: Floats) -> Ints:
        return self.height - 1 - self._dot_rows(heights) // DOTS_DOWN

    def _dot_columns(self, x: Floats) -> Ints:
        share = np.clip(self.x_range.share(x), 0, 1)
        return np.minimum((share * self._dots_across).astype(np.int64), self._dots_across - 1)

    def _dot_rows(self, heights: Floats) -> Ints:
        return np.rint(np.clip(heights, 0, 1) * (self._dots_down - 1)).astype(np.int64)

    def stroke(
        self, x: Floats, heights: Floats, gaps: Floats, style: str, *, behind: bool = False
    ) -> None:
        """Draw a line that breaks at each of `gaps`. One `behind` takes only blank cells."""
        columns = to_columns(self._dot_columns(x), self._dot_rows(heights), x, gaps)
        cells = to_cells(filled(columns, self._dots_across, self._dots_down))
        apart = segments(columns)
        if len(apart.places):
            cells |= draw_segments(apart, self.width, self.height)
        drawn = cells > 0
        if behind:
            drawn &= self._style_ids == _BLANK
        self._codes[drawn] = cells[drawn] + BRAILLE
        self._style_ids[drawn] = self._style_id(style)

    def put(self, x: Floats, rows: Ints | int, char: str, style: str) -> None:
        """Put a character at each x."""
        if len(x):
            columns = self.columns(x)
            self._codes[rows, columns] = ord(char)
            self._style_ids[rows, columns] = self._style_id(style)

    def flag(self, x: float, symbol: str, style: str) -> None:
        """Draw a dotted upright line behind the curves, with a symbol at its top."""
        if not self.x_range.low <= x <= self.x_range.high:
            return
        column = self.column(x)
        blank_rows = np.flatnonzero(self._style_ids[:, column] == _BLANK)
        if len(blank_rows):
            self._codes[blank_rows, column] = ord("┊")
            self._codes[blank_rows[0], column] = ord(symbol)
            self._style_ids[blank_rows, column] = self._style_id(style)

    def _style_id(self, style: str) -> int:
        if style not in self._styles:
            self._styles.append(style)
        return self._styles.index(style)

    def lines(self) -> list[Line]:
        # A blank takes the style of the last drawn cell before it, which makes far fewer spans.
        drawn_columns = np.where(self._style_ids != _BLANK, np.arange(self.width), 0)
        last_drawn = np.maximum.accumulate(drawn_columns, axis=1)
        style_ids = np.take_along_axis(self._style_ids, last_drawn, axis=1)

        # All rows as one text. A span starts with each row, and wherever the style changes.
        text = self._codes.astype("<u4").tobytes().decode("utf-32-le")
        starts = np.flatnonzero(np.diff(style_ids, axis=1, prepend=-1)).tolist()
        ends = [*starts[1:], len(text)]
        rows: list[list[Span]] = [[] for _ in range(self.height)]
        for start, end, style_id in zip(starts, ends, style_ids.take(starts).tolist(), strict=True):
            rows[start // self.width].append(Span(text[start:end], self._styles[style_id]))
        return [tuple(row) for row in rows]
