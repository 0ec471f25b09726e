from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import after_last
from tsmon.health.stretch import Stretch, stretches
from tsmon.health.training import RUINED
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import counted, number

# An early model often predicts one value for every row, which makes a correlation NaN once.
NAN_SCORES = 2

PAGE = f"""
The evaluation is NaN or infinite.

Why it matters: The choice of the best model and early stopping cannot work on it.

Fires on: Any eval set's loss that is not finite. While those are finite: the main task metric, in
the last {NAN_SCORES} evaluations.

What to do: If the training loss is normal, the weights are probably fine, and some eval rows have
lost all their labels to the length limit. Drop or shorten those rows.
"""


@curve_rule("nan-eval", "warning", PAGE, follows=RUINED, spoils=False)
def nan_eval(curves: Curves) -> Iterator[Detection]:
    """Flag each eval loss that is not finite. If all end finite, look at the first score."""
    for loss in curves.eval_losses:
        if detection := _nan_loss(loss):
            yield detection
    losses_are_finite = all(np.isfinite(loss.last) for loss in curves.eval_losses)
    if losses_are_finite and curves.eval_scores:
        detection = _nan_score(curves.eval_scores[0])
        if detection:
            yield detection


def _nan_loss(loss: Series) -> Detection | None:
    """Return a detection for the latest stretch of eval losses that are not finite."""
    found = stretches(loss, ~np.isfinite(loss.values))
    if not found:
        return None
    latest = found[0]
    value, count = number(latest.values[-1]), counted(latest.length, "evaluation")
    message = f"{loss.name} {latest.is_or_was} {value} {latest.when} ({count})."
    # The eval rows are the same each time, so they do not explain a loss that was finite once.
    if loss.finite:
        cause = "The same rows have also given a finite loss, so suspect an overflow: try fp32."
    else:
        cause = (
            "Some eval rows have probably lost all their labels to the length limit: drop or "
            "shorten them."
        )
    advice = f"{cause} Until then, this loss cannot pick the best model."
    return Detection.over(latest, message, advice)


def _nan_score(score: Series) -> Detection | None:
    """Return a detection if the latest values of a task metric are not finite."""
    bad = Stretch.to_the_end(score, after_last(np.isfinite(score.values)))
    if bad.length < NAN_SCORES:
        return None
    message = f"{score.name} is {number(score.last)} {bad.when} ({bad.length} evaluations)."
    advice = "Look at the predictions: a correlation is NaN if they are all the same."
    return Detection.over(bad, message, advice)
