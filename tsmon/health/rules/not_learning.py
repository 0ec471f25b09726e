import math
from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate, policy, task
from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import Change, after_last, block_medians, block_size, median, noise
from tsmon.health.stretch import Stretch
from tsmon.health.training import (
    OPENING_LOGS,
    OPENING_NOISES,
    RUINED,
    SHORTEST_RUN_STEPS,
    has_fallen,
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
# A language model leaves chance level within tens of steps, however long its schedule is.
LONG_AT_CHANCE_LOGS = 200

# A reward is noisier than a loss, and can take half of a run to get going.
FLAT_REWARD = 0.1
LEAST_REWARD_LOGS = 30
REWARD_SHARE_OF_RUN = 0.5

PAGE = f"""
Neither the loss nor the evaluation has moved since the start.

Why it matters: The run is using its GPUs and producing the model that it began with, or one that
guesses.

Fires on: A flat loss of {LEAST_FLAT_LOGS} logs or more. Flat means that its last third is within
{FLAT:.0%} of its first third, even allowing for {STANDARD_ERRORS} standard errors. It also fires if
only the last two thirds are flat, but lie within {CHANCE_TOLERANCE:.1%} of chance level, ln K. K is
`num_labels`, `vocab_size`, or 2 for preference pairs. If the run logs an eval accuracy or F1, any K
up to {MOST_GUESSED_CLASSES} counts. If none of these is known, the loss must be within
{BINARY_CHANCE_TOLERANCE:.1%} of ln 2.

As a note: A loss that is flat after it rose from its first logs, by {OPENING_RISE:.0%} and by
{OPENING_RISE_NOISES} times the noise. It is also a note if all the epochs together had under
{SHORTEST_RUN_STEPS} steps, and the loss had not fallen by the end. In GRPO and PPO, it is a note
after {REWARD_SHARE_OF_RUN:.0%} of the run if the reward is flat and not near a maximum of 1. That
needs {LEAST_REWARD_LOGS} logs, whose last third is within {FLAT_REWARD:.0%} of both the first third
and the first logs.

Waits for: A fair chance, or {LONG_AT_CHANCE_LOGS} logs at chance level. Before a fair chance it is
only a note, unless K is the vocabulary size and all those logs came after the warmup. A loss on
preference pairs that has moved by under {UNTOUCHED_RANGE:.2%} needs only {UNTOUCHED_LOGS} logs and
{UNTOUCHED_STEPS} steps.

Stays quiet on: Noisy fine-tunes, and a flat log that lacks its start. It ignores a slow but certain
fall that will pass {FLAT:.0%} by the last step, and a plateau after a drop, even if the drop was in
the first {OPENING_LOGS} logs. It also ignores a loss that came down to ln K from
{HIGH_START_FACTOR - 1:.0%} above it, and a run whose evaluation improves. For that the eval loss
must fall by {EVAL_FALL:.0%}, or the task metric must gain {SCORE_GAIN:.0%} and {SCORE_NOISES} times
its noise. These last two exceptions do not apply if the loss is at chance level and the accuracy is
within {GUESSING_ACCURACY_TOLERANCE:.0%} of 1/K.

What to do: Check that the labels match their inputs, that the right parameters are trainable, and
that the learning rate suits the model. Try to overfit a handful of rows first.
"""

_CAUSES = (
    *(*RUINED, "stalled-lr", "zero-grad", "absurd-rate", "absurd-loss"),
    *("untrained-start", "back-at-chance", "no-reward-signal", "cut-completions"),
)


@curve_rule("not-learning", "warning", PAGE, spoils=True, follows=_CAUSES)
def not_learning(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that does not fall, or in reinforcement learning a reward that stays flat."""
    if curves.reinforcement:
        detection = _flat_reward(curves, curves.reward.finite) if curves.reward else None
    elif curves.loss and len(curves.loss.finite) >= LEAST_LOGS:
        loss = curves.loss.finite
        detection = _still_loss(curves, loss) or _too_few_steps(curves, loss)
    else:
        return
    if detection:
        yield detection


def _still_loss(curves: Curves, loss: Series) -> Detection | None:
    """Return a detection if the loss is at chance level, or has been flat from the start."""
    level = float(loss.values[-(len(loss) // 3) :].mean())
    is_due = has_had_its_chance(curves) or _is_untouched(curves, loss, level)
    classes = _classes_at_chance(curves, level)
    if classes and _is_guessing(curves, loss, level, classes):
        stuck = _stretch_at(loss, level)
        if not is_due and stuck.length < LONG_AT_CHANCE_LOGS:
            return None
        at_chance = f"{number(stuck.level, 3)} = ln {classes}"
        message = f"Loss has been at chance level, {at_chance}, {stuck.when}."
        is_sure = is_due or _language_model_has_had_time(curves, stuck, classes)
        return Detection.over(stuck, message, _advice(curves), None if is_sure else "note")
    if is_due and _is_flat(curves, loss, level) and not _evaluation_improves(curves):
        return _flat_detection(curves, loss, level)
    return None


def _language_model_has_had_time(curves: Curves, stuck: Stretch, classes: int) -> bool:
    """Return whether a language model has guessed for long, and at more than a warmup's rate."""
    logs_since_warmup = (stuck.series.steps[stuck.start :] >= learning_rate.peak_step(curves)).sum()
    return classes == curves.number("vocab_size") and bool(logs_since_warmup >= LONG_AT_CHANCE_LOGS)


def _too_few_steps(curves: Curves, loss: Series) -> Detection | None:
    """Return a note if the run's epochs ended after very few steps, with the loss hardly lower."""
    total, is_set_by_epochs = curves.max_steps or 0, (curves.number("max_steps") or 0) < 0
    if not is_set_by_epochs or not 0 < total < SHORTEST_RUN_STEPS:
        return None
    is_last_log = 2 * loss.steps[-1] - loss.steps[-2] > total
    if not is_last_log or has_fallen(loss.values) or _evaluation_improves(curves):
        return None
    whole = Stretch.to_the_end(loss)
    message = (
        f"The run has only {total} steps, in which the loss went from {number(loss.values[0], 3)} "
        f"to {number(whole.level, 3)}: the model has hardly changed."
    )
    advice = f"Give it more updates: add data, or raise {argument(curves, 'num_train_epochs')}"
    if task.accumulation(curves) > 1:
        advice += f", or lower {argument(curves, 'gradient_accumulation_steps')}"
    return Detection.over(whole, message, f"{advice}.", "note")


def _flat_reward(curves: Curves, reward: Series) -> Detection | None:
    """Return a note if a policy's reward is surely where it began, late in the run."""
    if len(reward) < LEAST_REWARD_LOGS or not curves.max_steps or lacks_its_start(curves):
        return None
    if reward.steps[-1] < REWARD_SHARE_OF_RUN * curves.max_steps or not has_had_its_chance(curves):
        return None
    last_third = reward.values[-(len(reward) // 3) :]
    change = Change.between(reward.values[: len(last_third)], last_third)
    bound = FLAT_REWARD * abs(change.before)
    if abs(change.rise) + STANDARD_ERRORS * change.error >= bound or policy.is_gain(change):
        return None
    since_opening = Change.between(reward.values[: LEAST_REWARD_LOGS // 3], last_third)
    if abs(since_opening.rise) >= bound or policy.is_nearly_full(reward):
        return None
    whole = Stretch.to_the_end(reward)
    message = f"The reward has stayed at about {number(whole.level, 3)} {whole.when}."
    advice = (
        learning_rate.advice_on_standstill(curves),
        "Check that better completions really get a higher reward.",
    )
    return Detection.over(whole, message, advice, "note")


def _flat_detection(curves: Curves, loss: Series, level: float) -> Detection:
    """Return the detection for a flat loss, which is a note if the loss began lower."""
    whole, opening = Stretch.to_the_end(loss), float(loss.values[:OPENING_LOGS].mean())
    if level - opening > max(OPENING_RISE * abs(level), OPENING_RISE_NOISES * noise(loss.values)):
        message = (
            f"Loss rose from {number(opening, 3)} at the start to about {number(whole.level, 3)}, "
            "and has not come back."
        )
        advice = "Judge this run by an evaluation: its data or a term of its loss may have changed."
        return Detection.over(whole, message, advice, "note")
    message = f"Loss has stayed at about {number(whole.level, 3)} {whole.when}."
    return Detection.over(whole, message, _advice(curves))


def _advice(curves: Curves) -> str | Sentences:
    chosen = curves.get("logps/chosen")
    if chosen and not chosen.values.any():
        return (
            "The answers' log-probabilities are 0, so none of their tokens is scored. Check that "
            "`max_length` leaves room for them after the prompt."
        )
    checks = "Check that the labels match their inputs"
    if curves.grad_norm is None:  # A norm of 0 would have shown a frozen model.
        checks += ", and that the right parameters are trainable"
    return learning_rate.advice_on_standstill(curves), f"{checks}."


def _is_untouched(curves: Curves, loss: Series, level: float) -> bool:
    """Return whether a loss on pairs is so constant that the policy is still its reference."""
    if not curves.preference or len(loss) < UNTOUCHED_LOGS or loss.steps[-1] < UNTOUCHED_STEPS:
        return False
    return bool(np.ptp(loss.values) < UNTOUCHED_RANGE * level)


def _standard_error(values: Floats) -> float:
    """Return the standard error of the difference between the means of two thirds of a run."""
    return noise(values) * math.sqrt(2 / (len(values) // 3))


def _is_flat(curves: Curves, loss: Series, level: float) -> bool:
    """Return whether the loss is proved not to have moved since the start."""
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
    """Return whether an eval loss or the task metric has clearly got better."""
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
    """Return K, if the loss is ln K and the model may well be choosing among K things."""
    tolerances = {2: BINARY_CHANCE_TOLERANCE}
    for classes in _likely_class_counts(curves):
        tolerances[classes] = CHANCE_TOLERANCE
    for classes, tolerance in tolerances.items():
        if abs(level / math.log(classes) - 1) < tolerance:
            return classes
    return None


def _likely_class_counts(curves: Curves) -> Iterator[int]:
    """Yield the numbers of classes or tokens that the run gives a reason to expect."""
    for name in ("num_labels", "vocab_size"):
        count = curves.arguments.get(name)
        if isinstance(count, int) and count > 1:
            yield count
    if curves.preference:
        yield 2
    if "eval_accuracy" in curves.history or "eval_f1" in curves.history:
        yield from range(2, MOST_GUESSED_CLASSES + 1)


def _is_guessing(curves: Curves, loss: Series, level: float, classes: int) -> bool:
    """Return whether a loss at chance level has been there for the last two thirds of the run."""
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
    """Return the logs since the loss settled at a level, within its first two thirds."""
    size = block_size(len(loss))
    blocks = block_medians(loss.values[: 2 * len(loss) // 3], size)
    away = np.abs(blocks - level) > max(AWAY_SHARE * level, AWAY_NOISES * noise(loss.values))
    return Stretch.to_the_end(loss, after_last(away) * size)
