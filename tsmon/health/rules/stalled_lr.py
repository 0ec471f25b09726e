from collections.abc import Iterator

import numpy as np

from tsmon.health.learning_rate import warmup_steps
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import clearly_falls
from tsmon.health.stretch import Duration, Stretch, at_steps, between, stretches, unchanged_end
from tsmon.health.training import RUINED, SETTLING_STEPS
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Precision
from tsmon.text.numbers import number

# Healthy runs often log a rate of 0 once, at the first step, the last, or a restart.
LASTING_ZERO = Duration(logs=4, or_steps=100)
# DeepSpeed logs 0 until its loss scale, which starts at up to 2^32, has settled.
DEEPSPEED_SETTLING_STEPS = 50
# After a restart a loss scale settles again, so zeros that passed this soon were no fault.
RESTART_STEPS = 100
# Rounded logs make a cosine flat near its peak and 0 near its end, each for less than this share.
ROUNDING_SHARE = 0.05
# ms-swift rounds the rate to 8 decimals, which makes a cosine from 1e-7 end in 14% of zeros.
SMALLEST_ROUNDED_RATE = 1e-8
ROUNDED_ZEROS_SHARE = 0.2

# A slow schedule can log the same rounded rate a few times.
FLAT_LOGS = 5
# Enough logs to tell how the rate was moving before it went flat.
APPROACH_LOGS = 6
# The scheduler is not stepped when an update is skipped. Healthy fp16 runs skip a few in a row.
LASTING_SKIPS = Duration(logs=6, or_steps=SETTLING_STEPS)
SKIPPED_LOGS = 3
# A rate that goes flat near the end of the warmup has simply reached its peak.
MID_WARMUP_SHARE = 0.5
# A schedule that reaches its floor has slowed down first, or fallen to a small share of its peak.
FULL_SPEED_SHARE = 0.8
HIGHEST_FLOOR = 0.3

_ALWAYS_MOVING = ("linear", "cosine", "polynomial", "inverse_sqrt")

PAGE = f"""
The learning rate is 0, or has stopped following its schedule.

Why it matters: At 0 the weights cannot change, and every further step is wasted.

Fires on: A rate of 0 in {LASTING_ZERO}.

As a warning: A rate that moved and then froze for {LASTING_SKIPS}, while the last {SKIPPED_LOGS}
grad norms are not finite. It also warns of a rate that should be moving, but has been flat for
{FLAT_LOGS} logs, {SETTLING_STEPS} steps and {ROUNDING_SHARE:.0%} of `max_steps`. If `max_steps` is
unknown, it must be flat since step 0. The rate should be moving if the arguments name a schedule
that always moves, and no DeepSpeed. The same holds if it froze while rising, before
{MID_WARMUP_SHARE:.0%} of `warmup_steps`. With no schedule named, it holds if the rate froze above
{HIGHEST_FLOOR:.0%} of its peak, after falling at over {FULL_SPEED_SHARE:.0%} of its top speed for
{APPROACH_LOGS} logs.

Stays quiet on: Constant, warmup-stable-decay, plateau and very slow schedules, and the flat end
that Axolotl's `cosine_constant_lr_ratio` sets. A rate of 0 is ignored in the first {SETTLING_STEPS}
steps ({DEEPSPEED_SETTLING_STEPS} under DeepSpeed), in the last {ROUNDING_SHARE:.0%} of the run, and
while the loss clearly falls. It is also ignored if it lasted under {RESTART_STEPS} steps, as at a
restart. A JSONL log rounds the rate, so there a 0 that follows {number(SMALLEST_ROUNDED_RATE)} is
ignored in the last {ROUNDED_ZEROS_SHARE:.0%} of the run.

What to do: Check the optimizer and scheduler that were passed to the Trainer. A schedule that ends
at 1/N of the run was probably advanced once by each of N processes. A rate that freezes under fp16
means that every update is being skipped.
"""


@curve_rule("stalled-lr", "error", PAGE, spoils=True, follows=RUINED)
def stalled_lr(curves: Curves) -> Iterator[Detection]:
    """Flag a learning rate that wastes steps at 0, or else one that is stuck at a value."""
    rate = curves.learning_rate
    if rate is None:
        return
    for zeros in stretches(rate, rate.values == 0):
        if _is_wasted(curves, zeros):
            yield _zero_detection(curves, zeros)
            return
    if rate.last > 0:
        detection = _stuck_detection(curves, unchanged_end(rate))
        if detection:
            yield detection


def _is_wasted(curves: Curves, zeros: Stretch) -> bool:
    """Return whether a stretch at 0 is no start, restart or end, and really stops the training."""
    settling = DEEPSPEED_SETTLING_STEPS if curves.arguments.get("deepspeed") else SETTLING_STEPS
    if not zeros.lasts(LASTING_ZERO, after=settling):
        return False
    if curves.max_steps and zeros.first_step >= (1 - ROUNDING_SHARE) * curves.max_steps:
        return False
    if (not zeros.ongoing and zeros.span < RESTART_STEPS) or _is_rounded_away(curves, zeros):
        return False
    # Only the first parameter group's rate is logged, and some optimizers keep their own.
    return not clearly_falls(between(curves.loss, zeros.first_step, zeros.last_step))


def _is_rounded_away(curves: Curves, zeros: Stretch) -> bool:
    """Return whether the zeros are only the end of a decay, rounded to a log's decimals."""
    rate = zeros.series
    if curves.history.precisions[rate.rows[zeros.start]] != Precision.DECIMALS:
        return False
    is_near_the_end = zeros.first_step >= (1 - ROUNDED_ZEROS_SHARE) * (curves.max_steps or 0)
    before = rate.values[max(0, zeros.start - 1)]
    return is_near_the_end and bool(before == SMALLEST_ROUNDED_RATE)


def _zero_detection(curves: Curves, zeros: Stretch) -> Detection:
    """Return the detection for a learning rate of 0, and say if its schedule ran out."""
    is_zero = f"The learning rate {zeros.is_or_was} 0 {zeros.when}"
    total = curves.max_steps
    ran_out = zeros.start > 0 and zeros.ongoing
    if not (ran_out and total):
        advice = (
            "Check `learning_rate`, and the optimizer and scheduler that were passed to the "
            "Trainer."
        )
        return Detection.over(zeros, f"{is_zero}: the weights cannot change.", advice)

    message = f"{is_zero}, so the last {total - zeros.first_step} steps change nothing."
    advice = (
        "The schedule was probably built for too few steps. Check the step count that it was given."
    )
    parts = round(total / max(zeros.first_step, 1))
    # A log shows the rate of the step before it.
    last_step_above_zero = zeros.series.steps[zeros.start - 1] - 1
    if parts > 1 and last_step_above_zero <= total / parts <= zeros.first_step:
        advice += (
            f" It ended at 1/{parts} of the run, as happens when each of {parts} processes steps "
            "the scheduler."
        )
    return Detection.over(zeros, message, advice)


def _stuck_detection(curves: Curves, flat: Stretch) -> Detection | None:
    """Return a warning if a flat rate should be moving."""
    changes = np.diff(flat.series.values[max(0, flat.start - APPROACH_LOGS) : flat.start])
    was_moving = len(changes) > 1 and bool((changes != 0).all())

    advice = (
        "Check that the scheduler is being stepped. If you set a scheduler in code, that explains "
        "it."
    )
    schedule = curves.arguments.get("lr_scheduler_type")
    if was_moving and _updates_are_skipped(curves, flat):
        reason = ": every update is being skipped"
        advice = "The fp16 loss scaler skips updates with NaN gradients. Use bf16."
    elif not _outlasts_rounding(curves, flat) or _is_a_planned_floor(curves, flat):
        return None
    elif schedule in _ALWAYS_MOVING and not curves.arguments.get("deepspeed"):
        reason = f", though the arguments say {schedule}"  # DeepSpeed would bring its own.
    elif was_moving and _is_mid_warmup(curves, flat, changes):
        reason = ", in mid-warmup"
    elif was_moving and schedule is None and _is_mid_decay(flat, changes):
        reason = ", in mid-decay"
    else:
        return None
    message = f"The learning rate is stuck at {number(flat.series.last, 3)} {flat.when}{reason}."
    return Detection.over(flat, message, advice, "warning")


def _updates_are_skipped(curves: Curves, flat: Stretch) -> bool:
    """Return whether the rate is flat because the loss scaler skips every update."""
    if not flat.lasts(LASTING_SKIPS, after=SETTLING_STEPS):
        return False
    # The first log of the stretch still shows a rate that moved.
    steps = flat.series.steps[flat.start + 1 :][-SKIPPED_LOGS:]
    return not np.isfinite(at_steps(curves.grad_norm, steps, missing=0)).any()


def _outlasts_rounding(curves: Curves, flat: Stretch) -> bool:
    """Return whether the rate has been flat for longer than rounding can explain."""
    if flat.length < FLAT_LOGS or flat.span < SETTLING_STEPS:
        return False
    if not curves.max_steps:  # The run may be so long that its rate only seems flat.
        return flat.first_step == 0
    return flat.span >= ROUNDING_SHARE * curves.max_steps


def _is_a_planned_floor(curves: Curves, flat: Stretch) -> bool:
    """Return whether the flat end is the one that Axolotl's arguments ask for."""
    share = curves.number("cosine_constant_lr_ratio")
    if not share:
        return False
    return flat.first_step >= (share - ROUNDING_SHARE) * (curves.max_steps or 0)


def _is_mid_warmup(curves: Curves, flat: Stretch, changes: Floats) -> bool:
    """Return whether the rate froze while rising, well before the warmup's end."""
    warmup = warmup_steps(curves)
    if not warmup or not (changes > 0).all():
        return False
    return flat.first_step < MID_WARMUP_SHARE * warmup


def _is_mid_decay(flat: Stretch, changes: Floats) -> bool:
    """Return whether the rate froze while falling at full speed, above any likely floor."""
    falls = -changes
    at_full_speed = (falls > 0).all() and falls[-1] > FULL_SPEED_SHARE * falls.max()
    above_any_floor = flat.series.last > HIGHEST_FLOOR * flat.series.values.max()
    return bool(at_full_speed and above_any_floor)
