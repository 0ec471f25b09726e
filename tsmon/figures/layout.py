"""Gives a plot's frame, labels and legend their places, so that no two labels touch.

Places are in pixels from the top left. A picture is scaled as a whole, with its text, so what
fits here fits at any size.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tsmon.figures.lettering import FONT_SIZE, LINE_HEIGHT, text_width, wrapped
from tsmon.figures.plot import Axis, LegendEntry, Look, Plot
from tsmon.model.history import Floats

SAMPLE_LENGTH = 18
"""The length of a line in the legend."""
TICK_LENGTH = 3
NOT_FINITE_Y = 9
"""The middle of the row of NaN and infinite values."""

_EDGE = 4
_GAP = 5
_BETWEEN_ENTRIES = 12
_NOT_FINITE_ROW = 16
_NOT_FINITE = "NaN"
# A label's baseline lies this far below its middle.
_BELOW_THE_MIDDLE = 0.35 * FONT_SIZE
# Most labels of a y axis fit in this, so that plots above each other line up.
_USUAL_TICK_WIDTH = text_width("0.00")
# The last label of the x axis reaches past its end.
_OVERHANG = text_width("1000k") / 2


class PlotSize(NamedTuple):
    """The width of a picture, and the height of the frame in it. Labels add to the height."""

    width: int
    frame_height: int


class PlotFrame(NamedTuple):
    """The edges of the area that holds the curves."""

    left: float
    top: float
    right: float
    bottom: float

    def x_of(self, across: Floats) -> Floats:
        return self.left + across * (self.right - self.left)

    def y_of(self, heights: Floats) -> Floats:
        return self.bottom - heights * (self.bottom - self.top)


class PlacedText(NamedTuple):
    """A line of text, with the place of its anchor on the baseline."""

    text: str
    x: float
    y: float
    anchor: Literal["start", "middle", "end"] = "start"
    is_upright: bool = False


class LegendSample(NamedTuple):
    """A piece of line or a symbol in the legend, with the place of its left end."""

    look: Look
    x: float
    y: float


class PlacedPlot(NamedTuple):
    """A plot with the places of its frame, its ticks and the labels of its axes."""

    plot: Plot
    frame: PlotFrame
    x_ticks: list[float]
    y_ticks: list[float]
    right_ticks: list[float]
    texts: list[PlacedText]
    height: float


class PlacedLegend(NamedTuple):
    """A legend with the notes below it."""

    samples: list[LegendSample]
    texts: list[PlacedText]
    height: float


def place_plot(plot: Plot, size: PlotSize) -> PlacedPlot:
    """Return the places of all of a plot but its legend."""
    top = _EDGE + LINE_HEIGHT / 2 + (_NOT_FINITE_ROW if plot.not_finite else 0)
    bottom = _EDGE + LINE_HEIGHT / 2 + size.frame_height
    right_margin = _margin(plot.right_axis, bottom) if plot.right_axis else _EDGE + _OVERHANG
    frame = PlotFrame(_margin(plot.y_axis, bottom), top, size.width - right_margin, bottom)
    y_ticks, texts = _y_labels(plot.y_axis, frame, frame.left - _GAP, "end")
    texts += _upright(plot.y_axis.label, frame, _EDGE)
    if plot.not_finite:
        y = NOT_FINITE_Y + _BELOW_THE_MIDDLE
        texts.append(PlacedText(_NOT_FINITE, frame.left - _GAP, y, "end"))
    right_ticks: list[float] = []
    if axis := plot.right_axis:
        right_ticks, labels = _y_labels(axis, frame, frame.right + _GAP, "start")
        texts += [*labels, *_upright(axis.label, frame, frame.right + _tick_width(axis))]
    x_ticks, labels = _x_labels(plot.x_axis, frame, size.width)
    texts += labels
    return PlacedPlot(plot, frame, x_ticks, y_ticks, right_ticks, texts, labels[-1].y + _GAP)


def _tick_width(axis: Axis) -> float:
    """Return the room that the ticks of an upright axis take beside the frame."""
    widths = (text_width(tick.label) for tick in axis.ticks)
    return 2 * _GAP + max([_USUAL_TICK_WIDTH, *widths])


def _margin(axis: Axis, height: float) -> float:
    """Return the room that an upright axis takes beside the frame, with its label."""
    return _EDGE + LINE_HEIGHT * len(wrapped(axis.label, height - _EDGE)) + _tick_width(axis)


def _upright(label: str, frame: PlotFrame, left: float) -> list[PlacedText]:
    """Return the lines of an axis's label, turned to read upwards."""
    middle = (_EDGE + frame.bottom) / 2
    return [
        PlacedText(text, left + FONT_SIZE + LINE_HEIGHT * row, middle, "middle", is_upright=True)
        for row, text in enumerate(wrapped(label, frame.bottom - _EDGE))
    ]


def _y_labels(
    axis: Axis, frame: PlotFrame, x: float, anchor: Literal["start", "end"]
) -> tuple[list[float], list[PlacedText]]:
    """Return the places and labels of an upright axis's ticks, without any that would touch."""
    places: list[float] = []
    texts = []
    for share, label in axis.ticks:
        y = frame.bottom - share * (frame.bottom - frame.top)
        if not places or places[-1] - y >= LINE_HEIGHT:
            places.append(y)
            texts.append(PlacedText(label, x, y + _BELOW_THE_MIDDLE, anchor))
    return places, texts


def _x_labels(axis: Axis, frame: PlotFrame, width: int) -> tuple[list[float], list[PlacedText]]:
    """Return the places of the x axis's ticks, and the labels that have room, the axis's last."""
    baseline = frame.bottom + _GAP + LINE_HEIGHT
    places = [frame.left + share * (frame.right - frame.left) for share, _ in axis.ticks]
    texts = []
    taken_until = 0.0
    for x, tick in zip(places, axis.ticks, strict=True):
        half = text_width(tick.label) / 2
        middle = max(half, min(x, width - half))
        if middle - half >= taken_until:
            texts.append(PlacedText(tick.label, middle, baseline, "middle"))
            taken_until = middle + half + _GAP
    middle = (frame.left + frame.right) / 2
    for row, text in enumerate(wrapped(axis.label, frame.right - frame.left), 1):
        texts.append(PlacedText(text, middle, baseline + LINE_HEIGHT * row, "middle"))
    return places, texts


def place_legend(entries: Sequence[LegendEntry], notes: Sequence[str], width: int) -> PlacedLegend:
    """Return a legend whose entries fill rows of some width. A long label takes several lines."""
    room = width - 2 * _EDGE
    samples, texts = [], []
    top = float(_EDGE)
    for row in _rows(entries, room):
        x = float(_EDGE)
        for look, lines in row:
            samples.append(LegendSample(look, x, top + LINE_HEIGHT / 2))
            texts += _paragraph(lines, x + SAMPLE_LENGTH + _GAP, top)
            x += _entry_width(lines) + _BETWEEN_ENTRIES
        top += LINE_HEIGHT * max(len(lines) for _, lines in row)
    lines = [text for note in notes for text in wrapped(note, room)]
    texts += _paragraph(lines, _EDGE, top)
    return PlacedLegend(samples, texts, top + LINE_HEIGHT * len(lines) + 2 * _EDGE)


def _rows(entries: Sequence[LegendEntry], room: float) -> Iterator[list[tuple[Look, list[str]]]]:
    """Yield the entries of each row of a legend, as a look and the lines of a label."""
    row: list[tuple[Look, list[str]]] = []
    used = 0.0
    for look, label in entries:
        lines = wrapped(label, room - SAMPLE_LENGTH - _GAP) or [""]
        if row and used + _entry_width(lines) > room:
            yield row
            row, used = [], 0.0
        row.append((look, lines))
        used += _entry_width(lines) + _BETWEEN_ENTRIES
    if row:
        yield row


def _entry_width(lines: Sequence[str]) -> float:
    return SAMPLE_LENGTH + _GAP + max(map(text_width, lines))


def _paragraph(lines: Sequence[str], left: float, top: float) -> list[PlacedText]:
    first = top + LINE_HEIGHT / 2 + _BELOW_THE_MIDDLE
    return [PlacedText(text, left, first + LINE_HEIGHT * row) for row, text in enumerate(lines)]
