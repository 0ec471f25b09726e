"""Runs that go through the motions and learn nothing."""

import math
from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import Stretch, median, noise
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# The slowest healthy fine-tunes move by about 3%.
_FLAT = 0.02
_DEAD_ROOTS = ("zero-loss", "nan-loss", "nan-grad", "stalled-lr", "zero-grad")


@curve_rule("not-learning", "warning", follows=_DEAD_ROOTS)
def not_learning(curves: Curves) -> Iterator[Sign]:
    """Neither the loss nor the evaluation has moved since the start.

    Why it matters: The run is using its GPUs and producing the model that it began with, or one that guesses.

    Fires on: A loss that is provably within 2% of its start, or a classifier's loss that stays at chance level (ln K
    for K classes). The run must be well past its warmup, and a fifth done or 2,000 steps in.

    Stays quiet on: Slow or noisy fine-tunes, a plateau after learning, and any run whose evaluation improves.

    What to do: Check that inputs and labels belong together, that the right parameters are trainable, and that the
    learning rate suits the model. Try to overfit a handful of rows first.
    """
    loss = curves.loss.finite if curves.loss and not curves.reinforcement else None
    if not loss or len(loss) < 6 or not _had_its_chance(curves, loss) or _evaluation_improves(curves):
        return
    values, part = loss.values, len(loss) // 3
    start, end, scatter = float(values[:part].mean()), float(values[-part:].mean()), noise(values)
    error = scatter * math.sqrt(2 / part)
    # A quick early drop would vanish in the mean of the first third.
    opening = float(values[:2].mean()) - end < max(_FLAT * abs(end), 2 * scatter)
    # A slow, sure descent can add up over the steps that are left.
    on_its_way = start - end > error and (start - end) * 1.5 * (curves.max_steps or 0) / loss.steps[-1] > _FLAT * start
    flat = abs(start - end) + 2 * error < _FLAT * abs(start) and opening and not on_its_way
    classes = _classes_at_chance(curves, end)
    guessing = classes and abs(median(values[part:]) - end) + 2 * error < _FLAT * end and values[0] < 1.2 * end
    if flat or guessing:
        chance = f", which is chance level (ln {classes})" if classes else ""
        message = f"Loss has stayed at about {number(end, 3)} for {loss.steps[-1]} steps{chance}."
        advice = (
            "Check that inputs and labels belong together, that the right parameters are trainable, and that the "
            "learning rate is neither far too low nor far too high."
        )
        yield Sign(*Stretch(loss, 0, len(loss)).where, message, advice)


def _had_its_chance(curves: Curves, loss: Series) -> bool:
    step, rate = int(loss.steps[-1]), curves.learning_rate
    warmup = (
        int(rate.steps[np.argmax(np.nan_to_num(rate.values) >= 0.99 * np.nanmax(rate.values))])
        if rate and rate.finite
        else 0
    )
    return step >= max(100, 2 * warmup, min(2000, (curves.max_steps or 10_000) // 5))


def _evaluation_improves(curves: Curves) -> bool:
    losses = (series.finite.values for series in curves.eval_losses)
    if any(len(values) > 1 and values[0] - values[-2:].max() > _FLAT / 2 * abs(values[0]) for values in losses):
        return True
    score = curves.eval_scores[0].finite if curves.eval_scores else None
    if not score or len(score) < 2:
        return False
    gain = curves.direction(score.name) * (median(score.values[-3:]) - score.values[0])
    return bool(gain > max(0.2 * abs(score.values[0]), 3 * noise(score.values)))


def _classes_at_chance(curves: Curves, level: float) -> int | None:
    """K, if the loss is ln K and there is reason to think that the model chooses among K things."""
    known = [curves.arguments.get("num_labels"), curves.arguments.get("vocab_size"), 2 if curves.preference else None]
    if any(name in curves.history for name in ("eval_accuracy", "eval_f1")):
        known += range(2, 11)
    counts = (count for count in known if isinstance(count, int) and count > 1)
    return next((count for count in counts if abs(level / math.log(count) - 1) < _FLAT * 0.75), None)


@curve_rule("no-reward-signal", "warning", follows=("nan-loss",))
def no_reward_signal(curves: Curves) -> Iterator[Sign]:
    """Nearly all completions of each prompt get the same reward, and the reward has not risen.

    Why it matters: GRPO learns from the differences within a group. With none, there is no gradient.

    Fires on: Over 90% of groups with no spread in reward, over at least ten logs or three that span 100 steps.

    Stays quiet on: A task that the model has solved, where the reward rose first.

    What to do: Print some completions with their rewards. Give partial credit, raise the temperature or
    `num_generations`, and check that `max_completion_length` does not cut off the answers.
    """
    share = curves.get("frac_reward_zero_std") or curves.get("zero_std_ratio")
    source = share or curves.get("reward_std")
    reward = curves.reward.finite if curves.reward else None
    if not (source and source.finite and reward):
        return
    source = source.finite
    whole = Stretch(source, 0, len(source))
    alike = float((source.values if share else source.values == 0)[len(source) // 2 :].mean())
    part = max(1, len(reward) // 4)
    start, end = float(reward.values[: min(part, 10)].mean()), float(reward.values[-part:].mean())
    rose = end - start > max(3 * float(reward.values[-part:].std()) / math.sqrt(min(part, 10)), 0.05 * abs(end))
    if alike > 0.9 and (len(source) >= 10 or whole.lasts(6, or_steps=100)) and not rose:
        message = f"{alike:.0%} of groups get one reward for all completions, and the reward stays at {number(end, 3)}."
        advice = (
            "Print some completions with their rewards: the reward function probably cannot tell them apart. Give "
            "partial credit, or sample more, longer and more varied completions."
        )
        yield Sign(reward.name, whole.first_step, whole.last_step, message, advice)
