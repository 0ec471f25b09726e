from collections.abc import Iterator

import numpy as np

from tsmon.health import task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import CLEAR_FALL, CLEAR_FALL_STANDARD_ERRORS, Change, median
from tsmon.health.stretch import Duration, Levels, Stretch
from tsmon.health.training import has_had_its_chance, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# A fresh head or new embeddings can start at several times the loss of a guess.
TIMES_CHANCE = 10
LEAST_LOSS = 50
# No start is this many times higher still, so there is nothing to wait for.
BEYOND_DOUBT = 100
LASTING = Duration(logs=6, or_steps=100)

PAGE = f"""
The loss is far larger than its task can give.

Why it matters: A model that guesses has a cross-entropy of ln K, for K classes or tokens. A loss
far above that comes from broken weights or inputs, or is not a mean cross-entropy.

Fires on: A language model or classifier with every block above {LEAST_LOSS} and above
{TIMES_CHANCE} times ln K, both multiplied by `gradient_accumulation_steps`. It needs {LASTING}, and
waits for a fair chance unless the loss is {BEYOND_DOUBT} times higher still.

As a note: The same while the loss clearly falls.

Stays quiet on: Regression, CTC and any run whose kind of model is not known.

What to do: Compute the loss of one batch in fp32, without training. Check that the weights were
loaded, and that the loss is a mean and not a sum.
"""


@curve_rule("absurd-loss", "warning", PAGE, spoils=True)
def absurd_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that has always been far above that of a guess. A falling one is a note."""
    chance, loss = _chance(curves), ordinary_loss(curves)
    if chance is None or not loss:
        return
    bound = max(LEAST_LOSS, TIMES_CHANCE * chance.loss) * task.accumulation(curves)
    whole = Stretch.to_the_end(loss)
    if loss.values.max() <= bound or not whole.lasts(LASTING):
        return
    levels = Levels.of(loss).medians
    if levels.min() <= bound:
        return
    if median(levels) <= BEYOND_DOUBT * bound and not has_had_its_chance(curves):
        return

    message = (
        f"Loss has been about {number(median(levels), 2)} {whole.when}, while random guessing "
        f"would give at most {number(chance.loss, 3)}."
    )
    if _is_falling(loss):
        advice = "It is falling, so it may be a sum and not a mean. Check the loss's `reduction`."
        yield Detection.over(whole, message, advice, "note")
    else:
        advice = (
            "Compute the loss of one batch in fp32, without training. Check that the weights were "
            "loaded, and that the loss is a mean and not a sum."
        )
        yield Detection.over(whole, message, advice)


def _chance(curves: Curves) -> task.Chance | None:
    """Return the guess that this kind of model is held against, if the kind is known."""
    if task.predicts_tokens(curves):
        return task.vocabulary(curves) or task.Chance(max(task.COMMON_VOCABULARIES))
    return task.classes(curves)


def _is_falling(loss: Series) -> bool:
    """Return whether a loss clearly falls, on a log scale, since it can swing by powers of ten."""
    logarithms, third = np.log(np.abs(loss.values)), len(loss) // 3
    change = Change.between(logarithms[:third], logarithms[-third:])
    return -change.rise > max(CLEAR_FALL, CLEAR_FALL_STANDARD_ERRORS * change.error)
