"""Which runs can be held against each other, and by which metric."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from tsmon.model.curves import Curves
from tsmon.model.metrics import Role
from tsmon.model.report import Report
from tsmon.model.run_id import RunId

# The size of an eval set is worked out from two rounded numbers, and a first loss is noisy.
_SAME_DATA_FACTOR = 1.2
# Runs that differ in one of these are different tasks, whose scores say nothing of each other.
_TASK_ARGUMENTS = ("model", "model_type", "num_labels", "vocab_size", "trainer")


def shared_metric(reports: Sequence[Report]) -> str | None:
    """What these runs are judged by. None if no two of them log one metric that has a best.

    An evaluation is preferred, even while some of the runs have yet to be evaluated.
    """
    logging = [report.run.curves for report in reports if report.run.curves.history.size]
    of_evaluation = [curves.best.metric for curves in logging if curves.best]
    eval_losses = [curves.eval_loss.name for curves in logging if curves.eval_loss]
    of_training = [name for name in map(_training_metric, logging) if name]
    for candidates in (of_evaluation, eval_losses, of_training):
        name = _most_shared(candidates, logging)
        if name and _count_with(name, logging) >= min(2, len(logging)):
            return name
    return None


def _training_metric(curves: Curves) -> str | None:
    series = curves.reward if curves.reinforcement else curves.loss
    return series.name if series else None


def _most_shared(candidates: Sequence[str], logging: Sequence[Curves]) -> str | None:
    """Of metrics that as many runs log, the one that their Trainers pick the best model by."""
    votes = Counter(candidates)
    chosen = Counter(curves.chosen_metric for curves in logging)
    return max(
        votes,
        key=lambda name: (_count_with(name, logging), chosen[name], votes[name]),
        default=None,
    )


def _count_with(metric: str, logging: Iterable[Curves]) -> int:
    return sum(metric in curves.history for curves in logging)


def by_folder(reports: Iterable[Report]) -> list[list[Report]]:
    folders: dict[RunId, list[Report]] = defaultdict(list)
    for report in reports:
        folders[report.run.id.parent or report.run.id].append(report)
    return list(folders.values())


def by_metric(reports: Sequence[Report]) -> Iterator[tuple[str, list[Report]]]:
    """The runs of one folder, with the metric that they are judged by.

    Those that lack the shared metric may be another experiment, with a metric of its own.
    """
    while metric := shared_metric(reports) or _first_own_metric(reports):
        yield metric, [report for report in reports if metric in report.run.metrics]
        rest = [report for report in reports if metric not in report.run.metrics]
        if len(rest) == len(reports):
            return
        reports = rest


def _first_own_metric(reports: Sequence[Report]) -> str | None:
    return next(filter(None, (shared_metric([report]) for report in reports)), None)


def families(reports: Iterable[Report], metric: str) -> list[list[Report]]:
    """Sets of siblings: runs in one folder, not known to differ in model, task or data."""
    found = by_folder(reports)
    for name in _TASK_ARGUMENTS:
        found = [part for family in found for part in _by_argument(family, name)]
    return [part for family in found for part in by_data(family, metric)]


def _by_argument(reports: Sequence[Report], name: str) -> list[list[Report]]:
    return _split(reports, lambda report: report.run.arguments.get(name))


def by_data(reports: Sequence[Report], metric: str) -> list[list[Report]]:
    """Apart, if they seem to measure a metric on different data. Unrelated runs share folders."""
    signs = {report.run.id: _sign_of_data(report.run.curves, metric) for report in reports}
    kinds: dict[float | None, int] = {}
    kind, previous = 0, math.inf
    for sign in sorted(filter(None, signs.values())):
        kind += sign > _SAME_DATA_FACTOR * previous
        kinds[sign], previous = kind, sign
    return _split(reports, lambda report: kinds.get(signs[report.run.id]))


def _sign_of_data(curves: Curves, metric: str) -> float | None:
    """A number that runs on the same data share: the eval set's size, or the first loss."""
    meaning = curves.meaning(metric)
    prefix = metric.removesuffix(meaning.base)
    seconds, speed = curves.get(f"{prefix}runtime"), curves.get(f"{prefix}samples_per_second")
    series = curves.get(metric)
    sign = math.nan
    if meaning.is_eval and seconds and speed:
        sign = float(seconds.values[0]) * float(speed.values[0])
    elif not meaning.is_eval and meaning.role is Role.LOSS and series:
        sign = float(series.values[0])
    return sign if 0 < sign < math.inf else None


def _split(reports: Sequence[Report], kind_of: Callable[[Report], Hashable]) -> list[list[Report]]:
    """By kind. Those of unknown kind join the rest if the rest are all of one."""
    kinds: dict[Hashable, list[Report]] = defaultdict(list)
    for report in reports:
        kinds[kind_of(report)].append(report)
    if len(kinds.keys() - {None}) <= 1:
        return [list(reports)]
    return list(kinds.values())
