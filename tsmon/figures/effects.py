"""The plot of a sweep's scores against one hyperparameter."""

from collections.abc import Sequence

import numpy as np

from tsmon.charts.scale import LARGEST, Range, linear_range
from tsmon.charts.ticks import Tick
from tsmon.figures.axes import padded, value_axis
from tsmon.figures.plot import Axis, Layer, LegendEntry, Look, Plot
from tsmon.model.history import Floats
from tsmon.query.hyperparameters import format_value
from tsmon.sweeps.effects import Dot, Effect
from tsmon.text.lines import squeeze

# The first value and the last lie inside the axis, so that their labels have room.
_X_RANGE = Range(-0.15, 1.15)
_LONGEST_LABEL = 20
_SOUND = LegendEntry(Look("series0", symbol="disc", opacity=0.7), "a run")
_BROKEN = LegendEntry(Look("error", symbol="cross"), "a run with an error")


def effect_plot(effect: Effect, measure: str) -> Plot:
    """Return a plot with a symbol for each run. `measure` names what their scores are."""
    scores = _scores(effect.dots)
    y_axis = value_axis(measure, padded(linear_range(float(scores.min()), float(scores.max()))))
    layers, legend = [], []
    for entry in (_SOUND, _BROKEN):
        if dots := [dot for dot in effect.dots if _kind(dot) is entry]:
            across = _X_RANGE.share(np.array([dot.share for dot in dots]))
            layers.append(Layer(entry.look, across, y_axis.range.share(_scores(dots))))
            legend.append(entry)
    return Plot(_x_axis(effect), y_axis, layers, legend)


def _kind(dot: Dot) -> LegendEntry:
    return _BROKEN if dot.entry.report.worst == "error" else _SOUND


def _scores(dots: Sequence[Dot]) -> Floats:
    return np.clip([dot.score for dot in dots], -LARGEST, LARGEST)


def _x_axis(effect: Effect) -> Axis:
    """Return the axis of a hyperparameter, with its values as the labels of the ticks."""
    places = _X_RANGE.share(np.array(list(effect.ticks))).tolist()
    labels = [
        squeeze(format_value(value, effect.name), _LONGEST_LABEL) for value in effect.ticks.values()
    ]
    label = f"{effect.name}, log scale" if effect.is_log else effect.name
    return Axis(label, _X_RANGE, list(map(Tick, places, labels)))
