from collections.abc import Iterator

from tsmon.health import task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import clearly_falls
from tsmon.health.stretch import Levels
from tsmon.health.training import ordinary_loss
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# A script may have swapped the cross-entropy for a similarity, which reaches -1.
CROSS_ENTROPY_FLOOR = -1
# Log-densities and signal-to-noise ratios are negative by design, but level off above this or
# within some multiple of where they began.
ANY_FLOOR = -30
TIMES_START = 20
LASTING_BLOCKS = 2

PAGE = f"""
The loss is below 0 and keeps falling.

Why it matters: A loss with no lower bound is lowered by making the outputs ever larger, and not by
learning the task.

Fires on: The last {LASTING_BLOCKS} blocks below {CROSS_ENTROPY_FLOOR}, in a classifier or in a
language model whose first loss was above 0. In any other run, below {ANY_FLOOR} and {TIMES_START}
times as far from 0 as the first loss, while the later half still clearly falls.

Stays quiet on: GRPO and PPO; losses that are negative by design and level off.

What to do: Print the labels of one batch: for a binary cross-entropy they must lie between 0 and 1.
In a loss of your own, check the sign of each term.
"""


@curve_rule("negative-loss", "warning", PAGE, spoils=True)
def negative_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a cross-entropy below 0, or another loss that keeps falling far below 0."""
    loss = ordinary_loss(curves)
    if not loss or loss.values.min() >= CROSS_ENTROPY_FLOOR:
        return
    levels, first = Levels.of(loss), float(loss.values[0])
    # Unlearning negates a language model's loss on purpose, from the first step.
    is_language_loss = task.predicts_tokens(curves) and first > 0
    classifies = task.classes(curves) is not None
    if classifies or is_language_loss:
        floor = float(CROSS_ENTROPY_FLOOR)
    elif clearly_falls(loss.values[len(loss) // 2 :]):
        floor = min(ANY_FLOOR, -TIMES_START * abs(first))
    else:
        return
    if not levels.ends_with(levels.medians < floor, LASTING_BLOCKS):
        return

    below = levels.final(levels.medians < 0)
    message = f"Loss has been negative {below.when}, and is down to {number(below.level, 3)}."
    advice = "The loss may have no lower bound. Check the sign of each term, and the labels' range."
    if classifies:
        advice = (
            "A cross-entropy cannot be negative, unless labels lie outside 0 to 1. Print the "
            "labels of one batch, and look for -100 or class numbers among them."
        )
    yield Detection.over(below, message, advice)
