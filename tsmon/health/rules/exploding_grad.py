from collections.abc import Iterator

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import SMALL_BLOCK_FROM_LOGS, median, runs_of
from tsmon.health.stretch import Levels, Stretch
from tsmon.health.training import RUINED, has_fallen, has_had_its_chance, lacks_its_start, uses_fp16
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# Healthy runs have lone peaks even of this height, but their block medians stay far below it.
EXPLOSION = 100
# One bad batch can raise one block.
LASTING_BLOCKS = 2
# The first block can be low because the rate is still warming up.
START_BLOCKS = 2
# An explosion begins where the norm passes this factor, and is over once it is back below it.
RAISED = 10
# Healthy norms are within a few hundred times the loss, even one that is a sum and not a mean.
HUGE = 10_000
HUGE_TIMES_LOSS = 1000

PAGE = f"""
The gradient norm stays orders of magnitude above its usual level, or is huge from the start.

Why it matters: It often comes before a divergence or NaN. The logged norm is taken before clipping.

Fires on: {LASTING_BLOCKS} blocks in a row that are over {EXPLOSION} times as high as both the first
{START_BLOCKS} blocks and the run's usual level. This needs {SMALL_BLOCK_FROM_LOGS} logs, and stays
active until a block is back within {RAISED} times the usual level. After a fair chance, it also
fires if every block is above {HUGE:,} and above {HUGE_TIMES_LOSS:,} times the loss.

As a note: A norm that is huge from the start while the loss falls, or under fp16, where the logged
norm can include the loss scale.

Stays quiet on: Lone peaks, and slow growth.

What to do: Lower the learning rate or lengthen the warmup, and check that `max_grad_norm` is set.
If the norm was always huge, print it for each layer to find the one that is badly scaled.
"""

_FIND_THE_LAYER = (
    "Print each layer's gradient norm. One that is badly initialised or scaled can swamp the "
    "others, which clipping then shrinks to nothing."
)


@curve_rule(
    "exploding-grad",
    "warning",
    PAGE,
    spoils=True,
    follows=("diverging-loss", "exploding-kl", "absurd-loss", *RUINED),
)
def exploding_grad(curves: Curves) -> Iterator[Detection]:
    """Flag a gradient norm that was always huge, or its latest lasting rise far above usual."""
    if curves.grad_norm is None:
        return
    norms = curves.grad_norm.finite
    norms = norms.where(norms.values > 0)
    if len(norms) < SMALL_BLOCK_FROM_LOGS:  # A block of one log cannot outvote a peak.
        return
    levels = Levels.of(norms)
    blocks = levels.medians

    if blocks.min() > HUGE and (
        detection := _huge_from_the_start(curves, norms, float(blocks.min()))
    ):
        yield detection
        return

    starts, ends = runs_of(blocks > EXPLOSION * blocks[:START_BLOCKS].max())
    for start, end in zip(starts[::-1].tolist(), ends[::-1].tolist(), strict=True):
        usual = max(median(blocks[:start]), blocks[0])
        level = median(blocks[start:end])
        if end - start < LASTING_BLOCKS or level <= EXPLOSION * usual:
            continue
        # The rise can begin late in the block before, without moving its median.
        onset = (start - 1) * levels.size
        onset += int(np.argmax(norms.values[onset:] > RAISED * usual))
        if (blocks[end:] > RAISED * usual).all():
            yield _detection(curves, Stretch.to_the_end(norms, onset), usual, level)
        else:
            yield _detection(curves, Stretch(norms, onset, end * levels.size), usual, level)
        return


def _detection(curves: Curves, high: Stretch, usual: float, level: float) -> Detection:
    message = f"Grad norm rose from about {number(usual, 2)} to {number(level, 2)} {high.when}."
    return Detection.over(
        high, message, learning_rate.advice_on_instability(curves, high.first_step)
    )


def _huge_from_the_start(curves: Curves, norms: Series, lowest: float) -> Detection | None:
    """Return a detection if the norm has always been huge beside the loss."""
    if curves.loss is None or not has_had_its_chance(curves):
        return None
    losses = curves.loss.finite.values
    if lowest <= HUGE_TIMES_LOSS * abs(median(losses)):
        return None
    whole = Stretch.to_the_end(norms)
    message = f"Grad norm has been huge {whole.when}, about {number(median(norms.values), 2)}"
    may_be_sound = uses_fp16(curves) or curves.reinforcement or lacks_its_start(curves)
    if may_be_sound or has_fallen(losses):
        advice = "Under fp16 the logged norm can include the loss scale, which does no harm."
        if curves.arguments.get("fp16") is False:
            advice = _FIND_THE_LAYER
        return Detection.over(whole, f"{message}.", advice, "note")
    return Detection.over(whole, f"{message}, and the loss has hardly fallen.", _FIND_THE_LAYER)
