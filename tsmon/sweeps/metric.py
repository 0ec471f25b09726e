"""Chooses the metric that some runs are ranked by."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.model.metrics import Role
from tsmon.model.report import Report


def shared_metric(reports: Sequence[Report]) -> str | None:
    """Return the metric to rank runs by, or None if no two of them log one that has a best.

    A task score that all evaluated runs log comes first, since a loss depends on how it is
    defined. An evaluation is preferred even while some of the runs have yet to be evaluated.
    """
    logging = [report.run.curves for report in reports if report.run.curves.history.size]
    of_evaluation = [curves.best.metric for curves in logging if curves.best]
    eval_losses = [curves.eval_loss.name for curves in logging if curves.eval_loss]
    of_training = [series.name for series in map(training_series, logging) if series]
    for candidates in (_shared_scores(logging), of_evaluation, eval_losses, of_training):
        name = _most_shared(candidates, logging)
        if name and _count_with(name, logging) >= min(2, len(logging)):
            return name
    return None


def headline_metric(reports: Sequence[Report]) -> str | None:
    """Return the metric to show first: the shared one, else the most useful one of any run."""
    bests = (report.run.curves.best for report in reports)
    of_evaluation = next((best.metric for best in bests if best), None)
    most_useful = next((name for report in reports for name in report.run.curves.names), None)
    return shared_metric(reports) or of_evaluation or most_useful


def direction_of(reports: Iterable[Report], metric: str) -> int:
    """Return a metric's better direction as the first run that knows says, or 0 if none does."""
    return next(filter(None, (report.run.curves.direction(metric) for report in reports)), 0)


def training_series(curves: Curves) -> Series | None:
    """Return what training is judged by: a policy's reward, and else the loss."""
    return curves.reward if curves.reinforcement else curves.loss


def _shared_scores(logging: Sequence[Curves]) -> list[str]:
    """Return the task scores that every evaluated run logs, the main one first."""
    evaluated = [curves for curves in logging if curves.best]
    counts = Counter(name for curves in evaluated for name in _task_scores(curves))
    return [name for name, count in counts.items() if count == len(evaluated)]


def _task_scores(curves: Curves) -> list[str]:
    """Return the names of the evaluations that measure the task, the main one first."""
    rewards = curves.select(Role.REWARD, is_eval=True)
    names = [series.name for series in (*rewards, *curves.eval_scores)]
    return [name for name in names if curves.direction(name)]


def _most_shared(candidates: Sequence[str], logging: Sequence[Curves]) -> str | None:
    """Return the candidate that most runs log, and of equals the one that most Trainers choose."""
    votes = Counter(candidates)
    chosen = Counter(curves.chosen_metric for curves in logging)
    return max(
        votes,
        key=lambda name: (_count_with(name, logging), chosen[name], votes[name]),
        default=None,
    )


def _count_with(metric: str, logging: Iterable[Curves]) -> int:
    return sum(metric in curves.history for curves in logging)
