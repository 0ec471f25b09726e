"""Decides which runs are one experiment, so that their results can be held against each other."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tsmon.model.curves import Argument, Curves
from tsmon.model.report import Report
from tsmon.model.run import Run
from tsmon.model.run_id import RunId
from tsmon.query.hyperparameters import RATE, is_part_of_a_setting
from tsmon.sweeps.metric import training_series
from tsmon.sweeps.splitting import split_by, split_by_size

# Runs that differ in one of these are different tasks, whose scores say nothing of each other.
_TASK_ARGUMENTS = ("trainer", "model", "model_type", "vocab_size", "num_labels")
# The size of an eval set is worked out from two rounded numbers.
_SAME_SIZE_FACTOR = 1.02
# A curve's start is its mean up to this step, or its first value if that comes later.
_START_STEPS = 10
# Runs on the same data start within this share of each other.
_SAME_START = 0.2
# Batch sizes are mostly powers of two apart, and so are epochs on one data set, to this share.
_SAME_EPOCH = 0.03
_MOST_DOUBLINGS = 3
# Arguments are alike if at most this many differ, and at most half of those that both runs have.
_MOST_DIFFERING = 4
# A run is compared with this many runs of a group, so that time does not grow with their square.
_MOST_COMPARED = 8


class _Facts(NamedTuple):
    """What tells which experiment a run belongs to. None means unknown."""

    folder: RunId | None
    kind: tuple[bool, bool]
    """Whether it trains by reinforcement, and whether on preferences."""
    evaluated_by: tuple[str, ...] | None
    """The names of its eval loss and of its main score."""
    eval_size: float | None
    task: tuple[Argument | None, ...]
    """The values of `_TASK_ARGUMENTS`."""
    has_known_model: bool
    arguments: frozenset[tuple[str, Argument]]
    start: float | None
    """Where its training loss or reward began."""
    max_steps: int | None
    steps_per_epoch: float | None


def rival_groups(reports: Sequence[Report]) -> list[list[Report]]:
    """Return the runs in groups that are each one experiment. A run with no rival is alone.

    Rivals contradict each other in nothing that is known, and something shows that they are
    alike. Being in one folder is not enough, and they need not be in one.
    """
    in_order = sorted(reports, key=lambda report: str(report.run.path))
    groups = _grouped(tuple(_facts_of(report.run) for report in in_order))
    return [[in_order[index] for index in group] for group in groups]


@lru_cache(maxsize=4)
def _grouped(facts: tuple[_Facts, ...]) -> list[list[int]]:
    """Return groups of indexes. Facts stay the same as runs grow, so the answer is kept."""
    hosts = {index: fact.folder.host for index, fact in enumerate(facts) if fact.folder}
    jobs_with_no_folder = [[index] for index in range(len(facts)) if index not in hosts]
    groups = split_by([list(hosts)], lambda index: (hosts[index], facts[index].kind))
    groups = split_by(groups, lambda index: facts[index].evaluated_by)
    groups = split_by_size(groups, lambda index: facts[index].eval_size, _SAME_SIZE_FACTOR)
    for column in zip(*(fact.task for fact in facts), strict=True):
        groups = split_by(groups, column.__getitem__)
    return [part for group in groups for part in _linked(group, facts)] + jobs_with_no_folder


def _linked(indexes: Sequence[int], facts: Sequence[_Facts]) -> list[list[int]]:
    """Return the indexes in groups, in which each run is alike to at least one other."""
    groups: list[list[int]] = []
    for index in indexes:
        joined: list[int] = []
        apart = []
        for group in groups:
            if any(_are_alike(facts[index], facts[member]) for member in group[:_MOST_COMPARED]):
                joined += group
            else:
                apart.append(group)
        groups = [*apart, [*joined, index]]
    return groups


def _are_alike(first: _Facts, second: _Facts) -> bool:
    """Return whether anything shows that two runs are one experiment, if nothing rules it out."""
    start_alike = _start_alike(first, second)
    if _have_only_their_losses(first, second) and not start_alike:
        return _differ_only_in_rate(first, second)
    have_like_lengths = _have_like_lengths(first, second)
    if first.folder != second.folder and not (start_alike or have_like_lengths):
        return False
    if first.has_known_model and second.has_known_model:
        return True
    # Each of these is too often true by chance: many eval sets have 100 or 1,000 rows.
    have_one_eval_size = first.eval_size is not None and second.eval_size is not None
    signs = sum((have_one_eval_size, start_alike, have_like_lengths))
    return signs > 1 or _have_like_arguments(first, second)


def _have_only_their_losses(first: _Facts, second: _Facts) -> bool:
    """Return whether two runs would be ranked by their training loss, which the data decides."""
    is_reinforcement, _ = first.kind
    if is_reinforcement or first.evaluated_by or second.evaluated_by:
        return False
    return first.start is not None and second.start is not None


def _differ_only_in_rate(first: _Facts, second: _Facts) -> bool:
    """Return whether two runs differ in nothing but their rates, which explains unlike starts."""
    if (first.folder, first.max_steps) != (second.folder, second.max_steps):
        return False
    return dict(first.arguments ^ second.arguments).keys() == {RATE}


def _start_alike(first: _Facts, second: _Facts) -> bool:
    if first.start is None or second.start is None:
        return False
    return math.isclose(first.start, second.start, rel_tol=_SAME_START)


def _have_like_lengths(first: _Facts, second: _Facts) -> bool:
    """Return whether two runs have equally many steps, or epochs that suggest one data set."""
    if first.max_steps and first.max_steps == second.max_steps:
        return True
    if not first.steps_per_epoch or not second.steps_per_epoch:
        return False
    doublings = math.log2(first.steps_per_epoch) - math.log2(second.steps_per_epoch)
    is_whole = abs(doublings - round(doublings)) <= math.log2(1 + _SAME_EPOCH)
    return is_whole and abs(round(doublings)) <= _MOST_DOUBLINGS


def _have_like_arguments(first: _Facts, second: _Facts) -> bool:
    equal = len(first.arguments & second.arguments)
    differing = len(dict(first.arguments).keys() & dict(second.arguments).keys()) - equal
    return equal > 0 and differing <= min(equal, _MOST_DIFFERING)


_known_facts: WeakKeyDictionary[Curves, _Facts] = WeakKeyDictionary()


def _facts_of(run: Run) -> _Facts:
    """Return a run's facts, which are worked out once for each version of its curves."""
    curves = run.curves
    if curves not in _known_facts:
        arguments = curves.arguments
        _known_facts[curves] = _Facts(
            folder=None,
            kind=(curves.reinforcement, curves.preference),
            evaluated_by=_evaluated_by(curves),
            eval_size=_eval_size(curves),
            task=tuple(map(arguments.get, _TASK_ARGUMENTS)),
            has_known_model="model" in arguments or "vocab_size" in arguments,
            arguments=frozenset(
                (name, value) for name, value in arguments.items() if is_part_of_a_setting(name)
            ),
            start=_start(curves),
            max_steps=curves.max_steps,
            steps_per_epoch=curves.steps_per_epoch,
        )
    return _known_facts[curves]._replace(folder=run.id.parent)


def _evaluated_by(curves: Curves) -> tuple[str, ...] | None:
    """Return the names of a run's first eval loss and main score, or None if it has neither."""
    scores = sorted((series.name for series in curves.eval_scores), key=curves.usefulness)
    losses = [series.name for series in curves.eval_losses]
    return (*losses[:1], *scores[:1]) or None


def _eval_size(curves: Curves) -> float | None:
    """Return the number of rows in the first eval set, from its runtime and its speed."""
    for name in curves.names:
        speed_name = name.removesuffix("runtime") + "samples_per_second"
        if name.startswith("eval_") and name.endswith("_runtime") and speed_name in curves.history:
            seconds, speed = curves.history[name].values[0], curves.history[speed_name].values[0]
            size = float(seconds) * float(speed)
            return size if 0 < size < math.inf else None
    return None


def _start(curves: Curves) -> float | None:
    """Return the mean loss or reward of a run's first steps, or None if it has no finite one."""
    series = training_series(curves)
    if series is None:
        return None
    count = max(1, int(series.steps.searchsorted(_START_STEPS, "right")))
    start = sum(series.values[:count].tolist()) / count
    return start if math.isfinite(start) else None
