import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tsmon.health import policy
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import Change, highest_held
from tsmon.health.stretch import Duration, Levels, Stretch, between
from tsmon.health.training import lacks_its_start
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.text.numbers import number

# Healthy runs often have no spread in most of their groups, and learn from the rest.
SPREADLESS_SHARE = 0.9
# A step has few groups, so a few logs can all lack a spread by chance.
LASTING = Duration(logs=6, or_steps=100)
LEAST_STEPS = 50
# The reward now is the mean over this share of the run. At the start it is the mean of as many
# logs, but only of a few, since an easy task is solved early.
END_SHARE = 0.25
START_LOGS = 10
# A rise must be beyond chance, and large enough to matter where rewards barely vary.
RISE_STANDARD_ERRORS = 3
RISE_SHARE = 0.05
# A signal that died late must have been dead for this share of the run, and beyond chance at the
# share of such groups that there was before.
DEAD_SHARE = 0.15
DEAD_ODDS = 1e-6
LEAST_EARLIER_SHARE = 0.25
# A right answer is nearly always worth 1 or more. A reward that settles far below is that for form.
SOLVED_REWARD = 0.8
# A solved task keeps the best reward that it held.
KEPT_SHARE = 0.75
BEST_BLOCKS = 2
# The reward for a right answer, where several functions are logged apart.
_CORRECTNESS = re.compile(r"rewards/[^/]*(?:accura|correct)[^/]*(?:/mean)?", re.IGNORECASE)
NEVER_RIGHT = 0.01

PAGE = f"""
Nearly all completions of each prompt get the same reward, and the task is not solved.

Why it matters: GRPO learns from the differences within a group. With none, there is no gradient.

Fires on: Over {SPREADLESS_SHARE:.0%} of groups with no spread in reward, in the later half of a run
that spans {LEAST_STEPS} steps and has {LASTING}. Or in its last {DEAD_SHARE:.0%} or more, if the
odds of that are below {number(DEAD_ODDS)} at the earlier share, taken as at least
{LEAST_EARLIER_SHARE:.0%}. Where that share is not logged, a log counts if its `reward_std` is 0.

Stays quiet on: A reward that still gains. A task that the model has solved: the reward of the last
{END_SHARE:.0%} of the run is above that of the start by {RISE_SHARE:.0%} and by
{RISE_STANDARD_ERRORS} standard errors, or the log lacks its start. That reward must also be at
least {SOLVED_REWARD} (unless the start was below 0) and {KEPT_SHARE:.0%} of the best that
{BEST_BLOCKS} blocks held, and no function named for accuracy or correctness may give under
{NEVER_RIGHT}.

What to do: Print some completions with their rewards. Give partial credit, raise the temperature or
`num_generations`, and check that `max_completion_length` does not cut off the answers.
"""

_CAUSES = ("nan-loss", "cut-completions", "empty-completions", "reward-collapse")


@curve_rule("no-reward-signal", "warning", PAGE, spoils=True, follows=_CAUSES)
def no_reward_signal(curves: Curves) -> Iterator[Detection]:
    shares = _spreadless_shares(curves)
    if not shares or curves.reward is None:
        return
    dead, reward = _without_signal(shares), curves.reward.finite
    if dead is None or not len(rewards := between(reward, dead.first_step, dead.last_step)):
        return
    if _still_gains(dead, rewards) or _is_solved(curves, reward):
        return
    later_half = dead.values[dead.length // 2 :]
    message = (
        f"{later_half.mean():.0%} of groups get one reward for all completions {dead.when}, and "
        f"the reward is about {number(float(rewards[len(rewards) // 2 :].mean()), 3)}."
    )
    yield Detection(reward.name, dead.first_step, dead.last_step, message, _advice(curves, dead))


def _spreadless_shares(curves: Curves) -> Series | None:
    if logged := policy.spreadless_share(curves):
        return logged.finite
    spread = policy.reward_spread(curves)
    if spread is None:
        return None
    return replace(spread.finite, values=(spread.finite.values == 0).astype(float))


def _without_signal(shares: Series) -> Stretch | None:
    whole = Stretch.to_the_end(shares)
    # The signal died where the shares from there to the end exceed the threshold by most.
    excess = np.cumsum((shares.values - SPREADLESS_SHARE)[::-1])[::-1]
    dead = Stretch.to_the_end(shares, int(excess.argmax()))
    if excess.max() > 0 and dead.start and _died(dead):
        return dead
    is_spreadless = shares.values[len(shares) // 2 :].mean() > SPREADLESS_SHARE
    return whole if is_spreadless and whole.lasts(LASTING) and whole.span >= LEAST_STEPS else None


def _died(dead: Stretch) -> bool:
    if not dead.lasts(LASTING) or dead.length < DEAD_SHARE * len(dead.series):
        return False
    earlier = float(dead.series.values[: dead.start].mean())
    if dead.start < LASTING.sparse_logs or earlier >= SPREADLESS_SHARE:
        return False
    odds = np.clip(earlier, LEAST_EARLIER_SHARE, 1) ** (SPREADLESS_SHARE * dead.length)
    return bool(odds < DEAD_ODDS)


def _still_gains(dead: Stretch, rewards: Floats) -> bool:
    if not dead.start:  # A gain at the very start of a run may be long over.
        rewards = rewards[len(rewards) // 2 :]
    third = len(rewards) // 3
    return third > 0 and policy.is_gain(Change.between(rewards[:third], rewards[-third:]))


def _is_solved(curves: Curves, reward: Series) -> bool:
    latest = reward.values[-max(1, int(END_SHARE * len(reward))) :]
    if not lacks_its_start(curves) and not _has_risen(reward.values, latest):
        return False
    level, blocks = float(latest.mean()), Levels.of(reward).medians
    best = highest_held(blocks, min(BEST_BLOCKS, len(blocks)))
    if best > 0 and level < KEPT_SHARE * best:
        return False
    is_made_of_penalties = reward.values[:START_LOGS].mean() < 0
    return (level >= SOLVED_REWARD or is_made_of_penalties) and not _is_never_right(curves)


def _is_never_right(curves: Curves) -> bool:
    functions = (curves.get(name) for name in curves.history if _CORRECTNESS.fullmatch(name))
    return any(
        series is not None and abs(series.values[len(series) // 2 :].mean()) < NEVER_RIGHT
        for series in functions
    )


def _advice(curves: Curves, dead: Stretch) -> str:
    if dead.start:
        return (
            "Print some completions with their rewards: the policy has probably settled on one "
            "safe answer, or the reward function has begun to fail. Give partial credit, or raise "
            "the temperature."
        )
    return (
        "Print some completions with their rewards: the reward function probably cannot tell them "
        "apart. Give partial credit, or sample more, and more varied, completions."
    )


def _has_risen(rewards: Floats, latest: Floats) -> bool:
    first = rewards[: min(len(latest), START_LOGS)]
    start, end = float(first.mean()), float(latest.mean())
    by_chance = RISE_STANDARD_ERRORS * float(latest.std()) / math.sqrt(len(first))
    return end - start > max(by_chance, RISE_SHARE * abs(end))
