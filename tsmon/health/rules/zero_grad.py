from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate, policy
from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import clearly_falls, median
from tsmon.health.stretch import Duration, Stretch, at_steps, between, stretches
from tsmon.health.training import SETTLING_STEPS, SUBSTANTIAL_LOSS
from tsmon.model.curves import Curves
from tsmon.model.history import Mask, Series
from tsmon.model.report import Sentences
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
# That is at most as likely as the logged share of such groups, which is itself only an estimate.
RL_LOGS = 10
RL_ODDS = 1e-6
LEAST_SPREADLESS_SHARE = 0.25
UNKNOWN_SPREADLESS_SHARE = 0.5

PAGE = f"""
No gradient reaches the weights.

Why it matters: The model stays as it is, however long it trains.

Fires on: A grad norm that is 0, or at most {number(COLLAPSE)} of its first value, in {LASTING}. The
loss must still be above {SUBSTANTIAL_LOSS} and above {HIGH_LOSS_SHARE:.0%} of its first value. In
GRPO and PPO, a step whose groups all have equal rewards has no gradient either. So there the norm
must be exactly 0 in {RL_LOGS} logs in a row or more, until the probability of that explanation is
below {number(RL_ODDS)}. The probability for one log is its share of such groups, but at least
{LEAST_SPREADLESS_SHARE:.0%}. It is {UNKNOWN_SPREADLESS_SHARE:.0%} if only the spread of the rewards
is logged.

Stays quiet on: Convergence; the first {SETTLING_STEPS} steps; RL groups with no spread in reward,
which `no-reward-signal` judges; a norm of 0 that is logged while the loss clearly falls.

What to do: Print the number of trainable parameters after building the Trainer. A LoRA adapter is
frozen if k-bit preparation ran after it was attached, or if it was loaded without
`is_trainable=True`.
"""


@curve_rule("zero-grad", "error", PAGE, spoils=True, follows=("zero-loss", "nan-loss"))
def zero_grad(curves: Curves) -> Iterator[Detection]:
    """Flag the first lasting stretch in which the gradient norm is as good as 0."""
    if curves.grad_norm is None:
        return
    norms = curves.grad_norm.finite
    for dead in stretches(norms, _is_dead(curves, norms)):
        if not dead.lasts(LASTING, after=SETTLING_STEPS):
            continue
        judge = _of_a_policy if curves.reinforcement else _beside_the_loss
        if detection := judge(curves, dead):
            yield detection
            return


def _is_dead(curves: Curves, norms: Series) -> Mask:
    """Return for each grad norm whether it is too small to change the weights."""
    # A policy's KL term leaves a tiny gradient where the rewards give none.
    highest = 0 if curves.reinforcement else COLLAPSE * median(norms.values[:START_NORMS])
    return norms.values <= highest


def _of_a_policy(curves: Curves, dead: Stretch) -> Detection | None:
    """Return a detection if an RL run's zero norms are too many to come from equal rewards."""
    steps = dead.series.steps[dead.start : dead.end]
    has_spread = at_steps(policy.reward_spread(curves), steps, missing=0) > 0
    shares = at_steps(policy.spreadless_share(curves), steps, missing=np.nan)
    shares = np.where(np.isnan(shares), np.where(has_spread, UNKNOWN_SPREADLESS_SHARE, 1), shares)
    if dead.length < RL_LOGS or np.clip(shares, LEAST_SPREADLESS_SHARE, 1).prod() >= RL_ODDS:
        return None
    message = (
        f"Grad norm {dead.is_or_was} 0 {dead.when}, although rewards differ within groups: no "
        "gradient reaches the weights."
    )
    if median(between(policy.clipped_share(curves), dead.first_step, dead.last_step)) == 1:
        advice = (
            "Every completion is cut off, and `mask_truncated_completions` would leave no token to "
            f"learn from. Raise {argument(curves, 'max_completion_length')}."
        )
        return Detection.over(dead, message, advice)
    return Detection.over(dead, message, _advice(curves, dead))


def _beside_the_loss(curves: Curves, dead: Stretch) -> Detection | None:
    """Return a detection if the norm is dead while the loss is still high and not falling."""
    losses = between(curves.loss, dead.first_step, dead.last_step)
    start = median(between(curves.loss, 0, dead.last_step)[:START_LOSSES])
    has_more_to_learn = median(losses) > max(SUBSTANTIAL_LOSS, HIGH_LOSS_SHARE * start)
    if not has_more_to_learn or clearly_falls(losses):
        return None
    message = (
        f"Grad norm {dead.is_or_was} {number(median(dead.values), 2)} {dead.when} with the loss at "
        f"{number(median(losses), 3)}: no gradient reaches the weights."
    )
    return Detection.over(dead, message, _advice(curves, dead))


def _advice(curves: Curves, dead: Stretch) -> str | Sentences:
    if dead.start > 0:
        cause = learning_rate.advice_on_instability(curves, dead.first_step)
        return "The model has probably saturated.", *cause
    return (
        "The model or its adapter is probably frozen. Print the number of trainable parameters "
        "after building the Trainer, and load an adapter with `is_trainable=True`."
    )
