from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import median, noise, runs_of
from tsmon.health.stretch import Stretch, between
from tsmon.health.training import RUINED, evaluations, main_score, training_loss_stalls
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.text.numbers import number

# Eval loss wobbles by a few percent in healthy runs, and one evaluation can be unlucky.
NOTED_RISE = 0.05
NOTED_EVALUATIONS = 2
# Healthy runs go this high for an evaluation or two. A real overfitted one rose by just 17%.
WARNED_RISE = 0.15
WARNED_EVALUATIONS = 3
# A run that evaluates once an epoch may end before a third, so a steep rise does not wait for it.
STEEP_RISE = 0.45
# Nor does a slow rise wait for three high ones, once it is long and has been nearly as high.
CREEPING_RISE = 0.1
CREEPING_EVALUATIONS = 4
# Near 0 an eval loss doubles by chance, so a rise is a share of at least this much of the first.
LEAST_SCALE = 0.1
# Eval loss often rises while the task metric holds. A score this near has held.
SCORE_SLIDE = 0.02
LATEST_SCORES = 3
# The lowest of many noisy evaluations is partly luck. It takes this many to measure their noise.
NOISY_EVALUATIONS = 10
RISE_IN_NOISES = 3.5
LUCKY_RISE = 0.25
# Such a rise is measured from the median of the lowest and this many to each side of it.
NEIGHBOURS = 2
# A hump that has fallen this often in a row, and lost this share of its height, is passing.
EASING_FALLS = 3
EASED_SHARE = 0.5
# DPO's accuracy holds while the policy drifts far from any sensible text, so it has to gain.
PREFERENCE_GAIN = 0.05
# It takes this many evaluations to measure a score's noise. Scores this near count as equal.
SCORES_FOR_NOISE = 6
EQUAL_IN_NOISES = 2

PAGE = f"""
The eval loss has risen and stays up, while the training loss falls.

Why it matters: The model is memorising its training rows, and an earlier checkpoint is better than
the latest.

Fires on: An eval loss that is {NOTED_RISE:.0%} above its best in the last {NOTED_EVALUATIONS}
evaluations. That is a note. It becomes a warning once {WARNED_EVALUATIONS} evaluations in a row are
{WARNED_RISE:.0%} above the best. One such evaluation is enough if the next is {STEEP_RISE:.0%}
above. The latest alone is also enough if there have been {CREEPING_EVALUATIONS} or more since the
best, and the last {WARNED_EVALUATIONS} are all {CREEPING_RISE:.0%} above it. It stays a note while
the task metric holds up. For that the metric must have matched its value at the best eval loss, and
one of its last {LATEST_SCORES} values must be at most {SCORE_SLIDE:.0%} worse. In DPO the task
metric must have gained {PREFERENCE_GAIN:.0%} instead. It is also only a note while the eval loss
recovers, which means that it has fallen {EASING_FALLS} times in a row and by {EASED_SHARE:.0%} of
its rise.

Stays quiet on: One noisy evaluation, a training loss that has not fallen since the best evaluation,
and GRPO and PPO. From {NOISY_EVALUATIONS} evaluations on, it ignores a rise of under
{LUCKY_RISE:.0%} that stays within {RISE_IN_NOISES} times the noise of the evaluations around the
best. It also ignores rises of a tiny loss, because it measures each rise against at least
{LEAST_SCALE:.0%} of the first eval loss.

What to do: Use the checkpoint with the best task metric, or without one the lowest eval loss. The
advice prefers the lowest eval loss where its task metric is within {EQUAL_IN_NOISES} times the
noise of the best, measured on {SCORES_FOR_NOISE} evaluations or more. Next time train for fewer
steps, or stop early. More data or more regularisation delay overfitting.
"""


class _Choice(NamedTuple):
    """The checkpoint that the advice picks, and the sentence that says so."""

    step: int
    words: str


@curve_rule(
    "overfitting",
    "warning",
    PAGE,
    spoils=True,
    is_past_its_best=True,
    follows=(*RUINED, "diverging-loss", "eval-regression"),
)
def overfitting(curves: Curves) -> Iterator[Detection]:
    """Flag each eval set whose loss shows overfitting. Reinforcement learning is not judged."""
    if curves.reinforcement:
        return
    for loss in curves.eval_losses:
        if detection := _judge_eval_set(curves, evaluations(loss)):
            yield detection


def _judge_eval_set(curves: Curves, loss: Series) -> Detection | None:
    """Return a detection if one eval set's loss is lastingly above its best."""
    if not loss:
        return None
    best = int(loss.values.argmin())
    lowest, best_step = float(loss.values[best]), int(loss.steps[best])
    since = Stretch.to_the_end(loss, best + 1)
    rises = (since.values - lowest) / max(abs(lowest), LEAST_SCALE * abs(loss.values[0]))
    if since.length < NOTED_EVALUATIONS or not (rises[-NOTED_EVALUATIONS:] > NOTED_RISE).all():
        return None
    if training_loss_stalls(curves, best_step, since.last_step) or _is_noise(loss, lowest):
        return None

    up = f"up {loss.last / lowest - 1:.0%}" if lowest > 0 else "up"
    is_up = f"{loss.name} is {up} from its best, {number(lowest)} at step {best_step}"
    score = main_score(curves, curves.meaning(loss.name).eval_set)
    if score and (trend := _good_trend(curves, score, best_step)):
        advice = (
            f"The model is becoming overconfident, but its {score.name} is no worse. "
            f"{_choice(curves, score, best_step).words}"
        )
        return Detection.over(since, f"{is_up}, but {score.name} {trend}.", advice, "note")

    if len(between(curves.loss, best_step + 1, since.last_step)):
        is_up += ", while the training loss has fallen"
    choice = _choice(curves, score, best_step)
    advice = (
        f"The model is probably memorising its training rows. {choice.words} "
        f"{_next_time(curves, choice.step)} More data or regularisation delays overfitting."
    )
    is_grave = _is_grave(rises) and not _is_easing(rises)
    return Detection.over(since, f"{is_up}.", advice, "warning" if is_grave else "note")


def _choice(curves: Curves, score: Series | None, lowest_loss_step: int) -> _Choice:
    """Return the checkpoint to use: the best by the task metric, unless that lead is noise."""
    by_loss = f"Use the checkpoint of step {lowest_loss_step}"
    if score is None:
        return _Choice(lowest_loss_step, f"{by_loss}.")
    score = score.where(score.steps > 0) or score  # Step 0 has no checkpoint.
    best = int((curves.direction(score.name) * score.values).argmax())
    step, value = int(score.steps[best]), float(score.values[best])
    at_lowest_loss = between(score, lowest_loss_step, lowest_loss_step)
    if step != lowest_loss_step and len(at_lowest_loss) and len(score) >= SCORES_FOR_NOISE:
        by_chance = EQUAL_IN_NOISES * noise(score.values[len(score) // 3 :])
        if abs(value - at_lowest_loss[0]) <= by_chance:
            words = (
                f"{by_loss}: its {score.name}, {number(at_lowest_loss[0])}, differs only by noise "
                f"from the best, {number(value)} at step {step}."
            )
            return _Choice(lowest_loss_step, words)
    was_best = f"was best at step {step}, with {number(value)}"
    return _Choice(step, f"Choose the checkpoint by {score.name}, which {was_best}.")


def _next_time(curves: Curves, best_step: int) -> str:
    """Return how long to train next time, for a run whose best checkpoint came at a step."""
    total = curves.max_steps or curves.history.last_step
    if not 0 < best_step < total:
        return "Stop early next time."
    return f"Next time train for about {best_step:,} steps, not {total:,}."


def _is_noise(loss: Series, lowest: float) -> bool:
    """Return whether the rise is only that from a lucky low among many noisy evaluations."""
    if len(loss) < NOISY_EVALUATIONS:
        return False
    latest, best = loss.values[-NOTED_EVALUATIONS:].mean(), int(loss.values.argmin())
    around_the_best = median(loss.values[max(0, best - NEIGHBOURS) : best + NEIGHBOURS + 1])
    by_chance = RISE_IN_NOISES * noise(loss.values[len(loss) // 2 :])
    return bool(latest - around_the_best < by_chance and latest - lowest < LUCKY_RISE * abs(lowest))


def _is_easing(rises: Floats) -> bool:
    """Return whether the eval loss is well on its way down from a hump."""
    falls = np.diff(rises)[-EASING_FALLS:] < 0
    return bool(falls.sum() == EASING_FALLS and rises[-1] < (1 - EASED_SHARE) * rises.max())


def _is_grave(rises: Floats) -> bool:
    """Return whether the rises since the best, each a share of it, call for a warning."""
    high = rises > WARNED_RISE
    starts, ends = runs_of(high)
    if (ends - starts >= WARNED_EVALUATIONS).any():
        return True
    if (high[:-1] & (rises[1:] > STEEP_RISE)).any():
        return True
    nearly_high = (rises[-WARNED_EVALUATIONS:] > CREEPING_RISE).all()
    return bool(len(rises) >= CREEPING_EVALUATIONS and nearly_high and high[-1])


def _good_trend(curves: Curves, score: Series, step: int) -> str | None:
    """Return in words what a score has done since a step, or None if it has got worse."""
    signed_values = curves.direction(score.name) * score.values
    at = max(0, int(np.searchsorted(score.steps, step, "right")) - 1)
    then, later = signed_values[at], signed_values[at + 1 :]
    if not len(later) or later.max() < then:
        return None
    latest = later[-LATEST_SCORES:]
    if latest.max() <= then - SCORE_SLIDE * abs(then):
        return None
    is_dpo = "rewards/chosen" in curves.history
    if is_dpo and median(latest) < then + PREFERENCE_GAIN * abs(then):
        return None
    return (
        "has improved since"
        if min(median(latest), latest[-1]) > then
        else "is about as good as it was then"
    )
