"""The report's charts as places in percent, from the top left, so that they fit any width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.scale import LARGEST, clipped_range
from tsmon.charts.ticks import Unit, x_ticks
from tsmon.model.history import Floats, Series
from tsmon.model.outlook import Forecast
from tsmon.model.report import Finding
from tsmon.model.run_id import RunId
from tsmon.sweeps.effects import Effect
from tsmon.text.lines import squeeze
from tsmon.text.numbers import number, worded
from tsmon.text.safe import safe

_MARGIN = 0.05
_MOST_Y_TICKS = _X_TICKS = 6
# Enough to tell the ticks of near ties apart.
_TICK_DIGITS = 6
# On a phone a plot is some 270 pixels wide, and a label's letter 6.
_PERCENT_PER_LETTER = 2.3
_LONGEST_LABEL = 14
# A curve of so few points shows each as a dot.
_FEW_POINTS = 40


class Curve(NamedTuple):
    """What is to be drawn of one metric of one run."""

    label: str
    identity: int
    """The index of its colour and its dashes."""
    series: Series
    best: float | None = None
    forecast: Forecast | None = None
    end: int | None = None
    """The step that the forecast is for."""


class Point(NamedTuple):
    x: float
    y: float
    where: str
    value: str


class Stroke(NamedTuple):
    """One curve as it is drawn: its points, and the SVG paths of its line and forecast."""

    label: str
    identity: int
    points: list[Point]
    path: str = ""
    band: str = ""
    has_dots: bool = False


class AxisLabel(NamedTuple):
    """A label at a place along an axis."""

    place: float
    label: str


class Figure(NamedTuple):
    """All that the template needs to draw one chart."""

    title: str
    x_label: str
    x_marks: list[AxisLabel]
    y_marks: list[AxisLabel]
    strokes: list[Stroke]
    onsets: Sequence[AxisLabel] = ()
    notes: Sequence[str] = ()

    @property
    def readout(self) -> list[tuple[str, list[Point]]]:
        """The points of each curve, for the script that shows values on hover."""
        return [(safe(stroke.label), stroke.points) for stroke in self.strokes]


class _Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Floats) -> "_Scale":
        """Return a scale that holds the values, with a margin at each end."""
        low, high = (float(np.clip(end, -LARGEST, LARGEST)) for end in _ends(values))
        size = max(abs(low), abs(high))
        if high - low <= max(1e-9 * size, 1 / LARGEST):
            room = size / 2 if size > 1 / LARGEST else 1.0
            return cls(low - room, high + room)
        return cls(low - _MARGIN * (high - low), high + _MARGIN * (high - low))

    def percent(self, value: float) -> float:
        """Return a value's place from the low end. One beyond the scale lies on its edge."""
        inside = min(max(value, self.low), self.high)
        return round(100 * (inside - self.low) / (self.high - self.low), 2)

    def from_top(self, value: float) -> float:
        return round(100 - self.percent(value), 2)

    def y_marks(self) -> list[AxisLabel]:
        ticks = x_ticks(self.low, self.high, _MOST_Y_TICKS, Unit("value"))
        return [AxisLabel(self.from_top(value), number(value, _TICK_DIGITS)) for value, _ in ticks]


def _ends(values: Floats) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def _y_scale(curves: Sequence[Curve], *, overlay: bool) -> _Scale:
    """Return a scale without the outliers, which holds the first curve's best and forecast."""
    finite = [curve.series.finite for curve in reversed(curves)]
    values = [np.clip(series.values, -LARGEST, LARGEST) for series in finite if series]
    ends = clipped_range(values, overlay=overlay) if values else ()
    wanted = [*(curves[0].forecast or ()), *filter(None, [curves[0].best])]
    return _Scale.around(np.array([*ends, *wanted]))


def curve_figure(
    title: str,
    curves: Sequence[Curve],
    most_points: int,
    findings: Sequence[Finding] = (),
    *,
    overlay: bool = False,
) -> Figure:
    """Return a chart of curves, each thinned to about `most_points`.

    With `overlay` they are of several runs, the best first.
    """
    last = max(max(int(curve.series.steps.max()), curve.end or 0, 1) for curve in curves)
    across = _Scale(0, last)
    values = np.concatenate([curve.series.finite.values for curve in curves])
    up = _y_scale(curves, overlay=overlay)
    ticks = x_ticks(0, last, _X_TICKS, Unit("step"))
    return Figure(
        title,
        "step",
        [AxisLabel(across.percent(tick.position), tick.label) for tick in ticks],
        up.y_marks(),
        [_stroke(curve, across, up, most_points) for curve in curves],
        [AxisLabel(across.percent(finding.first_step), finding.rule) for finding in findings],
        _notes(curves, values, up),
    )


def _notes(curves: Sequence[Curve], finite: Floats, up: _Scale) -> list[str]:
    """Return the sentences below a chart, on its forecast and on what it cannot show."""
    notes = []
    if any(curve.forecast for curve in curves):
        notes.append("Shaded: an 80% range for the best value by the end.")
    beyond = [end for end in _ends(finite) if not up.low <= end <= up.high]
    if beyond:
        notes.append(f"Values as far as {' and '.join(map(number, beyond))} lie on the edge.")
    if missing := sum(len(curve.series) for curve in curves) - len(finite):
        notes.append(f"Not drawn: {missing} NaN or infinite.")
    return notes


def _stroke(curve: Curve, across: _Scale, up: _Scale, most_points: int) -> Stroke:
    series = curve.series
    points, path, pen = [], [], "M"
    for index in _thinned(series.values, most_points):
        step, value = int(series.steps[index]), float(series.values[index])
        if not np.isfinite(value):
            pen = "M"
            continue
        point = Point(across.percent(step), up.from_top(value), f"step {step}", number(value, 5))
        points.append(point)
        # A lone point shows only as a line of no length.
        path.append(f"{pen}{point.x:g} {point.y:g}{'h0' if pen == 'M' else ''}")
        pen = "L"
    band = _band(curve, across, up)
    has_dots = len(series) <= _FEW_POINTS
    return Stroke(curve.label, curve.identity, points, "".join(path), band, has_dots)


def _thinned(values: Floats, most: int) -> list[int]:
    """Return the indexes to draw: the ends, and each stretch's extremes, so no spike is lost."""
    if len(values) <= most:
        return list(range(len(values)))
    kept = {0, len(values) - 1}
    for stretch in np.array_split(np.arange(len(values)), max(1, most // 2)):
        finite = stretch[np.isfinite(values[stretch])]
        if len(finite):
            kept |= {int(finite[values[finite].argmin()]), int(finite[values[finite].argmax()])}
        else:
            kept.add(int(stretch[0]))  # It breaks the line.
    return sorted(kept)


def _band(curve: Curve, across: _Scale, up: _Scale) -> str:
    """Return the SVG path of a curve's forecast, or an empty one."""
    if curve.forecast is None or curve.end is None or curve.best is None:
        return ""
    start, end = across.percent(int(curve.series.steps[-1])), across.percent(curve.end)
    low, high = map(up.from_top, curve.forecast)
    return f"M{start} {up.from_top(curve.best)}L{end} {low}L{end} {high}Z"


def effect_figure(effect: Effect, metric: str, identities: dict[RunId, int]) -> Figure:
    """Return a chart of each run's best score against one hyperparameter.

    `identities` give the runs their colours.
    """
    up = _Scale.around(np.array([dot.score for dot in effect.dots]))
    across = _Scale(-2 * _MARGIN, 1 + 2 * _MARGIN)
    strokes = []
    for dot in effect.dots:
        run = dot.entry.report.run
        where = safe(f"{effect.name} {worded(dot.value, effect.name)}")
        point = Point(across.percent(dot.share), up.from_top(dot.score), where, number(dot.score))
        strokes.append(Stroke(run.name, identities[run.id], [point], has_dots=True))
    labels = [
        AxisLabel(across.percent(share), squeeze(worded(value, effect.name), _LONGEST_LABEL))
        for share, value in effect.ticks.items()
    ]
    x_label = f"{effect.name}, log scale" if effect.is_log else effect.name
    return Figure(
        f"Best {metric} by {effect.name}", x_label, _spaced(labels), up.y_marks(), strokes
    )


def _spaced(labels: Sequence[AxisLabel]) -> list[AxisLabel]:
    """Return the labels without those that would run into the one before."""
    kept: list[AxisLabel] = []
    taken_until = -np.inf
    for label in labels:
        half = _PERCENT_PER_LETTER * (len(label.label) + 1) / 2
        if label.place - half >= taken_until:
            kept.append(label)
            taken_until = label.place + half
    return kept
