"""What to know before believing a leaderboard."""

import math
from collections.abc import Iterable

from tsmon.query.hyperparameters import RATE, format_value
from tsmon.sweeps.ranking import Ranking
from tsmon.sweeps.sweep import SAME_PROGRESS, Sweep
from tsmon.text.numbers import counted, number

# Of two rates, the better one is always at an edge.
_LEAST_RATES = 3
# A difference of fewer standard errors than this arises by luck more than once in twenty times.
_STANDARD_ERRORS = 2
_MOST_NAMED = 3


def remarks(ranking: Ranking) -> list[str]:
    """Return sentences on a leaderboard, the most telling first.

    Only rivals are held against each other: of several sweeps, the largest is remarked on.
    """
    found = [caveat(ranking)]
    if sweep := max(ranking.sweeps, key=lambda sweep: len(sweep.runs), default=None):
        on_the_sweep = [_on_a_tie(ranking, sweep), _on_the_edge(ranking, sweep), _on_repeats(sweep)]
        scope = f"Among {_some(run.name for run in sweep.runs)}: " if found[0] else ""
        found += [scope + remark for remark in on_the_sweep if remark]
    found += [_on_errors(ranking), _on_the_unscored(ranking)]
    return [remark for remark in found if remark]


def caveat(ranking: Ranking) -> str | None:
    """Return a warning if the ranked runs are not all rivals. It is the first of the remarks."""
    if len(ranking.sweeps) <= 1:
        return None
    return (
        f"These runs seem to be {len(ranking.sweeps)} experiments that differ in model, data, "
        "trainer or loss, so their order may mean little. Verdicts compare only runs of the same "
        "experiment."
    )


def _on_a_tie(ranking: Ranking, sweep: Sweep) -> str | None:
    """Name the runs that tie for a finished sweep. Until then, the verdicts name all that lead."""
    best_key = min(sweep.sort_keys.values(), default=None)
    names = [run.name for run, key in sweep.sort_keys.items() if key == best_key]
    if len(names) <= 1 or ranking.is_under_way:
        return None
    return f"{len(names)} runs tie for the best {ranking.metric}: {_some(names)}."


def _on_the_edge(ranking: Ranking, sweep: Sweep) -> str | None:
    """Say so if the best learning rate is the highest or the lowest that was tried."""
    known = {entry.report.run.id: entry.hyperparameters.get(RATE) for entry in ranking.entries}
    found = {run: known[run.report.run.id] for run in sweep.runs}
    rates = {run: rate for run, rate in found.items() if isinstance(rate, int | float)}
    best_mean_at: dict[float, float] = {}
    for setting in sweep.scored_settings:
        if setting.best_run in rates:
            best_mean_at.setdefault(rates[setting.best_run], setting.mean)
    if len(best_mean_at) < _LEAST_RATES:
        return None
    best_mean = max(best_mean_at.values())
    rate, *as_good = [rate for rate, mean in best_mean_at.items() if mean == best_mean]
    lowest, highest = min(rates.values()), max(rates.values())
    if as_good or lowest < rate < highest:
        return None
    edge, further = ("highest", "higher") if rate == highest else ("lowest", "lower")
    so_far = " so far" if ranking.is_under_way else ""
    return (
        f"The best learning rate{so_far}, {format_value(rate, RATE)}, is the {edge} tried: at the "
        f"edge of the range, so a {further} one may be better."
    )


def _on_repeats(sweep: Sweep) -> str | None:
    """Give the mean of a sweep that is all repeats, or say that its lead could be luck."""
    if not sweep.scored_settings:
        return None
    first = sweep.scored_settings[0]
    settings = [
        setting
        for setting in sweep.scored_settings
        if abs(setting.share_done - first.share_done) <= SAME_PROGRESS
    ]
    freedom = sum(len(setting.scores) - 1 for setting in settings)
    if not freedom:
        return None
    deviations = [score - each.mean for each in settings for score in each.scores.values()]
    spread = math.hypot(*deviations) / math.sqrt(freedom)
    if len(sweep.settings) == 1:
        return (
            "These runs differ in no known argument but the seed, so they count as repeats: "
            f"{sweep.metric} is {first.best_run.format_value(first.mean)} ±{number(spread, 2)} "
            f"over {len(first.scores)} runs."
        )
    if len(settings) == 1:
        return None
    second = settings[1]
    gap = first.mean - second.mean
    if gap > _STANDARD_ERRORS * spread * math.sqrt(1 / len(first.scores) + 1 / len(second.scores)):
        return None
    return (
        f"The top two settings are within seed noise: {first.best_run.name} leads "
        f"{second.best_run.name} by a mean of {number(gap, 2)}, and repeats vary by "
        f"±{number(spread, 2)}."
    )


def _on_errors(ranking: Ranking) -> str | None:
    """Return the remark that names the runs ranked last for an error, or None."""
    runs = (run for sweep in ranking.sweeps for run in sweep.runs)
    names = [run.name for run in runs if run.has_error and run.score is not None]
    if not names or len(ranking.scored) == 1:
        return None
    return f"Ranked last because of an error: {_some(names)}."


def _on_the_unscored(ranking: Ranking) -> str | None:
    """Return the remark that names the runs with no score to rank by, or None."""
    names = [entry.report.run.name for entry in ranking.entries if entry.best is None]
    if not names:
        return None
    return f"Not ranked, since there is no finite {ranking.metric}: {_some(names)}."


def _some(names: Iterable[str]) -> str:
    """Return the first few names, and the number of the rest."""
    listed = list(names)
    text = ", ".join(listed[:_MOST_NAMED])
    rest = len(listed) - _MOST_NAMED
    return f"{text} and {counted(rest, 'other')}" if rest > 0 else text
