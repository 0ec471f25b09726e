from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import SMALL_BLOCK_FROM_LOGS, block_medians, block_size, median, runs_of
from tsmon.health.stretch import Stretch
from tsmon.health.training import RUINED
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# Healthy runs have lone peaks even of this height, but their block medians stay far below it.
EXPLOSION = 100
# One bad batch can raise one block.
LASTING_BLOCKS = 2
# The first block can be low because the rate is still warming up.
START_BLOCKS = 2
# An explosion begins where the norm passes this factor, and is over once it is back below it.
RAISED = 10

PAGE = f"""
The gradient norm is lastingly orders of magnitude above its own level.

Why it matters: It often comes before a divergence or NaN. The logged norm is taken before clipping.

Fires on: {LASTING_BLOCKS} blocks in a row that are over {EXPLOSION} times both the first
{START_BLOCKS} blocks and the usual level before them. It needs {SMALL_BLOCK_FROM_LOGS} logs, and is
active until a block is back within {RAISED} times the usual level.

Stays quiet on: Lone peaks, and slow growth.

What to do: Lower the learning rate or lengthen the warmup, and check that `max_grad_norm` is set.
"""


@curve_rule("exploding-grad", "warning", PAGE, follows=("diverging-loss", *RUINED))
def exploding_grad(curves: Curves) -> Iterator[Sign]:
    if curves.grad_norm is None:
        return
    norms = curves.grad_norm.finite
    norms = norms.where(norms.values > 0)
    if len(norms) < SMALL_BLOCK_FROM_LOGS:  # A block of one log cannot outvote a peak.
        return
    size = block_size(len(norms))
    blocks = block_medians(norms.values, size)

    starts, ends = runs_of(blocks > EXPLOSION * blocks[:START_BLOCKS].max())
    for start, end in zip(starts[::-1].tolist(), ends[::-1].tolist(), strict=True):
        usual = max(median(blocks[:start]), blocks[0])
        level = median(blocks[start:end])
        if end - start < LASTING_BLOCKS or level <= EXPLOSION * usual:
            continue
        # The rise can begin late in the block before, without moving its median.
        onset = (start - 1) * size
        onset += int(np.argmax(norms.values[onset:] > RAISED * usual))
        if (blocks[end:] > RAISED * usual).all():
            yield _sign(Stretch.to_the_end(norms, onset), usual, level)
        else:
            yield _sign(Stretch(norms, onset, end * size), usual, level)
        return


def _sign(high: Stretch, usual: float, level: float) -> Sign:
    message = f"Grad norm rose from about {number(usual, 2)} to {number(level, 2)} {high.when}."
    advice = (
        "Training is probably unstable. Lower the learning rate, and check that `max_grad_norm` is "
        "set."
    )
    return Sign.over(high, message, advice)
