from collections.abc import Iterator

from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import noise
from tsmon.health.stretch import Levels
from tsmon.health.training import RUINED
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# In healthy DPO the chosen answers often lose likelihood too, up to twice their log-probability.
COLLAPSE = 3
ONSET = 1.5
# The log-probability is a sum over tokens, so it swings with the lengths in a batch.
FALL_IN_NOISES = 3
START_BLOCKS = 2
LASTING_BLOCKS = 2
LEAST_LOGS = 12

PAGE = f"""
Training on preferences has made the chosen answers far less likely.

Why it matters: The loss only asks that rejected answers sink faster than chosen ones. It can look
perfect while the model forgets how to write either.

Fires on: `logps/chosen` at over {COLLAPSE} times its start in the last {LASTING_BLOCKS} blocks, and
below it by {FALL_IN_NOISES} times the noise. The start is the lower of the first {START_BLOCKS}
blocks. It needs {LEAST_LOGS} logs.

Stays quiet on: The usual mild drift of both rewards below 0.

What to do: Generate some text. Resume from before the onset with a lower learning rate or a higher
`beta`, or add a supervised loss on the chosen answers.
"""


@curve_rule(
    "likelihood-collapse", "warning", PAGE, spoils=True, follows=(*RUINED, "diverging-loss")
)
def likelihood_collapse(curves: Curves) -> Iterator[Detection]:
    """Flag a log-probability of the chosen answers that has sunk far below its start."""
    chosen = curves.get("logps/chosen")
    if chosen is None or len(chosen.finite) < LEAST_LOGS:
        return
    levels = Levels.of(chosen.finite)
    start = float(levels.medians[:START_BLOCKS].min())
    if start >= 0:
        return
    floor = min(COLLAPSE * start, start - FALL_IN_NOISES * noise(chosen.finite.values))
    if not levels.ends_with(levels.medians < floor, LASTING_BLOCKS):
        return
    sunk = levels.final(levels.medians < ONSET * start)
    message = (
        f"The chosen answers' log-probability has fallen {sunk.when}, from about "
        f"{number(start, 3)} to {number(sunk.level, 3)}."
    )
    advice = (
        "Generate some text: the model may have degenerated. Lower the learning rate, raise "
        f"{argument(curves, 'beta')}, or add a supervised loss on the chosen answers."
    )
    yield Detection.over(sunk, message, advice)
