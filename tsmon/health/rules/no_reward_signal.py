import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tsmon.health import policy
from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import Change, highest_held
from tsmon.health.stretch import Duration, Levels, Stretch, between
from tsmon.health.training import has_had_its_chance, lacks_its_start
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
# Where clearly fewer groups than the threshold lacked a spread before, the fault began later.
LIVE_SHARE = 0.8
# A solved task keeps the best reward that it held.
KEPT_SHARE = 0.75
BEST_BLOCKS = 2
# A function that pays for right answers and gives less than this has found next to none.
NEVER_RIGHT = 0.01

PAGE = f"""
The reward, or one of its functions, does not tell the completions of a prompt apart.

Why it matters: GRPO learns from the differences within a group. With none, there is no gradient.

Fires on: A run in whose later half over {SPREADLESS_SHARE:.0%} of the groups have equal rewards for
all their completions. The run must span {LEAST_STEPS} steps and have {LASTING}. The last
{DEAD_SHARE:.0%} of the run or more is enough if chance cannot explain it. That means a probability
below {number(DEAD_ODDS)}, given the earlier share of such groups, which is assumed to be at least
{LEAST_EARLIER_SHARE:.0%}. If that share is not logged, a log counts when its `reward_std` is 0. The
rule also fires if one of several reward functions has accuracy or correctness in its name, and is 0
in every log after a fair chance.

As a note: Any other function that is always 0, unless it is named as a penalty. Also a reward that
has been near its maximum of 1 from the start while some groups still differ, since the prompts are
then too easy.

Stays quiet on: A reward that still gains, and a task that the model has solved. A task counts as
solved if the reward of the last {END_SHARE:.0%} of the run is above that of the start by
{RISE_SHARE:.0%} and by {RISE_STANDARD_ERRORS} standard errors, or if the log lacks its start. That
reward must also be at least {policy.SOLVED_REWARD}, unless it started below 0, and at least
{KEPT_SHARE:.0%} of its best level over {BEST_BLOCKS} blocks. No function named for accuracy or
correctness may give under {NEVER_RIGHT}.

What to do: Print some completions with their rewards. Give partial credit, raise the temperature or
`num_generations`, and check that `max_completion_length` does not cut off the answers.
"""

_CAUSES = ("nan-loss", "cut-completions", "empty-completions", "reward-collapse")


@curve_rule("no-reward-signal", "warning", PAGE, spoils=True, follows=_CAUSES)
def no_reward_signal(curves: Curves) -> Iterator[Detection]:
    """Flag rewards that are equal within nearly all groups, or a function that never pays."""
    if curves.reward is None:
        return
    if detection := _of_the_total(curves, curves.reward.finite) or _of_one_function(curves):
        yield detection


def _of_the_total(curves: Curves, reward: Series) -> Detection | None:
    """Return a detection if nearly all groups lack a spread, and the task is not solved."""
    shares = _spreadless_shares(curves)
    dead = _without_signal(shares) if shares else None
    if dead is None or not len(rewards := between(reward, dead.first_step, dead.last_step)):
        return None
    if _still_gains(dead, rewards) or _is_solved(curves, reward):
        return None
    share = dead.values[dead.length // 2 :].mean()
    level = Stretch.to_the_end(reward, int(np.searchsorted(reward.steps, dead.first_step))).level
    message = (
        f"{share:.0%} of groups get the same reward for all completions {dead.when}, and the "
        f"reward is about {number(level, 3)}."
    )
    detection = Detection(
        reward.name, dead.first_step, dead.last_step, message, _advice(dead, reward)
    )
    if dead.start or not policy.is_nearly_full(reward) or _is_never_right(curves):
        return detection
    advice = (
        "Print some completions. If they are right, the prompts are too easy: train on harder "
        "ones. If they are wrong, the reward function is rewarding wrong answers."
    )
    return detection._replace(advice=advice, severity="note" if share < 1 else None)


def _of_one_function(curves: Curves) -> Detection | None:
    """Return a detection if the total moves, and one of its functions has never given a reward."""
    functions = policy.reward_functions(curves)
    paying = [name for name, reward in functions.items() if reward.values.any()]
    dead = [name for name in functions if name not in paying and "penal" not in name.lower()]
    if not paying or not dead:
        return None
    if lacks_its_start(curves) or not has_had_its_chance(curves):
        return None
    name = max(dead, key=policy.pays_for_correctness)
    whole = Stretch.to_the_end(functions[name])
    if not whole.lasts(LASTING):
        return None
    message = f"{name} has given 0 in all {whole.length} logs, so it teaches the policy nothing."
    advice = (
        f"Call {name} on a completion that should earn it. If that works, the policy never "
        "produces such a completion: use easier prompts, or raise "
        f"{argument(curves, 'max_completion_length')}."
    )
    is_the_task = policy.pays_for_correctness(name)
    return Detection.over(whole, message, advice, None if is_the_task else "note")


def _spreadless_shares(curves: Curves) -> Series | None:
    """Return each log's share of groups with no spread: as logged, or 0 or 1 by `reward_std`."""
    if logged := policy.spreadless_share(curves):
        return logged.finite
    spread = policy.reward_spread(curves)
    if spread is None:
        return None
    return replace(spread.finite, values=(spread.finite.values == 0).astype(float))


def _without_signal(shares: Series) -> Stretch | None:
    """Return the logs at the end in which nearly all groups lack a spread, if that lasts."""
    whole = Stretch.to_the_end(shares)
    # The signal died where the shares from there to the end exceed the threshold by most.
    excess = np.cumsum((shares.values - SPREADLESS_SHARE)[::-1])[::-1]
    dead = Stretch.to_the_end(shares, int(excess.argmax()))
    if excess.max() > 0 and dead.start and _died(dead):
        return dead
    is_spreadless = shares.values[len(shares) // 2 :].mean() > SPREADLESS_SHARE
    if not is_spreadless or not whole.lasts(LASTING) or whole.span < LEAST_STEPS:
        return None
    has_a_start = dead.start >= LASTING.sparse_logs and dead.lasts(LASTING)
    return dead if has_a_start and shares.values[: dead.start].mean() <= LIVE_SHARE else whole


def _died(dead: Stretch) -> bool:
    """Return whether a late stretch without spread is too long to be chance."""
    if not dead.lasts(LASTING) or dead.length < DEAD_SHARE * len(dead.series):
        return False
    earlier = float(dead.series.values[: dead.start].mean())
    if dead.start < LASTING.sparse_logs or earlier >= SPREADLESS_SHARE:
        return False
    odds = np.clip(earlier, LEAST_EARLIER_SHARE, 1) ** (SPREADLESS_SHARE * dead.length)
    return bool(odds < DEAD_ODDS)


def _still_gains(dead: Stretch, rewards: Floats) -> bool:
    """Return whether the reward rises although few groups have a spread."""
    if not dead.start:  # A gain at the very start of a run may be long over.
        rewards = rewards[len(rewards) // 2 :]
    third = len(rewards) // 3
    return third > 0 and policy.is_gain(Change.between(rewards[:third], rewards[-third:]))


def _is_solved(curves: Curves, reward: Series) -> bool:
    """Return whether the groups lack a spread because the policy has learnt the task."""
    latest = reward.values[-max(1, int(END_SHARE * len(reward))) :]
    if not lacks_its_start(curves) and not _has_risen(reward.values, latest):
        return False
    level, blocks = float(latest.mean()), Levels.of(reward).medians
    best = highest_held(blocks, min(BEST_BLOCKS, len(blocks)))
    if best > 0 and level < KEPT_SHARE * best:
        return False
    is_made_of_penalties = reward.values[:START_LOGS].mean() < 0
    return (level >= policy.SOLVED_REWARD or is_made_of_penalties) and not _is_never_right(curves)


def _is_never_right(curves: Curves) -> bool:
    """Return whether a function that pays for right answers gives next to nothing."""
    return any(
        policy.pays_for_correctness(name)
        and abs(reward.values[len(reward) // 2 :].mean()) < NEVER_RIGHT
        for name, reward in policy.reward_functions(curves).items()
    )


def _advice(dead: Stretch, reward: Series) -> str:
    opening, later_half = reward.values[: policy.OPENING_LOGS], reward.values[len(reward) // 2 :]
    if dead.start or policy.is_drop(Change.between(opening, later_half)):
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
    """Return whether the latest rewards are clearly above the first ones."""
    first = rewards[: min(len(latest), START_LOGS)]
    start, end = float(first.mean()), float(latest.mean())
    by_chance = RISE_STANDARD_ERRORS * float(latest.std()) / math.sqrt(len(first))
    return end - start > max(by_chance, RISE_SHARE * abs(end))
