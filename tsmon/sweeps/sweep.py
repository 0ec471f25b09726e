"""A sweep: rivals ranked by one metric. This is the one definition of a winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot, sqrt

from tsmon.model.metrics import Role, echoes_the_loss
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.sweeps.metric import direction_of, shared_metric
from tsmon.sweeps.repeats import differ_in_seed, repeat_groups
from tsmon.sweeps.splitting import split_by
from tsmon.sweeps.sweep_run import SweepRun, is_short_of_its_end

# Each of these changes the scale of the loss, in training and in evaluation.
_LOSS_ARGUMENTS = ("beta", "loss_type", "label_smoothing_factor")
# Runs are about as far along if their shares of the steps differ by no more than this.
SAME_PROGRESS = 0.1

SweepRunMaker = Callable[[Report, str, int], SweepRun]


def mean_of(values: Sequence[float]) -> float:
    """Return the mean of some values, even if their sum would overflow."""
    return sum(value / len(values) for value in values)


@dataclass(frozen=True, eq=False)
class Setting:
    """The runs of a sweep that try one thing: a single run, or its repeats."""

    runs: Sequence[SweepRun]

    @cached_property
    def scores(self) -> dict[SweepRun, float]:
        """The signed scores that count: of the runs that have no error and are furthest along.

        Beside a healthy repeat, one that has gone wrong does not count, since its gap is no noise.
        """
        sound = [run for run in self.runs if run.score is not None and not run.has_error]
        sound = [run for run in sound if not run.has_gone_wrong] or sound
        furthest = max(map(_share_done, sound), default=0.0)
        counted = (run for run in sound if _share_done(run) >= furthest - SAME_PROGRESS)
        return {run: run.score for run in counted if run.score is not None}

    @cached_property
    def mean(self) -> float:
        """The mean of its scores, of which it must have one."""
        return mean_of(list(self.scores.values()))

    @property
    def spread(self) -> float:
        """The standard deviation of its scores. 0 if it has only one."""
        deviations = [score - self.mean for score in self.scores.values()]
        return hypot(*deviations) / sqrt(max(1, len(deviations) - 1))

    @cached_property
    def best_run(self) -> SweepRun:
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def share_done(self) -> float:
        """The share of its steps that its scores stand for."""
        return max(map(_share_done, self.scores), default=0.0)


def _share_done(run: SweepRun) -> float:
    return run.progress if is_short_of_its_end(run.report) else 1.0


@dataclass(frozen=True, eq=False)
class Sweep:
    """Runs that one metric ranks fairly. It may hold a single run."""

    metric: str
    direction: int
    settings: Sequence[Setting]

    @cached_property
    def runs(self) -> list[SweepRun]:
        return [run for setting in self.settings for run in setting.runs]

    @cached_property
    def scored_settings(self) -> list[Setting]:
        """The settings that have a score, the best mean first."""
        scored = (setting for setting in self.settings if setting.scores)
        return sorted(scored, key=lambda setting: -setting.mean)

    @cached_property
    def sort_keys(self) -> dict[SweepRun, tuple[float, float]]:
        """For each run that has a score and no error, a key that is lowest for the best.

        Its setting's mean comes before its own score, since the best of several seeds is luck.
        """
        return {
            run: (-setting.mean, -run.score)
            for setting in self.scored_settings
            for run in setting.runs
            if run.score is not None and not run.has_error
        }

    @property
    def can_be_won(self) -> bool:
        """Whether any run can be called the best. Folds cannot: each has its own eval set."""
        reports = [run.report for run in self.runs]
        are_folds = len(self.settings) == 1 and len(reports) > 1 and not differ_in_seed(reports)
        return bool(self.sort_keys) and not are_folds

    @cached_property
    def places(self) -> dict[RunId, int]:
        """The place of each run that can win, with 1 for the winner. Empty if none is ahead."""
        are_all_level = len({run.score for run in self.runs} - {None}) <= 1
        if are_all_level or not self.can_be_won:
            return {}
        in_order = sorted(set(self.sort_keys.values()))
        place_of = {key: place for place, key in enumerate(in_order, 1)}
        return {run.report.run.id: place_of[key] for run, key in self.sort_keys.items()}


def sweeps_of(
    rivals: Sequence[Report], metric: str | None = None, sweep_run: SweepRunMaker = SweepRun
) -> list[Sweep]:
    """Return one of `rival_groups` as sweeps, by the given metric or else the shared one.

    There are several if the metric is a loss that the runs define differently, and none if it has
    no better direction. `sweep_run` lets a caller keep what was worked out for an unchanged run.
    """
    metric = metric or shared_metric(rivals)
    direction = direction_of(rivals, metric) if metric else 0
    if metric is None or not direction:
        return []
    groups = [rivals]
    if rivals[0].run.curves.meaning(metric).role is Role.LOSS or echoes_the_loss(metric):
        for name in _LOSS_ARGUMENTS:
            groups = _split_by_argument(groups, name)
    return [_sweep(group, metric, direction, sweep_run) for group in groups]


def _split_by_argument(groups: list[Sequence[Report]], name: str) -> list[Sequence[Report]]:
    return split_by(groups, lambda report: report.run.arguments.get(name))


def _sweep(
    reports: Sequence[Report], metric: str, direction: int, sweep_run: SweepRunMaker
) -> Sweep:
    """Return the runs as a sweep, with the repeats of one setting grouped together."""
    settings = [
        Setting([sweep_run(report, metric, direction) for report in repeats])
        for repeats in repeat_groups(reports)
    ]
    return Sweep(metric, direction, settings)
