"""The learning rate."""

from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import SETTLING_STEPS, Stretch, at_steps, between, clearly_falls, stretches
from tsmon.model.curves import Curves
from tsmon.model.history import Ints, Series
from tsmon.text.numbers import counted, number

_ALWAYS_MOVING = ("linear", "cosine", "polynomial", "inverse_sqrt")
_STEPPED = ("reduce_lr_on_plateau", "greedy", "cosine_with_restarts")
# Rounded logs make a cosine flat near its peak and 0 near its end, each for less than this share of the run.
_ROUNDING_SHARE = 0.05
# DeepSpeed logs 0 until its loss scale, which starts at up to 2^32, has settled.
_DEEPSPEED_STEPS = 50


@curve_rule("stalled-lr", "error", follows=("zero-loss", "nan-loss", "nan-grad"))
def stalled_lr(curves: Curves) -> Iterator[Sign]:
    """The learning rate is 0, or has stopped following its schedule.

    Why it matters: At 0 the weights cannot change, and every further step is wasted.

    Fires on: A rate of 0 in four logs, or two that span 100 steps. As a warning: a rate that froze in mid-warmup or
    mid-decay, or that is flat although the arguments name a decaying schedule.

    Stays quiet on: Constant, warmup-stable-decay, plateau and very slow schedules; 0 at a restart, in the first 20
    steps or in the last 5% of the run; a rate of 0 that is logged while the loss clearly falls.

    What to do: Check the optimizer and scheduler that were passed to the Trainer. A schedule that ends at 1/N of the
    run was probably advanced once by each of N processes. A rate that freezes under fp16 means that every update is
    being skipped.
    """
    rate = curves.learning_rate
    if rate is None or len(rate) < 2:
        return
    for zeros in stretches(rate, rate.values == 0, least=2):
        if sign := _at_zero(curves, zeros):
            yield sign
            return
    moved = np.flatnonzero(rate.values != rate.last)
    flat = Stretch(rate, int(moved[-1]) + 1 if len(moved) else 0, len(rate))
    if rate.last > 0 and flat.length >= 3 and (reason := _why_not_flat(curves, flat)):
        message = f"The learning rate is stuck at {number(rate.last, 3)} {flat.when}{reason[0]}."
        yield Sign(*flat.where, message, reason[1], severity="warning")


def _at_zero(curves: Curves, zeros: Stretch) -> Sign | None:
    grace = _DEEPSPEED_STEPS if curves.arguments.get("deepspeed") else SETTLING_STEPS
    total = curves.max_steps
    if (
        not zeros.lasts(4, or_steps=100, after=grace)
        or (total and zeros.first_step >= (1 - _ROUNDING_SHARE) * total)
        or (not zeros.ongoing and zeros.last_step - zeros.first_step < 2 * _DEEPSPEED_STEPS)
        # Only the first parameter group's rate is logged, and some optimizers keep their own.
        or clearly_falls(between(curves.loss, zeros.first_step, zeros.last_step))
    ):
        return None
    message = f"The learning rate {'is' if zeros.ongoing else 'was'} 0 {zeros.when}"
    advice = (
        "Check `learning_rate`, and the optimizer and scheduler that were passed to the Trainer."
    )
    if zeros.start and total and zeros.ongoing:
        message += f", so the last {total - zeros.first_step} steps change nothing."
        advice = "The schedule was probably built for too few steps. Check the step count that it was given."
        times = round(total / max(zeros.first_step, 1))
        if (
            times > 1
            and zeros.series.steps[zeros.start - 1] - 1 <= total / times <= zeros.first_step
        ):
            advice += (
                f" It ended at 1/{times} of the run, as when each of {times} processes advances it."
            )
    else:
        message += ": the weights cannot change."
    return Sign(*zeros.where, message, advice, zeros.ongoing)


def _why_not_flat(curves: Curves, flat: Stretch) -> tuple[str, str] | None:
    """The end of the message, and the advice, if this rate should be moving."""
    rate, kind = flat.series, curves.arguments.get("lr_scheduler_type")
    falls = -np.diff(rate.values[max(0, flat.start - 6) : flat.start])
    moving = len(falls) > 1 and bool((falls != 0).all())
    skipped = ~np.isfinite(at_steps(curves.grad_norm, rate.steps[flat.start + 1 :][-3:], missing=0))
    if moving and skipped.all() and flat.lasts(6, or_steps=SETTLING_STEPS, after=SETTLING_STEPS):
        return (
            ": every update is being skipped",
            "The fp16 loss scaler skips updates with NaN gradients. Use bf16.",
        )
    span = flat.last_step - flat.first_step
    if flat.length < 5 or span < max(
        SETTLING_STEPS, _ROUNDING_SHARE * (curves.max_steps or 20 * flat.last_step)
    ):
        return None
    advice = "Check that the scheduler is being stepped. If you set a scheduler in code, that explains it."
    if kind in _ALWAYS_MOVING and not curves.arguments.get("deepspeed"):
        return f", though the arguments say {kind}", advice
    warmup = curves.arguments.get("warmup_steps")
    if (
        moving
        and (falls < 0).all()
        and isinstance(warmup, int)
        and rate.steps[flat.start] < warmup / 2
    ):
        return ", in mid-warmup", advice
    # A schedule that reaches a floor flattens out first, or has fallen to a small share of its peak.
    at_full_speed = moving and (falls > 0).all() and falls[-1] > 0.8 * falls.max()
    if kind is None and at_full_speed and rate.last > 0.3 * rate.values.max():
        return ", in mid-decay", advice
    return None


@curve_rule("lr-jump", "note", spoils=False)
def lr_jump(curves: Curves) -> Iterator[Sign]:
    """The learning rate left its curve.

    Why it matters: It explains a change in the loss at that step.

    Fires on: A rise after a decay, or a fall far steeper than the decay on both sides of it.

    Stays quiet on: The end of warmup, and schedules that move in stairs or restart by design.

    What to do: Nothing, if you resumed with another number of steps or epochs: the schedule is then laid out afresh.
    """
    rate = curves.learning_rate.finite if curves.learning_rate else None
    if rate is None or len(rate) < 4 or curves.arguments.get("lr_scheduler_type") in _STEPPED:
        return
    if len(jumps := _jumps(rate)):
        at = int(jumps[0])
        step, before, after = (
            int(rate.steps[at]),
            number(rate.values[at - 1], 3),
            number(rate.values[at], 3),
        )
        more = f", and {counted(len(jumps) - 1, 'more time')} after that" if len(jumps) > 1 else ""
        message = f"The learning rate jumped from {before} to {after} at step {step}{more}."
        advice = (
            "A resume with another `max_steps`, or a restart of the schedule, is the likely cause."
        )
        yield Sign(rate.name, step, int(rate.steps[jumps[-1]]), message, advice, active=False)


def _jumps(rate: Series) -> Ints:
    changes = np.diff(rate.values)
    slopes = changes / np.maximum(np.diff(rate.steps), 1)
    earlier, this, later = slopes[:-1], slopes[1:], np.append(slopes[2:], 0)
    large = np.abs(changes[1:]) > 0.02 * np.maximum(rate.values[1:-1], rate.values[2:])
    rises = (this > 0) & (earlier < 0)
    plunges = (earlier < 0) & (later < 0) & (this < 4 * np.minimum(earlier, later))
    return np.flatnonzero(large & (rises | plunges)) + 2
