"""Evaluations that get worse, or never change."""

from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import Stretch, between, median, once_per_step
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import counted, number

_BROKEN = ("zero-loss", "nan-loss", "nan-grad", "diverging-loss")
# Eval loss wobbles by a few percent in healthy runs.
_NOTED_RISE = 0.05
_WARNED_RISE = 0.15


def _evaluations(series: Series) -> Series:
    return once_per_step(series.finite)


def _headline(curves: Curves, eval_set: str) -> Series | None:
    """An eval set's main task metric. Per-class scores are too noisy to judge by."""
    scores = (
        series for series in curves.eval_scores if curves.meaning(series.name).eval_set == eval_set
    )
    return next((found for series in scores if (found := _evaluations(series))), None)


def _training_falls(curves: Curves, first_step: int, last_step: int) -> bool | None:
    """None if too little training loss was logged to tell."""
    before, after = (
        between(curves.loss, 0, first_step),
        between(curves.loss, first_step + 1, last_step),
    )
    if not len(before) or not len(after):
        return None
    window = max(1, min(len(before), len(after)) // 3)
    return bool(after[-window:].mean() < before[-window:].mean())


@curve_rule("overfitting", "warning", follows=(*_BROKEN, "eval-regression"))
def overfitting(curves: Curves) -> Iterator[Sign]:
    """Eval loss is lastingly up while the training loss falls.

    Why it matters: The model is memorising its training rows, and the best checkpoint is behind you.

    Fires on: The last two evaluations 5% above the best, as a note. It is a warning once three in a row have been 15%
    above it, or two with the second 45%, unless the task metric has improved since.

    Stays quiet on: One noisy evaluation, stairs in the training loss at each epoch, and rises that are tiny beside the
    first evaluation.

    What to do: Use the best checkpoint, and set `load_best_model_at_end` with early stopping. More data, fewer epochs
    or more regularisation put the turn off.
    """
    for series in map(_evaluations, () if curves.reinforcement else curves.eval_losses):
        if len(series) < 3 or (best := int(series.values.argmin())) > len(series) - 3:
            continue
        lowest, best_step = float(series.values[best]), int(series.steps[best])
        rises = (series.values[best + 1 :] - lowest) / max(abs(lowest), 0.1 * abs(series.values[0]))
        stretch = Stretch(series, best + 1, len(series))
        high = rises > _WARNED_RISE
        lasting = (high[:-2] & high[1:-1] & high[2:]).any() or (
            len(rises) > 3 and high[-1] and rises[-3:].min() > 0.1
        )
        was_high = lasting or (high[:-1] & (rises[1:] > 3 * _WARNED_RISE)).any()
        if (
            not rises[-2:].min() > _NOTED_RISE
            or _training_falls(curves, best_step, stretch.last_step) is False
        ):
            continue
        score = _headline(curves, curves.meaning(series.name).eval_set)
        improved = score is not None and _improved_since(
            score, curves.direction(score.name), best_step
        )
        message = (
            f"{series.name} is up {series.last / lowest - 1:.0%} from its best, {number(lowest)} at step {best_step}, "
            if lowest > 0
            else f"{series.name} is up from its best, {number(lowest)} at step {best_step}, "
        )
        message += (
            f"but {score.name} has improved since."
            if score and improved
            else "while the training loss falls."
        )
        advice = (
            "The model is probably memorising its training rows. Use the best checkpoint, and stop early next time; "
            "more data or regularisation puts the turn off."
        )
        yield Sign(
            *stretch.where, message, advice, severity=None if was_high and not improved else "note"
        )


def _improved_since(score: Series, direction: int, step: int) -> bool:
    """Whether a score has gone on to a better value, and has not slid far from where it was."""
    values = direction * score.values
    at = max(0, int(np.searchsorted(score.steps, step, "right")) - 1)
    later = values[at + 1 :]
    return bool(
        len(later)
        and later.max() >= values[at]
        and later[-3:].max() > values[at] - 0.02 * abs(values[at])
    )


@curve_rule("eval-regression", "warning", follows=_BROKEN)
def eval_regression(curves: Curves) -> Iterator[Sign]:
    """The evaluation is lastingly much worse than it was, and overfitting does not explain it.

    Why it matters: The model has lost an ability that the training loss does not measure.

    Fires on: A task metric that has lost half of its best value, or an error rate that has doubled, in the last two
    evaluations. Without a task metric: an eval loss that has doubled while the training loss has not fallen.

    Stays quiet on: One bad evaluation, and scores too small for their changes to mean anything.

    What to do: Use a checkpoint from before the onset. Look at some predictions, and check that evaluation prepares
    its inputs as training does.
    """
    for eval_set in dict.fromkeys(
        curves.meaning(s.name).eval_set for s in (*curves.eval_losses, *curves.eval_scores)
    ):
        losses = [
            _evaluations(s)
            for s in curves.eval_losses
            if curves.meaning(s.name).eval_set == eval_set
        ]
        series = _headline(curves, eval_set) or next(iter(losses), None)
        if series is None or len(series) < 3 or (curves.reinforcement and series in losses):
            continue
        direction, values = curves.direction(series.name), series.values
        best = int((direction * values).argmax())
        if direction > 0:
            bad = (values < values[best] / 2) & (values[best] > 0.1)
        else:
            bad = values - values[best] > max(abs(values[best]), 0.25 * abs(values[0]))
        bad[: best + 1] = False
        if not bad[-2:].all():
            continue
        stretch = Stretch(series, int(np.flatnonzero(~bad)[-1]) + 1, len(series))
        if (
            series in losses
            and _training_falls(curves, int(series.steps[best]), stretch.last_step) is not False
        ):
            continue
        message = (
            f"{series.name} went from {number(values[best])} at step {series.steps[best]} to {number(series.last)}, "
            f"and has been that bad {stretch.when}."
        )
        advice = (
            "Use a checkpoint from before it, and look at some predictions. Too high a learning rate, or inputs that "
            "evaluation prepares differently, are likely causes."
        )
        yield Sign(*stretch.where, message, advice)


@curve_rule("frozen-eval", "warning", follows=(*_BROKEN, "stalled-lr", "zero-grad", "not-learning"))
def frozen_eval(curves: Curves) -> Iterator[Sign]:
    """The evaluation gives the same result every time.

    Why it matters: Either the weights do not change, or the model predicts one class whatever the input.

    Fires on: An eval loss that is identical at three steps in a row. Or an accuracy that is one value p, or 1 - p, in
    every one of at least four evaluations, while the eval loss does not improve.

    Stays quiet on: A score at its ceiling, a plateau after learning, and an evaluation that is repeated at one step.

    What to do: Count the predicted classes. If there is one, lower the learning rate, add warmup and check the class
    balance. If the loss is identical too, check that the evaluated model is the one being trained.
    """
    for series in map(_evaluations, curves.eval_losses):
        moved = np.flatnonzero(series.values != series.values[-1:])
        same = Stretch(series, int(moved[-1]) + 1 if len(moved) else 0, len(series))
        # At the end of a decay, and at convergence, updates can be too small to show in a rounded loss.
        ending = curves.max_steps and same.length and same.first_step > 0.8 * curves.max_steps
        if (
            same.length >= 3
            and abs(series.last) > 1e-3
            and not ending
            and not curves.history.has_few_digits(series.rows[-1])
        ):
            message = f"{series.name} is exactly {number(series.last)} in {counted(same.length, 'evaluation')} {same.when}."
            advice = "The weights are probably not changing. Check that the evaluated model is the one being trained."
            yield Sign(*same.where, message, advice)
            return
    for series in map(_evaluations, curves.eval_scores):
        if curves.meaning(series.name).base in ("accuracy", "acc", "accuracy/accuracy") and (
            sign := _one_class(curves, series)
        ):
            yield sign
            return


def _one_class(curves: Curves, accuracy: Series) -> Sign | None:
    accuracy = accuracy.where(accuracy.steps > 0)
    if len(accuracy) < 4:
        return None
    whole = 100 if accuracy.values.max() > 1 else 1
    shares = accuracy.values / whole
    share = max(shares[-1], 1 - shares[-1])
    stuck = np.abs(np.maximum(shares, 1 - shares) - share) < 1e-4
    losses = between(
        next(iter(curves.eval_losses), None), int(accuracy.steps[0]), int(accuracy.steps[-1])
    )
    learning = len(losses) > 1 and median(losses[-3:]) < 0.8 * losses[0]
    if not stuck.all() or shares.min() > 0.98 or learning:
        return None
    seen = " or ".join(
        number(value * whole)
        for value in sorted({round(value, 4) for value in shares.tolist()})[::-1][:2]
    )
    message = f"{accuracy.name} is {seen} in all {len(accuracy)} evaluations: the model probably predicts one class."
    advice = "Count the predicted classes. Lower the learning rate, add warmup, and check the balance of the classes."
    return Sign(*Stretch(accuracy, 0, len(accuracy)).where, message, advice)
