"""A history together with what its metrics mean. This is all that the curve rules see."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsmon.model.history import EMPTY, History, Series
from tsmon.model.level import is_judged_by_level, level
from tsmon.model.metrics import (
    Meaning,
    Role,
    Usefulness,
    echoes_the_loss,
    find_eval_sets,
    meaning,
    usefulness,
)

Argument = str | int | float | bool
Arguments = Mapping[str, Argument]

_REINFORCEMENT_METRICS = (
    *("reward_std", "frac_reward_zero_std", "reward_group_std", "frac_zero_std_groups"),
    *("objective/kl", "objective/scores"),
)
_REINFORCEMENT_TRAINERS = ("GRPO", "PPO", "RLOO")
_PREFERENCE_METRICS = ("rewards/margins", "margin")
_PREFERENCE_TRAINERS = ("DPO", "Reward")
# Epochs are often logged to two decimals, which is too coarse below this.
_LEAST_TELLING_EPOCH = 0.2


class Best(NamedTuple):
    """The value that ranks a run by a metric, and the step at which the run had it."""

    metric: str
    value: float
    step: int


class NanSteps(NamedTuple):
    """The steps whose loss was NaN or infinite, which only the recorder sees."""

    first: int
    last: int
    steps: int
    """How many there are."""
    streak_from: int
    """All from this one up to the last are among them."""
    is_ongoing: bool = False

    @staticmethod
    def with_another(known: "NanSteps | None", step: int) -> "NanSteps":
        """Return the known steps with one more. An earlier step is a restart, and begins anew."""
        if known is None or step <= known.last:
            return NanSteps(step, step, 1, step)
        streak_from = known.streak_from if step == known.last + 1 else step
        return NanSteps(known.first, step, known.steps + 1, streak_from)


@dataclass(frozen=True, eq=False)
class Curves:
    """A run's history and arguments, with its metrics found by what they mean."""

    history: History = EMPTY
    arguments: Arguments = field(default_factory=dict)
    max_steps: int | None = None
    recorded_best: float | None = None
    """The state's `best_metric`, which tells which metric the Trainer picks its best model by."""
    directions: Mapping[str, int] = field(default_factory=dict)
    """From the user's settings, which overrule what a name says."""
    nans: NanSteps | None = None

    def meaning(self, name: str) -> Meaning:
        """Return what a metric's name means, given this run's eval sets."""
        return meaning(name, self._eval_sets)

    def get(self, name: str | None) -> Series | None:
        """Return a metric's trend: its series without the summary and what follows that."""
        if name is None or name not in self.history:
            return None
        if name not in self._trends:
            series = self.history[name]
            if not self.history.trend.all():
                series = series.where(self.history.trend[series.rows])
            self._trends[name] = series
        return self._trends[name] or None

    def first_of(self, *names: str) -> Series | None:
        """Return the trend of the first of these names that is logged."""
        return next((series for series in map(self.get, names) if series), None)

    def number(self, argument: str) -> float | None:
        """Return an argument if it is a number, and else None."""
        value = self.arguments.get(argument)
        return None if value is None or isinstance(value, str | bool) else float(value)

    def usefulness(self, name: str) -> Usefulness:
        """Return a metric's sort key, which is lowest for what is looked at first."""
        return usefulness(name, self.meaning(name), reinforcement=self.reinforcement)

    def latest(self, name: str) -> float:
        """Return a metric's last logged value."""
        return self._trend_or_summary(name).last

    def is_judged_by_level(self, name: str) -> bool:
        """Return whether a metric is one noisy batch, whose single values are luck."""
        return is_judged_by_level(self.meaning(name))

    def current(self, name: str) -> float:
        """Return where a metric stands: its level if it is judged by one, else its last value."""
        if name not in self._currents:
            series = self._trend_or_summary(name)
            self._currents[name] = level(series) if self.is_judged_by_level(name) else series.last
        return self._currents[name]

    def direction(self, name: str) -> int:
        """Return 1 if a higher value of a metric is better, -1 if a lower one is, 0 if unknown."""
        if self.directions.get(name):
            return self.directions[name]
        by_name = self.meaning(name).direction
        if name != self.chosen_metric:
            return by_name
        greater_is_better = self.arguments.get("greater_is_better")
        if greater_is_better is False:  # The user chose this.
            return -1
        if greater_is_better is True:  # This is the Trainer's default, even for an error rate.
            return by_name or 1
        return by_name

    def select(self, role: Role, *, is_eval: bool) -> list[Series]:
        """Return the trends of a role in training or in evaluation, the most useful first."""
        found = []
        for name in self._names_by_role.get((role, is_eval), ()):
            if series := self.get(name):
                found.append(series)
        return found

    def best_of(self, name: str) -> Best | None:
        """Return the value that ranks a run by a metric, or None if neither way is better.

        That is the best evaluation. For a metric that is judged by level, it is the latest level.
        """
        if name not in self._bests:
            self._bests[name] = self._find_best(name)
        return self._bests[name]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of every metric, the most useful first."""
        return tuple(sorted(self.history, key=self.usefulness))

    @cached_property
    def families(self) -> dict[str, tuple[str, ...]]:
        """The metrics that share a chart, such as a loss and its evaluations, by the first one."""
        by_base: dict[str, list[str]] = {}
        for name in self.names:
            if self.get(name):
                by_base.setdefault(self.meaning(name).base, []).append(name)
        families = {}
        for names in by_base.values():
            training_first = sorted(names, key=lambda name: self.meaning(name).is_eval)
            families[training_first[0]] = tuple(training_first)
        return families

    @cached_property
    def reinforcement(self) -> bool:
        """Whether the run is GRPO, PPO or the like, which is judged by its reward, not its loss."""
        if self._is_trained_by(_REINFORCEMENT_TRAINERS, _REINFORCEMENT_METRICS):
            return True
        return "reward" in self.history and not self.preference  # LLaMA-Factory logs no more.

    @cached_property
    def preference(self) -> bool:
        """Whether the loss compares pairs, as in DPO and reward models."""
        return self._is_trained_by(_PREFERENCE_TRAINERS, _PREFERENCE_METRICS)

    @cached_property
    def loss(self) -> Series | None:
        return self.get("loss") or self._first_in_training(Role.LOSS)

    @cached_property
    def grad_norm(self) -> Series | None:
        return self.get("grad_norm") or self._first_in_training(Role.GRAD_NORM)

    @cached_property
    def learning_rate(self) -> Series | None:
        return self.get("learning_rate") or self._first_in_training(Role.LR)

    @cached_property
    def peak_rate(self) -> float | None:
        """The highest learning rate that was logged, to two digits."""
        if self.learning_rate is None or not self.learning_rate.finite:
            return None
        return float(f"{self.learning_rate.finite.values.max():.2g}")

    @cached_property
    def steps_per_epoch(self) -> float | None:
        """The steps of one epoch, to three digits. None until the logged epochs tell."""
        steps, epochs = self.history.steps, self.history.epochs
        telling = np.flatnonzero((epochs >= _LEAST_TELLING_EPOCH) & np.isfinite(epochs))
        if not len(telling) or steps[telling[-1]] <= 0:
            return None
        return float(f"{steps[telling[-1]] / epochs[telling[-1]]:.3g}")

    @cached_property
    def reward(self) -> Series | None:
        return self.get("reward") or self.get("objective/scores")

    @cached_property
    def kl(self) -> Series | None:
        return self._first_in_training(Role.KL)

    @cached_property
    def eval_losses(self) -> list[Series]:
        """The loss of each eval set. If none is named plain `loss`, the most useful other loss."""
        losses = self.select(Role.LOSS, is_eval=True)
        plain = [series for series in losses if self.meaning(series.name).base == "loss"]
        return plain or losses[:1]

    @property
    def eval_loss(self) -> Series | None:
        """The loss of the first eval set."""
        return self.eval_losses[0] if self.eval_losses else None

    @cached_property
    def eval_scores(self) -> list[Series]:
        """The task metrics, led by the one that the Trainer picks its best model by."""
        scores = self.select(Role.SCORE, is_eval=True)
        unknown = self.select(Role.OTHER, is_eval=True)
        scores += [series for series in unknown if self.direction(series.name)]
        if self.eval_losses:
            scores = [series for series in scores if self._measures_the_task(series.name)]
        return sorted(scores, key=lambda series: series.name != self.chosen_metric)

    @cached_property
    def best(self) -> Best | None:
        """The best evaluation: by the Trainer's own metric, else by the most useful one."""
        candidates = [name for name in self.names if self.meaning(name).is_eval]
        if self.chosen_metric:
            candidates.insert(0, self.chosen_metric)
        for name in candidates:
            if best := self.best_of(name):
                return best
        return None

    @cached_property
    def chosen_metric(self) -> str | None:
        """The metric that the Trainer picks its best model by."""
        stated = str(self.arguments.get("metric_for_best_model", ""))
        stated = "eval_" + stated.removeprefix("eval_")
        if stated in self.history:
            return stated
        if self.recorded_best is None or not math.isfinite(self.recorded_best):
            return None
        for name in self.names:
            if self.meaning(name).is_eval and self.recorded_best in self.history[name].values:
                return name
        return None

    @cached_property
    def _eval_sets(self) -> tuple[str, ...]:
        return find_eval_sets(self.history)

    @cached_property
    def _names_by_role(self) -> dict[tuple[Role, bool], list[str]]:
        """The metrics' names, by their role and whether they are evaluations."""
        found: dict[tuple[Role, bool], list[str]] = {}
        for name in self.names:
            means = self.meaning(name)
            found.setdefault((means.role, means.is_eval), []).append(name)
        return found

    @cached_property
    def _trends(self) -> dict[str, Series]:
        """The cache of `get`."""
        return {}

    @cached_property
    def _currents(self) -> dict[str, float]:
        """The cache of `current`."""
        return {}

    @cached_property
    def _bests(self) -> dict[str, Best | None]:
        """The cache of `best_of`."""
        return {}

    def _measures_the_task(self, score: str) -> bool:
        return score == self.chosen_metric or not echoes_the_loss(score)

    def _trend_or_summary(self, name: str) -> Series:
        """Return a metric's trend, or its whole series if it is logged only after training."""
        return self.get(name) or self.history[name]

    def _find_best(self, name: str) -> Best | None:
        """Return a metric's best point, or its recent level if it is judged by that."""
        series, direction = self._trend_or_summary(name).finite, self.direction(name)
        if not series or not direction:
            return None
        if self.is_judged_by_level(name):
            return Best(name, level(series), int(series.steps[-1]))
        index = series.values.argmax() if direction > 0 else series.values.argmin()
        return Best(name, float(series.values[index]), int(series.steps[index]))

    def _first_in_training(self, role: Role) -> Series | None:
        for series in self.select(role, is_eval=False):
            if series.name != "train_loss":  # That is the mean over a whole call of `train()`.
                return series
        return None

    def _is_trained_by(self, trainers: tuple[str, ...], their_metrics: tuple[str, ...]) -> bool:
        if any(trainer in str(self.arguments.get("trainer", "")) for trainer in trainers):
            return True
        return any(name in self.history for name in their_metrics)
