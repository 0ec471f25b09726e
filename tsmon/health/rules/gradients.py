"""The gradient norm."""

from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import (
    SETTLING_STEPS,
    SUBSTANTIAL_LOSS,
    Stretch,
    at_steps,
    between,
    block_medians,
    block_size,
    clearly_falls,
    median,
    runs_of,
    stretches,
)
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# Gradients fall by three or four orders as a run converges, but then the loss falls with them.
_COLLAPSE = 1e-5
_EXPLOSION = 100


@curve_rule("zero-grad", "error", follows=("zero-loss", "nan-loss"))
def zero_grad(curves: Curves) -> Iterator[Sign]:
    """No gradient reaches the weights.

    Why it matters: The model stays as it is, however long it trains.

    Fires on: A grad norm of 0, or five orders below its start, while the loss is still high: in six logs in a row,
    or three that span 20 steps.

    Stays quiet on: Convergence; the first 20 steps; RL groups with no spread in reward, which `no-reward-signal`
    judges; a norm of 0 that is logged while the loss clearly falls.

    What to do: Print the number of trainable parameters after building the Trainer. A LoRA adapter is frozen if k-bit
    preparation ran after it was attached, or if it was loaded without `is_trainable=True`.
    """
    gradients = curves.grad_norm.finite if curves.grad_norm else None
    if not gradients:
        return
    dead = gradients.values <= _COLLAPSE * median(gradients.values[:10])
    if curves.reinforcement and dead.any():
        dead &= (gradients.values == 0) & (
            at_steps(curves.get("reward_std"), gradients.steps, missing=0) > 0
        )
        dead &= at_steps(curves.get("frac_reward_zero_std"), gradients.steps, missing=0) < 0.5
    # In RL the norm is that of one step, whose few groups may all lack a spread by chance.
    for stretch in stretches(gradients, dead, least=10 if curves.reinforcement else 3):
        losses = between(curves.loss, stretch.first_step, stretch.last_step)
        start = median(between(curves.loss, 0, stretch.last_step)[:5])
        still_high = curves.reinforcement or median(losses) > max(SUBSTANTIAL_LOSS, 0.1 * start)
        if (
            stretch.lasts(6, or_steps=SETTLING_STEPS, after=SETTLING_STEPS)
            and still_high
            and not clearly_falls(losses)
        ):
            level = median(gradients.values[stretch.start : stretch.end])
            message = (
                f"Grad norm {'is' if stretch.ongoing else 'was'} {number(level, 2)} {stretch.when} with the loss at "
                f"{number(median(losses), 3)}: no gradient reaches the weights."
            )
            advice = (
                "The model has probably saturated. Resume from before the onset with a lower learning rate."
                if stretch.start
                else "The model or its adapter is probably frozen. Print the number of trainable parameters after "
                "building the Trainer, and load an adapter with `is_trainable=True`."
            )
            yield Sign(*stretch.where, message, advice, stretch.ongoing)
            return


@curve_rule(
    "exploding-grad", "warning", follows=("diverging-loss", "zero-loss", "nan-loss", "nan-grad")
)
def exploding_grad(curves: Curves) -> Iterator[Sign]:
    """The gradient norm is lastingly orders of magnitude above its own level.

    Why it matters: It often comes before a divergence or NaN. The logged norm is taken before clipping.

    Fires on: Two blocks of logs in a row whose medians are 100 times both the run's start and its usual level.

    Stays quiet on: Lone peaks, and slow growth.

    What to do: Lower the learning rate or lengthen the warmup, and check that `max_grad_norm` is set.
    """
    gradients = curves.grad_norm.finite if curves.grad_norm else None
    gradients = gradients.where(gradients.values > 0) if gradients else None
    if not gradients or len(gradients) < 12:
        return
    size = block_size(len(gradients))
    blocks = block_medians(gradients.values, size)
    starts, ends = runs_of(blocks > _EXPLOSION * blocks[:2].max())
    for start, end in reversed(list(zip(starts.tolist(), ends.tolist(), strict=True))):
        usual, level = max(median(blocks[:start]), blocks[0]), median(blocks[start:end])
        if end - start >= 2 and level > _EXPLOSION * usual:
            first = (start - 1) * size + int(
                np.argmax(gradients.values[(start - 1) * size :] > 10 * usual)
            )
            ongoing = bool((blocks[end:] > 10 * usual).all())
            stretch = Stretch(gradients, first, len(gradients) if ongoing else end * size)
            message = f"Grad norm rose from about {number(usual, 2)} to {number(level, 2)} {stretch.when}."
            advice = "Training is probably unstable. Lower the learning rate, and check that `max_grad_norm` is set."
            yield Sign(*stretch.where, message, advice, ongoing)
            return
