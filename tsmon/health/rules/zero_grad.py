from collections.abc import Iterator

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import clearly_falls, median
from tsmon.health.stretch import Duration, Stretch, at_steps, between, stretches
from tsmon.health.training import SETTLING_STEPS, SUBSTANTIAL_LOSS
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Mask, Series
from tsmon.text.numbers import number

# Gradients fall by three or four orders as a run converges, but then the loss falls with them.
COLLAPSE = 1e-5
# The starting levels are medians, so that an odd first log does not set them. The loss falls
# sooner than the norm, so it gets fewer logs.
START_NORMS = 10
START_LOSSES = 5
# A loss that has lost more than nine tenths may have converged.
HIGH_LOSS_SHARE = 0.1
# Skipped updates can log a norm of 0, and healthy fp16 runs skip at most 3 logged steps in a row.
LASTING = Duration(logs=6, or_steps=SETTLING_STEPS)
# In RL the norm is that of one step, whose few groups may all lack a spread in reward by chance.
# That is likely where many groups lack one, and can happen several logs in a row.
RL_SPREADLESS_SHARE = 0.5
RL_LOGS = 10

PAGE = f"""
No gradient reaches the weights.

Why it matters: The model stays as it is, however long it trains.

Fires on: A grad norm of 0, or at most {number(COLLAPSE)} of its start, in {LASTING}, while the loss
is above {SUBSTANTIAL_LOSS} and above {HIGH_LOSS_SHARE:.0%} of its start. In GRPO and PPO: a norm of
exactly 0 in {RL_LOGS} logs in a row, although rewards differ and under {RL_SPREADLESS_SHARE:.0%} of
groups lack a spread.

Stays quiet on: Convergence; the first {SETTLING_STEPS} steps; RL groups with no spread in reward,
which `no-reward-signal` judges; a norm of 0 that is logged while the loss clearly falls.

What to do: Print the number of trainable parameters after building the Trainer. A LoRA adapter is
frozen if k-bit preparation ran after it was attached, or if it was loaded without
`is_trainable=True`.
"""


@curve_rule("zero-grad", "error", PAGE, follows=("zero-loss", "nan-loss"))
def zero_grad(curves: Curves) -> Iterator[Sign]:
    if curves.grad_norm is None:
        return
    norms = curves.grad_norm.finite
    for dead in stretches(norms, _is_dead(curves, norms)):
        if not dead.lasts(LASTING, after=SETTLING_STEPS):
            continue
        if curves.reinforcement and dead.length < RL_LOGS:
            continue
        losses = between(curves.loss, dead.first_step, dead.last_step)
        if _has_more_to_learn(curves, dead, losses) and not clearly_falls(losses):
            yield _sign(dead, median(losses))
            return


def _is_dead(curves: Curves, norms: Series) -> Mask:
    collapsed = norms.values <= COLLAPSE * median(norms.values[:START_NORMS])
    if not curves.reinforcement or not collapsed.any():
        return collapsed
    spread = at_steps(curves.get("reward_std"), norms.steps, missing=0)
    spreadless_share = at_steps(curves.get("frac_reward_zero_std"), norms.steps, missing=0)
    has_signal = (spread > 0) & (spreadless_share < RL_SPREADLESS_SHARE)
    dead: Mask = collapsed & (norms.values == 0) & has_signal
    return dead


def _has_more_to_learn(curves: Curves, dead: Stretch, losses: Floats) -> bool:
    if curves.reinforcement:  # A policy's loss does not tell.
        return True
    start = median(between(curves.loss, 0, dead.last_step)[:START_LOSSES])
    return median(losses) > max(SUBSTANTIAL_LOSS, HIGH_LOSS_SHARE * start)


def _sign(dead: Stretch, loss: float) -> Sign:
    message = (
        f"Grad norm {dead.is_or_was} {number(median(dead.values), 2)} {dead.when} with the loss at "
        f"{number(loss, 3)}: no gradient reaches the weights."
    )
    if dead.start == 0:
        advice = (
            "The model or its adapter is probably frozen. Print the number of trainable parameters "
            "after building the Trainer, and load an adapter with `is_trainable=True`."
        )
    else:
        advice = (
            "The model has probably saturated. Resume from before the onset with a lower learning "
            "rate."
        )
    return Sign.over(dead, message, advice)
