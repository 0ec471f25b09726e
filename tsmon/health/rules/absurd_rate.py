from collections.abc import Callable, Iterator

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import clearly_falls, median
from tsmon.health.stretch import Duration, Stretch
from tsmon.health.training import (
    RUINED,
    has_fallen,
    has_had_its_chance,
    lacks_its_start,
    ordinary_loss,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Floats
from tsmon.text.numbers import number

# The lowest rate of a real healthy run is 1e-8. Below that, updates vanish in a float32 weight.
TOO_LOW = 5e-9
# Prompt tuning and SGD learn at such rates, so the loss must fail to fall too.
TOO_HIGH = 0.1
# Enough for a loss to show that the logged rate is not the one that matters.
LASTING = Duration(logs=10, or_steps=100)
# A loss that is this many times its first has answered the question.
BLOWN_UP = 2

PAGE = f"""
The learning rate is far outside the range in which models learn.

Why it matters: It is nearly always a typo in the exponent, and it wastes the whole run.

Fires on: A peak rate above 0 and below {number(TOO_LOW)}, or of {TOO_HIGH} or more, after
{LASTING}. A low rate counts if the argument `learning_rate` is as low, or after a fair chance. A
high rate counts after a fair chance, or at once if the later half of the losses is {BLOWN_UP} times
as high as the first.

Stays quiet on: A loss that falls all the same, since only the first parameter group's rate is
logged; a high rate with SGD, Adafactor or prompt tuning; a log that lacks its start.

What to do: Check the exponent. Full fine-tunes use about 2e-5, LoRA 2e-4, and DPO and GRPO 1e-6.
"""


@curve_rule("absurd-rate", "warning", PAGE, spoils=True, follows=("diverging-loss", *RUINED))
def absurd_rate(curves: Curves) -> Iterator[Detection]:
    """Flag a peak learning rate that is far too high or too low, unless the run learns."""
    peak = curves.peak_rate
    if curves.learning_rate is None or not peak or TOO_LOW <= peak < TOO_HIGH:
        return
    whole = Stretch.to_the_end(curves.learning_rate)
    if not whole.lasts(LASTING) or lacks_its_start(curves):
        return
    has_blown_up = peak >= TOO_HIGH and _has_blown_up(curves)
    if not has_blown_up and _is_learning(curves, clearly_falls if peak < TOO_LOW else has_fallen):
        return
    advice = "Check the exponent. Full fine-tunes use about 2e-5, LoRA 2e-4, DPO and GRPO 1e-6."
    if 0 < peak < TOO_LOW and _will_stay_low(curves):
        message = f"The learning rate is at most {number(peak, 2)}: too low to change the weights."
        yield Detection.over(whole, message, advice)
    elif learning_rate.is_far_too_high(curves) and (has_blown_up or has_had_its_chance(curves)):
        message = f"The learning rate reaches {number(peak, 2)}, which is probably far too high."
        yield Detection.over(whole, message, advice)


def _has_blown_up(curves: Curves) -> bool:
    """Return whether the later half of the losses is far above the first loss."""
    loss = ordinary_loss(curves)
    if not loss:
        return False
    return bool(0 < BLOWN_UP * loss.values[0] < median(loss.values[len(loss) // 2 :]))


def _will_stay_low(curves: Curves) -> bool:
    """Return whether a tiny rate is the run's peak, and not the start of a long warmup."""
    stated = curves.number("learning_rate")
    return (stated is not None and stated < TOO_LOW) or has_had_its_chance(curves)


def _is_learning(curves: Curves, falls: Callable[[Floats], bool]) -> bool:
    """Return whether the reward rises or a loss falls, by the test `falls`."""
    if curves.reinforcement:
        return curves.reward is not None and falls(-curves.reward.finite.values)
    return any(loss and falls(loss.finite.values) for loss in (curves.loss, curves.eval_loss))
