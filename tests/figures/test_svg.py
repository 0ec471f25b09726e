"""The SVG of some plots, in which a unit is a tenth of a pixel, and the files made of it."""

import math
import struct
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.figures import elements_of, texts_of
from tsmon.charts.scale import Range
from tsmon.charts.ticks import Tick
from tsmon.figures import files
from tsmon.figures.layout import PlotSize
from tsmon.figures.plot import Axis, Layer, LegendEntry, Look, Plot
from tsmon.figures.svg import svg
from tsmon.figures.thinning import extremes

SIZE = PlotSize(400, 100)
# At that size its frame reaches from 529 to 3784 across, and from 110 down to 1110.
EMPTY = Plot(
    Axis("step", Range(0, 1), [Tick(0.5, "50")]),
    Axis("loss", Range(0, 1), [Tick(0.25, "2")]),
    [],
    [],
)
LINE, DOTS = Look("series0", 1.5), Look("series0", symbol="dot")
NAN = math.nan


def drawn(**fields):
    return svg([EMPTY._replace(**fields)], SIZE, 1, "a title")


def layer(look, *points):
    return Layer(look, *np.array(points, dtype=float).T)


def paths(drawing, style="series0"):
    return [path.attrib for path in elements_of(drawing, "path") if path.get("class") == style]


def places(drawing):
    """The middle of each symbol."""
    (path,) = paths(drawing)
    return [symbol.partition("m")[0] for symbol in path["d"].split("M")[1:]]


def test_a_figure_has_its_size_its_title_and_white_paper():
    drawing = drawn()
    root = ElementTree.fromstring(drawing)
    stated = [root.get(name) for name in ("width", "height", "viewBox", "fill", "font-size")]
    assert stated == ["400", "161", "0 0 4000 1610", "none", "110"]
    assert [title.text for title in elements_of(drawing, "title")] == ["a title"]
    (paper,) = elements_of(drawing, "rect")
    assert paper.attrib == {"class": "paper", "fill": "#ffffff", "width": "100%", "height": "100%"}


def test_axes_have_their_ticks_and_a_grid_line_at_each_value():
    drawing = drawn()
    assert [path["d"] for path in paths(drawing, "grid")] == ["M529 860 3784 860"]
    (axes,) = paths(drawing, "note")
    assert axes["d"] == "M529 110 529 1110M529 1110 3784 1110M2156 1110 2156 1140M499 860 529 860"
    (axes,) = paths(drawn(right_axis=EMPTY.y_axis), "note")
    assert axes["d"].endswith("M3471 860 3501 860M3471 110 3471 1110")


def test_texts_have_their_anchors_and_the_y_axis_s_name_is_turned():
    texts = elements_of(drawn(notes=["smooth"]), "text")
    turned = {"text-anchor": "middle", "transform": "rotate(-90 150 575)"}
    assert {text.text: text.attrib for text in texts} == {
        "2": {"x": "479", "y": "898", "text-anchor": "end"},
        "loss": {"x": "150", "y": "575"} | turned,
        "50": {"x": "2156", "y": "1300", "text-anchor": "middle"},
        "step": {"x": "2156", "y": "1440", "text-anchor": "middle"},
        "smooth": {"x": "40", "y": "148"},
    }


def test_a_line_is_cut_at_the_frame_and_a_lone_point_is_a_dot():
    drawing = drawn(layers=[layer(LINE, (0, 0), (0.5, 0.75), (0.6, NAN), (1, 2))])
    _, inside = elements_of(drawing, "svg")
    box = {"x": "529", "y": "110", "width": "3255", "height": "1000"}
    assert inside.attrib == box | {"viewBox": "529 110 3255 1000"}
    stroke = {"class": "series0", "stroke": "#0b62c4", "stroke-width": "15"}
    assert [path.attrib for path in inside] == [stroke | {"d": "M529 1110l1627-750M3784-890l15 0"}]


def test_a_look_gives_its_dashes_and_its_opacity_to_line_and_symbols():
    look = Look("series0", 1, (5, 2), 0.5, "up")
    symbols, line = sorted(paths(drawn(layers=[layer(look, (0, 0), (1, 1))])), key=len)
    assert (line["stroke-dasharray"], line["opacity"]) == ("50 20", "0.5")
    arrows = "M529 1110m0-35l32 55h-64zM3784 110m0-35l32 55h-64z"
    assert symbols == {"class": "series0", "fill": "#0b62c4", "opacity": "0.5", "d": arrows}


def test_symbols_are_drawn_only_in_the_frame_and_once_where_they_crowd():
    outside = [(-0.1, 0.5), (1.1, 0.5), (0.5, -0.1), (0.5, 1.1), (0.5, NAN)]
    points = [(0, 0.5), (0, 0.49), (0, 0.45), (1, 0.5), *outside]
    assert places(drawn(layers=[layer(DOTS, *points)])) == ["529 610", "529 660", "3784 610"]
    assert paths(drawn(layers=[layer(DOTS, *outside)])) == []


def test_crosses_stand_in_a_row_above_the_frame():
    assert places(drawn(not_finite=[layer(DOTS, (0, 1), (1, 1))])) == ["529 90", "3784 90"]


def test_every_layer_tick_legend_entry_and_note_is_drawn():
    other = Look("series1", 1.5)
    ticks = [Tick(0, "0"), Tick(1, "1")]
    drawing = drawn(
        layers=[layer(look, (0, 0), (1, 1)) for look in (LINE, other)],
        not_finite=[layer(Look(style, symbol="cross"), (0, 1)) for style in ("series0", "series1")],
        legend=[LegendEntry(LINE, "a"), LegendEntry(other, "b")],
        notes=["One.", "Two."],
        x_axis=EMPTY.x_axis._replace(ticks=ticks),
        y_axis=EMPTY.y_axis._replace(ticks=ticks),
        right_axis=EMPTY.y_axis._replace(ticks=ticks),
    )
    assert [len(paths(drawing, style)) for style in ("series0", "series1")] == [3, 3]
    assert texts_of(drawing)[-4:] == ["a", "b", "One.", "Two."]
    (grid,), (axes,) = paths(drawing, "grid"), paths(drawing, "note")
    assert (grid["d"].count("M"), axes["d"].count("M")) == (2, 3 * (1 + len(ticks)))


def test_a_long_line_keeps_the_lowest_and_the_highest_point_of_each_pixel():
    heights = [0.5, 0.6, 0.9, 0.4, 0.1, 0.3, 0.5]
    (line,) = paths(drawn(layers=[layer(LINE, *((0, height) for height in heights))]))
    assert line["d"] == "M529 610l0-400 0 800 0-400"


def test_the_legend_shows_a_piece_of_each_line_and_each_symbol_once():
    assert [path["d"] for path in paths(drawn(legend=[LegendEntry(LINE, "a")] * 2))] == [
        "M40 110l180 0"
    ]
    assert places(drawn(legend=[LegendEntry(DOTS, "a")])) == ["130 110"]


@pytest.mark.parametrize(
    ("are_of_runs", "corners", "height"),
    [
        ([True] * 3, ["0 0", "4000 0", "0 1490", "0 2980"], "324"),
        ([True, False, True], ["0 0", "0 1490", "4000 0", "4000 1490", "0 1750", "0 3240"], "336"),
    ],
    ids=["one legend below all", "a legend below each"],
)
def test_plots_stand_in_rows(are_of_runs, corners, height):
    first, *others = (EMPTY._replace(is_of_runs=is_of_runs) for is_of_runs in are_of_runs)
    drawing = svg([first._replace(legend=[LegendEntry(LINE, "a")]), *others], SIZE, 2, "")
    moves = [group.get("transform") for group in elements_of(drawing, "g")]
    assert list(filter(None, moves)) == [f"translate({corner})" for corner in corners]
    root = ElementTree.fromstring(drawing)
    assert (root.get("width"), root.get("height")) == ("800", height)
    assert texts_of(drawing).count("a") == 1


def test_a_shared_legend_has_the_entries_and_notes_of_all_plots_across_their_width():
    names = ["a" * 40, "b" * 40]
    plots = [
        EMPTY._replace(legend=[LegendEntry(LINE, name)], notes=[name.upper()], is_of_runs=True)
        for name in names
    ]
    drawing = svg(plots, SIZE, 2, "")
    assert texts_of(drawing)[-4:] == [*names, *map(str.upper, names)]
    first, second = elements_of(drawing, "text")[-4:-2]
    assert first.get("y") == second.get("y")


@pytest.mark.parametrize(("count", "width"), [(1, "460"), (2, "680"), (3, "680")])
def test_one_plot_is_large_and_several_stand_in_two_columns(count, width):
    assert ElementTree.fromstring(files.figure([EMPTY] * count, "")).get("width") == width


def test_thinning_keeps_the_ends_and_of_each_group_the_extremes_and_the_first_gap():
    values = [5, 9, 9, 1, 4, 3, math.inf, NAN, 2, 3, 7, 7, 7]
    groups = np.repeat([0, 1, 4], [5, 5, 3])
    assert extremes(groups, np.array(values)).tolist() == [0, 1, 3, 5, 6, 8, 10, 12]
    assert extremes(groups[:0], np.zeros(0)).tolist() == []


def test_only_svg_is_available_without_the_converter(monkeypatch):
    assert all(form.is_available for form in files.FORMATS.values())
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    assert [ending for ending, form in files.FORMATS.items() if form.is_available] == [".svg"]


SQUARE = '<svg xmlns="http://www.w3.org/2000/svg" width="3" height="2"/>'


def test_a_png_is_four_times_as_large_and_has_a_sound_chunk_with_its_mark():
    image = files.FORMATS[".png"].convert(SQUARE)
    assert image.startswith(b"\x89PNG") and struct.unpack(">II", image[16:24]) == (12, 8)
    chunks, rest = [], image[8:]
    while rest:
        end = 8 + int.from_bytes(rest[:4])
        assert zlib.crc32(rest[4:end]) == int.from_bytes(rest[end : end + 4])
        chunks.append(rest[4:end])
        rest = rest[end + 4 :]
    assert (chunks[1], chunks[-1]) == (b"tEXtSoftware\0tsmon", b"IEND")


def test_a_pdf_has_its_mark_just_before_its_end():
    document = files.FORMATS[".pdf"].convert(SQUARE)
    objects, _, end = document.partition(b"% Written by tsmon\nstartxref")
    table, last_line = end.split()
    assert objects.startswith(b"%PDF") and last_line == b"%%EOF"
    assert document[int(table) :].startswith(b"xref")
