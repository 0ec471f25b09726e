import math
from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate, task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import after_last, block_medians, block_size, median, noise
from tsmon.health.stretch import Stretch
from tsmon.health.training import (
    OPENING_LOGS,
    OPENING_NOISES,
    RUINED,
    has_had_its_chance,
    lacks_its_start,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.model.report import Sentences
from tsmon.text.numbers import number

# The rule compares the thirds of a run. Chance level shows with a log in each; flatness needs two.
LEAST_LOGS = 3
LEAST_FLAT_LOGS = 6
# The slowest healthy fine-tunes move by about 3%.
FLAT = 0.02
# Noise can hide a slow fall, so the loss must be flat even if it is off by this much.
STANDARD_ERRORS = 2
# A loss that began this far below its level has risen, and not stayed.
OPENING_RISE = 0.05
OPENING_RISE_NOISES = 3

# A policy that is still exactly its reference gives ln 2 for every pair, up to the log's rounding.
# No trained one does, so there is little to wait for.
UNTOUCHED_RANGE = 2e-4
UNTOUCHED_LOGS = 10
UNTOUCHED_STEPS = 50

# An eval loss is measured on the same rows each time, so a smaller fall is real than in training.
EVAL_FALL = 0.01
# One evaluation can be lucky.
LATEST_EVALUATIONS = 2
# The score of a model that guesses wanders widely.
SCORE_GAIN = 0.2
SCORE_NOISES = 3
LATEST_SCORES = 3

# A loss is ln K within this share. With no reason to expect K classes, only a very close fit to
# ln 2 is more than luck.
CHANCE_TOLERANCE = 0.015
BINARY_CHANCE_TOLERANCE = 0.005
# Beyond this, the values of ln K lie so close together that any loss is near one.
MOST_GUESSED_CLASSES = 10
# A guess's accuracy is 1 / K only roughly, since classes are not evenly sized.
GUESSING_ACCURACY_TOLERANCE = 0.15
# A loss that began this far above ln K has been falling, and may only be passing by.
HIGH_START_FACTOR = 1.2
# The stretch at chance level begins after the last block that is this far from it.
AWAY_SHARE = 0.05
AWAY_NOISES = 3

PAGE = f"""
Neither the loss nor the evaluation has moved since the start.

Why it matters: The run is using its GPUs and producing the model that it began with, or one that
guesses.

Fires on: A loss of {LEAST_FLAT_LOGS} logs or more whose last third is within {FLAT:.0%} of its
first, with {STANDARD_ERRORS} standard errors to spare. Or a loss whose last two thirds are as flat,
and within {CHANCE_TOLERANCE:.1%} of chance level, ln K. K is `num_labels`, `vocab_size`, 2 for
pairs, or any up to {MOST_GUESSED_CLASSES} if there is an eval accuracy or F1. With none of these,
ln 2 counts within {BINARY_CHANCE_TOLERANCE:.1%}.

As a note: A loss that is as flat, after first logs that were lower by {OPENING_RISE:.0%} and by
{OPENING_RISE_NOISES} times the noise.

Waits for: A fair chance. A loss on pairs that has moved by under {UNTOUCHED_RANGE:.2%} needs only
{UNTOUCHED_LOGS} logs and {UNTOUCHED_STEPS} steps.

Stays quiet on: Noisy fine-tunes; a sure fall that will pass {FLAT:.0%} by the last step; a plateau
after a drop, even in the first {OPENING_LOGS} logs; a flat log that lacks its start; GRPO and PPO;
a run whose eval loss has fallen by {EVAL_FALL:.0%}, or whose task metric has gained
{SCORE_GAIN:.0%} and {SCORE_NOISES} times its noise; a loss that came down to ln K from
{HIGH_START_FACTOR - 1:.0%} above it. At chance level, an accuracy within
{GUESSING_ACCURACY_TOLERANCE:.0%} of 1/K overrules the last two.

What to do: Check that inputs and labels belong together, that the right parameters are trainable,
and that the learning rate suits the model. Try to overfit a handful of rows first.
"""

_CAUSES = (
    *(*RUINED, "stalled-lr", "zero-grad", "absurd-rate", "absurd-loss"),
    *("untrained-start", "back-at-chance"),
)


@curve_rule("not-learning", "warning", PAGE, spoils=True, follows=_CAUSES)
def not_learning(curves: Curves) -> Iterator[Detection]:
    if curves.loss is None or curves.reinforcement:
        return
    loss = curves.loss.finite
    if len(loss) < LEAST_LOGS:
        return
    level = float(loss.values[-(len(loss) // 3) :].mean())
    if not has_had_its_chance(curves) and not _is_untouched(curves, loss, level):
        return

    classes = _classes_at_chance(curves, level)
    if classes and _is_guessing(curves, loss, level, classes):
        stuck = _stretch_at(loss, level)
        message = (
            f"Loss has been at chance level, {number(level, 3)} or ln {classes}, {stuck.when}."
        )
        yield Detection.over(stuck, message, _advice(curves))
    elif _is_flat(curves, loss, level) and not _evaluation_improves(curves):
        yield _flat_sign(curves, loss, level)


def _flat_sign(curves: Curves, loss: Series, level: float) -> Detection:
    whole, opening = Stretch.to_the_end(loss), float(loss.values[:OPENING_LOGS].mean())
    if level - opening > max(OPENING_RISE * abs(level), OPENING_RISE_NOISES * noise(loss.values)):
        message = (
            f"Loss rose from {number(opening, 3)} at the start to about {number(level, 3)}, and "
            "has not come back."
        )
        advice = "Judge this run by an evaluation: its data or a term of its loss may have changed."
        return Detection.over(whole, message, advice, "note")
    message = f"Loss has stayed at about {number(level, 3)} {whole.when}."
    return Detection.over(whole, message, _advice(curves))


def _advice(curves: Curves) -> str | Sentences:
    chosen = curves.get("logps/chosen")
    if chosen and not chosen.values.any():
        return (
            "The answers' log-probabilities are 0, so none of their tokens is scored. Check that "
            "`max_length` leaves room for them after the prompt."
        )
    checks = "Check that inputs and labels belong together"
    if curves.grad_norm is None:  # A norm of 0 would have shown a frozen model.
        checks += ", and that the right parameters are trainable"
    return learning_rate.advice_on_standstill(curves), f"{checks}."


def _is_untouched(curves: Curves, loss: Series, level: float) -> bool:
    if not curves.preference or len(loss) < UNTOUCHED_LOGS or loss.steps[-1] < UNTOUCHED_STEPS:
        return False
    return bool(np.ptp(loss.values) < UNTOUCHED_RANGE * level)


def _standard_error(values: Floats) -> float:
    """Of the difference between the means of two thirds of a run."""
    return noise(values) * math.sqrt(2 / (len(values) // 3))


def _is_flat(curves: Curves, loss: Series, level: float) -> bool:
    # A log that begins in mid-run may show only the plateau after the learning.
    if len(loss) < LEAST_FLAT_LOGS or lacks_its_start(curves):
        return False
    start = float(loss.values[: len(loss) // 3].mean())
    fall, bound = start - level, FLAT * abs(start)
    if abs(fall) >= bound:  # As in most runs, whose noise then need not be measured.
        return False
    error = _standard_error(loss.values)
    within_bounds = abs(fall) + STANDARD_ERRORS * error < bound
    if not within_bounds:
        return False

    opening_drop = float(loss.values[:OPENING_LOGS].mean()) - level
    if opening_drop >= max(FLAT * abs(level), OPENING_NOISES * noise(loss.values)):
        return False

    # A slow, sure descent can add up. It took from the middle of one third to that of the other.
    steps_taken = loss.steps[-1] * 2 / 3
    fall_by_the_end = fall * (curves.max_steps or 0) / steps_taken
    is_on_its_way = fall > error and fall_by_the_end > FLAT * start
    return not is_on_its_way


def _evaluation_improves(curves: Curves) -> bool:
    for series in curves.eval_losses:
        losses = series.finite.values
        if len(losses) > 1:
            fall = losses[0] - losses[-LATEST_EVALUATIONS:].max()
            if fall > EVAL_FALL * abs(losses[0]):
                return True

    if not curves.eval_scores:
        return False
    score = curves.eval_scores[0].finite
    if len(score) <= 1:
        return False
    first, latest = score.values[0], median(score.values[-LATEST_SCORES:])
    gain = curves.direction(score.name) * (latest - first)
    return bool(gain > max(SCORE_GAIN * abs(first), SCORE_NOISES * noise(score.values)))


def _classes_at_chance(curves: Curves, level: float) -> int | None:
    """K, if the loss is ln K and there is reason to think that the model chooses among K things."""
    tolerances = {2: BINARY_CHANCE_TOLERANCE}
    for classes in _likely_class_counts(curves):
        tolerances[classes] = CHANCE_TOLERANCE
    for classes, tolerance in tolerances.items():
        if abs(level / math.log(classes) - 1) < tolerance:
            return classes
    return None


def _likely_class_counts(curves: Curves) -> Iterator[int]:
    for name in ("num_labels", "vocab_size"):
        count = curves.arguments.get(name)
        if isinstance(count, int) and count > 1:
            yield count
    if curves.preference:
        yield 2
    if "eval_accuracy" in curves.history or "eval_f1" in curves.history:
        yield from range(2, MOST_GUESSED_CLASSES + 1)


def _is_guessing(curves: Curves, loss: Series, level: float, classes: int) -> bool:
    """Whether a loss that is at chance level has been there for the last two thirds of the run."""
    third = len(loss) // 3
    drift = abs(median(loss.values[third:-third]) - level)
    if drift + STANDARD_ERRORS * _standard_error(loss.values) > FLAT * level:
        return False
    accuracy = curves.get("eval_accuracy")
    if accuracy is not None:
        times_chance = accuracy.values[-LATEST_EVALUATIONS:].max() * classes
        if abs(times_chance - 1) < GUESSING_ACCURACY_TOLERANCE:
            return True
    if lacks_its_start(curves) and not task.classes(curves) and not curves.preference:
        return classes == curves.number("vocab_size")  # Any other K is a guess, and may be luck.
    return loss.values[0] <= HIGH_START_FACTOR * level and not _evaluation_improves(curves)


def _stretch_at(loss: Series, level: float) -> Stretch:
    """From where, in its first two thirds, the loss settled at a level."""
    size = block_size(len(loss))
    blocks = block_medians(loss.values[: 2 * len(loss) // 3], size)
    away = np.abs(blocks - level) > max(AWAY_SHARE * level, AWAY_NOISES * noise(loss.values))
    return Stretch.to_the_end(loss, after_last(away) * size)
