"""How charts are looked at. The window is in steps on any axis, so all charts and runs share it.

An `extent` is the first and the last step that there is to see.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

AXES = ("step", "epoch", "time", "tokens")
SMOOTHINGS = {"auto": 0.025, "off": 0.0, "light": 0.015, "medium": 0.04, "strong": 0.1}
"""How far each smoothing reaches to each side, as a share of the points in view.

`auto` smooths noisy curves only.
"""
_NARROWEST = 4
_BETWEEN_ENDS = re.compile(r"\s*(?::|\.\.|,|to)\s*|\s+|(?<=\d)-")


@dataclass(frozen=True)
class View:
    """The user's choices for all charts: the smoothing, the scales and the steps in view."""

    smoothing: str = "auto"
    log: bool | None = None
    """Whether the y axis is logarithmic; None to leave that to each chart's data."""
    clip: bool = True
    axis: str = "step"
    width: int | None = None
    """The steps in view; None for all."""
    right: int | None = None
    """The last step in view; None to follow the latest."""
    y_range: tuple[float, float] | None = None
    """The lowest and the highest value to show; None to leave that to the data."""

    def window(self, extent: tuple[int, int]) -> tuple[int, int]:
        """Return the first and the last step in view."""
        first, last = extent
        if self.width is None or self.width >= last - first:
            return extent
        if self.right is None:
            return last - self.width, last
        right = min(last, max(self.right, first + self.width))
        return right - self.width, right

    def showing(self, left: int, width: int, extent: tuple[int, int]) -> View:
        """Return this view with another window. One that touches the latest step follows it."""
        first, last = extent
        if width >= last - first:
            return replace(self, width=None, right=None)
        right = max(left, first) + width
        if right >= last:
            return replace(self, width=width, right=None)
        return replace(self, width=width, right=right)

    def zoomed(self, factor: float, around: int | None, extent: tuple[int, int]) -> View:
        """Return this view `factor` times as wide.

        The step `around` keeps its place on the screen. Without one, the right edge stays.
        """
        left, right = self.window(extent)
        old_width = right - left
        new_width = max(_NARROWEST, round(old_width * factor))
        share = 1.0
        if around is not None and old_width:
            share = min(1.0, max(0.0, (around - left) / old_width))
        anchor = left + share * old_width
        return self.showing(round(anchor - share * new_width), new_width, extent)

    def panned(self, share: float, extent: tuple[int, int]) -> View:
        """Return this view moved to the right by a share of its width."""
        left, right = self.window(extent)
        width = right - left
        return self.showing(left + round(share * width), width, extent)

    def including(self, step: int, extent: tuple[int, int]) -> View:
        """Return this view centred on a step, unless that step is in view already."""
        left, right = self.window(extent)
        if left <= step <= right:
            return self
        width = right - left
        return self.showing(step - width // 2, width, extent)


def parse_y_range(text: str) -> tuple[float, float] | None:
    """Return the ends of a range such as `0.8:0.9` or `0.8 0.9`, or None for any other text."""
    try:
        low, high = sorted(map(float, _BETWEEN_ENDS.split(text.strip())))
    except ValueError:
        return None
    return (low, high) if low < high and math.isfinite(high - low) else None
