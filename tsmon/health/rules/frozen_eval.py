from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import median
from tsmon.health.stretch import Stretch, between, unchanged_end
from tsmon.health.training import RUINED, evaluations
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import counted, number

# Two rounded losses can be equal by chance.
SAME_LOSSES = 3
# At convergence, and at the end of a decay, updates can be too small to show in a rounded loss.
LEAST_LOSS = 1e-3
ENDING_SHARE = 0.8

# An accuracy has few possible values on a small eval set, so it repeats more easily than a loss.
SAME_ACCURACIES = 4
# Accuracies are often logged to four digits.
SAME_ACCURACY_TOLERANCE = 1e-4
# Above this the task is solved, and there is nothing left to gain.
CEILING = 0.98
# A model whose eval loss has fallen this far is learning, though no prediction has flipped yet.
LEARNING_FALL = 0.2
LATEST_LOSSES = 3

# Not token accuracy, which barely moves in a healthy fine-tune.
_ACCURACIES = ("accuracy", "acc", "accuracy/accuracy")
_PERCENT = 100

PAGE = f"""
The evaluation gives the same result every time.

Why it matters: Either the weights do not change, or the model predicts one class whatever the
input.

Fires on: An eval loss that is identical in the last {SAME_LOSSES} evaluations. Or an accuracy that
is one value p, or 1 - p, in every one of at least {SAME_ACCURACIES} evaluations after step 0, while
the eval loss has not fallen by {LEARNING_FALL:.0%}.

Stays quiet on: An eval loss of {LEAST_LOSS} or less, one that froze after {ENDING_SHARE:.0%} of the
run, and one that is known only to a console line's four digits; an accuracy above {CEILING:.0%}; a
plateau after learning; an evaluation that is repeated at one step.

What to do: Count the predicted classes. If there is one, lower the learning rate, add warmup and
check the class balance. If the loss is identical too, check that the evaluated model is the one
being trained.
"""

_CAUSES = (*RUINED, "diverging-loss", "stalled-lr", "zero-grad", "not-learning")


@curve_rule("frozen-eval", "warning", PAGE, follows=_CAUSES)
def frozen_eval(curves: Curves) -> Iterator[Sign]:
    for loss in curves.eval_losses:
        if sign := _identical_loss(curves, evaluations(loss)):
            yield sign
            return
    for score in curves.eval_scores:
        if curves.meaning(score.name).base not in _ACCURACIES:
            continue
        if sign := _one_class(curves, evaluations(score)):
            yield sign
            return


def _identical_loss(curves: Curves, loss: Series) -> Sign | None:
    same = unchanged_end(loss)
    if same.length < SAME_LOSSES or abs(loss.last) <= LEAST_LOSS:
        return None
    if curves.max_steps and same.first_step > ENDING_SHARE * curves.max_steps:
        return None
    if curves.history.has_few_digits(loss.rows[-1]):
        return None
    count = counted(same.length, "evaluation")
    message = f"{loss.name} is exactly {number(loss.last)} in {count} {same.when}."
    advice = (
        "The weights are probably not changing. Check that the evaluated model is the one being "
        "trained."
    )
    return Sign.over(same, message, advice)


def _one_class(curves: Curves, accuracy: Series) -> Sign | None:
    accuracy = accuracy.where(accuracy.steps > 0)  # An untrained model predicts at random.
    if len(accuracy) < SAME_ACCURACIES:
        return None
    scale = _PERCENT if accuracy.values.max() > 1 else 1
    shares = accuracy.values / scale
    # Of two classes, a model that switches to the other one scores 1 - p.
    majorities = np.maximum(shares, 1 - shares)
    stuck = (np.abs(majorities - majorities[-1]) < SAME_ACCURACY_TOLERANCE).all()
    whole = Stretch.to_the_end(accuracy)
    if not stuck or shares.min() > CEILING or _loss_falls(curves, whole):
        return None

    distinct = sorted({round(share, 4) for share in shares.tolist()}, reverse=True)
    seen = " or ".join(number(share * scale) for share in distinct[:2])
    message = (
        f"{accuracy.name} is {seen} in all {len(accuracy)} evaluations: the model probably "
        "predicts one class."
    )
    advice = (
        "Count the predicted classes. Lower the learning rate, add warmup, and check the balance "
        "of the classes."
    )
    return Sign.over(whole, message, advice)


def _loss_falls(curves: Curves, stretch: Stretch) -> bool:
    losses = between(curves.eval_loss, stretch.first_step, stretch.last_step)
    if len(losses) <= 1:
        return False
    return bool(median(losses[-LATEST_LOSSES:]) < (1 - LEARNING_FALL) * losses[0])
