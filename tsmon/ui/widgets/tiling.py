"""Where charts go in an area: in an even grid, or around one large chart."""

import math
from typing import NamedTuple

from textual.geometry import Region

# Two charts each way as soon as they can be read, and more only where each has room to spare.
_LEAST_WIDTH = 38
_ROOMY_WIDTH = 52
_LEAST_HEIGHT = 8
_ROOMY_HEIGHT = 11
# From these widths on, the large chart has one or two columns of others beside it.
_WIDTH_FOR_COLUMNS = (70, 116)
_LARGE_SHARES = (1.0, 0.58, 0.42)
# The loss, grad norm and a score are all wanted, even if the last two get only this height each.
_LEAST_SMALL_HEIGHT = 5
# An area is tall if it has a line for this many columns. Charts of this height are stacked in it.
_COLUMNS_FOR_A_LINE = 3
_LEAST_STACKED_HEIGHT = 6
_USUAL_STACK = 3
# The first of a stack is this many times as high as each of the others.
_FIRST_OF_A_STACK = 1.5


class Shape(NamedTuple):
    columns: int
    rows: int


def grid_shape(count: int, width: int, height: int) -> Shape:
    """Return the grid for up to `count` charts. More room gives both more and larger ones."""
    if count <= 2 and height >= 2 * _ROOMY_HEIGHT:
        return Shape(columns=1, rows=count)
    most_columns = max(1, min(2, width // _LEAST_WIDTH), width // _ROOMY_WIDTH)
    rows = min(_most_rows(height), math.ceil(count / most_columns))
    return Shape(min(most_columns, math.ceil(count / rows)), rows)


def even(count: int, area: Region) -> list[Region]:
    """Return equal regions for as many of `count` charts as fit, row by row."""
    shape = grid_shape(count, *area.size)
    return _cells(area, shape)[:count]


def featured(count: int, area: Region) -> list[Region]:
    """Return a large region, and the small ones that fit beside it, or in a tall area below it."""
    columns = sum(area.width >= width for width in _WIDTH_FOR_COLUMNS)
    is_tall = columns == 1 and area.height * _COLUMNS_FOR_A_LINE >= area.width
    if count == 1 or not columns or is_tall:
        return _stacked(count, area)
    others = count - 1
    rows = min(_most_rows(area.height, _LEAST_SMALL_HEIGHT), others)
    columns = min(columns, others // rows)
    large, rest = area.split_vertical(round(area.width * _LARGE_SHARES[columns]))
    return [large, *_cells(rest, Shape(columns, rows))]


def _stacked(count: int, area: Region) -> list[Region]:
    """Return regions of the whole width, one above the other, the first of them the highest."""
    fitting = min(_USUAL_STACK, area.height // _LEAST_STACKED_HEIGHT)
    others = min(count, max(1, fitting, area.height // _ROOMY_HEIGHT)) - 1
    if not others:
        return [area]
    small = max(_LEAST_STACKED_HEIGHT, round(area.height / (_FIRST_OF_A_STACK + others)))
    large, rest = area.split_horizontal(area.height - small * others)
    return [large, *_cells(rest, Shape(1, others))]


def _most_rows(height: int, least_height: int = _LEAST_HEIGHT) -> int:
    return max(1, min(2, height // least_height), height // _ROOMY_HEIGHT)


def _cells(area: Region, shape: Shape) -> list[Region]:
    """Return an area cut into a grid of nearly equal regions, row by row."""
    lefts = [area.x + area.width * column // shape.columns for column in range(shape.columns + 1)]
    tops = [area.y + area.height * row // shape.rows for row in range(shape.rows + 1)]
    return [
        Region.from_corners(lefts[column], tops[row], lefts[column + 1], tops[row + 1])
        for row in range(shape.rows)
        for column in range(shape.columns)
    ]
