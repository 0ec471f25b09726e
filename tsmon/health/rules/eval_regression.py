from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import after_last
from tsmon.health.stretch import Levels, Stretch, between
from tsmon.health.training import (
    RUINED,
    SUBSTANTIAL_LOSS,
    eval_metric,
    eval_sets,
    evaluations,
    main_score,
    ordinary_loss,
    training_loss_stalls,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Mask, Series
from tsmon.model.level import level
from tsmon.model.report import Severity
from tsmon.text.numbers import number

# Noise and overfitting cost a score a few points, not half of it or twice the errors.
WORSE_FACTOR = 2
# One evaluation can be unlucky.
BAD_EVALUATIONS = 2
# A score that never passed this halves by chance.
LEAST_SCORE = 0.1
# An error rate near 0 doubles by chance, so its rise must also matter beside where it began.
RISE_OF_FIRST = 0.25
# A smaller rise in errors is worth a word if the eval loss, which picks the best model, hides it.
HIDDEN_FACTOR = 1.3
HIDDEN_RISE_OF_FIRST = 0.1
# Two losses on different rows do not rise together by chance, so smaller rises count.
EVAL_LOSS_FACTOR = 1.25
TRAINING_LOSS_FACTOR = 1.1
# A task metric that has gained this share meanwhile shows that the model is not getting worse.
SCORE_GAIN = 0.1

PAGE = f"""
The evaluation stays much worse than it was, and overfitting does not explain it.

Why it matters: The model has lost an ability, which the training loss may not measure.

Fires on: An eval set whose main task metric is below 1/{WORSE_FACTOR} of its best in the last
{BAD_EVALUATIONS} evaluations. For an error rate, the limit is {WORSE_FACTOR} times its best. If
there is no task metric and the training loss has not fallen, the eval loss is judged like an error
rate, except in GRPO and PPO. The rule also fires if both losses have risen since the best
evaluation. The eval loss must then be over {EVAL_LOSS_FACTOR} times its best in those evaluations.
The training loss must be over {TRAINING_LOSS_FACTOR} times what it was then, in every block of the
later half of the time since. That case is ignored if the task metric has gained {SCORE_GAIN:.0%}
meanwhile.

As a note: An error rate that is over {HIDDEN_FACTOR} times its best in those evaluations, and up by
{HIDDEN_RISE_OF_FIRST:.0%} of its first value, while the eval loss is lower than it was at that
best.

Stays quiet on: One bad evaluation; a score that never passed {LEAST_SCORE}; an error rate that rose
by under {RISE_OF_FIRST:.0%} of its first value.

What to do: Use a checkpoint from before the onset. Look at some predictions. If the eval loss still
falls, look at how they are generated, and choose the best model by the task metric.
"""

_CAUSES = (*RUINED, "diverging-loss", "back-at-chance", "rising-loss", "inverted-best")


@curve_rule("eval-regression", "warning", PAGE, spoils=True, follows=_CAUSES)
def eval_regression(curves: Curves) -> Iterator[Detection]:
    """Flag each eval set whose main score, or else its loss, has got clearly worse."""
    for eval_set in eval_sets(curves):
        score = main_score(curves, eval_set)
        detection = _regression(curves, score) if score else _regression_of_loss(curves, eval_set)
        if detection is None or detection.severity == "note":
            detection = _both_losses_rose(curves, eval_set, score) or detection
        if detection:
            yield detection


def _both_losses_rose(curves: Curves, eval_set: str, score: Series | None) -> Detection | None:
    """Return a detection if the eval loss has risen from its best, and the training loss too."""
    loss, training = eval_metric(curves, eval_set, "loss"), ordinary_loss(curves)
    if loss is None or not training:
        return None
    best = _best_index(curves, loss)
    lowest, best_step = float(loss.values[best]), int(loss.steps[best])
    is_high = _has_risen(loss, lowest, EVAL_LOSS_FACTOR, HIDDEN_RISE_OF_FIRST)
    if len(loss) - after_last(~is_high) < BAD_EVALUATIONS or _has_gained(curves, score, best_step):
        return None
    then = _level_before_a_rise(training, best_step)
    if then is None:
        return None
    worse = Stretch.to_the_end(loss, best + 1)
    message = (
        f"Both losses have risen since step {best_step}: {loss.name} from {number(lowest, 3)} to "
        f"{number(loss.last, 3)}, and the training loss from {number(then, 3)} to "
        f"{number(level(training), 3)}."
    )
    advice = learning_rate.advice_on_instability(curves, worse.first_step)
    return Detection.over(worse, message, advice)


def _level_before_a_rise(training: Series, step: int) -> float | None:
    """Return the training loss at a step, if it has been lastingly higher since."""
    levels = Levels.of(training)
    block = max(0, int(np.searchsorted(training.steps, step, "right")) - 1) // levels.size
    if len(levels.medians) - block <= BAD_EVALUATIONS:
        return None
    then, since = float(levels.medians[block]), levels.medians[block + 1 :]
    least_rise = max((TRAINING_LOSS_FACTOR - 1) * abs(then), SUBSTANTIAL_LOSS)
    return then if since[len(since) // 2 :].min() - then > least_rise else None


def _has_gained(curves: Curves, score: Series | None, step: int) -> bool:
    """Return whether a task metric is clearly better than it was at a step."""
    since = between(score, step, curves.history.last_step)
    if score is None or not len(since):
        return False
    gain = curves.direction(score.name) * (since[-1] - since[0])
    return bool(gain > SCORE_GAIN * abs(since[0]))


def _regression_of_loss(curves: Curves, eval_set: str) -> Detection | None:
    """Return a detection if the eval loss is far worse while the training loss has stalled."""
    losses = [loss for loss in curves.eval_losses if curves.meaning(loss.name).eval_set == eval_set]
    if not losses or curves.reinforcement:
        return None
    loss = evaluations(losses[0])
    detection = _regression(curves, loss)
    if detection is None:
        return None
    # While the training loss falls, this is overfitting.
    best_step = int(loss.steps[_best_index(curves, loss)])
    return detection if training_loss_stalls(curves, best_step, detection.last_step) else None


def _best_index(curves: Curves, series: Series) -> int:
    return int((curves.direction(series.name) * series.values).argmax())


def _regression(curves: Curves, series: Series) -> Detection | None:
    """Return a detection if the latest evaluations of a metric are far worse than its best."""
    if not series:
        return None
    index = _best_index(curves, series)
    best = float(series.values[index])
    if curves.direction(series.name) > 0:
        is_bad = (series.values < best / WORSE_FACTOR) & (best > LEAST_SCORE)
    else:
        is_bad = _has_risen(series, best, WORSE_FACTOR, RISE_OF_FIRST)
    is_hidden = _eval_loss_fell(curves, series, index)
    severity: Severity = "warning"
    if is_hidden and curves.direction(series.name) < 0 and not is_bad[-BAD_EVALUATIONS:].all():
        is_bad, severity = _has_risen(series, best, HIDDEN_FACTOR, HIDDEN_RISE_OF_FIRST), "note"
    bad = Stretch.to_the_end(series, after_last(~is_bad))
    if bad.length < BAD_EVALUATIONS:
        return None

    message = (
        f"{series.name} went from {number(best)} at step {series.steps[index]} to "
        f"{number(series.last)}, and has been far worse {bad.when}"
    )
    advice = f"Use the checkpoint of step {series.steps[index]}, and look at some predictions."
    if is_hidden:
        message += ", although the eval loss fell"
        advice += " The loss does not show faults in decoding, such as repeated or empty output."
        if series.name != curves.chosen_metric:
            advice += f" Choose the best model by {series.name}."
    return Detection.over(bad, f"{message}.", advice, severity)


def _has_risen(errors: Series, best: float, factor: float, share_of_first: float) -> Mask:
    """Return for each evaluation whether it is above the best by a factor and by enough."""
    least_rise = max((factor - 1) * abs(best), share_of_first * abs(errors.values[0]))
    has_risen: Mask = errors.values - best > least_rise
    return has_risen


def _eval_loss_fell(curves: Curves, score: Series, best: int) -> bool:
    """Return whether the eval loss has fallen since a score's best evaluation."""
    loss = eval_metric(curves, curves.meaning(score.name).eval_set, "loss")
    since = between(loss, int(score.steps[best]), int(score.steps[-1]))
    return len(since) > 1 and bool(since[-1] < since[0])
