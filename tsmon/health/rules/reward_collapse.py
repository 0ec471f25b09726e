from collections.abc import Iterator

from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import highest_held, noise
from tsmon.health.stretch import Levels
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# A reward is far noisier than a loss, so it takes more logs to know its level.
LEAST_LOGS = 20
# One high block can be a few easy prompts, and two low ones a few hard prompts.
BEST_BLOCKS = 2
LOW_BLOCKS = 3
# A healthy reward can halve for a while. A sparse one swings by its whole size, hence the noise.
LOST_SHARE = 2 / 3
FALL_IN_NOISES = 4

PAGE = f"""
The reward of an RL run has lost most of what it had reached.

Why it matters: The policy has degenerated, and rarely finds its way back.

Fires on: The last {LOW_BLOCKS} blocks, all below the best positive reward that {BEST_BLOCKS} blocks
in a row held, by {LOST_SHARE:.0%} of it and by {FALL_IN_NOISES} times the noise up to the peak. It
needs {LEAST_LOGS} logs.

Stays quiet on: Noisy and sparse rewards, and dips that pass.

What to do: Read some recent completions. Resume from before the onset with a lower learning rate or
a higher KL weight (`beta`).
"""

_CAUSES = ("nan-loss", "exploding-kl", "negative-kl", "cut-completions", "empty-completions")


@curve_rule("reward-collapse", "warning", PAGE, spoils=True, follows=_CAUSES)
def reward_collapse(curves: Curves) -> Iterator[Detection]:
    if curves.reward is None or not curves.reinforcement:
        return
    reward = curves.reward.finite
    if len(reward) < LEAST_LOGS:
        return
    levels = Levels.of(reward)
    blocks = levels.medians
    best = highest_held(blocks, BEST_BLOCKS)
    if best <= 0:
        return

    # A collapsed reward is often constant, and would hide how noisy the healthy one was.
    up_to_the_peak = reward.values[: (int(blocks.argmax()) + BEST_BLOCKS) * levels.size]
    low = best - blocks > max(LOST_SHARE * best, FALL_IN_NOISES * noise(up_to_the_peak))
    if levels.ends_with(low, LOW_BLOCKS):
        fallen = levels.final(low)
        message = (
            f"The reward fell from {number(best, 3)} to {number(blocks[-1], 3)}, and is that low "
            f"{fallen.when}."
        )
        advice = (
            "Read some recent completions. A lower learning rate or a higher KL weight (`beta`) "
            "will likely help."
        )
        yield Detection.over(fallen, message, advice)
