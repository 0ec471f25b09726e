"""Draws plots as SVG, with plain attributes that any editor or converter knows.

A unit of the drawing is a tenth of a pixel, so that a long curve is written in short, whole
numbers. Each colour is also named by a class, which lets a page replace it.
"""

import math
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from tsmon.figures import layout
from tsmon.figures.layout import PlacedPlot, PlacedText, PlotFrame, PlotSize
from tsmon.figures.lettering import FONT_SIZE
from tsmon.figures.plot import Layer, Look, Plot, Symbol
from tsmon.figures.thinning import extremes
from tsmon.model.history import Floats, Ints
from tsmon.text.safe import safe

OPENING = '<svg xmlns="http://www.w3.org/2000/svg" class="tsmon-figure"'
"""Every figure begins with this. Earlier files are known by it, so it must never change."""

_UNITS_IN_A_PIXEL = 10
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
# Red and amber mean health, so no curve has them.
_COLOURS = {
    "paper": "#ffffff",
    "ink": "#1c2128",
    "grid": "#e6eaee",
    "note": "#59636e",
    "warning": "#9a6700",
    "error": "#cf222e",
    "series0": "#0b62c4",
    "series1": "#b0309c",
    "series2": "#0f8f8f",
    "series3": "#3b2f8f",
    "series4": "#59a8e8",
    "series5": "#7a5c3e",
    "series6": "#e583bd",
    "series7": "#7d8794",
}
# Each symbol as a filled outline around its middle.
_OUTLINES: dict[Symbol, str] = {
    "dot": "m-20 0a20 20 0 1 0 40 0a20 20 0 1 0-40 0z",
    "disc": "m-38 0a38 38 0 1 0 76 0a38 38 0 1 0-76 0z",
    "star": "m0-62l15 41 44 2-35 27 12 42-36-24-36 24 12-42-35-27 44-2z",
    "cross": "m0-9l23-23 9 9-23 23 23 23-9 9-23-23-23 23-9-9 23-23-23-23 9-9z",
    "up": "m0-35l32 55h-64z",
    "down": "m0 35l32-55h-64z",
}
# Of the symbols that fall in a square of so many pixels, one is drawn.
_SYMBOL_SPACING = 3
_GRID, _AXES = Look("grid", 0.7), Look("note", 0.8)
# XML has no place for these, though a terminal takes them.
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def svg(plots: Sequence[Plot], size: PlotSize, columns: int, title: str) -> str:
    """Return an SVG of some plots in rows, each of that size. `title` is not drawn.

    Plots of several runs share one legend, below them all.
    """
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": "tsmon-figure"})
    SubElement(root, "title").text = _as_xml(title)
    SubElement(root, "rect", _filled("paper"), width="100%", height="100%")
    width, top = size.width * columns, 0.0
    shares_legend = all(plot.is_of_runs for plot in plots)
    for start in range(0, len(plots), columns):
        bottoms = []
        for column, plot in enumerate(plots[start : start + columns]):
            left, placed = size.width * column, layout.place_plot(plot, size)
            _draw_plot(_moved(root, left, top), placed)
            bottom = top + placed.height
            if not shares_legend:
                bottom += _draw_legend(_moved(root, left, bottom), [plot], size.width)
            bottoms.append(bottom)
        top = max(bottoms)
    if shares_legend:
        top += _draw_legend(_moved(root, 0, top), plots, width)
    height = math.ceil(top)
    root.attrib |= {
        "width": str(width),
        "height": str(height),
        "viewBox": f"0 0 {_units(width)} {_units(height)}",
        "role": "img",
        "fill": "none",
        "stroke-linejoin": "round",
        "font-family": _FONTS,
        "font-size": _units(FONT_SIZE),
        "xml:space": "preserve",
    }
    return tostring(root, encoding="unicode")


def _moved(parent: Element, left: float, top: float) -> Element:
    return SubElement(parent, "g", transform=f"translate({_units(left)} {_units(top)})")


def _draw_plot(group: Element, placed: PlacedPlot) -> None:
    frame, plot = placed.frame, placed.plot
    _draw_axes(group, placed)
    inside = _clipped(group, frame)
    for layer in plot.layers:
        if layer.look.width:
            _draw_line(inside, layer.look, *_thinned(layer, frame))
        across, heights = layer.across, layer.heights
        is_in_view = (across >= 0) & (across <= 1) & (heights >= 0) & (heights <= 1)
        x, y = frame.x_of(across[is_in_view]), frame.y_of(heights[is_in_view])
        _draw_symbols(group, layer.look, x, y)
    for layer in plot.not_finite:
        x = frame.x_of(layer.across)
        _draw_symbols(group, layer.look, x, np.full(len(x), layout.NOT_FINITE_Y))
    _draw_texts(group, placed.texts)


def _draw_axes(group: Element, placed: PlacedPlot) -> None:
    left, top, right, bottom = placed.frame
    tick = layout.TICK_LENGTH
    grid = [(left, y, right, y) for y in placed.y_ticks]
    axes = [(left, top, left, bottom), (left, bottom, right, bottom)]
    axes += [(x, bottom, x, bottom + tick) for x in placed.x_ticks]
    axes += [(left - tick, y, left, y) for y in placed.y_ticks]
    axes += [(right, y, right + tick, y) for y in placed.right_ticks]
    if placed.plot.right_axis:
        axes.append((right, top, right, bottom))
    for look, segments in ((_GRID, grid), (_AXES, axes)):
        path = "".join("M{} {} {} {}".format(*map(_units, ends)) for ends in segments)
        SubElement(group, "path", _stroked(look), d=path)


def _clipped(group: Element, frame: PlotFrame) -> Element:
    """Return an element that cuts lines at the frame. Unlike a clip path, it needs no unique id."""
    box = (frame.left, frame.top, frame.right - frame.left, frame.bottom - frame.top)
    x, y, width, height = map(_units, box)
    view_box = f"{x} {y} {width} {height}"
    return SubElement(group, "svg", x=x, y=y, width=width, height=height, viewBox=view_box)


def _thinned(layer: Layer, frame: PlotFrame) -> tuple[Floats, Floats]:
    """Return the places of a line's points: of each column of pixels, the highest and lowest."""
    x = frame.x_of(layer.across)
    kept = extremes(x.astype(np.int64), layer.heights)
    return x[kept], frame.y_of(layer.heights[kept])


def _draw_line(group: Element, look: Look, x: Floats, y: Floats) -> None:
    """Draw a line that breaks at each NaN. A point between two breaks is drawn as a dot."""
    has_value = ~np.isnan(y)
    edges = np.flatnonzero(np.diff(has_value, prepend=False, append=False))
    stretches = []
    for start, end in edges.reshape(-1, 2).tolist():
        places = np.stack((_whole_units(x[start:end]), _whole_units(y[start:end])), axis=1)
        moves = " ".join(map(str, np.diff(places, axis=0).ravel().tolist()))
        stretches.append(f"M{places[0, 0]} {places[0, 1]}l{moves or f'{_units(look.width)} 0'}")
    SubElement(group, "path", _stroked(look), d="".join(stretches).replace(" -", "-"))


def _draw_symbols(group: Element, look: Look, x: Floats, y: Floats) -> None:
    """Draw a look's symbol at each point, but only once where points crowd together."""
    if look.symbol is None or not len(x):
        return
    squares = np.stack((x, y), axis=1) // _SYMBOL_SPACING
    kept = np.unique(squares, axis=0, return_index=True)[1]
    places = zip(_whole_units(x[kept]), _whole_units(y[kept]), strict=True)
    path = "".join(f"M{left} {top}{_OUTLINES[look.symbol]}" for left, top in places)
    SubElement(group, "path", _filled(look.style) | _opacity(look), d=path)


def _draw_legend(group: Element, plots: Sequence[Plot], width: int) -> float:
    """Draw one legend for some plots, and return its height."""
    entries = dict.fromkeys(entry for plot in plots for entry in plot.legend)
    notes = [note for plot in plots for note in plot.notes]
    legend = layout.place_legend(list(entries), notes, width)
    for look, left, y in legend.samples:
        x = np.array([left, left + layout.SAMPLE_LENGTH])
        if look.width:
            _draw_line(group, look, x, np.full(2, y))
        _draw_symbols(group, look, x.mean(keepdims=True), np.array([y]))
    _draw_texts(group, legend.texts)
    return legend.height


def _draw_texts(group: Element, texts: Iterable[PlacedText]) -> None:
    inked = SubElement(group, "g", _filled("ink"))
    for text in texts:
        x, y = _units(text.x), _units(text.y)
        element = SubElement(inked, "text", x=x, y=y)
        element.text = _as_xml(text.text)
        if text.anchor != "start":
            element.set("text-anchor", text.anchor)
        if text.is_upright:
            element.set("transform", f"rotate(-90 {x} {y})")


def _filled(style: str) -> dict[str, str]:
    return {"class": style, "fill": _COLOURS[style]}


def _stroked(look: Look) -> dict[str, str]:
    """Return the SVG attributes that draw a line in a look."""
    stroke = {"stroke": _COLOURS[look.style], "stroke-width": _units(look.width)}
    if look.dashes:
        stroke["stroke-dasharray"] = " ".join(map(_units, look.dashes))
    return {"class": look.style, **stroke, **_opacity(look)}


def _opacity(look: Look) -> dict[str, str]:
    return {"opacity": str(look.opacity)} if look.opacity < 1 else {}


def _as_xml(text: str) -> str:
    return safe(text).translate(_NOT_IN_XML)


def _units(pixels: float) -> str:
    return str(round(pixels * _UNITS_IN_A_PIXEL))


def _whole_units(pixels: Floats) -> Ints:
    return np.rint(pixels * _UNITS_IN_A_PIXEL).astype(np.int64)
