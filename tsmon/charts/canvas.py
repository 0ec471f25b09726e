"""Dots and lines to braille cells. This is the one module that calls plotext.

plotext aborts the process on a NaN and hangs on a point far outside its limits, so it is given
whole dot positions inside the canvas and nothing else. Its figure is a global, hence the lock.
"""

import re
import sys
import threading
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsmon.charts.columns import Dots, Segments

Cells = NDArray[np.uint32]
"""The braille bits of each cell, the top row first."""

DOTS_ACROSS, DOTS_DOWN = 2, 4
BRAILLE = 0x2800
"""The empty braille character. Each of its dots adds a bit."""

_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], dtype=np.uint32)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_lock = threading.Lock()


def to_cells(dots: Dots) -> Cells:
    """Pack dots into braille cells."""
    height, width = dots.shape[0] // DOTS_DOWN, dots.shape[1] // DOTS_ACROSS
    top_first = dots[::-1]
    by_cell = top_first.reshape(height, DOTS_DOWN, width, DOTS_ACROSS)
    cells = np.zeros((height, width), dtype=np.uint32)
    for (row, column), bit in np.ndenumerate(_BITS):
        cells |= by_cell[:, row, :, column] * bit
    return cells


def draw_segments(segments: Segments, width: int, height: int) -> Cells:
    """Draw straight lines with plotext, on a canvas of `width` by `height` cells."""
    # Half a dot more aims at its middle.
    x = np.clip(segments.places, 0, DOTS_ACROSS * width - 1) + 0.5
    y = np.clip(segments.rows, 0, DOTS_DOWN * height - 1) + 0.5
    with _lock:
        figure = _blank_figure(width, height)
        signal = figure.signal(x.tolist(), y.tolist(), marker="braille").lines()
        for index in np.flatnonzero(~segments.joined).tolist():
            signal.line(index, active=False)
        figure.draw(signal)
        drawing = figure.build().string()
    text = _COLOUR.sub("", drawing).replace("\n", "")
    codes = np.frombuffer(text.encode("utf-32-le"), dtype="<u4").reshape(height, width)
    return np.where(codes >= BRAILLE, codes & 0xFF, 0).astype(np.uint32)


def _blank_figure(width: int, height: int) -> Any:
    """Return plotext's figure, emptied, and measured in dots."""
    figure = _bare_figure()
    figure.clear.data()
    figure.plot_size(width, height)
    figure.ruler("x").lim(0, DOTS_ACROSS * width)
    figure.ruler("y").lim(0, DOTS_DOWN * height)
    return figure


@cache
def _bare_figure() -> Any:
    """Return plotext's figure with no axes or colours. That takes as long as drawing a chart."""
    plotext = _plotext()
    plotext.terminal.limit(width=False, height=False)
    figure = plotext.figure
    figure.theme("colorless")
    figure.axes(active=False)
    for axis in ("x", "y"):
        figure.ruler(axis).frequency(0)
        figure.ruler(axis).alignment("edge")
    return figure


def _plotext() -> Any:
    """Import plotext, which is slow, and so is left until its first use."""
    # The module that formats plotext's docstrings would take a fifth of tsmon's start.
    manual = ModuleType("plotext._doc.doc")
    vars(manual)["docs"] = None
    sys.modules.setdefault(manual.__name__, manual)
    return import_module("plotext")
