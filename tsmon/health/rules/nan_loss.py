from collections.abc import Iterator

import numpy as np

from tsmon.health.resume import STEPS_BEFORE_NAN
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch, step_before, stretches
from tsmon.health.training import first_sign_of_nan, nan_advice, uses_fp16
from tsmon.model.curves import Curves, NanSteps
from tsmon.model.history import Series
from tsmon.text.numbers import number

# One odd batch can give a policy a KL or reward of NaN. A quarter of all batches cannot be odd.
BAD_LOGS = 5
WINDOW_LOGS = 20
# So many odd batches do not follow each other by chance.
LASTING_STEPS = 5

PAGE = f"""
The training loss is NaN or infinite.

Why it matters: Once a NaN reaches the weights, no later step can recover.

Fires on: A loss that is not finite. In GRPO and PPO, also a KL or reward that is not finite in
{BAD_LOGS} of {WINDOW_LOGS} logs in a row; that is active until {WINDOW_LOGS} in a row are finite.
TRL's null counts as NaN. A KL that was never a number counts only if `beta` is known and not 0. In
a recorded job, also each NaN that the Trainer leaves out of its log, on any rank. That is a
warning, and an error once it has lasted for {LASTING_STEPS} steps.

What to do: Stop, and resume from a checkpoint before the onset. Suspect fp16 first, above all with
a model that was pretrained in bf16; then the learning rate; then the batch at the onset.
"""


@curve_rule("nan-loss", "error", PAGE, spoils=True, follows=("zero-loss",))
def nan_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that is not finite, whether it was logged or only the recorder saw it.

    In reinforcement learning, a KL or a reward that is often not finite counts too.
    """
    loss = curves.loss
    if loss and not np.isfinite(loss.values).all():
        yield _logged(curves, stretches(loss, ~np.isfinite(loss.values))[0])
    elif curves.nans:
        hidden = _hidden(curves, curves.nans)
        yield hidden._replace(last_good_step=max(0, hidden.first_step - STEPS_BEFORE_NAN))
    elif curves.reinforcement:
        of_the_kl = _often_not_finite(curves, _used_kl(curves))
        if detection := of_the_kl or _often_not_finite(curves, curves.reward):
            yield detection


def _logged(curves: Curves, nans: Stretch) -> Detection:
    """Return the detection for a stretch of losses that the Trainer logged as NaN or infinite."""
    onset = first_sign_of_nan(curves, nans)
    message = f"Loss {nans.is_or_was} {number(nans.values[-1])} {nans.when}."
    detection = Detection.over(nans, message, nan_advice(curves, onset))._replace(first_step=onset)
    if curves.nans and nans.first_step in (curves.nans.first, curves.nans.streak_from):
        last_good_step = min(step_before(nans.series, onset), nans.first_step - STEPS_BEFORE_NAN)
        return detection._replace(last_good_step=max(0, last_good_step))
    return detection


def _hidden(curves: Curves, nans: NanSteps) -> Detection:
    """Return the detection for NaN losses that only the recorder has seen."""
    if nans.is_ongoing and nans.last - nans.streak_from + 1 >= LASTING_STEPS:
        since = nans.streak_from
        message = (
            f"Loss is NaN at every step since {since}, which the Trainer leaves out of its log."
        )
        return Detection("loss", since, nans.last, message, nan_advice(curves, since))
    when = f"at step {nans.first}"
    if nans.steps > 1:
        when = f"at {nans.steps} steps from {nans.first} to {nans.last}"
    message = f"Loss was NaN {when}, which the Trainer leaves out of its log."
    advice = (
        "Look at those batches. The loss is NaN if all of a batch's labels are masked or cut off."
    )
    if uses_fp16(curves):
        advice += " It can also come from fp16 overflow: use bf16."
    return Detection("loss", nans.first, nans.last, message, advice, active=False)


def _used_kl(curves: Curves) -> Series | None:
    """Return the KL, unless it was never a number and so may not be computed at all."""
    return curves.kl if curves.kl and (curves.kl.finite or curves.number("beta")) else None


def _often_not_finite(curves: Curves, series: Series | None) -> Detection | None:
    """Return a detection if many logs of a series, close together, are not finite."""
    if series is None:
        return None
    bad = np.flatnonzero(~np.isfinite(series.values))
    if len(bad) < BAD_LOGS:
        return None
    # From each bad log to the one that makes BAD_LOGS of them.
    distances = bad[BAD_LOGS - 1 :] - bad[: len(bad) - BAD_LOGS + 1]
    if distances.min() >= WINDOW_LOGS:
        return None

    first, last = int(series.steps[bad[0]]), int(series.steps[bad[-1]])
    active = len(series) - int(bad[-1]) <= WINDOW_LOGS
    message = f"{series.name} is not finite in {len(bad)} of {len(series)} logs since step {first}."
    advice = "Check what the reward functions return for odd completions."
    if series is not curves.reward:
        advice = f"The policy update is probably unstable. {nan_advice(curves, first)}"
    return Detection(series.name, first, last, message, advice, active)
