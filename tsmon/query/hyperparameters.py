"""A run's hyperparameters, and those in which several runs differ."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tsmon.model.curves import Argument, Curves
from tsmon.model.report import Report
from tsmon.model.run import Run
from tsmon.text.numbers import worded

SEEDS = ("seed", "data_seed")
RATE = "learning_rate"
# These differ between any two runs and explain nothing.
_INCIDENTAL = ("output_dir", "logging_dir", "report_to")
# These only say when to log, evaluate or save.
_HOUSEKEEPING_PREFIXES = ("logging_", "eval_", "save_")
# These may be worth seeing, but are not meant to change what the model learns.
_BOOKKEEPING = (
    *("metric_for_best_model", "greater_is_better", "load_best_model_at_end"),
    *("per_device_eval_batch_size", "transformers_version"),
)
# A logged rate may have been rounded by this share.
_ROUNDING = 0.01


class Estimate(float):
    """A value that was inferred from the log, since the run's arguments are unknown."""


class _RateBounds(NamedTuple):
    """The least and the most that a run's `learning_rate` can be."""

    low: float
    high: float
    shown: Argument


def hyperparameters(run: Run) -> dict[str, Argument]:
    """Return a run's arguments. Without a known rate, the peak logged one is its `Estimate`."""
    found = {name: value for name, value in run.arguments.items() if name not in _INCIDENTAL}
    if RATE not in found and run.curves.peak_rate is not None:
        found[RATE] = Estimate(run.curves.peak_rate)
    return found


def format_value(value: Argument | None, name: str = "") -> str:
    """Return a field's value as text, with `~` before an estimate."""
    return ("~" if isinstance(value, Estimate) else "") + worded(value, name)


def is_part_of_a_setting(name: str) -> bool:
    """Return whether runs that differ in this argument try different things."""
    is_chance_or_record = name in (*SEEDS, *_INCIDENTAL, *_BOOKKEEPING)
    return not is_chance_or_record and not name.startswith(_HOUSEKEEPING_PREFIXES)


def comparable(reports: Sequence[Report]) -> list[dict[str, Argument]]:
    """Return each run's hyperparameters, such that two runs differ only where they really do.

    The peak logged rate falls short of the true one by as much as the schedule moves between two
    logs. So an estimate takes the value of a higher rate that it could be, and is left out while
    the rate is still rising.
    """
    found = [hyperparameters(report.run) for report in reports]
    bounded = []
    for report, values in zip(reports, found, strict=True):
        if bounds := _rate_bounds(report.run.curves, values.get(RATE)):
            bounded.append((bounds, values))
    highest = _RateBounds(math.inf, math.inf, math.inf)
    for bounds, values in sorted(bounded, key=lambda pair: -pair[0].low):
        if math.isinf(bounds.high):
            del values[RATE]
        elif isinstance(bounds.shown, Estimate) and bounds.high >= highest.low:
            values[RATE] = Estimate(highest.shown)
        else:
            highest = bounds
    return found


def _rate_bounds(curves: Curves, rate: Argument | None) -> _RateBounds | None:
    """Return the range in which a learning rate lies: a point, unless it is estimated."""
    if rate is None or isinstance(rate, str):
        return None
    if not isinstance(rate, Estimate) or curves.learning_rate is None:
        return _RateBounds(rate, rate, rate)
    logged = curves.learning_rate.finite.values
    at_peak = int(logged.argmax())
    from_peak = logged[at_peak : at_peak + 3].tolist()
    falls = [before - after for before, after in pairwise(from_peak)]
    peak = from_peak[0]
    high = peak + max(falls, default=math.inf)
    return _RateBounds(peak * (1 - _ROUNDING), high * (1 + _ROUNDING), rate)


def differing(of_runs: Sequence[Mapping[str, Argument]]) -> list[str]:
    """Return the names whose values are not the same in all runs that have them, the rate first."""
    seen: dict[str, set[Argument]] = {}
    for values in of_runs:
        for name, value in values.items():
            seen.setdefault(name, set()).add(value)
    names = (name for name in seen if not name.startswith(_HOUSEKEEPING_PREFIXES))
    return sorted((name for name in names if len(seen[name]) > 1), key=lambda name: name != RATE)


def varied(reports: Sequence[Report]) -> list[str]:
    """Return the differing hyperparameters that most runs have and that bear on the result."""
    of_runs = comparable(reports)
    return [
        name
        for name in differing(of_runs)
        if name not in _BOOKKEEPING and 2 * sum(name in values for values in of_runs) > len(of_runs)
    ]
