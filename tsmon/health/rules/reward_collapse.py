from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health import policy
from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import Change, scatter
from tsmon.health.stretch import Levels, Stretch
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# A reward is far noisier than a loss, so it takes more logs to know its level.
LEAST_LOGS = 20
# One high block can be a few easy prompts, and two low ones a few hard prompts.
BEST_BLOCKS = 2
LOW_BLOCKS = 3
# A healthy reward can halve for a while. A sparse one swings by its whole size, hence the scatter.
LOST_SHARE = 2 / 3
FALL_IN_SCATTERS = 4
# A fall within the scatter shows only in long means. Easy and hard prompts come in streaks, so
# the usual three standard errors are too few.
STANDARD_ERRORS = 5
LATEST_SHARE = 0.25
# The first sign of a fall is where it has gone this share of its way.
ONSET_SHARE = 0.25

PAGE = f"""
The reward of an RL run has lost most of what it had reached.

Why it matters: The policy has degenerated, and rarely finds its way back.

Fires on: A positive reward that has lost {LOST_SHARE:.0%} of its level, in a run of {LEAST_LOGS}
logs or more. There are two tests, and either is enough. The first compares the mean of each of the
last {LOW_BLOCKS} blocks with the best level that the run held, for {BEST_BLOCKS} blocks in a row or
for its first {policy.OPENING_LOGS} logs. The fall must also be {FALL_IN_SCATTERS} times the
standard deviation of the logs. The second compares the last {LATEST_SHARE:.0%} of the logs with the
first half, and the fall must be {STANDARD_ERRORS} standard errors. If the total reward holds up,
the same tests are applied to a reward function with accuracy or correctness in its name.

Stays quiet on: Dips that pass, and a sparse reward that had a lucky stretch.

What to do: Read some recent completions. Resume from before the onset with a lower learning rate or
a higher KL weight (`beta`). If only the reward for right answers fell, give it more weight.
"""

_CAUSES = ("nan-loss", "exploding-kl", "negative-kl", "cut-completions", "empty-completions")


class _High(NamedTuple):
    """A level that a reward had, and the logs that show it."""

    level: float
    logs: Stretch


@curve_rule("reward-collapse", "warning", PAGE, spoils=True, follows=_CAUSES)
def reward_collapse(curves: Curves) -> Iterator[Detection]:
    """Flag a reward that has lost a level it held: the total, or else one for correctness."""
    if curves.reward is None or not curves.reinforcement:
        return
    total = curves.reward.finite
    if high := _lost_level(total):
        advice = (
            "Read some recent completions. A lower learning rate or a higher KL weight, "
            f"{argument(curves, 'beta')}, will likely help."
        )
        yield _detection("The reward", high, advice)
        return
    for name, reward in policy.reward_functions(curves).items():
        if policy.pays_for_correctness(name) and (high := _lost_level(reward)):
            advice = (
                "The total hides this, so the policy probably earns the easier rewards instead. "
                f"Read some recent completions, and give {name} more weight in `reward_weights`."
            )
            yield _detection(f"The reward of {name}", high, advice)
            return


def _lost_level(reward: Series) -> _High | None:
    """Return the level that a reward has lost most of, if there is one."""
    if len(reward) < LEAST_LOGS:
        return None
    levels = Levels.of(reward)
    best = _best_level(levels)
    if _is_far_below(levels, best):
        return best
    first_half = Stretch(reward, 0, len(reward) // 2)
    earlier = _High(float(first_half.values.mean()), first_half)
    return earlier if _ends_below(earlier) else None


def _best_level(levels: Levels) -> _High:
    """Return the highest level that some blocks in a row, or the first logs, all reached."""
    held = np.lib.stride_tricks.sliding_window_view(levels.means, BEST_BLOCKS).min(axis=1)
    block = int(held.argmax())
    blocks = Stretch(levels.series, block * levels.size, (block + BEST_BLOCKS) * levels.size)
    opening = Stretch(levels.series, 0, policy.OPENING_LOGS)
    if opening.values.min() > held[block]:
        return _High(float(opening.values.min()), opening)
    return _High(float(held[block]), blocks)


def _is_far_below(levels: Levels, best: _High) -> bool:
    """Return whether the last blocks are below the best level by far more than the logs scatter."""
    # A collapsed reward is often constant, and would hide how noisy the healthy one was.
    before, after = np.split(levels.series.values, [best.logs.end])
    least_fall = max(LOST_SHARE * best.level, FALL_IN_SCATTERS * max(map(scatter, (before, after))))
    return best.level > 0 and levels.ends_with(best.level - levels.means > least_fall, LOW_BLOCKS)


def _ends_below(earlier: _High) -> bool:
    """Return whether the mean of the latest logs is surely far below an earlier mean."""
    rewards = earlier.logs.series.values
    latest = rewards[-int(LATEST_SHARE * len(rewards)) :]
    change = Change.cautiously(earlier.logs.values, latest)
    least_fall = max(LOST_SHARE * earlier.level, STANDARD_ERRORS * change.error)
    return earlier.level > 0 and -change.rise > least_fall


def _detection(subject: str, high: _High, advice: str) -> Detection:
    """Return the detection for a reward that has fallen, dated from when the fall began."""
    reward, start = high.logs.series, high.logs.start
    # By sums and not by counts, since most logs of a sparse reward are 0 even before its fall.
    surplus = np.cumsum(reward.values[start:-1] - (1 - ONSET_SHARE) * high.level)
    fallen = Stretch.to_the_end(reward, start + int(surplus.argmax()) + 1)
    message = (
        f"{subject} has fallen {fallen.when}, from {number(high.level, 3)} to "
        f"{number(fallen.level, 3)}."
    )
    return Detection.over(fallen, message, advice)
