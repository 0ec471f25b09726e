"""Each run's score against one hyperparameter, laid out for a chart."""

import math
from typing import NamedTuple

from tsmon.model.curves import Argument
from tsmon.query.hyperparameters import SEEDS
from tsmon.sweeps.ranking import RankedRun, Ranking

# Values that span this factor would crowd at one end of a linear axis.
_WIDE_SPAN = 20
_RATES = ("learning_rate", "min_lr")


class Dot(NamedTuple):
    """One run's value of a hyperparameter, and its score."""

    entry: RankedRun
    value: Argument
    share: float
    """Its place on the axis, from 0 to 1."""
    score: float


class Effect(NamedTuple):
    """The runs' scores against one hyperparameter."""

    name: str
    dots: tuple[Dot, ...]
    """The best first."""
    is_log: bool

    @property
    def ticks(self) -> dict[float, Argument]:
        """The values that were tried, by their place, from left to right."""
        return {dot.share: dot.value for dot in sorted(self.dots, key=lambda dot: dot.share)}


def effects(ranking: Ranking) -> list[Effect]:
    """Return an effect for each hyperparameter that varies among the runs that have a score."""
    found = []
    for name in ranking.differing:
        dots = [
            Dot(entry, entry.hyperparameters[name], 0.0, entry.best.value)
            for entry in ranking.entries
            if entry.best and name in entry.hyperparameters
        ]
        if len({dot.value for dot in dots}) > 1:
            found.append(_laid_out(name, dots))
    return found


def _laid_out(name: str, dots: list[Dot]) -> Effect:
    """Return the effect with each dot placed. Texts and seeds are spaced evenly."""
    values = {dot.value for dot in dots}
    numbers = {value: float(value) for value in values if not isinstance(value, str | bool)}
    is_scale = len(numbers) == len(values) and name not in SEEDS
    is_log = is_scale and _wants_log(name, min(numbers.values()), max(numbers.values()))
    places: dict[Argument, float] = {
        value: math.log(number) if is_log else number for value, number in numbers.items()
    }
    if not is_scale or not 0 < max(places.values()) - min(places.values()) < math.inf:
        in_order = sorted(values, key=lambda value: (places.get(value, math.inf), str(value)))
        places = {value: index for index, value in enumerate(in_order)}
    left, right = min(places.values()), max(places.values())
    placed = (dot._replace(share=(places[dot.value] - left) / (right - left)) for dot in dots)
    return Effect(name, tuple(placed), is_log)


def _wants_log(name: str, lowest: float, highest: float) -> bool:
    return lowest > 0 and (name in _RATES or highest >= _WIDE_SPAN * lowest)
