import math
from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import after_last, median, noise
from tsmon.health.stretch import Stretch
from tsmon.health.training import (
    RUINED,
    SUBSTANTIAL_LOSS,
    evaluation_got_better,
    has_had_its_chance,
    ordinary_loss,
)
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.text.numbers import number

# A mild climb shows only in long means. A healthy loss has humps of one or two such parts.
PARTS = 12
HIGH_PARTS = 3
# A healthy loss creeps up by a tenth within an epoch.
RISE_OF_BEST = 0.2
# Near 0 a loss doubles by chance, so the rise must also matter beside where the run began.
RISE_OF_START = 0.08
START_LOGS = 5
STANDARD_ERRORS = 6
# A change of data makes one stair, and a hump that is passing has come down from its top.
STAIR_SHARE = 0.6
EASED_SHARE = 0.25
# A rising rate can lift a healthy loss, and so can a short stretch of hard data.
LEAST_CLIMB_STEPS = 100
# The climb begins after the last part that is within this share of it from the best.
ONSET_SHARE = 0.2

PAGE = f"""
The training loss has stopped falling, and climbs slowly.

Why it matters: The model is getting worse at its own training data, too slowly for `diverging-loss`
to see yet.

Fires on: Of {PARTS} equal parts of the run, the last {HIGH_PARTS} all above the best by
{RISE_OF_BEST:.0%} of it, by {RISE_OF_START:.0%} of the starting loss, by {SUBSTANTIAL_LOSS} and by
{STANDARD_ERRORS} standard errors. It needs {PARTS} logs, a fair chance, and a climb of
{LEAST_CLIMB_STEPS} steps since the warmup.

Stays quiet on: A single jump that makes {STAIR_SHARE:.0%} of the rise at once; a hump that has come
down by {EASED_SHARE:.0%}; a rise after which every eval loss is better than any before it; GRPO and
PPO.

What to do: Nothing, if the data gets harder by design. Otherwise shuffle it, or resume from before
the rise with a lower learning rate or less weight decay.
"""


@curve_rule(
    "rising-loss",
    "warning",
    PAGE,
    spoils=True,
    follows=("diverging-loss", "back-at-chance", *RUINED),
)
def rising_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that has climbed steadily since its best, unless the evaluation got better."""
    loss = ordinary_loss(curves)
    if loss is None or len(loss) < PARTS:
        return
    edges = np.arange(PARTS + 1) * len(loss) // PARTS
    parts = np.array([median(part) for part in np.split(loss.values, edges[1:-1])])
    best = int(parts.argmin())
    rises = parts[best:] - parts[best]
    if not _climbs(rises, RISE_OF_BEST * abs(parts[best])) or not _matters(loss, rises):
        return

    low_parts = best + after_last(rises <= ONSET_SHARE * rises[-1])
    climb = Stretch.to_the_end(loss, int(edges[low_parts]))
    since_warmup = climb.last_step - max(climb.first_step, learning_rate.peak_step(curves))
    if since_warmup < LEAST_CLIMB_STEPS or not has_had_its_chance(curves):
        return
    if not evaluation_got_better(curves, climb.first_step):
        message = (
            f"Loss has been climbing {climb.when}, from about {number(parts[best], 3)} to "
            f"{number(climb.level, 3)}."
        )
        yield Detection.over(
            climb, message, learning_rate.advice_on_instability(curves, climb.first_step)
        )


def _climbs(rises: Floats, least: float) -> bool:
    """Return whether the rises of the parts since the best make a climb, and no stair or hump."""
    if len(rises) <= HIGH_PARTS or rises[-HIGH_PARTS:].min() <= least:
        return False
    is_a_stair = np.diff(rises).max() > STAIR_SHARE * rises[-1]
    has_eased = rises[-1] < (1 - EASED_SHARE) * rises.max()
    return not is_a_stair and not has_eased


def _matters(loss: Series, rises: Floats) -> bool:
    """Return whether a climb is beyond chance, and large beside the starting loss."""
    by_chance = (
        STANDARD_ERRORS * noise(loss.values[len(loss) // 2 :]) / math.sqrt(len(loss) // PARTS)
    )
    beside_the_start = RISE_OF_START * abs(median(loss.values[:START_LOGS]))
    return bool(rises[-HIGH_PARTS:].min() > max(by_chance, beside_the_start, SUBSTANTIAL_LOSS))
