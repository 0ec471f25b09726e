"""Which charts a run gets, by its kind of training, and in which order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tsmon.health.stats import median
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.model.metrics import Role
from tsmon.model.report import Report

# `rewards/format/mean`, or `rewards/format` before TRL 0.17.
_REWARD_PART = re.compile(r"rewards/(?P<name>[^/]+)(?:/mean)?")
_PPO_PARTS = {"objective/rlhf_reward": "with KL", "objective/non_score_reward": "KL term"}
# One more line than this could not be told from the others. The rest keep their own charts.
_MOST_PARTS = 5
_LENGTHS = ("completions/mean_length", "completion_length")
_CLIPPED = "completions/clipped_ratio"
_WITHOUT_SPREAD = ("frac_reward_zero_std", "frac_zero_std_groups")
_PAIRED = ("rewards", "logps", "logits")
# These go wrong together with the loss, whose chart then tells more.
_SYMPTOMS = (Role.LR, Role.GRAD_NORM)
# Metrics of one kind, or of different kinds, share a scale up to these ratios of their sizes.
_MOST_APART_IF_ALIKE, _MOST_APART_IF_UNLIKE = 20, 1.5


class ChartPlan(NamedTuple):
    """Which metrics one chart shows. It goes by the name of its first metric."""

    metrics: tuple[str, ...]
    labels: Mapping[str, str] = {}
    """The labels of the metrics that are not shown under their own name."""
    share: str | None = None
    """One of the metrics that runs from 0 to 1, and is shown as a percentage."""
    at_right: tuple[str, ...] = ()
    """The metrics that have a scale of their own, at the right."""


_plans: WeakKeyDictionary[Curves, dict[str, ChartPlan]] = WeakKeyDictionary()


def plans(curves: Curves) -> dict[str, ChartPlan]:
    """Return the plans of all of a run's charts, by name. Each metric with a trend is on one."""
    if curves not in _plans:
        _plans[curves] = _make_plans(curves)
    return _plans[curves]


def chart_of(curves: Curves, metric: str | None) -> str | None:
    """Return the name of the chart that a metric is on."""
    return next((name for name, plan in plans(curves).items() if metric in plan.metrics), None)


def _make_plans(curves: Curves) -> dict[str, ChartPlan]:
    """Return which metrics go on each of a run's charts, by the name of its first metric."""
    shared = {plan.metrics[0]: plan for plan in _shared_charts(curves)}
    taken = {metric for plan in shared.values() for metric in plan.metrics}
    found: dict[str, ChartPlan] = {}
    for family in curves.families.values():
        found |= {metric: shared[metric] for metric in family if metric in shared}
        if others := tuple(metric for metric in family if metric not in taken):
            found[others[0]] = ChartPlan(others)
    return found


def _shared_charts(curves: Curves) -> list[ChartPlan]:
    """Return the plans that put metrics of different families on one chart."""
    found = [_pair(curves, f"{split}{quantity}") for split in ("", "eval_") for quantity in _PAIRED]
    if curves.reinforcement:
        found += [_reward_with_parts(curves), _length_with_clipped(curves)]
    return [plan for plan in found if plan]


def _pair(curves: Curves, quantity: str) -> ChartPlan | None:
    """Plan a chart of the chosen and the rejected side of a quantity, if both are logged.

    Preference training is about the gap between the two.
    """
    chosen, rejected = f"{quantity}/chosen", f"{quantity}/rejected"
    if curves.get(chosen) and curves.get(rejected):
        return ChartPlan((chosen, rejected), {rejected: "rejected"})
    return None


def _reward_with_parts(curves: Curves) -> ChartPlan | None:
    """Plan a chart of the reward with the parts that add up to it."""
    if curves.reward is None:
        return None
    matches = (_REWARD_PART.fullmatch(name) for name in curves.families)
    parts = {match[0]: match["name"] for match in matches if match}
    if len(parts) == 1:  # It is the reward.
        return None
    parts |= {name: label for name, label in _PPO_PARTS.items() if curves.get(name)}
    shown = list(parts)[:_MOST_PARTS]
    labels = {name: re.sub(r"_?reward(_f\w+)?$", "", parts[name]) or parts[name] for name in shown}
    return ChartPlan((*curves.families[curves.reward.name], *shown), labels)


def _length_with_clipped(curves: Curves) -> ChartPlan | None:
    """Plan a chart of the completions' length with the share that was cut off."""
    length = curves.first_of(*_LENGTHS)
    if length is None or not curves.get(_CLIPPED):
        return None
    labels = {length.name: "length", _CLIPPED: "clipped"}
    return ChartPlan((length.name, _CLIPPED), labels, share=_CLIPPED, at_right=(_CLIPPED,))


def together(curves: Curves, metrics: Iterable[str]) -> ChartPlan | None:
    """Plan one chart of those of some metrics that a run has, or return None if it has none.

    A metric that would flatten the first, or be flattened by it, gets the scale at the right.
    """
    sizes = {}
    for series in filter(None, map(curves.get, metrics)):
        sizes[series.name] = median(np.abs(series.finite.values)) if series.finite else 0.0
    if not sizes:
        return None
    first, *others = sizes

    def shares_the_scale(name: str) -> bool:
        """Return whether a metric is near enough in size to share the first one's axis."""
        smaller, larger = sorted((sizes[first], sizes[name]))
        role = curves.meaning(name).role
        if role is not curves.meaning(first).role or role is Role.OTHER:
            return larger <= _MOST_APART_IF_UNLIKE * smaller
        return larger <= _MOST_APART_IF_ALIKE * smaller or not smaller

    at_right = tuple(name for name in others if not shares_the_scale(name))
    labels = {name: f"{name} →" if name in at_right else name for name in sizes}
    return ChartPlan(tuple(sizes), labels, at_right=at_right)


def headline(curves: Curves, pinned: Iterable[str] = (), flagged: str | None = None) -> list[str]:
    """Return the overview's charts, the most wanted first. `flagged` is the worst flag's metric."""
    charts = plans(curves)
    usual = [series.name for series in _usual_metrics(curves) if series]
    dull = (Role.COUNTER, Role.TIMING)
    others = [name for name in charts if curves.meaning(name).role not in dull]
    story = [*usual[:1]]
    if flagged and curves.meaning(flagged).role in _SYMPTOMS:
        story.append(flagged)
    elif flagged:
        story.insert(0, flagged)
    wanted = [*story[:1], *pinned, *story[1:], *usual[1:], *others] or list(charts)
    names = {metric: name for name, plan in charts.items() for metric in plan.metrics}
    return list(dict.fromkeys(names[metric] for metric in wanted if metric in names))


def headline_of(report: Report, pinned: Iterable[str] = ()) -> list[str]:
    """Return `headline` for a report, led by the metric of its worst flag."""
    flagged = next((finding.metric for finding in report.flags), None)
    return headline(report.run.curves, pinned, flagged)


def _usual_metrics(curves: Curves) -> list[Series | None]:
    """Return the metrics that an engineer looks at first in this kind of training."""
    score, optimizer = _first(curves.eval_scores), [curves.grad_norm, curves.learning_rate]
    if curves.reinforcement:
        policy = [curves.reward, curves.get("objective/kl") or curves.kl]
        completions = [curves.first_of(*_LENGTHS), curves.first_of(*_WITHOUT_SPREAD)]
        entropy = curves.first_of("entropy", "objective/entropy")
        return [*policy, *completions, score, entropy, *optimizer]
    loss = curves.loss or _first(curves.eval_losses)
    margin = curves.first_of("rewards/margins", "margin")
    accuracy = curves.get("rewards/accuracies")
    if chosen := curves.get("rewards/chosen"):
        return [chosen, loss, accuracy, margin, *optimizer, curves.get("logps/chosen")]
    training_score = _first(curves.select(Role.SCORE, is_eval=False))
    return [loss, curves.grad_norm, score or accuracy or training_score, margin, *optimizer]


def _first(several: Sequence[Series]) -> Series | None:
    return several[0] if several else None
