"""Each run's best score against one hyperparameter."""

from collections.abc import Sequence

import numpy as np

from tsmon.charts.chart import Chart, run_identity
from tsmon.charts.frame import frame
from tsmon.charts.grid import Grid
from tsmon.charts.paint import Label, Picture, message
from tsmon.charts.scale import LARGEST, Range, linear_range
from tsmon.charts.view import View
from tsmon.charts.y_axis import y_axis
from tsmon.output.run_table import setting_title, shown
from tsmon.sweeps.effects import Effect
from tsmon.text.lines import Line, line
from tsmon.text.safe import safe
from tsmon.ui.comparison import CompareState
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Panel

_BORDERS = 2
# Places run from 0 to 1. The room at each side is for the labels of the outermost values.
_ACROSS = Range(-0.08, 1.08)


class EffectChart(Panel, can_focus=False):
    def __init__(self, session: Session, comparison: CompareState) -> None:
        super().__init__(session)
        self._comparison = comparison

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the framed chart of each run's best score against one hyperparameter."""
        effect = self._comparison.effect
        if effect is None or height <= _BORDERS:
            return []
        title = f"best {self._comparison.metric} against {setting_title(effect.name)}"
        if effect.is_log:
            title += " (log)"
        with np.errstate(all="ignore"):  # A log may hold any float.
            picture = self._picture(effect, width - _BORDERS, height - _BORDERS)
        return frame(Chart(title, (), (0, 1), overlay=True), picture, View(), width)

    def _picture(self, effect: Effect, width: int, height: int) -> Picture:
        """Return the chart's inside: a marker for each run, and the labels of both axes."""
        scores = np.clip([dot.score for dot in effect.dots], -LARGEST, LARGEST)
        axis = y_axis(linear_range(float(scores.min()), float(scores.max())), height, log=False)
        margin = max(map(len, axis.labels.values()), default=0) + 1
        if margin >= width:
            return message("", width, height)
        grid = Grid(width - margin, height, _ACROSS, axis.range)
        self._put_dots(grid, effect)
        lines = [
            (*line((axis.labels.get(row, "").rjust(margin - 1) + " ", "dim")), *cells)
            for row, cells in enumerate(grid.lines())
        ]
        texts = {x: shown(value, effect.name) for x, value in effect.ticks.items()}
        ticks = (Label(grid.column(x), _in_ascii(text)) for x, text in texts.items())
        return Picture(lines, margin, tuple(ticks))

    def _put_dots(self, grid: Grid, effect: Effect) -> None:
        """Draw a dot for each run, with the marker that it has on the board, if any."""
        dots = {dot.entry.report.run.id: dot for dot in effect.dots}
        for dot in dots.values():
            grid.put(np.array([dot.share]), grid.row(dot.score), "●", "dim")
        one_column = (_ACROSS.high - _ACROSS.low) / grid.width
        for run_id in (report.run.id for report in reversed(self._comparison.drawn())):
            if run_id in dots:
                marker, style = run_identity(self._comparison.identities[run_id])
                x, row = np.array([dots[run_id].share]), grid.row(dots[run_id].score)
                grid.put(x, row, "●", style)
                grid.put(x + one_column, row, marker, f"{style} bold")


def _in_ascii(text: str) -> str:
    """Return a label in ASCII, since the frame counts one cell for each character."""
    return safe(text).encode("ascii", "replace").decode()
