"""The report's charts as places in percent, from the top left, so that they fit any width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsmon.charts.ticks import Unit, x_ticks
from tsmon.model.history import Floats, Series
from tsmon.model.outlook import Forecast
from tsmon.model.report import Finding
from tsmon.model.run_id import RunId
from tsmon.sweeps.effects import Effect
from tsmon.text.lines import squeeze
from tsmon.text.numbers import number, worded
from tsmon.text.safe import safe

# Differences of values within this size stay finite.
_LARGEST = 1e300
_MARGIN = 0.05
_MOST_Y_TICKS = _X_TICKS = 6
# Enough to tell the ticks of near ties apart.
_TICK_DIGITS = 6
# On a phone a plot is some 270 pixels wide, and a label's letter 6.
_PERCENT_PER_LETTER = 2.3
_LONGEST_LABEL = 14
# A curve of so few points shows each as a dot.
_FEW_POINTS = 40
# An outlier lies further from the bulk of the values than this many times the bulk's height.
_OUTLIER_DISTANCE = 3
_LEAST_TO_CLIP = 10


class Curve(NamedTuple):
    """What is to be drawn of one metric of one run."""

    label: str
    identity: int
    """Decides its colour and its dashes."""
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
    label: str
    identity: int
    points: list[Point]
    path: str = ""
    band: str = ""
    has_dots: bool = False


class Mark(NamedTuple):
    place: float
    label: str


class Figure(NamedTuple):
    title: str
    x_label: str
    x_marks: list[Mark]
    y_marks: list[Mark]
    strokes: list[Stroke]
    onsets: Sequence[Mark] = ()
    notes: Sequence[str] = ()

    @property
    def readout(self) -> list[tuple[str, list[Point]]]:
        """For the script that shows values on hover."""
        return [(safe(stroke.label), stroke.points) for stroke in self.strokes]


class _Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Floats) -> "_Scale":
        low, high = (float(np.clip(end, -_LARGEST, _LARGEST)) for end in _ends(values))
        size = max(abs(low), abs(high))
        if high - low <= max(1e-9 * size, 1 / _LARGEST):
            room = size / 2 if size > 1 / _LARGEST else 1.0
            return cls(low - room, high + room)
        return cls(low - _MARGIN * (high - low), high + _MARGIN * (high - low))

    def percent(self, value: float) -> float:
        """A value beyond the scale lies on its edge."""
        inside = min(max(value, self.low), self.high)
        return round(100 * (inside - self.low) / (self.high - self.low), 2)

    def from_top(self, value: float) -> float:
        return round(100 - self.percent(value), 2)

    def y_marks(self) -> list[Mark]:
        ticks = x_ticks(self.low, self.high, _MOST_Y_TICKS, Unit("value"))
        return [Mark(self.from_top(value), number(value, _TICK_DIGITS)) for value, _ in ticks]


def _ends(values: Floats) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def _bulk(values: Floats, tail: float) -> Floats:
    """Without the outliers that would flatten it. `tail` is the share at each end that may be."""
    if len(values) < _LEAST_TO_CLIP:
        return values
    low, high = np.quantile(values, (tail, 1 - tail), method="nearest").tolist()
    reach = _OUTLIER_DISTANCE * (high - low)
    return values[(values >= low - reach) & (values <= high + reach)] if reach else values


def curve_figure(
    title: str,
    curves: Sequence[Curve],
    most_points: int,
    outlier_share: float,
    findings: Sequence[Finding] = (),
) -> Figure:
    """Each curve is thinned to about `most_points`."""
    last = max(max(int(curve.series.steps.max()), curve.end or 0, 1) for curve in curves)
    across = _Scale(0, last)
    values = np.concatenate([curve.series.finite.values for curve in curves])
    # The point of the chart is not to be cut off, however far it lies from the bulk.
    wanted = [*(curves[0].forecast or ()), *filter(None, [curves[0].best])]
    up = _Scale.around(np.append(_bulk(values, outlier_share), wanted))
    ticks = x_ticks(0, last, _X_TICKS, Unit("step"))
    return Figure(
        title,
        "step",
        [Mark(across.percent(tick.position), tick.label) for tick in ticks],
        up.y_marks(),
        [_stroke(curve, across, up, most_points) for curve in curves],
        [Mark(across.percent(finding.first_step), finding.rule) for finding in findings],
        _notes(curves, values, up),
    )


def _notes(curves: Sequence[Curve], finite: Floats, up: _Scale) -> list[str]:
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
    """The ends, and the lowest and highest of each stretch, so that no spike is lost."""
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
    if curve.forecast is None or curve.end is None or curve.best is None:
        return ""
    start, end = across.percent(int(curve.series.steps[-1])), across.percent(curve.end)
    low, high = map(up.from_top, curve.forecast)
    return f"M{start} {up.from_top(curve.best)}L{end} {low}L{end} {high}Z"


def effect_figure(effect: Effect, metric: str, identities: dict[RunId, int]) -> Figure:
    """Returns a dot for each run. `identities` give the runs their colours."""
    up = _Scale.around(np.array([dot.score for dot in effect.dots]))
    across = _Scale(-2 * _MARGIN, 1 + 2 * _MARGIN)
    strokes = []
    for dot in effect.dots:
        run = dot.entry.report.run
        where = safe(f"{effect.name} {worded(dot.value, effect.name)}")
        point = Point(across.percent(dot.share), up.from_top(dot.score), where, number(dot.score))
        strokes.append(Stroke(run.name, identities[run.id], [point], has_dots=True))
    marks = [
        Mark(across.percent(share), squeeze(worded(value, effect.name), _LONGEST_LABEL))
        for share, value in effect.ticks.items()
    ]
    x_label = f"{effect.name}, log scale" if effect.is_log else effect.name
    return Figure(f"Best {metric} by {effect.name}", x_label, _spaced(marks), up.y_marks(), strokes)


def _spaced(marks: Sequence[Mark]) -> list[Mark]:
    """Without those whose label would run into the one before."""
    kept: list[Mark] = []
    taken_until = -np.inf
    for mark in marks:
        half = _PERCENT_PER_LETTER * (len(mark.label) + 1) / 2
        if mark.place - half >= taken_until:
            kept.append(mark)
            taken_until = mark.place + half
    return kept
