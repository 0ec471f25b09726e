from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate, task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import after_last, highest_held, median, noise
from tsmon.health.stretch import Duration, Levels, Stretch
from tsmon.health.training import RUINED, evaluation_got_better, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# A collapsed model's outputs are only nearly uniform. With no known vocabulary, only a very close
# fit is more than luck.
TOLERANCE = 0.03
GUESSED_TOLERANCE = 0.005
# The loss must really have left chance level, for two blocks in a row.
LEFT_SHARE = 0.05
LEFT_NOISES = 3
LEFT_BLOCKS = 2
# A hard batch or a shift in the data can lift a classifier's loss to chance level for a while.
LASTING_BLOCKS = 2
LASTING = Duration(logs=6, or_steps=100)
# The relapse began after the last block that had lost less than this share of what was learnt.
ONSET_SHARE = 0.25

PAGE = f"""
The loss had left chance level, and is back at it.

Why it matters: The model gives every token or class the same probability, so all that it learnt is
lost. It rarely recovers.

Fires on: A loss that is within {TOLERANCE:.0%} of chance level, ln K, for {LASTING}. Either each
log or each of the last {LASTING_BLOCKS} blocks must be that close. Before that, {LEFT_BLOCKS}
blocks must have been below ln K by {LEFT_SHARE:.0%} and by {LEFT_NOISES} times the noise. K is
`vocab_size`, or a classifier's `num_labels`. If neither is known, tsmon tries the vocabulary sizes
of common models, and the loss must be within {GUESSED_TOLERANCE:.1%}.

Stays quiet on: A run from scratch that starts at ln K, and a run that never left ln K, which
`not-learning` covers. It also ignores a rise after which every eval loss is better than any before
the rise.

What to do: Resume from before the onset, with a lower learning rate or a longer warmup.
"""


@curve_rule("back-at-chance", "warning", PAGE, spoils=True, follows=("diverging-loss", *RUINED))
def back_at_chance(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that had clearly fallen and is back at that of a guess."""
    loss = ordinary_loss(curves)
    if loss is None or len(loss) < LEFT_BLOCKS + LASTING_BLOCKS:
        return
    chance = _chance_near(curves, median(loss.values[-LASTING.logs :]))
    if chance is None:
        return
    levels = Levels.of(loss)
    back = _stretch_near(levels, chance)
    if not back.lasts(LASTING):
        return
    best = -highest_held(-levels.medians, LEFT_BLOCKS)
    learnt = chance.loss - best
    if learnt <= max(LEFT_SHARE * chance.loss, LEFT_NOISES * noise(loss.values[: back.start])):
        return

    onset = after_last(levels.medians < best + ONSET_SHARE * learnt) * levels.size
    relapse = Stretch.to_the_end(loss, min(onset, back.start))
    if not evaluation_got_better(curves, relapse.first_step):
        message = (
            f"Loss had fallen to {number(best, 3)}, and is back at chance level, "
            f"{number(chance.loss, 3)} = ln {chance.choices}, {back.when}."
        )
        yield Detection.over(
            relapse, message, learning_rate.advice_on_instability(curves, relapse.first_step)
        )


def _stretch_near(levels: Levels, chance: task.Chance) -> Stretch:
    """Return the logs at the end that are at chance level.

    Blocks tell for the noisy loss of small batches. A collapsed model's loss is steady, so its
    single logs tell sooner.
    """
    is_near = np.abs(levels.medians / chance.loss - 1) < TOLERANCE
    if levels.ends_with(is_near, LASTING_BLOCKS):
        return levels.final(is_near)
    is_away = np.abs(levels.series.values / chance.loss - 1) >= TOLERANCE
    return Stretch.to_the_end(levels.series, after_last(is_away))


def _chance_near(curves: Curves, level: float) -> task.Chance | None:
    """Return the guess whose loss is this level, if the model could be making it."""
    known = task.classes(curves) or task.vocabulary(curves)
    if known:
        return known if abs(level / known.loss - 1) < TOLERANCE else None
    guesses = map(task.Chance, task.COMMON_VOCABULARIES)
    nearest = min(guesses, key=lambda chance: abs(level - chance.loss))
    return nearest if abs(level / nearest.loss - 1) < GUESSED_TOLERANCE else None
