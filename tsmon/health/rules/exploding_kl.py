from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health import policy
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import median, runs_of
from tsmon.health.stretch import Levels
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number


class Bounds(NamedTuple):
    """Three heights of the KL, from suspect to inexcusable."""

    raised: float
    """Healthy runs get this far, but with no loss of reward."""
    high: float
    wild: float
    """No gain in reward excuses this."""


# Healthy GRPO runs hold up to about 1 a token, and PPO runs some tens a completion.
PER_TOKEN = Bounds(raised=1, high=5, wild=20)
PER_SEQUENCE = Bounds(raised=50, high=150, wild=500)
# One rare token can raise the KL of a few logs in a row.
LASTING_BLOCKS = 2
LEAST_LOGS = 12
# A KL that is only raised must have left its own earlier level far behind.
GROWTH = 10
# Healthy runs have a lone spike or two.
SPIKES = 3
SPIKE_HEIGHT = 100

PAGE = f"""
The KL from the reference model stays huge.

Why it matters: The policy has drifted far from the reference model, and the KL term swamps the
reward in the gradient.

Fires on: A KL that is above {PER_TOKEN.high} per token (`kl`), or {PER_SEQUENCE.high} per
completion (`objective/kl`), in the last {LASTING_BLOCKS} blocks. If the reward has dropped and the
KL has grown {GROWTH} times, the limits are {PER_TOKEN.raised} and {PER_SEQUENCE.raised}. It needs
{LEAST_LOGS} logs.

As a note: Such a KL while the reward has gained {policy.PAID_SHARE:.0%}, unless it is above
{PER_TOKEN.wild} per token or {PER_SEQUENCE.wild} per completion. It is also a note if the KL has
had {SPIKES} short spikes above {PER_TOKEN.high} or {PER_SEQUENCE.high}, each {SPIKE_HEIGHT} times
its usual level.

Stays quiet on: Gentle growth, and fewer spikes.

What to do: Read some recent completions. Resume from before the onset with a lower learning rate or
a higher KL weight (`beta`, or `kl_coef` in PPO).
"""


@curve_rule("exploding-kl", "warning", PAGE, spoils=True, follows=("nan-loss", "nan-grad"))
def exploding_kl(curves: Curves) -> Iterator[Detection]:
    """Flag a policy's KL divergence that has grown far too large, for good or in spikes."""
    kl = policy.policy_kl(curves)
    if kl is None or len(kl) < LEAST_LOGS:
        return
    bounds = PER_SEQUENCE if policy.is_per_sequence(kl) else PER_TOKEN
    if kl.values.max() <= bounds.raised:
        return
    if detection := _explosion(curves, Levels.of(kl), bounds) or _spikes(kl, bounds):
        yield detection


def _explosion(curves: Curves, levels: Levels, bounds: Bounds) -> Detection | None:
    """Return a detection if the KL is lastingly high, or raised while the reward has dropped."""
    is_raised = levels.medians > bounds.raised
    if not levels.ends_with(is_raised, LASTING_BLOCKS):
        return None
    raised, level = levels.final(is_raised), float(levels.medians[-LASTING_BLOCKS:].min())
    usual = median(levels.series.values[: raised.start])
    does_harm = policy.is_drop(policy.reward_change(curves, raised)) and level > GROWTH * usual
    if level <= bounds.high and not does_harm:
        return None

    message = f"{raised.series.name} has been above {bounds.raised} {raised.when}"
    message += f", and is now about {number(levels.medians[-1], 2)}"
    if raised.start:
        message += f"; it was about {number(usual, 2)} before"
    advice = (
        "Read some recent completions. A lower learning rate or a higher KL weight will likely "
        "help."
    )
    if not raised.start:
        advice = "Check that the reference model is the model that the policy started from."
    is_excused = policy.has_paid(curves, raised) and level <= bounds.wild
    return Detection.over(raised, f"{message}.", advice, "note" if is_excused else None)


def _spikes(kl: Series, bounds: Bounds) -> Detection | None:
    """Return a note if the KL has spiked several times."""
    usual = median(kl.values)
    height = max(bounds.high, SPIKE_HEIGHT * usual)
    starts, ends = runs_of(kl.values > height)
    if len(starts) < SPIKES:
        return None
    top = int(np.argmax(kl.values))
    message = (
        f"{kl.name} spiked {len(starts)} times from about {number(usual, 2)} to over "
        f"{number(height, 2)}, and to {number(kl.values[top], 3)} at step {kl.steps[top]}."
    )
    advice = "A few rare tokens can do this. It does little harm while gradients are clipped."
    first, last = int(kl.steps[starts[0]]), int(kl.steps[ends[-1] - 1])
    return Detection(kl.name, first, last, message, advice, active=False, severity="note")
