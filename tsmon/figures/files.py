"""Figures as the bytes of an SVG, PNG or PDF file, each marked as tsmon's."""

import struct
import zlib
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import NamedTuple

from tsmon.figures.layout import PlotSize
from tsmon.figures.plot import Plot
from tsmon.figures.svg import OPENING, svg

# One plot suits a slide or a wide column. Two side by side fill a page's width in 8-point type.
_ALONE, _AMONG_OTHERS = PlotSize(460, 250), PlotSize(340, 180)
_COLUMNS = 2
# The converter counts 72 pixels to an inch, so this makes each pixel four by four.
_PNG_PIXELS_PER_INCH = 288
# Earlier files are known by these marks, so they must never change.
_PNG_MARK = b"tEXtSoftware\0tsmon"
_PDF_MARK = b"% Written by tsmon\nstartxref"
# The signature and the header chunk, which must come first.
_PNG_HEADER_BYTES = 33


class FigureFormat(NamedTuple):
    """A kind of file: how it is made of an SVG, and how one that tsmon made is known."""

    convert: Callable[[str], bytes]
    is_figure: Callable[[bytes], bool]
    needs_converter: bool = True

    @property
    def is_available(self) -> bool:
        return not self.needs_converter or find_spec("vl_convert") is not None


def figure(plots: Sequence[Plot], title: str) -> str:
    """Return the SVG of a figure with some plots."""
    if len(plots) == 1:
        return svg(plots, _ALONE, 1, title)
    return svg(plots, _AMONG_OTHERS, _COLUMNS, title)


def _png(drawing: str) -> bytes:
    """Return an SVG drawing as a PNG file, with a mark that shows it to be tsmon's."""
    import vl_convert  # Deferred: it comes with the extra `figures`.

    image = vl_convert.svg_to_png(drawing, ppi=_PNG_PIXELS_PER_INCH)
    length, checksum = len(_PNG_MARK.removeprefix(b"tEXt")), zlib.crc32(_PNG_MARK)
    chunk = struct.pack(">I", length) + _PNG_MARK + struct.pack(">I", checksum)
    return image[:_PNG_HEADER_BYTES] + chunk + image[_PNG_HEADER_BYTES:]


def _pdf(drawing: str) -> bytes:
    """Return an SVG drawing as a PDF file, with a mark that shows it to be tsmon's."""
    import vl_convert

    # A comment after the last object moves nothing that the file points to.
    objects, _, end = vl_convert.svg_to_pdf(drawing).rpartition(b"startxref")
    return objects + _PDF_MARK + end


FORMATS = {
    ".svg": FigureFormat(
        str.encode, lambda ends: ends.startswith(OPENING.encode()), needs_converter=False
    ),
    ".png": FigureFormat(_png, lambda ends: _PNG_MARK in ends),
    ".pdf": FigureFormat(_pdf, lambda ends: _PDF_MARK in ends),
}
"""The formats by a file's ending. `is_figure` is given the first and last bytes of a file."""
