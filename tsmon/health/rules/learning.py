"""Runs that go through the motions and learn nothing."""

import math
from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import Stretch, block_medians, block_size, median, noise
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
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
    if not loss or len(loss) < 3:
        return
    level = float(loss.values[-(len(loss) // 3) :].mean())
    classes = _classes_at_chance(curves, level)
    # A policy that is still exactly its reference has not been trained at all.
    untouched = (
        curves.preference
        and len(loss) >= 10
        and loss.steps[-1] >= 50
        and np.ptp(loss.values) < 2e-4 * level
    )
    if not (untouched or _had_its_chance(curves, loss)):
        return
    if classes and (stuck := _guessing(curves, loss, level, classes)):
        message = (
            f"Loss has been at chance level, {number(level, 3)} or ln {classes}, {stuck.when}."
        )
    elif len(loss) >= 6 and _is_flat(curves, loss, level) and not _evaluation_improves(curves):
        stuck = Stretch(loss, 0, len(loss))
        message = f"Loss has stayed at about {number(level, 3)} for {loss.steps[-1]} steps."
    else:
        return
    advice = (
        "Check that inputs and labels belong together, that the right parameters are trainable, and that the "
        "learning rate is neither far too low nor far too high."
    )
    yield Sign(*stuck.where, message, advice)


def _standard_error(values: Floats) -> float:
    """Of the difference between the means of two thirds of a run."""
    return noise(values) * math.sqrt(2 / (len(values) // 3))


def _is_flat(curves: Curves, loss: Series, level: float) -> bool:
    values, error = loss.values, _standard_error(loss.values)
    start = float(values[: len(values) // 3].mean())
    # A quick early drop would vanish in the mean of the first third.
    opening = float(values[:2].mean()) - level < max(_FLAT * abs(level), 2 * noise(values))
    # A slow, sure descent can add up over the steps that are left.
    projected = (start - level) * 1.5 * (curves.max_steps or 0) / loss.steps[-1]
    on_its_way = start - level > error and projected > _FLAT * start
    return bool(abs(start - level) + 2 * error < _FLAT * abs(start) and opening and not on_its_way)


def _guessing(curves: Curves, loss: Series, level: float, classes: int) -> Stretch | None:
    """The stretch at chance level, if it takes the last two thirds of the run."""
    values, part = loss.values, len(loss) // 3
    if abs(median(values[part:-part]) - level) + 2 * _standard_error(values) > _FLAT * level:
        return None
    accuracy = curves.get("eval_accuracy")
    confirmed = accuracy is not None and abs(accuracy.values[-2:].max() * classes - 1) < 0.15
    # A loss that has come down to ln K may only be passing by, unless the accuracy is a guess's too.
    if not confirmed and (values[0] > 1.2 * level or _evaluation_improves(curves)):
        return None
    size = block_size(len(values))
    away = np.flatnonzero(
        np.abs(block_medians(values[:part], size) - level) > max(0.05 * level, 3 * noise(values))
    )
    return Stretch(loss, (int(away[-1]) + 1) * size if len(away) else 0, len(loss))


def _had_its_chance(curves: Curves, loss: Series) -> bool:
    step, total = int(loss.steps[-1]), curves.max_steps or 10_000
    rate = curves.learning_rate.finite if curves.learning_rate else None
    warmup = int(rate.steps[np.argmax(rate.values >= 0.99 * rate.values.max())]) if rate else 0
    return step >= max(min(100, max(50, total)), min(2 * warmup, total), min(2000, total // 5))


def _evaluation_improves(curves: Curves) -> bool:
    losses = (series.finite.values for series in curves.eval_losses)
    if any(
        len(values) > 1 and values[0] - values[-2:].max() > _FLAT / 2 * abs(values[0])
        for values in losses
    ):
        return True
    score = curves.eval_scores[0].finite if curves.eval_scores else None
    if not score or len(score) < 2:
        return False
    gain = curves.direction(score.name) * (median(score.values[-3:]) - score.values[0])
    return bool(gain > max(0.2 * abs(score.values[0]), 3 * noise(score.values)))


def _classes_at_chance(curves: Curves, level: float) -> int | None:
    """K, if the loss is ln K and there is reason to think that the model chooses among K things."""
    known = [
        curves.arguments.get("num_labels"),
        curves.arguments.get("vocab_size"),
        2 if curves.preference else None,
    ]
    if any(name in curves.history for name in ("eval_accuracy", "eval_f1")):
        known += range(2, 11)
    counts = [count for count in known if isinstance(count, int) and count > 1]
    # With no such reason, only a very close fit to ln 2 is more than luck.
    tolerances = {2: _FLAT / 4} | dict.fromkeys(counts, _FLAT * 0.75)
    return next(
        (count for count, room in tolerances.items() if abs(level / math.log(count) - 1) < room),
        None,
    )


@curve_rule("no-reward-signal", "warning", follows=("nan-loss", "reward-collapse"))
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
    rose = end - start > max(
        3 * float(reward.values[-part:].std()) / math.sqrt(min(part, 10)), 0.05 * abs(end)
    )
    if alike > 0.9 and (len(source) >= 10 or whole.lasts(6, or_steps=100)) and not rose:
        message = f"{alike:.0%} of groups get one reward for all completions, and the reward stays at {number(end, 3)}."
        advice = (
            "Print some completions with their rewards: the reward function probably cannot tell them apart. Give "
            "partial credit, or sample more, longer and more varied completions."
        )
        yield Sign(reward.name, whole.first_step, whole.last_step, message, advice)


@curve_rule("reward-collapse", "warning", follows=("nan-loss",))
def reward_collapse(curves: Curves) -> Iterator[Sign]:
    """The reward of an RL run has lost most of what it had reached.

    Why it matters: The policy has degenerated, and rarely finds its way back.

    Fires on: Three blocks of logs in a row, up to the latest, that are below the best two by two thirds of their
    reward and by four times the noise.

    Stays quiet on: Noisy and sparse rewards, and dips that pass.

    What to do: Read some recent completions. Resume from before the onset with a lower learning rate or a higher KL
    weight (`beta`).
    """
    reward = curves.reward.finite if curves.reward and curves.reinforcement else None
    if not reward or len(reward) < 20:
        return
    size = block_size(len(reward))
    blocks = block_medians(reward.values, size)
    best = float(np.minimum(blocks[:-1], blocks[1:]).max())
    low = best - blocks > max(
        abs(best) * 2 / 3, 4 * noise(reward.values[: (int(blocks.argmax()) + 2) * size])
    )
    if best > 0 and low[-3:].all():
        fallen = Stretch(reward, (int(np.flatnonzero(~low)[-1]) + 1) * size, len(reward))
        message = f"The reward fell from {number(best, 3)} to {number(blocks[-1], 3)}, and is that low {fallen.when}."
        advice = "Read some recent completions. A lower learning rate or a higher KL weight (`beta`) will likely help."
        yield Sign(*fallen.where, message, advice)
