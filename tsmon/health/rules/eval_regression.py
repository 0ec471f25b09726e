from collections.abc import Iterator

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import after_last
from tsmon.health.stretch import Stretch
from tsmon.health.training import RUINED, evaluations, main_score, training_loss_stalls
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# Noise and overfitting cost a score a few points, not half of it or twice the errors.
WORSE_FACTOR = 2
# One evaluation can be unlucky.
BAD_EVALUATIONS = 2
# A score that never passed this halves by chance.
LEAST_SCORE = 0.1
# An error rate near 0 doubles by chance, so its rise must also matter beside where it began.
RISE_OF_FIRST = 0.25

PAGE = f"""
The evaluation is lastingly much worse than it was, and overfitting does not explain it.

Why it matters: The model has lost an ability that the training loss does not measure.

Fires on: An eval set's main task metric that is below 1/{WORSE_FACTOR} of its best, or an error
rate that is over {WORSE_FACTOR} times its best, in the last {BAD_EVALUATIONS} evaluations. Without
a task metric, the eval loss is judged as an error rate if the training loss has not fallen, except
in GRPO and PPO.

Stays quiet on: One bad evaluation; a score that never passed {LEAST_SCORE}; an error rate that rose
by under {RISE_OF_FIRST:.0%} of its first value.

What to do: Use a checkpoint from before the onset. Look at some predictions, and check that
evaluation prepares its inputs as training does.
"""


@curve_rule("eval-regression", "warning", PAGE, follows=(*RUINED, "diverging-loss"))
def eval_regression(curves: Curves) -> Iterator[Sign]:
    evaluated = (*curves.eval_losses, *curves.eval_scores)
    for eval_set in dict.fromkeys(curves.meaning(series.name).eval_set for series in evaluated):
        score = main_score(curves, eval_set)
        sign = _regression(curves, score) if score else _regression_of_loss(curves, eval_set)
        if sign:
            yield sign


def _regression_of_loss(curves: Curves, eval_set: str) -> Sign | None:
    losses = [loss for loss in curves.eval_losses if curves.meaning(loss.name).eval_set == eval_set]
    if not losses or curves.reinforcement:
        return None
    loss = evaluations(losses[0])
    sign = _regression(curves, loss)
    if sign is None:
        return None
    # While the training loss falls, this is overfitting.
    best_step = int(loss.steps[_best_index(curves, loss)])
    return sign if training_loss_stalls(curves, best_step, sign.last_step) else None


def _best_index(curves: Curves, series: Series) -> int:
    return int((curves.direction(series.name) * series.values).argmax())


def _regression(curves: Curves, series: Series) -> Sign | None:
    if not series:
        return None
    index = _best_index(curves, series)
    best, later = series.values[index], series.values[index + 1 :]
    if curves.direction(series.name) > 0:
        is_bad = (later < best / WORSE_FACTOR) & (best > LEAST_SCORE)
    else:
        least_rise = max((WORSE_FACTOR - 1) * abs(best), RISE_OF_FIRST * abs(series.values[0]))
        is_bad = later - best > least_rise
    bad = Stretch.to_the_end(series, index + 1 + after_last(~is_bad))
    if bad.length < BAD_EVALUATIONS:
        return None

    message = (
        f"{series.name} went from {number(best)} at step {series.steps[index]} to "
        f"{number(series.last)}, and has been that bad {bad.when}."
    )
    advice = (
        "Use a checkpoint from before it, and look at some predictions. Too high a learning rate, "
        "or inputs that evaluation prepares differently, are likely causes."
    )
    return Sign.over(bad, message, advice)
