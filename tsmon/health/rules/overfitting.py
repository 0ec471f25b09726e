from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import runs_of
from tsmon.health.stretch import Stretch
from tsmon.health.training import RUINED, evaluations, main_score, training_loss_stalls
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.text.numbers import number

# Eval loss wobbles by a few percent in healthy runs, and one evaluation can be unlucky.
NOTED_RISE = 0.05
NOTED_EVALUATIONS = 2
# Healthy runs go this high for an evaluation or two. A real overfitted one rose by just 17%.
WARNED_RISE = 0.15
WARNED_EVALUATIONS = 3
# A run that evaluates once an epoch may end before a third, so a steep rise does not wait for it.
STEEP_RISE = 0.45
# Nor does a slow rise wait for three high ones, once it is long and has been nearly as high.
CREEPING_RISE = 0.1
CREEPING_EVALUATIONS = 4
# Near 0 an eval loss doubles by chance, so a rise is a share of at least this much of the first.
LEAST_SCALE = 0.1
# Eval loss often rises while the task metric holds. A score this near has held.
SCORE_SLIDE = 0.02
LATEST_SCORES = 3

PAGE = f"""
Eval loss is lastingly up while the training loss falls.

Why it matters: The model is memorising its training rows, and the best checkpoint is behind you.

Fires on: The last {NOTED_EVALUATIONS} evaluations {NOTED_RISE:.0%} above the best, as a note. It is
a warning once {WARNED_EVALUATIONS} in a row have been {WARNED_RISE:.0%} above it; or one has, and
the next {STEEP_RISE:.0%}; or the latest is, after {CREEPING_EVALUATIONS} or more since the best
with the last {WARNED_EVALUATIONS} all {CREEPING_RISE:.0%} above it. It stays a note if the task
metric has since matched its value at that best, and one of its last {LATEST_SCORES} is within
{SCORE_SLIDE:.0%} of that or better.

Stays quiet on: One noisy evaluation; a training loss that has not fallen since the best; GRPO and
PPO; rises that are tiny beside the first evaluation, since a best below {LEAST_SCALE:.0%} of that
counts as that large.

What to do: Use the best checkpoint, and set `load_best_model_at_end` with early stopping. More
data, fewer epochs or more regularisation put the turn off.
"""


@curve_rule("overfitting", "warning", PAGE, follows=(*RUINED, "diverging-loss", "eval-regression"))
def overfitting(curves: Curves) -> Iterator[Sign]:
    if curves.reinforcement:
        return
    for loss in curves.eval_losses:
        if sign := _judge_eval_set(curves, evaluations(loss)):
            yield sign


def _judge_eval_set(curves: Curves, loss: Series) -> Sign | None:
    if not loss:
        return None
    best = int(loss.values.argmin())
    lowest, best_step = float(loss.values[best]), int(loss.steps[best])
    since = Stretch.to_the_end(loss, best + 1)
    rises = (since.values - lowest) / max(abs(lowest), LEAST_SCALE * abs(loss.values[0]))
    if since.length < NOTED_EVALUATIONS or not (rises[-NOTED_EVALUATIONS:] > NOTED_RISE).all():
        return None
    if training_loss_stalls(curves, best_step, since.last_step):
        return None

    up = f"up {loss.last / lowest - 1:.0%}" if lowest > 0 else "up"
    is_up = f"{loss.name} is {up} from its best, {number(lowest)} at step {best_step}"
    advice = (
        "The model is probably memorising its training rows. Use the best checkpoint, and stop "
        "early next time; more data or regularisation puts the turn off."
    )
    score = main_score(curves, curves.meaning(loss.name).eval_set)
    if score and _has_improved(score, curves.direction(score.name), best_step):
        return Sign.over(since, f"{is_up}, but {score.name} has improved since.", advice, "note")
    message = f"{is_up}, while the training loss falls."
    return Sign.over(since, message, advice, "warning" if _is_grave(rises) else "note")


def _is_grave(rises: Floats) -> bool:
    """`rises` are those of each evaluation since the best, as shares of it."""
    high = rises > WARNED_RISE
    starts, ends = runs_of(high)
    if (ends - starts >= WARNED_EVALUATIONS).any():
        return True
    if (high[:-1] & (rises[1:] > STEEP_RISE)).any():
        return True
    nearly_high = (rises[-WARNED_EVALUATIONS:] > CREEPING_RISE).all()
    return bool(len(rises) >= CREEPING_EVALUATIONS and nearly_high and high[-1])


def _has_improved(score: Series, direction: int, step: int) -> bool:
    """Whether a score has matched or beaten its value at a step, and has not slid far since."""
    merits = direction * score.values
    at = max(0, int(np.searchsorted(score.steps, step, "right")) - 1)
    then, later = merits[at], merits[at + 1 :]
    if not len(later) or later.max() < then:
        return False
    return bool(later[-LATEST_SCORES:].max() > then - SCORE_SLIDE * abs(then))
