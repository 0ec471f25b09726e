import math
from collections.abc import Iterator

import numpy as np

from tsmon.health import task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import median
from tsmon.health.stretch import Stretch
from tsmon.health.training import evaluations, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# The two losses differ by dropout and by their data. A gap of two can come from those alone, so the
# ratio must also hold from the first evaluation to the last.
TOLERANCE = 1.25
LEAST_EVALUATIONS = 2
FITTING_SHARE = 0.75
# The training loss at an evaluation is the median of this many logs around it.
NEARBY_LOGS = 5
# Each one costs a median.
MOST_EVALUATIONS = 20

PAGE = f"""
The training loss is the eval loss times the accumulation count.

Why it matters: Some models and versions of the Trainer sum the loss over the accumulated batches.
The gradient is then scaled too, which changes what clipping does.

Fires on: A ratio of the two losses that is within {TOLERANCE - 1:.0%} of
`gradient_accumulation_steps` at {FITTING_SHARE:.0%} of the evaluations, and at least
{LEAST_EVALUATIONS}. Of a long run, {MOST_EVALUATIONS} are looked at.

Stays quiet on: Losses whose ratio was nearer to 1 than to the count at the first evaluation. Also
CTC speech models, whose masking keeps the training loss at several times the eval loss.

What to do: Divide by the count to compare the losses. To fix it, update Transformers, or use
`num_items_in_batch` in your custom loss.
"""


@curve_rule("scaled-loss", "note", PAGE, spoils=False)
def scaled_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a training loss that is about `gradient_accumulation_steps` times the eval loss."""
    count = task.accumulation(curves)
    if count == 1 or curves.eval_loss is None or _may_be_ctc(curves):
        return
    loss, evaluated = ordinary_loss(curves), evaluations(curves.eval_loss)
    evaluated = evaluated.where(evaluated.steps > 0)
    if not loss or len(evaluated) < LEAST_EVALUATIONS:
        return
    picks = np.unique(np.linspace(0, len(evaluated) - 1, MOST_EVALUATIONS).astype(int))
    places = np.searchsorted(loss.steps, evaluated.steps[picks])
    starts = np.maximum(0, places - NEARBY_LOGS // 2)
    training = np.array([median(loss.values[start : start + NEARBY_LOGS]) for start in starts])
    ratios = training / evaluated.values[picks]
    fits = (ratios > count / TOLERANCE) & (ratios < count * TOLERANCE)
    if fits.mean() < FITTING_SHARE or ratios[0] < math.sqrt(count):
        return
    message = (
        f"Loss is about {number(median(ratios[fits]), 2)} times {evaluated.name}, and "
        f"`gradient_accumulation_steps` is {count:g}."
    )
    advice = (
        "The loss is probably summed over the accumulated batches, which scales the gradient too. "
        "Update Transformers, or use `num_items_in_batch` in your custom loss."
    )
    yield Detection.over(Stretch.to_the_end(loss), message, advice)


def _may_be_ctc(curves: Curves) -> bool:
    """Return whether the model is a CTC one, or is unknown and judged by its word errors."""
    architecture = curves.arguments.get("architecture")
    if architecture is None:
        return curves.first_of("eval_wer", "eval_cer") is not None
    return str(architecture).endswith("ForCTC")
