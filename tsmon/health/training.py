"""What several rules know about training and its evaluations."""

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.advice import may_use_fp16
from tsmon.health.stats import after_last, clearly_falls, median, noise
from tsmon.health.stretch import Stretch, at_steps, between
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series

# The fp16 loss scaler starts at 2^16 and halves at each skipped step, so it has settled by then.
SETTLING_STEPS = 20
# Runs that converge reach the log's 0.0 from below 0.01; broken ones drop to it from 0.03 or more.
SUBSTANTIAL_LOSS = 0.02

# Healthy runs can sit still through their first steps and their warmup. A short run is judged at
# its end, and a very short one never.
LEAST_STEPS = 100
SHORTEST_RUN_STEPS = 50
WARMUPS = 2
# Early enough to save most of the run, and late enough for a slow start.
SHARE_OF_RUN = 0.2
ENOUGH_STEPS = 2000
# Without `max_steps` the run is taken to be so long that its length shortens no wait.
UNKNOWN_RUN_STEPS = 10_000

# A log has lost its start if this many entries would fit before it, and this share of the run.
MISSING_LOGS = 3
MISSING_SHARE = 0.05

# A quick early drop would vanish in the first third of a run, so the first logs are seen apart.
OPENING_LOGS = 2
OPENING_NOISES = 2
LEARNING_FALL = 0.1

# The rules that find ruined weights, for the `follows` of those that see the consequences.
RUINED = ("zero-loss", "nan-loss", "nan-grad")


def uses_fp16(curves: Curves) -> bool:
    return curves.arguments.get("fp16") is True


def nan_advice(curves: Curves, step: int) -> str:
    """Return the causes that the run leaves open for a NaN whose first sign came at a step."""
    if learning_rate.is_far_too_high(curves):
        return learning_rate.blame(curves)
    if uses_fp16(curves):
        return "Train in bf16 or fp32, and pad on the right: fp16 overflow is the likely cause."
    causes = []
    if may_use_fp16(curves):
        causes.append("fp16 overflow (use bf16)")
    if not learning_rate.had_decayed(curves, step):
        causes.append("too high a learning rate")
    if not causes:
        return f"The likely cause is a batch with a non-finite loss: see the data at step {step}."
    return f"Likely causes are {', '.join(causes)}, or a batch with a non-finite loss."


def first_sign_of_nan(curves: Curves, broken: Stretch) -> int:
    """Return the step of the first sign of a loss that has turned NaN or 0.

    The update that ruins the weights comes at a step whose loss is still normal, and shows only
    in its grad norm.
    """
    norms = at_steps(curves.grad_norm, broken.series.steps[: broken.start], missing=0)
    return int(broken.series.steps[after_last(np.isfinite(norms))])


def has_had_its_chance(curves: Curves) -> bool:
    """Return whether a healthy run would have begun to learn by now."""
    trained = curves.loss or curves.reward
    if trained is None:
        return False
    step, total = int(trained.steps[-1]), curves.max_steps or UNKNOWN_RUN_STEPS
    is_under_way = step >= min(LEAST_STEPS, total) and step >= SHORTEST_RUN_STEPS
    is_far_enough = step >= min(ENOUGH_STEPS, int(SHARE_OF_RUN * total))
    is_past_warmup = step >= min(WARMUPS * learning_rate.peak_step(curves), total)
    return is_under_way and is_far_enough and is_past_warmup


def lacks_its_start(curves: Curves) -> bool:
    """Return whether the history begins in mid-run, as the log of a resume does."""
    trained = curves.loss or curves.reward
    if trained is None or len(trained) <= 1:
        return False
    # A console log may count its steps from its own first line, but its epochs are the run's.
    epochs = curves.history.epochs[trained.rows[[0, -1]]]
    for first, last in (trained.steps[[0, -1]], epochs):
        gap = (last - first) / (len(trained) - 1)
        if gap > 0 and first > max(MISSING_LOGS * gap, MISSING_SHARE * last):
            return True
    return False


def has_fallen(losses: Floats) -> bool:
    """Return whether a loss shows learning, over the whole run or only in its first logs."""
    if len(losses) <= OPENING_LOGS:
        return False
    opening = float(losses[:OPENING_LOGS].min())
    fall = opening - median(losses[-max(1, len(losses) // 3) :])
    if fall > max(LEARNING_FALL * abs(opening), OPENING_NOISES * noise(losses)):
        return True
    return clearly_falls(losses)


def evaluation_got_better(curves: Curves, step: int) -> bool:
    """Return whether every eval loss since a step beats all before it.

    A rise of the training loss then comes from the data, and not from the model.
    """
    before = between(curves.eval_loss, 0, step - 1)
    after = between(curves.eval_loss, step, curves.history.last_step)
    return len(before) > 0 and len(after) > 0 and after.max() < before.min()


def evaluations(series: Series) -> Series:
    """Return an eval metric's finite values, and of those repeated at one step only the last."""
    finite = series.finite
    is_last_at_its_step = np.ones(len(finite), dtype=np.bool_)
    is_last_at_its_step[:-1] = finite.steps[:-1] != finite.steps[1:]
    return finite.where(is_last_at_its_step)


def main_score(curves: Curves, eval_set: str) -> Series | None:
    """Return the evaluations of an eval set's main task metric."""
    for series in curves.eval_scores:
        if curves.meaning(series.name).eval_set == eval_set and series.finite:
            return evaluations(series)
    return None


def eval_metric(curves: Curves, eval_set: str, *bases: str) -> Series | None:
    """Return the evaluations after step 0 of the first of these metrics that an eval set has."""
    prefix = f"eval_{eval_set}_" if eval_set else "eval_"
    series = curves.first_of(*(prefix + base for base in bases))
    if series is None:
        return None
    found = evaluations(series)
    return found.where(found.steps > 0) or None  # An untrained model predicts at random.


def eval_sets(curves: Curves) -> list[str]:
    """Return the names of the eval sets, with "" for the only one."""
    evaluated = (*curves.eval_losses, *curves.eval_scores)
    return list(dict.fromkeys(curves.meaning(series.name).eval_set for series in evaluated))


def training_loss_stalls(curves: Curves, first_step: int, last_step: int) -> bool:
    """Return whether the training loss is known not to have fallen from one step to another."""
    if curves.loss is None:
        return False
    # A run that evaluates more often than it logs can have its best before its first loss.
    first_step = max(first_step, int(curves.loss.steps[0]))
    before = between(curves.loss, 0, first_step)
    after = between(curves.loss, first_step + 1, last_step)
    if not len(before) or not len(after):
        return False
    third = max(1, min(len(before), len(after)) // 3)
    return bool(after[-third:].mean() >= before[-third:].mean())


def ordinary_loss(curves: Curves) -> Series | None:
    """Return the training loss without its zeros and NaNs.

    An RL run has none, since its loss says nothing about learning.
    """
    if curves.loss is None or curves.reinforcement:
        return None
    finite = curves.loss.finite
    return finite.where(finite.values != 0)
