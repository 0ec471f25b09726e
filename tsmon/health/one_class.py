"""Whether a classifier's scores show that it gives one class to every input."""

import numpy as np

from tsmon.health.stats import after_last, median
from tsmon.health.stretch import Stretch, at_steps, between
from tsmon.health.training import eval_metric, lacks_its_start
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Mask, Series

# An accuracy has few possible values on a small eval set, so it repeats more easily than a loss.
SAME_ACCURACIES = 4
# Scores are often logged to four digits.
TOLERANCE = 1e-4
# Above this the task is solved, and there is nothing left to gain.
CEILING = 0.98
# A model whose eval loss has fallen this far is learning, though no prediction has flipped yet.
LEARNING_FALL = 0.2
LATEST_LOSSES = 3
# Early in a run, so is one whose eval loss is at a new low, this far below that of a while ago.
SLOW_FALL = 0.005
# A model that knows only the shares of two classes has their entropy as its loss, or a little less
# where the training rows are split otherwise.
PRIOR_SHARE = 0.9
# Overfitting costs fewer points than this.
LOST_ACCURACY = 0.05
# An F1 that fits exactly leaves no doubt about the predictions, but a slow start has those too.
TELLING_SCORES = 3
SHARE_OF_RUN = 0.5
MOST_CLASSES = 100

# Not token accuracy, which barely moves in a healthy fine-tune.
_ACCURACIES = ("accuracy", "acc", "accuracy/accuracy")
_F1_SCORES = ("f1", "f1_score", "f1/f1", "macro_f1", "f1_macro", "weighted_f1", "f1_weighted")
_PERCENT = 100
_BINARY = 2


def find(curves: Curves, eval_set: str) -> Stretch | None:
    """Return the latest accuracies, as far back as they are those of predicting one class."""
    accuracy = eval_metric(curves, eval_set, *_ACCURACIES)
    if accuracy is None:
        return None
    shares = _as_shares(accuracy.values)
    if not 0 < shares[-1] <= CEILING:  # An exact match of whole answers can stay at 0.
        return None
    # Of two classes, a model that switches to the other one scores 1 - p.
    majorities = np.maximum(shares, 1 - shares)
    stuck = Stretch.to_the_end(
        accuracy, after_last(np.abs(majorities - majorities[-1]) >= TOLERANCE)
    )
    if stuck.length >= SAME_ACCURACIES and _is_no_plateau(curves, eval_set, stuck, shares):
        return stuck
    return _told_by_f1(curves, eval_set, accuracy)


def _as_shares(scores: Floats) -> Floats:
    """Return scores as shares of 1, if they were logged in percent."""
    return scores / _PERCENT if scores.max() > 1 else scores


def _is_no_plateau(curves: Curves, eval_set: str, stuck: Stretch, shares: Floats) -> bool:
    """Return whether a repeated accuracy is that of one class.

    A model that has learnt all that it can repeats its accuracy too.
    """
    from_the_start = stuck.start == 0 and not lacks_its_start(curves)
    loss = eval_metric(curves, eval_set, "loss")
    if from_the_start and _is_starting_slowly(curves, loss):
        return False
    if from_the_start and not _loss_falls(loss, stuck):
        return True
    latest = shares[stuck.start :]
    has_flipped = np.ptp(latest) > TOLERANCE
    has_relapsed = shares.max() > latest.max() + LOST_ACCURACY
    has_two_classes = from_the_start and curves.number("num_labels") == _BINARY
    if not (has_flipped or has_relapsed or has_two_classes):
        return False
    losses = between(curves.loss, stuck.first_step, stuck.last_step)
    return len(losses) > 0 and losses.mean() > PRIOR_SHARE * _entropy(float(latest[-1]))


def _is_starting_slowly(curves: Curves, loss: Series | None) -> bool:
    """Return whether the eval loss is still on its way down, in the first part of the run."""
    if loss is None or loss.steps[-1] >= SHARE_OF_RUN * (curves.max_steps or np.inf):
        return False
    a_while_ago = loss.values[-SAME_ACCURACIES:][0]
    return bool(loss.last == loss.values.min() and loss.last < (1 - SLOW_FALL) * a_while_ago)


def _entropy(share: float) -> float:
    """Return the loss of a model that knows only that one of two classes has this share."""
    both = np.array([share, 1 - share])
    return float(-np.nansum(both * np.log(both)))


def _loss_falls(loss: Series | None, stretch: Stretch) -> bool:
    """Return whether an eval loss fell far during a stretch."""
    losses = between(loss, stretch.first_step, stretch.last_step)
    if len(losses) <= 1:
        return False
    return bool(median(losses[-LATEST_LOSSES:]) < (1 - LEARNING_FALL) * losses[0])


def _told_by_f1(curves: Curves, eval_set: str, accuracy: Series) -> Stretch | None:
    """Return the latest accuracies whose F1 shows one class, once the run is far enough along."""
    f1 = eval_metric(curves, eval_set, *_F1_SCORES)
    if f1 is None or not curves.max_steps or accuracy.steps[-1] < SHARE_OF_RUN * curves.max_steps:
        return None
    scores = _as_shares(at_steps(f1, accuracy.steps, missing=-1))
    fits = _is_f1_of_one_class(_as_shares(accuracy.values), scores)
    stuck = Stretch.to_the_end(accuracy, after_last(~fits))
    return stuck if stuck.length >= TELLING_SCORES else None


def _is_f1_of_one_class(accuracies: Floats, scores: Floats) -> Mask:
    """Return for each evaluation whether its F1 is what predicting one class gives.

    At an accuracy of p, that class has an F1 of 2p / (1 + p). The logged F1 may be that, weighted
    by p, or shared among K classes.
    """
    of_the_class = 2 * accuracies / (1 + accuracies)
    classes = np.clip(np.round(of_the_class / scores), 1, MOST_CLASSES)
    errors = np.minimum(
        np.abs(scores - of_the_class / classes), np.abs(scores - of_the_class * accuracies)
    )
    # Near 0 and near 1, all of these lie too close to what any model scores.
    fits: Mask = (errors < TOLERANCE) & (accuracies < CEILING) & (scores > 1 - CEILING)
    return fits
