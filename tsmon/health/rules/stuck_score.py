from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch, at_steps
from tsmon.health.training import RUINED, eval_metric, eval_sets
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# CTC models and taggers begin by predicting only blanks, for up to a third of a healthy run.
SHARE_OF_RUN = 0.5
ENOUGH_STEPS = 10_000
LEAST_EVALUATIONS = 3
# A few words or entities are right by luck.
ALL_WRONG = 0.98
NONE_FOUND = 0.01
# An error rate near 1 may be in percent, and excellent. The eval loss is then below this.
GOOD_LOSS = 0.5
# Insertions take an error rate somewhat above 1. Beyond this it is in percent.
HIGHEST_FRACTION = 2
# A model that predicts one class has one accuracy, give or take a few rows.
MOVING_ACCURACY = 0.02

_PERCENT = 100
_F1_SCORES = ("f1", "overall_f1", "f1_score", "f1/f1", "micro_f1", "f1_micro")

PAGE = f"""
The task metric has been at its worst in every evaluation.

Why it matters: The loss falls a long way for a model that predicts only blanks, or only "no
entity". Such a model is useless, however high its accuracy.

Fires on: An error rate of {ALL_WRONG:.0%} or more (CER if it is logged, else WER), or an F1 of at
most {NONE_FOUND}, in all of at least {LEAST_EVALUATIONS} evaluations after step 0. It waits for
{SHARE_OF_RUN:.0%} of the run, or {ENOUGH_STEPS:,} steps.

Stays quiet on: The blank phase at the start of a healthy run; an error rate below
{HIGHEST_FRACTION} that only ever comes with an eval loss below {GOOD_LOSS}, and so is in percent;
an F1 of 0 beside a perfect accuracy.

What to do: Print some predictions beside their labels. For CTC, check the vocabulary, the pad token
and the sampling rate. For a tagger, check that labels line up with tokens. If its accuracy still
climbs by {MOVING_ACCURACY:.0%} after the first third of the evaluations, check how F1 is computed.
"""

_CAUSES = (*RUINED, "diverging-loss", "stalled-lr", "zero-grad", "absurd-rate")


@curve_rule("stuck-score", "warning", PAGE, spoils=True, follows=_CAUSES)
def stuck_score(curves: Curves) -> Iterator[Detection]:
    """Flag the first eval set whose error rate or F1 shows next to nothing right."""
    for eval_set in eval_sets(curves):
        if detection := _all_errors(curves, eval_set) or _nothing_found(curves, eval_set):
            yield detection
            return


def _has_had_time(curves: Curves, score: Series) -> bool:
    """Return whether a healthy run would have left its blank phase by now."""
    due = min(ENOUGH_STEPS, SHARE_OF_RUN * (curves.max_steps or float("inf")))
    return len(score) >= LEAST_EVALUATIONS and bool(score.steps[-1] >= due)


def _all_errors(curves: Curves, eval_set: str) -> Detection | None:
    """Return a detection if the error rate shows next to nothing right in every evaluation."""
    # In a script with no spaces every word is wrong, while most characters are right.
    errors = eval_metric(curves, eval_set, "cer", "wer")
    if errors is None or not _has_had_time(curves, errors):
        return None
    losses = at_steps(eval_metric(curves, eval_set, "loss"), errors.steps, missing=np.inf)
    is_fraction = ((errors.values <= HIGHEST_FRACTION) & (losses >= GOOD_LOSS)).any()
    lowest = float(errors.values.min())
    if lowest < ALL_WRONG * (1 if is_fraction else _PERCENT):
        return None
    message = (
        f"{errors.name} has been {number(lowest, 3)} or more in all {len(errors)} evaluations: the "
        "model gets almost nothing right."
    )
    advice = (
        "Print some predictions. If they are blank, check the vocabulary, the pad token and the "
        "sampling rate.",
        learning_rate.advice_on_standstill(curves),
    )
    return Detection.over(Stretch.to_the_end(errors), message, advice)


def _nothing_found(curves: Curves, eval_set: str) -> Detection | None:
    """Return a detection if the F1 is next to 0 in every evaluation."""
    f1 = eval_metric(curves, eval_set, *_F1_SCORES)
    if f1 is None or not _has_had_time(curves, f1) or f1.values.max() > NONE_FOUND:
        return None
    accuracy = eval_metric(curves, eval_set, "accuracy", "overall_accuracy", "acc")
    if accuracy and accuracy.last in (1, _PERCENT):  # The eval set has nothing to find.
        return None
    highest = f"at most {number(f1.values.max(), 2)}" if f1.values.any() else "0"
    message = f"{f1.name} has been {highest} in all {len(f1)} evaluations"
    if accuracy and _still_climbs(accuracy):
        message += f", though {accuracy.name} climbs, to {number(accuracy.last, 3)}."
        advice_on_the_metric = (
            "The model is learning, so the F1 is probably computed wrongly. Print the labels and "
            "predictions that `compute_metrics` passes on."
        )
        return Detection.over(Stretch.to_the_end(f1), message, advice_on_the_metric)
    if accuracy:
        message += (
            f", with {accuracy.name} at {number(accuracy.last, 3)}: the model probably predicts "
            "only the majority class"
        )
    advice = (
        "Count the predicted classes, and check that labels line up with their inputs. Weight the "
        "rare classes.",
        learning_rate.advice_on_standstill(curves),
    )
    return Detection.over(Stretch.to_the_end(f1), f"{message}.", advice)


def _still_climbs(accuracy: Series) -> bool:
    """Return whether an accuracy has gained since the first third of the evaluations."""
    return bool(accuracy.last > (1 + MOVING_ACCURACY) * accuracy.values[len(accuracy) // 3])
