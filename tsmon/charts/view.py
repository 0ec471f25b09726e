"""How charts are looked at. The window is kept in steps whatever the axis, so all charts and runs can share it."""

from __future__ import annotations

from dataclasses import dataclass, replace

AXES = ("step", "epoch", "time", "tokens")
SMOOTHINGS = {"auto": 0.04, "off": 0.0, "light": 0.02, "medium": 0.06, "strong": 0.16}
"""The reach of the smoothing to each side, as a share of the points in view. `auto` smooths noisy curves only."""
_NARROWEST = 4


@dataclass(frozen=True)
class View:
    smoothing: str = "auto"
    log: bool = False
    clip: bool = True
    axis: str = "step"
    width: int | None = None
    """The steps in view; None for all."""
    right: int | None = None
    """The last step in view; None to follow the latest."""

    def window(self, extent: tuple[int, int]) -> tuple[int, int]:
        first, last = extent
        if self.width is None or self.width >= last - first:
            return extent
        right = last if self.right is None else min(last, max(self.right, first + self.width))
        return right - self.width, right

    def showing(self, left: int, width: int, extent: tuple[int, int]) -> View:
        """This view with another window. One that touches the latest step follows it."""
        first, last = extent
        if width >= last - first:
            return replace(self, width=None, right=None)
        right = max(left, first) + width
        return replace(self, width=width, right=None if right >= last else right)

    def zoomed(self, factor: float, around: int | None, extent: tuple[int, int]) -> View:
        """Without a step to zoom around, the right edge stays."""
        left, right = self.window(extent)
        width = max(_NARROWEST, round((right - left) * factor))
        share = (
            1.0
            if around is None or right == left
            else min(1.0, max(0.0, (around - left) / (right - left)))
        )
        anchor = left + share * (right - left)
        return self.showing(round(anchor - share * width), width, extent)

    def panned(self, share: float, extent: tuple[int, int]) -> View:
        left, right = self.window(extent)
        return self.showing(left + round(share * (right - left)), right - left, extent)

    def including(self, step: int, extent: tuple[int, int]) -> View:
        left, right = self.window(extent)
        return (
            self
            if left <= step <= right
            else self.showing(step - (right - left) // 2, right - left, extent)
        )
