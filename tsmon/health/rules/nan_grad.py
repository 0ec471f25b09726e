from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Duration, stretches
from tsmon.health.training import SETTLING_STEPS, nan_advice
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Mask

# Real healthy fp16 runs skip at most 3 logged steps in a row.
LASTING = Duration(logs=6, or_steps=SETTLING_STEPS)
# DeepSpeed puts -1 in place of each parameter group's invalid norm, so two or three groups total
# the root of 2 or 3. The tolerance is that of a float32, which a real norm does not keep hitting.
DEEPSPEED_MARK_TOLERANCE = 1e-6

PAGE = f"""
The gradient norm stays NaN or infinite.

Why it matters: Under fp16 every such update is skipped; otherwise it turns the weights to NaN.
Either way nothing is learnt.

Fires on: {LASTING}. A norm of exactly the square root of 2 or 3 counts, since DeepSpeed puts -1 in
place of each invalid one.

Stays quiet on: The first {SETTLING_STEPS} steps, in which the fp16 loss scaler finds its level;
single skipped steps later on; and a stretch that passed in under {SETTLING_STEPS} steps, as after a
resume.

What to do: Stop, and resume from a checkpoint before the onset, in bf16 if the run used fp16.
"""


@curve_rule("nan-grad", "error", PAGE, spoils=True, follows=("zero-loss", "nan-loss"))
def nan_grad(curves: Curves) -> Iterator[Detection]:
    """Flag the first lasting stretch of gradient norms that are not finite or have overflowed."""
    norms = curves.grad_norm
    if norms is None:
        return
    marked = _is_deepspeed_mark(norms.values)
    for bad in stretches(norms, ~np.isfinite(norms.values) | marked):
        if not bad.lasts(LASTING, after=SETTLING_STEPS):
            continue
        if not bad.ongoing and bad.span < SETTLING_STEPS:
            continue  # A resume started the scaler afresh, and it has settled again.
        what = "at DeepSpeed's overflow value" if marked[bad.start] else "not finite"
        message = f"Grad norm {bad.is_or_was} {what} {bad.when}: the model cannot learn."
        yield Detection.over(bad, message, nan_advice(curves, bad.first_step))
        return


def _is_deepspeed_mark(norms: Floats) -> Mask:
    """Return for each norm whether it is the value that DeepSpeed logs for an overflow."""
    two_groups: Mask = np.abs(norms - np.sqrt(2)) < DEEPSPEED_MARK_TOLERANCE
    three_groups: Mask = np.abs(norms - np.sqrt(3)) < DEEPSPEED_MARK_TOLERANCE
    return two_groups | three_groups
