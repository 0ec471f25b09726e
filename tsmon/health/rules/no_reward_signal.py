import math
from collections.abc import Iterator

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stretch import Duration, Stretch
from tsmon.model.curves import Curves
from tsmon.model.history import Floats
from tsmon.text.numbers import number

# Healthy runs often have no spread in most of their groups, and learn from the rest.
SPREADLESS_SHARE = 0.9
# A step has few groups, so a few logs can all lack a spread by chance.
LASTING = Duration(logs=6, or_steps=100)
# The reward now is the mean over this share of the run. At the start it is the mean of as many
# logs, but only of a few, since an easy task is solved early.
END_SHARE = 0.25
START_LOGS = 10
# A rise must be beyond chance, and large enough to matter where rewards barely vary.
RISE_STANDARD_ERRORS = 3
RISE_SHARE = 0.05

PAGE = f"""
Nearly all completions of each prompt get the same reward, and the reward has not risen.

Why it matters: GRPO learns from the differences within a group. With none, there is no gradient.

Fires on: Over {SPREADLESS_SHARE:.0%} of groups with no spread in reward, in the later half of a run
that has {LASTING}. Where that share is not logged, a log counts if its `reward_std` is 0.

Stays quiet on: A task that the model has solved: the reward of the last {END_SHARE:.0%} of the run
is above that of the start by {RISE_SHARE:.0%} and by {RISE_STANDARD_ERRORS} standard errors.

What to do: Print some completions with their rewards. Give partial credit, raise the temperature or
`num_generations`, and check that `max_completion_length` does not cut off the answers.
"""


@curve_rule("no-reward-signal", "warning", PAGE, follows=("nan-loss", "reward-collapse"))
def no_reward_signal(curves: Curves) -> Iterator[Sign]:
    logged_share = curves.get("frac_reward_zero_std") or curves.get("zero_std_ratio")
    evidence = logged_share or curves.get("reward_std")
    if evidence is None or curves.reward is None:
        return
    whole, reward = Stretch.to_the_end(evidence.finite), curves.reward.finite
    if not reward or not whole.lasts(LASTING):
        return

    later_half = whole.values[whole.length // 2 :]
    spreadless = later_half if logged_share else later_half == 0
    share = float(spreadless.mean())
    latest = reward.values[-max(1, int(END_SHARE * len(reward))) :]
    if share > SPREADLESS_SHARE and not _has_risen(reward.values, latest):
        message = (
            f"{share:.0%} of groups get one reward for all completions, and the reward stays at "
            f"{number(float(latest.mean()), 3)}."
        )
        advice = (
            "Print some completions with their rewards: the reward function probably cannot tell "
            "them apart. Give partial credit, or sample more, longer and more varied completions."
        )
        yield Sign(reward.name, whole.first_step, whole.last_step, message, advice)


def _has_risen(rewards: Floats, latest: Floats) -> bool:
    first = rewards[: min(len(latest), START_LOGS)]
    start, end = float(first.mean()), float(latest.mean())
    by_chance = RISE_STANDARD_ERRORS * float(latest.std()) / math.sqrt(len(first))
    return end - start > max(by_chance, RISE_SHARE * abs(end))
