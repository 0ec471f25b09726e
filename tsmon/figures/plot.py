"""What one picture shows. Places are shares of an axis, from 0 at its low end to 1 at its high."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tsmon.charts.scale import Range
from tsmon.charts.ticks import Tick
from tsmon.model.history import Floats

Symbol = Literal["dot", "disc", "star", "cross", "up", "down"]


class Look(NamedTuple):
    """How a line and the symbols at its points are drawn."""

    style: str
    """The name of its colour, as on the screen."""
    width: float = 0.0
    """The width of the line; 0 for symbols alone."""
    dashes: tuple[float, ...] = ()
    opacity: float = 1.0
    symbol: Symbol | None = None


class Layer(NamedTuple):
    """Some points in one look. A NaN height breaks their line."""

    look: Look
    across: Floats
    heights: Floats


class LegendEntry(NamedTuple):
    """A look, and what it stands for."""

    look: Look
    label: str


class Axis(NamedTuple):
    """An axis with its ticks. On a log scale, its range holds exponents."""

    label: str
    range: Range
    ticks: Sequence[Tick]
    is_log: bool = False


class Plot(NamedTuple):
    """A chart's axes, lines, symbols and legend."""

    x_axis: Axis
    y_axis: Axis
    layers: Sequence[Layer]
    """The last lies on top."""
    legend: Sequence[LegendEntry]
    right_axis: Axis | None = None
    not_finite: Sequence[Layer] = ()
    """The values that have no height. They get a row of their own above the others."""
    notes: Sequence[str] = ()
    """Sentences on what the picture leaves out or changes."""
    is_of_runs: bool = False
    """Whether its legend names runs, which other plots of the same runs draw alike."""

    def axis_of(self, *, is_at_right: bool) -> Axis:
        """Return the upright axis at one side. With none at the right, the left one serves."""
        return self.right_axis if is_at_right and self.right_axis else self.y_axis
