"""What several rules know about training and its evaluations."""

import numpy as np

from tsmon.health.stretch import between
from tsmon.model.curves import Curves
from tsmon.model.history import Series

# The fp16 loss scaler starts at 2^16 and halves at each skipped step, so it has settled by then.
SETTLING_STEPS = 20
# Runs that converge reach the log's 0.0 from below 0.01; broken ones drop to it from 0.03 or more.
SUBSTANTIAL_LOSS = 0.02

# The rules that find ruined weights, for the `follows` of those that see the consequences.
RUINED = ("zero-loss", "nan-loss", "nan-grad")


def uses_fp16(curves: Curves) -> bool:
    return curves.arguments.get("fp16") is True


def nan_advice(curves: Curves) -> str:
    if uses_fp16(curves):
        return "fp16 overflow is the likely cause: train in bf16 or fp32, and pad on the right."
    causes = "too high a learning rate, or a batch with a non-finite loss"
    if "fp16" in curves.arguments:  # It is known to be off.
        return f"Likely causes are {causes}."
    return f"Likely causes are fp16 overflow (use bf16), {causes}."


def evaluations(series: Series) -> Series:
    """The finite values of an eval metric, and of those repeated at one step only the last."""
    finite = series.finite
    is_last_at_its_step = np.ones(len(finite), dtype=np.bool_)
    is_last_at_its_step[:-1] = finite.steps[:-1] != finite.steps[1:]
    return finite.where(is_last_at_its_step)


def main_score(curves: Curves, eval_set: str) -> Series | None:
    """The evaluations of an eval set's main task metric. Per-class scores are too noisy."""
    for series in curves.eval_scores:
        if curves.meaning(series.name).eval_set == eval_set and series.finite:
            return evaluations(series)
    return None


def training_loss_stalls(curves: Curves, first_step: int, last_step: int) -> bool:
    """Whether the training loss is known not to have fallen from one step to another."""
    before = between(curves.loss, 0, first_step)
    after = between(curves.loss, first_step + 1, last_step)
    if not len(before) or not len(after):
        return False
    third = max(1, min(len(before), len(after)) // 3)
    return bool(after[-third:].mean() >= before[-third:].mean())


def ordinary_loss(curves: Curves) -> Series | None:
    """The training loss without its zeros and NaNs. None for a policy, whose loss means nothing."""
    if curves.loss is None or curves.reinforcement:
        return None
    finite = curves.loss.finite
    return finite.where(finite.values != 0)
