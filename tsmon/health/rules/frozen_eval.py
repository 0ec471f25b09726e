from collections.abc import Iterator

from tsmon.health import learning_rate, one_class
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch, unchanged_end
from tsmon.health.training import RUINED, eval_sets, evaluations
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.model.report import Sentences
from tsmon.text.numbers import counted, number

# Two rounded losses can be equal by chance.
SAME_LOSSES = 3
# At convergence, and at the end of a decay, updates can be too small to show in a rounded loss.
LEAST_LOSS = 1e-3
ENDING_SHARE = 0.8

PAGE = f"""
The evaluation gives the same result every time.

Why it matters: Either the weights do not change, or the model predicts one class whatever the
input.

Fires on: An eval loss that is identical in the last {SAME_LOSSES} evaluations. It also fires on the
signs of a model that predicts one class. The first sign is an accuracy that is always one value p,
or 1 - p, in at least {one_class.SAME_ACCURACIES} evaluations after step 0, while the eval loss has
not fallen by {one_class.LEARNING_FALL:.0%}. The last {one_class.SAME_ACCURACIES} evaluations are
enough if the training loss is no better than guessing, and either both p and 1 - p occur or the
accuracy was once {one_class.LOST_ACCURACY:.0%} higher. The second sign counts after
{one_class.SHARE_OF_RUN:.0%} of the run: {one_class.TELLING_SCORES} evaluations whose F1 is exactly
what predicting one class would give at their accuracy.

Stays quiet on: An eval loss of {LEAST_LOSS} or less, one that froze after {ENDING_SHARE:.0%} of the
run, and one that is known only to a console line's four digits; an accuracy above
{one_class.CEILING:.0%}; a plateau after learning, also in a log that lacks its start; an evaluation
that is repeated at one step. It also waits while the eval loss is at a new low in the first
{one_class.SHARE_OF_RUN:.0%} of the run, and has fallen by {one_class.SLOW_FALL:.1%} over the last
{one_class.SAME_ACCURACIES} evaluations.

What to do: Count the predicted classes. If there is one, lower the learning rate, add warmup and
check the class balance. If the loss is identical too, check that the evaluated model is the one
being trained.
"""

_CAUSES = (
    *(*RUINED, "diverging-loss", "back-at-chance", "stalled-lr", "zero-grad", "absurd-rate"),
    *("not-learning", "stuck-score"),
)


@curve_rule("frozen-eval", "warning", PAGE, spoils=True, follows=_CAUSES)
def frozen_eval(curves: Curves) -> Iterator[Detection]:
    """Flag an eval loss that never changes, or else scores that show one predicted class."""
    for loss in curves.eval_losses:
        if detection := _identical_loss(curves, evaluations(loss)):
            yield detection
            return
    for eval_set in eval_sets(curves):
        if stuck := one_class.find(curves, eval_set):
            yield _one_class_detection(curves, stuck)
            return


def _identical_loss(curves: Curves, loss: Series) -> Detection | None:
    """Return a detection if an eval loss repeats exactly, and rounding does not explain it."""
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
    return Detection.over(same, message, advice)


def _one_class_detection(curves: Curves, stuck: Stretch) -> Detection:
    """Return the detection for a score that is stuck as if one class were predicted."""
    distinct = sorted(set(stuck.values.tolist()), reverse=True)
    seen = " or ".join(dict.fromkeys(map(number, distinct)))
    count = f"all {stuck.length} evaluations"
    if stuck.start:
        count += f" {stuck.when}"
    message = f"{stuck.series.name} is {seen} in {count}: the model probably predicts one class."
    # A model that had learnt something was not held back by too low a rate.
    had_learnt = stuck.series.values.max() > stuck.values.max()
    cause: Sentences = (learning_rate.advice_on_standstill(curves),)
    if had_learnt:
        cause = learning_rate.advice_on_instability(curves, stuck.first_step)
    advice = ("Count the predicted classes, and check their balance in the data.", *cause)
    return Detection.over(stuck, message, advice)
