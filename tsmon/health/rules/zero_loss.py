from collections.abc import Iterator

import numpy as np

from tsmon.health.advice import may_use_fp16
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import median
from tsmon.health.stretch import Duration, Levels, Stretch, at_steps, between, stretches
from tsmon.health.training import (
    SUBSTANTIAL_LOSS,
    first_sign_of_nan,
    lacks_its_start,
    nan_advice,
    uses_fp16,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Mask, Series
from tsmon.text.numbers import number

# Beyond this margin the true DPO loss rounds to 0.0 or nearly so.
SATURATED_MARGIN = 5
# A few easy batches in a row can have a loss that rounds to 0.0.
LASTING = Duration(logs=4, or_steps=100)
# Enough logs to tell what level the loss was at, without reaching back to its start.
RECENT_LOGS = 20
# A run that converges passes below this on its way to 0.0.
CONVERGED_LOSS = 0.01
# The fp16 scaler skips lone steps in converged runs too, but not this many logs in a row.
NAN_NORM_LOGS = 3
# With fewer logs before the zeros, one long log can hold the whole descent of an easy task.
DESCENT_LOGS = 3
# One or two batches without labels are an accident; more are a fault in the data.
SCATTERED_ZEROS = 3
# Scattered zeros come at random, so they are over only after several of their usual gaps.
QUIET_GAPS = 5
# DeepSpeed puts -1 in place of each parameter group's invalid norm, so their total is the root of
# a small whole number. The tolerance is on the square, and allows for a rounded log.
LARGEST_DEEPSPEED_MARK = 4
DEEPSPEED_MARK_TOLERANCE = 1e-3
# Pairs that are solved this early in the first epoch were not learnt by heart.
SOLVED_SHARE_OF_EPOCH = 0.25
SOLVED_LOGS = 10

_NOT_LOGGED = -1  # Stands for a grad norm, since no real one is negative.
_COUNT_LABELS = (
    "Count the labels that are not -100 in one batch. A length limit that cuts off the answers, "
    "or a response template that never matches, is the likely cause."
)

PAGE = f"""
The training loss is 0.

Why it matters: By default the Trainer logs a NaN loss as 0.0, so a dead run looks perfect and ends
as if it had worked.

Fires on: A loss that is suddenly 0.0, in {LASTING}. Suddenly means from the start, or straight from
{SUBSTANTIAL_LOSS} or more, with none of the last {RECENT_LOGS} logs as low as {CONVERGED_LOSS}. One
such log is enough if the grad norm or the eval loss is NaN. Two are enough if the grad norm repeats
the value by which DeepSpeed marks an overflow. Zeros that are not sudden count if {NAN_NORM_LOGS}
grad norms in a row are NaN, or if they last and the eval loss turns NaN. If the grad norm turned
NaN first, the finding begins at that step.

As a warning: {SCATTERED_ZEROS} logs whose loss and grad norm are both 0, scattered among losses
above {SUBSTANTIAL_LOSS}. This does not apply to a loss on pairs. The warning stays active until
there has been no such log for {RECENT_LOGS} logs, and for {QUIET_GAPS} times the usual gap between
them.

As a note: Training on pairs whose loss fell below {SUBSTANTIAL_LOSS} within the first
{SOLVED_SHARE_OF_EPOCH:.0%} of an epoch, and has stayed there for {SOLVED_LOGS} logs or more.

Stays quiet on: GRPO and PPO, and DPO steps with a margin above {SATURATED_MARGIN}. It ignores a
loss that has converged below the four digits that Transformers 4 logs, and one that falls to 0.0 in
under {DESCENT_LOGS} logs with a normal grad norm. If no grad norm is logged, it ignores zeros while
the eval loss is below {CONVERGED_LOSS}. It also ignores zeros at the beginning of a log that lacks
its start, unless the grad norm is 0 or NaN.

What to do: Look at the grad norm. If it is NaN, the loss is NaN: resume from before the onset, in
bf16 if the run used fp16. If it is 0, all labels are masked. If it is tiny, the model has nothing
to learn: look for labels that are all the same or leak into the input.
"""


@curve_rule("zero-loss", "error", PAGE, spoils=True)
def zero_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a loss of 0, or one near 0 on pairs that are too easy."""
    loss = curves.loss
    if loss is None or curves.reinforcement:
        return
    if detection := _zeros(curves, loss) or _easy_pairs(curves, loss.finite):
        yield detection


def _zeros(curves: Curves, loss: Series) -> Detection | None:
    """Return the fault that the zeros of a loss show: active ones in a row, else scattered ones."""
    is_zero = loss.values == 0
    if not is_zero.any():
        return None
    margins = curves.get("rewards/margins") or curves.get("margin")
    saturated = at_steps(margins, loss.steps, missing=0) > SATURATED_MARGIN
    is_zero &= ~saturated
    norms = at_steps(curves.grad_norm, loss.steps, missing=_NOT_LOGGED)

    in_a_row = None
    for zeros in stretches(loss, is_zero):
        in_a_row = _zeros_in_a_row(curves, zeros, norms[zeros.start : zeros.end])
        if in_a_row:
            break
    if in_a_row and in_a_row.active:
        return in_a_row
    return _scattered_zeros(curves, loss, is_zero & (norms == 0)) or in_a_row


def _zeros_in_a_row(curves: Curves, zeros: Stretch, norms: Floats) -> Detection | None:
    """Return the fault that one stretch of zeros shows. `norms` are those logs' grad norms."""
    before = zeros.series.values[: zeros.start]
    before = before[before != 0][-RECENT_LOGS:]
    # Where a log begins in mid-run, nothing shows how the loss came to 0.
    is_unexplained = zeros.start == 0 and lacks_its_start(curves) and not (norms == 0).all()
    sudden = _is_sudden(before) and not is_unexplained

    if _norms_are_nan(zeros, norms, sudden=sudden):
        cause = "the weights are probably NaN"
        if uses_fp16(curves):
            cause = "fp16 has probably overflowed"
        evidence = f" and grad norm is {number(norms[-1])}: {cause}."
        return _of_a_nan(curves, zeros, evidence)
    if sudden and _repeats_deepspeed_mark(norms):
        evidence = f" and grad norm repeats {number(norms[-1])}: probably NaN, hidden by DeepSpeed."
        bf16 = "bf16, " if may_use_fp16(curves) else ""
        advice = f"Try {bf16}ZeRO-3, turning `overlap_comm` off, or another DeepSpeed version."
        return _detection(zeros, evidence, advice)
    if _is_unlike_convergence(curves, zeros, sudden=sudden):
        return _name_the_cause(curves, zeros, norms, logs_before=len(before))
    return None


def _is_sudden(before: Floats) -> bool:
    """Return whether the last losses before the zeros were nowhere near 0."""
    if len(before) and before[-1] < SUBSTANTIAL_LOSS:
        return False
    return not (before[np.isfinite(before)] <= CONVERGED_LOSS).any()


def _norms_are_nan(zeros: Stretch, norms: Floats, *, sudden: bool) -> bool:
    """Return whether enough of the zeros' latest grad norms are NaN to show a hidden NaN."""
    if np.isfinite(norms[-NAN_NORM_LOGS:]).any():
        return False
    return zeros.length >= NAN_NORM_LOGS or (sudden and zeros.ongoing)


def _repeats_deepspeed_mark(norms: Floats) -> bool:
    """Return whether the last two norms are the value that DeepSpeed logs for an overflow."""
    norm = float(norms[-1])
    repeats = len(norms) > 1 and norm == norms[-2]
    if not repeats or not 0 < norm < LARGEST_DEEPSPEED_MARK:
        return False
    invalid_groups = round(norm**2)
    return invalid_groups > 0 and abs(norm**2 - invalid_groups) < DEEPSPEED_MARK_TOLERANCE


def _is_unlike_convergence(curves: Curves, zeros: Stretch, *, sudden: bool) -> bool:
    """Return whether the zeros came in a way that learning the task does not explain."""
    lasting = zeros.lasts(LASTING)
    if not (zeros.ongoing and _eval_is_nan(curves, zeros)):
        return sudden and lasting
    # An eval loss that was NaN all along is a fault of the eval rows, and no evidence here.
    eval_was_finite = len(between(curves.eval_loss, 0, zeros.first_step)) > 0
    return sudden or (lasting and eval_was_finite)


def _eval_is_nan(curves: Curves, zeros: Stretch) -> bool:
    """Return whether the latest evaluation came after the zeros began, and is not finite."""
    eval_loss = curves.eval_loss
    if eval_loss is None or eval_loss.steps[-1] < zeros.first_step:
        return False
    return not np.isfinite(eval_loss.last)


def _name_the_cause(
    curves: Curves, zeros: Stretch, norms: Floats, logs_before: int
) -> Detection | None:
    """Return the zeros' detection with their likely cause, or None if the task may be solved."""
    if (norms == 0).all():
        return _detection(
            zeros, " and so is grad norm: all labels are probably masked.", _COUNT_LABELS
        )

    hidden_nan = "probably a NaN loss, which the Trainer logs as 0"
    if _eval_is_nan(curves, zeros):
        return _of_a_nan(curves, zeros, f" and eval loss is NaN: {hidden_nan}.")
    if (norms < 0).all():  # None was logged.
        eval_losses = between(curves.eval_loss, zeros.first_step, zeros.last_step)
        if logs_before > 0 and (eval_losses < CONVERGED_LOSS).any():
            return None
        return _of_a_nan(curves, zeros, f": {hidden_nan}.")

    if 0 < logs_before < DESCENT_LOGS:
        return None
    evidence = f" with a grad norm of {number(median(norms), 2)}: the model has nothing to learn."
    advice = (
        "Look at a batch. Likely causes are labels that are all the same, a single output class, "
        "or an answer that leaks into the input."
    )
    return _detection(zeros, evidence, advice)


def _detection(zeros: Stretch, evidence: str, advice: str) -> Detection:
    return Detection.over(zeros, f"Loss {zeros.is_or_was} 0 {zeros.when}{evidence}", advice)


def _of_a_nan(curves: Curves, zeros: Stretch, evidence: str) -> Detection:
    """Return the detection for zeros that hide a NaN, dated from the first NaN grad norm."""
    onset = first_sign_of_nan(curves, zeros)
    return _detection(zeros, evidence, nan_advice(curves, onset))._replace(first_step=onset)


def _easy_pairs(curves: Curves, loss: Series) -> Detection | None:
    """Return a note if training on pairs brought its loss to nearly 0 right at the start."""
    if not curves.preference or not curves.max_steps or lacks_its_start(curves):
        return None
    levels = Levels.of(loss)
    solved = levels.final(levels.medians < SUBSTANTIAL_LOSS)
    if solved.length < SOLVED_LOGS:
        return None
    steps_an_epoch = curves.max_steps / max(1, curves.number("num_train_epochs") or 1)
    if solved.first_step > SOLVED_SHARE_OF_EPOCH * steps_an_epoch:
        return None
    message = (
        f"Loss has been below {SUBSTANTIAL_LOSS} {solved.when}: the pairs are so easy to tell "
        "apart that the model has little left to learn."
    )
    advice = (
        "Look for a shortcut, such as length or style, by which the model spots the rejected "
        "answers. Use rejected answers that are closer to the chosen ones."
    )
    return Detection.over(solved, message, advice, "note")


def _scattered_zeros(curves: Curves, loss: Series, is_masked: Mask) -> Detection | None:
    """Return a warning if many lone logs have a loss and grad norm of 0, as `is_masked` marks."""
    masked = np.flatnonzero(is_masked)
    if len(masked) < SCATTERED_ZEROS or curves.preference:
        return None
    others = loss.finite.values[loss.finite.values != 0]
    if not len(others) or median(others[-RECENT_LOGS:]) <= SUBSTANTIAL_LOSS:
        return None

    first, last = int(loss.steps[masked[0]]), int(loss.steps[masked[-1]])
    logs_since = len(loss) - int(masked[-1])
    active = logs_since <= max(RECENT_LOGS, QUIET_GAPS * len(loss) // len(masked))
    message = (
        f"Loss and grad norm are 0 in {len(masked)} of {len(loss)} logs since step {first}: "
        "some batches probably have no labels."
    )
    return Detection(loss.name, first, last, message, _COUNT_LABELS, active, "warning")
