"""Values that a healthy run does not log: a loss of 0, and NaN."""

from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import (
    SETTLING_STEPS,
    SUBSTANTIAL_LOSS,
    Stretch,
    at_steps,
    between,
    median,
    stretches,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.model.metrics import Role
from tsmon.text.numbers import counted, number

# Beyond this margin the true DPO loss rounds to 0.0 or nearly so.
_SATURATED_MARGIN = 5
# Real healthy fp16 runs skip at most 3 logged steps in a row.
_NAN_GRAD_ENTRIES = 6
_RECENT = 20

_COUNT_LABELS = (
    "Count the labels that are not -100 in one batch. A length limit that cuts off the answers, or a response "
    "template that never matches, is the likely cause."
)


def _nan_advice(curves: Curves) -> str:
    if curves.arguments.get("fp16") is True:
        return "fp16 overflow is the likely cause: train in bf16 or fp32, and pad on the right."
    precision = "" if "fp16" in curves.arguments else "fp16 overflow (use bf16), "
    return (
        f"Likely causes are {precision}too high a learning rate, or a batch with a non-finite loss."
    )


@curve_rule("zero-loss", "error")
def zero_loss(curves: Curves) -> Iterator[Sign]:
    """The training loss is exactly 0.

    Why it matters: By default the Trainer logs a NaN loss as 0.0, so a dead run looks perfect and ends as if it had
    worked.

    Fires on: A loss of 0.0 from the start, or one that drops to 0.0 from a normal level and stays. With a NaN grad
    norm, one entry is enough. Zeros with zero gradients that are scattered among normal values are a warning.

    Stays quiet on: Convergence below the four digits that Transformers 4 logs; GRPO and PPO; saturated DPO steps.

    What to do: Look at the grad norm. If it is NaN, the loss is NaN: resume from before the onset, in bf16 if the
    run used fp16. If it is 0, all labels are masked. If it is tiny, the model has nothing to learn: look for labels
    that are all the same or leak into the input.
    """
    loss = curves.loss
    if loss is None or curves.reinforcement or not (zero := loss.values == 0).any():
        return
    gradients = at_steps(curves.grad_norm, loss.steps, missing=-1)
    zero &= ~(
        at_steps(curves.get("rewards/margins") or curves.get("margin"), loss.steps, 0)
        > _SATURATED_MARGIN
    )
    found = [
        sign
        for stretch in stretches(loss, zero)
        if (sign := _lasting_zero(curves, stretch, gradients))
    ]
    masked = np.flatnonzero(zero & (gradients == 0))
    normal = loss.finite.values[loss.finite.values != 0]
    scattered = (
        len(masked) >= 3 and not curves.preference and median(normal[-_RECENT:]) > SUBSTANTIAL_LOSS
    )
    if found and (found[0].active or not scattered):
        yield found[0]
    elif scattered:
        first, last = int(loss.steps[masked[0]]), int(loss.steps[masked[-1]])
        message = (
            f"Loss and grad norm are 0 in {len(masked)} of {len(loss)} logs since step {first}: "
            "some batches probably have no labels."
        )
        active = len(loss) - masked[-1] <= max(_RECENT, 5 * len(loss) // len(masked))
        yield Sign(loss.name, first, last, message, _COUNT_LABELS, bool(active), "warning")


def _lasting_zero(curves: Curves, zeros: Stretch, all_gradients: Floats) -> Sign | None:
    gradients = all_gradients[zeros.start : zeros.end]
    before = zeros.series.values[: zeros.start]
    before = before[before != 0][-_RECENT:]
    sudden = bool(((before > SUBSTANTIAL_LOSS / 2) | ~np.isfinite(before)).all())
    sudden &= not len(before) or not before[-1] < SUBSTANTIAL_LOSS
    evaluated = curves.eval_losses[0] if curves.eval_losses else None
    eval_is_nan = (
        evaluated is not None
        and evaluated.steps[-1] >= zeros.first_step
        and not np.isfinite(evaluated.last)
    )
    eval_was_finite = len(between(evaluated, 0, zeros.first_step)) > 0
    not_finite = ~np.isfinite(gradients[-3:])
    # DeepSpeed puts -1 in place of each invalid norm, so the total is the root of a small whole number.
    marker = (
        zeros.length > 1 and gradients[-1] == gradients[-2] and _is_root_of_count(gradients[-1])
    )
    lasting = zeros.lasts(4, or_steps=100)
    is_zero = f"Loss is 0 {zeros.when}" if zeros.ongoing else f"Loss was 0 {zeros.when}"

    if not_finite.all() and (len(not_finite) == 3 or (sudden and zeros.ongoing)):
        cause = (
            "fp16 has probably overflowed"
            if curves.arguments.get("fp16") is True
            else "the weights are probably NaN"
        )
        text = f"{is_zero} and grad norm is {number(gradients[-1])}: {cause}.", _nan_advice(curves)
    elif marker and sudden:
        text = (
            f"{is_zero} and grad norm repeats {number(gradients[-1])}: probably NaN, hidden by DeepSpeed.",
            "Try bf16, ZeRO-3, turning `overlap_comm` off, or another DeepSpeed version.",
        )
    elif not (
        (sudden and lasting)
        or (eval_is_nan and zeros.ongoing and (sudden or (lasting and eval_was_finite)))
    ):
        return None
    elif (gradients == 0).all():
        text = f"{is_zero} and so is grad norm: all labels are probably masked.", _COUNT_LABELS
    elif (gradients < 0).all() or eval_is_nan:
        also = " and eval loss is NaN" if eval_is_nan else ""
        text = (
            f"{is_zero}{also}: probably a NaN loss, which the Trainer logs as 0.",
            _nan_advice(curves),
        )
        if (
            not eval_is_nan
            and len(before)
            and (between(evaluated, zeros.first_step, zeros.last_step) < 0.01).any()
        ):
            return None  # The evaluation confirms that the task is solved.
    elif 0 < len(before) < 3:
        return None  # One long entry can hold the whole descent of an easy task.
    else:
        text = (
            f"{is_zero} with a grad norm of {number(median(gradients), 2)}: the model has nothing to learn.",
            "Look at a batch. Likely causes are labels that are all the same, a single output class, or an answer "
            "that leaks into the input.",
        )
    return Sign(*zeros.where, *text, zeros.ongoing)


def _is_root_of_count(value: float) -> bool:
    return bool(0.99 < value < 4 and abs(value**2 - round(value**2)) < 1e-3)


@curve_rule("nan-loss", "error", follows=("zero-loss",))
def nan_loss(curves: Curves) -> Iterator[Sign]:
    """The training loss is NaN or infinite.

    Why it matters: Once a NaN reaches the weights, no later step can recover.

    Fires on: A loss that is not finite. In GRPO and PPO, also a KL or reward that is not finite in a quarter of 20
    logs in a row.

    What to do: Stop, and resume from a checkpoint before the onset. Suspect fp16 first, above all with a model that
    was pretrained in bf16; then the learning rate; then the batch at the onset.
    """
    if curves.loss and (bad := stretches(curves.loss, ~np.isfinite(curves.loss.values))):
        value = number(curves.loss.values[bad[0].end - 1])
        message = f"Loss {'is' if bad[0].ongoing else 'was'} {value} {bad[0].when}."
        yield Sign(*bad[0].where, message, _nan_advice(curves), bad[0].ongoing)
    elif curves.reinforcement:
        for series in (*curves.select(Role.KL, is_eval=False)[:1], curves.reward):
            if series and (sign := _often_not_finite(series)):
                yield sign
                return


def _often_not_finite(series: Series) -> Sign | None:
    bad = np.flatnonzero(~np.isfinite(series.values))
    enough = _RECENT // 4
    if len(bad) < enough or (bad[enough - 1 :] - bad[: len(bad) - enough + 1]).min() >= _RECENT:
        return None
    first, last = int(series.steps[bad[0]]), int(series.steps[bad[-1]])
    message = f"{series.name} is not finite in {len(bad)} of {len(series)} logs since step {first}."
    advice = "The policy update is probably unstable. Check the reward function's output, and try bf16 and a lower rate."
    return Sign(series.name, first, last, message, advice, bool(len(series) - bad[-1] <= _RECENT))


@curve_rule("nan-grad", "error", follows=("zero-loss", "nan-loss"))
def nan_grad(curves: Curves) -> Iterator[Sign]:
    """The gradient norm is NaN or infinite, log after log.

    Why it matters: Under fp16 every such update is skipped; otherwise it turns the weights to NaN. Either way nothing
    is learnt.

    Fires on: Six logs in a row, or three that span 20 steps. A norm of exactly the root of 2 or 3 counts, since
    DeepSpeed puts -1 in place of each invalid one.

    Stays quiet on: The first 20 steps, in which the fp16 loss scaler finds its level, and its lone skips later.

    What to do: Stop, and resume from a checkpoint before the onset, in bf16 if the run used fp16.
    """
    if gradients := curves.grad_norm:
        marked = (np.abs(gradients.values - np.sqrt(2)) < 1e-6) | (
            np.abs(gradients.values - np.sqrt(3)) < 1e-6
        )
        for bad in stretches(gradients, ~np.isfinite(gradients.values) | marked, least=3):
            # A scaler that is started afresh by a resume settles again.
            settled = not bad.ongoing and bad.last_step - bad.first_step < SETTLING_STEPS
            if (
                bad.lasts(_NAN_GRAD_ENTRIES, or_steps=SETTLING_STEPS, after=SETTLING_STEPS)
                and not settled
            ):
                what = "DeepSpeed's mark of an overflow" if marked[bad.start] else "not finite"
                message = f"Grad norm {'is' if bad.ongoing else 'was'} {what} {bad.when}: no update can help."
                yield Sign(*bad.where, message, _nan_advice(curves), bad.ongoing)
                return


@curve_rule("nan-eval", "warning", follows=("zero-loss", "nan-loss", "nan-grad"), spoils=False)
def nan_eval(curves: Curves) -> Iterator[Sign]:
    """The evaluation is NaN or infinite.

    Why it matters: The choice of the best model and early stopping cannot work on it.

    Fires on: Any eval set's loss that is not finite; or the main task metric, twice in a row.

    What to do: If the training loss is normal, the weights are probably fine, and some eval rows have lost all their
    labels to the length limit. Drop or shorten those rows.
    """
    for series in curves.eval_losses:
        if bad := stretches(series, ~np.isfinite(series.values)):
            value = number(series.values[bad[0].end - 1])
            count = counted(bad[0].length, "evaluation")
            message = f"{series.name} {'is' if bad[0].ongoing else 'was'} {value} {bad[0].when} ({count})."
            advice = (
                "If the training loss is normal, some eval rows have probably lost all their labels to the length "
                "limit: drop or shorten them. The best model cannot be chosen by this loss meanwhile."
            )
            yield Sign(*bad[0].where, message, advice, bad[0].ongoing)
    for series in curves.eval_scores[:1]:
        if (
            len(series) > 1
            and not np.isfinite(series.values[-2:]).any()
            and all(np.isfinite(s.last) for s in curves.eval_losses)
        ):
            bad = stretches(series, ~np.isfinite(series.values))
            message = f"{series.name} is {number(series.last)} {bad[0].when} ({bad[0].length} evaluations)."
            yield Sign(
                *bad[0].where,
                message,
                "Look at the predictions: a correlation is NaN if they are all the same.",
            )
