from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch
from tsmon.health.training import lacks_its_start
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# Without the arguments, only a rate that is still rising this late in the run tells.
LATE_SHARE = 0.98
LEAST_LOGS = 3
# The share of a run that a warmup commonly takes.
USUAL_SHARE = 0.05

PAGE = f"""
The warmup is longer than the run.

Why it matters: The learning rate never reaches the value that was set, and never decays.

Fires on: A rate that has risen in all of at least {LEAST_LOGS} logs, with `warmup_steps` above
`max_steps`. Without the arguments, one that is still rising after {LATE_SHARE:.0%} of the run.

Stays quiet on: A warmup that will end in time.

What to do: Give the warmup as a share of the run, such as {USUAL_SHARE:.0%}. With accumulation or
several GPUs, a run has fewer steps than batches.
"""


@curve_rule("long-warmup", "note", PAGE, spoils=False)
def long_warmup(curves: Curves) -> Iterator[Detection]:
    """Flag a learning rate that is still rising, if its warmup takes too much of the run."""
    if curves.learning_rate is None or not curves.max_steps:
        return
    rates = curves.learning_rate.finite
    if len(rates) < LEAST_LOGS or rates.last < rates.values.max():
        return
    if not (np.diff(rates.values) > 0).all():
        return
    if message := _evidence(curves, rates, curves.max_steps):
        steps = max(1, round(USUAL_SHARE * curves.max_steps))
        advice = f"Shorten the warmup to a small share of the run, such as `warmup_steps={steps}`."
        yield Detection.over(Stretch.to_the_end(rates), message, advice)


def _evidence(curves: Curves, rates: Series, total: int) -> str | None:
    """Return the sentence that shows the warmup to be too long, or None if nothing does."""
    warmup = learning_rate.warmup_steps(curves)
    if warmup and warmup > total:
        return (
            f"The warmup of {warmup:.0f} steps is longer than the run's {total}, so the learning "
            f"rate reaches only {total / warmup:.0%} of its set value."
        )
    if warmup or rates.steps[-1] < LATE_SHARE * total or lacks_its_start(curves):
        return None
    return (
        f"The learning rate is still in its warmup at step {rates.steps[-1]} of {total}, and has "
        f"reached {number(rates.last, 2)}."
    )
