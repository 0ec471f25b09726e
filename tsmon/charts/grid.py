"""The cells inside a chart's axes.

A position across is an `x` on the axis. A position up is a height: 0 at the bottom of the chart
and 1 at its top. Rows of cells count from the top, and rows of dots from the bottom.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tsmon.charts.canvas import BRAILLE, DOTS_ACROSS, DOTS_DOWN, Cells, draw_segments, to_cells
from tsmon.charts.columns import filled, segments, to_columns
from tsmon.charts.scale import Range
from tsmon.model.history import Floats, Ints
from tsmon.text.lines import Line, Span

_BLANK = 0
# Where lines share cells, each keeps this many columns before the next takes its turn.
_COLUMNS_IN_A_TURN = 2
# The braille bits of the two middle rows of dots.
_MIDDLE_DOTS = 0x02 | 0x10 | 0x04 | 0x20


class Grid:
    """The cells of a plot. Each has one character and one style, so colours never bleed."""

    def __init__(self, width: int, height: int, x_range: Range, y_range: Range) -> None:
        self.width, self.height = width, height
        self.x_range, self.y_range = x_range, y_range
        self._dots_across, self._dots_down = DOTS_ACROSS * width, DOTS_DOWN * height
        self._codes: Cells = np.full((height, width), ord(" "), dtype=np.uint32)
        self._style_ids = np.full((height, width), _BLANK, dtype=np.int16)
        self._styles = [""]

    def columns(self, x: Floats) -> Ints:
        """Return the column of cells for each x."""
        return self._dot_columns(x) // DOTS_ACROSS

    def column(self, x: float) -> int:
        return int(self.columns(np.array([x]))[0])

    def rows(self, y: Floats) -> Ints:
        """Return the row of cells for each y."""
        return self.rows_at_heights(self.y_range.share(y))

    def row(self, y: float) -> int:
        return int(self.rows(np.array([y]))[0])

    def rows_at_heights(self, heights: Floats) -> Ints:
        return self.height - 1 - self._dot_rows(heights) // DOTS_DOWN

    def _dot_columns(self, x: Floats) -> Ints:
        places = self.x_range.share(x) * self._dots_across
        return places.clip(0, self._dots_across - 1, out=places).astype(np.int64)

    def _dot_rows(self, heights: Floats) -> Ints:
        rows = np.clip(heights, 0, 1) * (self._dots_down - 1)
        return np.rint(rows, out=rows).astype(np.int64)

    def line_cells(self, x: Floats, heights: Floats, gaps: Floats) -> Cells:
        """Return the cells of a line, which breaks at `gaps` and while it is off the scale."""
        side = (heights > 1).astype(np.int8) - (heights < 0)
        stays_off = np.flatnonzero((side[1:] != 0) & (side[1:] == side[:-1]))
        if len(stays_off):
            gaps = np.sort(np.append(gaps, (x[stays_off] + x[stays_off + 1]) / 2))
        columns = to_columns(self._dot_columns(x), self._dot_rows(heights), x, gaps)
        cells = to_cells(filled(columns, self._dots_across, self._dots_down))
        apart = segments(columns)
        if len(apart.places):
            cells |= draw_segments(apart, self.width, self.height)
        return cells

    def dots(self, x: Floats, heights: Floats) -> Cells:
        """Return the cells of some points that no line joins."""
        dots = np.zeros((self._dots_down, self._dots_across), dtype=np.bool_)
        dots[self._dot_rows(heights), self._dot_columns(x)] = True
        return to_cells(dots)

    def weave(self, layers: Sequence[tuple[Cells, str]], char: str | None = None) -> None:
        """Draw lines, each in its style. They take turns at shared cells, so none is hidden."""
        if not layers:
            return
        present = np.array([cells > 0 for cells, _ in layers])
        rank = np.cumsum(present, axis=0) - 1
        turn = (np.arange(self.width) // _COLUMNS_IN_A_TURN) % np.maximum(present.sum(axis=0), 1)
        for (cells, style), owned in zip(layers, present & (rank == turn), strict=True):
            self._set(owned, cells, style)
            if char:
                self._codes[owned] = ord(char)

    def knots(self, x: Floats, heights: Floats, line: Cells, style: str) -> None:
        """Thicken a line to two dots by two at each of these points."""
        dots = np.zeros((self._dots_down, self._dots_across), dtype=np.bool_)
        rows, left = self._dot_rows(heights), self.columns(x) * DOTS_ACROSS
        # The second row is on the side of the cell's middle, so a knot stays in one cell.
        second_rows = np.where(rows % DOTS_DOWN < DOTS_DOWN // 2, rows + 1, rows - 1)
        for dot_rows in (rows, second_rows):
            dots[dot_rows, left] = dots[dot_rows, left + 1] = True
        cells = to_cells(dots)
        self._set(cells > 0, cells | line, style)

    def label(self, line: Cells, shares: Floats, char: str, style: str) -> None:
        """Put a character on a line at these shares of its length, or near them.

        It goes where the line runs through the middle of a cell, if it does so anywhere.
        """
        is_braille = (self._codes & ~np.uint32(0xFF)) == BRAILLE
        # No character stands beside another, since two digits would read as one number.
        is_clear = np.pad(is_braille | (self._codes == ord(" ")), ((0, 0), (1, 1)), "edge")
        is_free = is_braille & is_clear[:, :-2] & is_clear[:, 2:]
        for wanted in (line & _MIDDLE_DOTS, line):
            columns, rows = np.nonzero(((wanted > 0) & is_free).T)
            if len(columns):
                first, last = np.flatnonzero(line.any(axis=0))[[0, -1]]
                aims = first + shares * (last - first)
                picks = np.abs(columns - aims[:, None]).argmin(axis=1)
                self._codes[rows[picks], columns[picks]] = ord(char)
                self._style_ids[rows[picks], columns[picks]] = self._style_id(style)
                return

    def _set(self, where: NDArray[np.bool_], cells: Cells, style: str) -> None:
        self._codes[where] = cells[where] + BRAILLE
        self._style_ids[where] = self._style_id(style)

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
        is_behind = np.isin(self._style_ids[:, column], (_BLANK, self._style_id("faint")))
        free_rows = np.flatnonzero(is_behind)
        self._codes[free_rows, column] = ord("┊")
        self._style_ids[free_rows, column] = self._style_id(style)
        # A steep rise fills its whole column. The symbol then takes the foot of that rise.
        row = free_rows[0] if len(free_rows) else self.height - 1
        self._codes[row, column] = ord(symbol)
        self._style_ids[row, column] = self._style_id(style)

    def _style_id(self, style: str) -> int:
        if style not in self._styles:
            self._styles.append(style)
        return self._styles.index(style)

    def lines(self) -> list[Line]:
        """Return the grid as styled lines, from the top."""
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
