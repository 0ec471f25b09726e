"""What to know before believing a leaderboard."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from tsmon.query.fields import hyperparameters
from tsmon.sweeps.effects import SEEDS
from tsmon.sweeps.ranking import Entry, Ranking
from tsmon.sweeps.siblings import by_data, families
from tsmon.text.numbers import counted, number, worded

# Of two rates, the better one is always at an edge.
_LEAST_RATES = 3
# A difference of fewer standard errors than this arises by luck more than once in twenty times.
_STANDARD_ERRORS = 2
# Runs are held against each other's seeds only if they are about as far along.
_SAME_PROGRESS = 0.1
_MOST_NAMED = 3


def remarks(ranking: Ranking) -> list[str]:
    """Sentences, the most telling first."""
    checks = (_on_a_tie, _on_the_edge, _on_seeds, _on_strangers, _on_the_unscored)
    return [remark for check in checks if (remark := check(ranking))]


def _on_a_tie(ranking: Ranking) -> str | None:
    """Of a finished sweep only: until then, the verdicts name all that lead."""
    scores = {entry.report.run.name: entry.best.value for entry in ranking.entries if entry.best}
    best = next(iter(scores.values()), None)
    names = [name for name, score in scores.items() if score == best]
    if len(names) <= 1 or any(entry.outlook for entry in ranking.entries):
        return None
    return f"{len(names)} runs tie for the best {ranking.metric}: {_some(names)}."


def _on_the_edge(ranking: Ranking) -> str | None:
    rates: list[float] = []
    signed_values: dict[float, float] = {}
    for entry in ranking.entries:
        rate = hyperparameters(entry.report.run).get("learning_rate")
        if not isinstance(rate, int | float):
            continue
        rates.append(rate)
        if entry.best:
            signed_values.setdefault(rate, ranking.direction * entry.best.value)
    if len(signed_values) < _LEAST_RATES:
        return None
    highest = max(signed_values.values())
    rate, *as_good = [
        rate for rate, signed_value in signed_values.items() if signed_value == highest
    ]
    if as_good or min(rates) < rate < max(rates):
        return None
    edge, further = ("highest", "higher") if rate == max(rates) else ("lowest", "lower")
    so_far = " so far" if any(entry.outlook for entry in ranking.entries) else ""
    best = worded(float(rate), "learning_rate")
    return (
        f"The best learning rate{so_far}, {best}, is the {edge} tried: at the edge of "
        f"the range, so a {further} one may be better."
    )


class _Setting(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    """Of the best of them."""
    scores: list[float]
    mean: float


def _on_seeds(ranking: Ranking) -> str | None:
    settings = _settings(ranking)
    freedom = sum(len(setting.scores) - 1 for setting in settings)
    if not freedom:
        return None
    deviations = [score - one.mean for one in settings for score in one.scores]
    spread = math.hypot(*deviations) / math.sqrt(freedom)
    luck = f"the seed alone moves {ranking.metric} by ±{number(spread, 2)}"
    if len(settings) == 1:
        return f"These runs differ only in their seed, so their order is noise: {luck}."
    first, second = sorted(settings, key=lambda one: -ranking.direction * one.mean)[:2]
    gap = abs(first.mean - second.mean)
    error = spread * math.sqrt(1 / len(first.scores) + 1 / len(second.scores))
    if gap > _STANDARD_ERRORS * error:
        return None
    return (
        f"The top two settings, those of {first.name} and {second.name}, are within seed noise: "
        f"their means differ by {number(gap, 2)}, and {luck}."
    )


def _settings(ranking: Ranking) -> list[_Setting]:
    repeats: dict[object, dict[object, Entry]] = defaultdict(dict)
    for entry in ranking.scored:
        if abs(_progress(entry) - _progress(ranking.entries[0])) > _SAME_PROGRESS:
            continue
        own = hyperparameters(entry.report.run)
        setting = tuple(own.get(name) for name in ranking.differing if name not in SEEDS)
        seed = tuple(own.get(name) for name in SEEDS)
        # With the same seed too, it differs in something that its arguments do not show.
        is_unexplained = seed in repeats[setting]
        repeats[entry.report.run.id if is_unexplained else setting][seed] = entry
    return [_setting(list(by_seed.values())) for by_seed in repeats.values()]


def _setting(entries: list[Entry]) -> _Setting:
    scores = [entry.best.value for entry in entries if entry.best]
    return _Setting(entries[0].report.run.name, scores, fmean(scores))


def _progress(entry: Entry) -> float:
    run = entry.report.run
    return run.step / run.max_steps if entry.outlook and run.max_steps else 1.0


def _on_strangers(ranking: Ranking) -> str | None:
    reports = [entry.report for entry in ranking.scored]
    if len(by_data(reports, ranking.metric)) > 1:
        return (
            f"These runs seem to measure {ranking.metric} on different data, so their order may "
            "mean little. Verdicts are only among runs on the same data."
        )
    if not any(entry.outlook for entry in ranking.entries):
        return None
    count = len(families(reports, ranking.metric))
    if count > 1:
        return f"Verdicts are within {count} groups, each of one folder, model and trainer."
    return None


def _on_the_unscored(ranking: Ranking) -> str | None:
    names = [entry.report.run.name for entry in ranking.entries if entry.best is None]
    if not names:
        return None
    return f"Not ranked, for lack of a finite {ranking.metric}: {_some(names)}."


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    text = ", ".join(listed[:_MOST_NAMED])
    rest = len(listed) - _MOST_NAMED
    return f"{text} and {counted(rest, 'other')}" if rest > 0 else text
