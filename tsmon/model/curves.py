"""A history together with what its metrics mean. This is all that the curve rules see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsmon.model.history import EMPTY, History, Series
from tsmon.model.metrics import Meaning, Role, find_eval_sets, meaning, usefulness

Argument = str | int | float | bool
Arguments = Mapping[str, Argument]


class Best(NamedTuple):
    metric: str
    value: float
    step: int


@dataclass(frozen=True, eq=False)
class Curves:
    history: History = EMPTY
    arguments: Arguments = field(default_factory=dict)
    max_steps: int | None = None
    recorded_best: float | None = None
    """The state's `best_metric`, which tells which metric the Trainer picks its best model by."""
    directions: Mapping[str, int] = field(default_factory=dict)

    def meaning(self, name: str) -> Meaning:
        return meaning(name, self._eval_sets)

    def get(self, name: str | None) -> Series | None:
        """A metric's trend: its series without the summary and what follows it."""
        if name is None or name not in self.history:
            return None
        if name not in self._trends:
            series = self.history[name]
            self._trends[name] = (
                series
                if self.history.trend.all()
                else series.where(self.history.trend[series.rows])
            )
        return self._trends[name] or None

    def usefulness(self, name: str) -> tuple[int, bool, int, str]:
        return usefulness(name, self.meaning(name), self.reinforcement)

    def latest(self, name: str) -> float:
        return (self.get(name) or self.history[name]).last

    def direction(self, name: str) -> int:
        """1 if higher is better, -1 if lower is, 0 if unknown."""
        stated = self.arguments.get("greater_is_better") if name == self._chosen_metric else None
        # "Lower" is a choice that the user made. "Higher" is the Trainer's default, even for an error rate.
        guessed = -1 if stated is False else self.meaning(name).direction or int(stated is True)
        return self.directions.get(name) or guessed

    def select(self, role: Role, *, is_eval: bool) -> list[Series]:
        """The trends of a role in one split, the most useful first."""
        names = (name for name in self.names if self.meaning(name)[:2] == (role, is_eval))
        return [series for name in names if (series := self.get(name))]

    def best_of(self, name: str) -> Best | None:
        if name not in self._bests:
            self._bests[name] = self._find_best(name)
        return self._bests[name]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every metric, the most useful first."""
        return tuple(sorted(self.history, key=self.usefulness))

    @cached_property
    def families(self) -> dict[str, tuple[str, ...]]:
        """The metrics that share a chart, by the name of the first: a training metric and its evaluations."""
        found: dict[str, list[str]] = {}
        for name in self.names:
            if self.get(name):
                found.setdefault(self.meaning(name).base, []).append(name)
        groups = (
            sorted(names, key=lambda name: self.meaning(name).is_eval) for names in found.values()
        )
        return {names[0]: tuple(names) for names in groups}

    @cached_property
    def reinforcement(self) -> bool:
        """Whether this is GRPO, PPO or the like, where the loss says nothing and the reward says all."""
        markers = ("reward_std", "frac_reward_zero_std", "objective/kl", "objective/scores")
        kind = str(self.arguments.get("trainer", ""))
        return any(name in self.history for name in markers) or kind.startswith(
            ("GRPO", "PPO", "RLOO")
        )

    @cached_property
    def preference(self) -> bool:
        """Whether the loss compares pairs, as in DPO and reward models."""
        kind = str(self.arguments.get("trainer", ""))
        return (
            "rewards/margins" in self.history
            or "margin" in self.history
            or kind.startswith(("DPO", "Reward"))
        )

    @cached_property
    def loss(self) -> Series | None:
        return self.get("loss") or self._first(Role.LOSS)

    @cached_property
    def grad_norm(self) -> Series | None:
        return self.get("grad_norm") or self._first(Role.GRAD_NORM)

    @cached_property
    def learning_rate(self) -> Series | None:
        return self.get("learning_rate") or self._first(Role.LR)

    @cached_property
    def peak_rate(self) -> float | None:
        """The highest learning rate that was logged, to two digits."""
        rate = self.learning_rate
        return float(f"{rate.finite.values.max():.2g}") if rate and rate.finite else None

    @cached_property
    def reward(self) -> Series | None:
        return self.get("reward") or self.get("objective/scores")

    @cached_property
    def eval_losses(self) -> list[Series]:
        """One for each eval set."""
        losses = self.select(Role.LOSS, is_eval=True)
        return [series for series in losses if self.meaning(series.name).base == "loss"] or losses[
            :1
        ]

    @cached_property
    def eval_scores(self) -> list[Series]:
        """The task metrics, led by the one that the Trainer picks its best model by."""
        others = self.select(Role.OTHER, is_eval=True)
        scores = self.select(Role.SCORE, is_eval=True) + [
            s for s in others if self.direction(s.name)
        ]
        return sorted(scores, key=lambda series: series.name != self._chosen_metric)

    @cached_property
    def best(self) -> Best | None:
        """The best evaluation: by the Trainer's own metric, else by eval loss, a score or the reward."""
        fallbacks = [
            name for name in self.names if self.meaning(name).is_eval and self.direction(name)
        ]
        for name in (self._chosen_metric, *fallbacks):
            if name and (best := self.best_of(name)):
                return best
        return None

    @cached_property
    def _chosen_metric(self) -> str | None:
        named = str(self.arguments.get("metric_for_best_model", ""))
        if (name := f"eval_{named.removeprefix('eval_')}") in self.history:
            return name
        if self.recorded_best is None or not np.isfinite(self.recorded_best):
            return None
        evaluated = (name for name in self.names if self.meaning(name).is_eval)
        return next(
            (name for name in evaluated if (self.history[name].values == self.recorded_best).any()),
            None,
        )

    @cached_property
    def _eval_sets(self) -> tuple[str, ...]:
        return find_eval_sets(self.history)

    @cached_property
    def _trends(self) -> dict[str, Series]:
        return {}

    @cached_property
    def _bests(self) -> dict[str, Best | None]:
        return {}

    def _find_best(self, name: str) -> Best | None:
        series = (self.get(name) or self.history[name]).finite
        if not series or not (direction := self.direction(name)):
            return None
        index = series.values.argmax() if direction > 0 else series.values.argmin()
        return Best(name, float(series.values[index]), int(series.steps[index]))

    def _first(self, role: Role) -> Series | None:
        return next(
            (series for series in self.select(role, is_eval=False) if series.name != "train_loss"),
            None,
        )
