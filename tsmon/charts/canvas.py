"""The one module that calls plotext.

plotext aborts the process on a NaN and hangs on a point far outside its limits, so it is given whole dot positions
inside the canvas and nothing else. Its figure is a global: one thread at a time may call this.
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

from tsmon.charts.shape import Dots
from tsmon.model.history import Ints, Mask

Cells = NDArray[np.uint32]
"""The braille bits of each cell, the top row first."""

BRAILLE = 0x2800
_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], dtype=np.uint32)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_lock = threading.Lock()


@cache
def _plotext() -> Any:
    """Imported on first use, without the module that formats its docstrings: that takes a fifth of tsmon's start."""
    manual = ModuleType("plotext._doc.doc")
    vars(manual)["docs"] = None
    sys.modules.setdefault(manual.__name__, manual)
    return import_module("plotext")


def draw_line(columns: Ints, rows: Ints, joined: Mask, width: int, height: int) -> Cells:
    """A line through dots. `joined` tells for each whether it is connected to the one before."""
    plotext = _plotext()
    x, y = np.clip(columns, 0, 2 * width - 1) + 0.5, np.clip(rows, 0, 4 * height - 1) + 0.5
    with _lock:
        figure = plotext.figure
        plotext.terminal.limit(False, False)
        figure.clear()
        figure.plot_size(width, height)
        figure.theme("colorless")
        figure.axes(False)
        for axis, dots in (("x", 2 * width), ("y", 4 * height)):
            ruler = figure.ruler(axis)
            ruler.frequency(0)
            ruler.lim(0, dots)
            ruler.alignment("edge")
        signal = figure.signal(x.tolist(), y.tolist(), marker="braille").lines()
        for index in np.flatnonzero(~joined).tolist():
            signal.line(index, False)
        figure.draw(signal)
        text = _COLOUR.sub("", figure.build().string())
    codes = np.frombuffer(text.replace("\n", "").encode("utf-32-le"), dtype="<u4").reshape(
        height, width
    )
    return np.where(codes >= BRAILLE, codes & 0xFF, 0).astype(np.uint32)


def to_cells(dots: Dots) -> Cells:
    height, width = dots.shape[0] // 4, dots.shape[1] // 2
    cells: Cells = (dots[::-1].reshape(height, 4, width, 2) * _BITS[None, :, None, :]).sum(
        axis=(1, 3), dtype=np.uint32
    )
    return cells
