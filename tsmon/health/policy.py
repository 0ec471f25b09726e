"""What the rules on reinforcement learning share."""

import re

from tsmon.health.stats import Change
from tsmon.health.stretch import Stretch, between
from tsmon.model.curves import Curves
from tsmon.model.history import Series

# A change in reward must be beyond chance, and large enough to matter where rewards barely vary.
REWARD_STANDARD_ERRORS = 3
REWARD_SHARE = 0.05
# The end of a run's ordinary learning gains less than this.
PAID_SHARE = 0.25
# Fewer rewards give no standard error.
LEAST_REWARDS = 3
# A policy can collapse within its first block, so this many first logs count as a level too.
OPENING_LOGS = 3
# A right answer is nearly always worth 1 or more. A reward that settles far below is that for form.
SOLVED_REWARD = 0.8

_FUNCTION = re.compile(r"rewards/([^/]+)(?:/mean)?")
_CORRECTNESS = re.compile(r"accura|correct", re.IGNORECASE)


def reward_functions(curves: Curves) -> dict[str, Series]:
    """Return the finite rewards of each function that an RL run logs apart, by its name."""
    functions = {}
    for metric in curves.history:
        match = _FUNCTION.fullmatch(metric)
        if match and (series := curves.get(metric)) and series.finite:
            functions[match[1]] = series.finite
    return functions


def pays_for_correctness(function: str) -> bool:
    """Return whether a reward function's name says that it rewards the right answer."""
    return bool(_CORRECTNESS.search(function))


def is_nearly_full(reward: Series) -> bool:
    """Return whether a reward that never passes 1 is near that in the later half of its logs."""
    later_half = reward.values[len(reward) // 2 :]
    return bool(reward.values.max() <= 1 and later_half.mean() >= SOLVED_REWARD)


def spreadless_share(curves: Curves) -> Series | None:
    """Return the logged share of groups whose completions all got the same reward."""
    return curves.first_of("frac_reward_zero_std", "frac_zero_std_groups", "zero_std_ratio")


def reward_spread(curves: Curves) -> Series | None:
    return curves.first_of("reward_group_std", "reward_std")


def completion_length(curves: Curves) -> Series | None:
    return curves.first_of("completions/mean_length", "completion_length")


def clipped_share(curves: Curves) -> Series | None:
    return curves.first_of("completions/clipped_ratio", "response_clip_ratio")


def policy_kl(curves: Curves) -> Series | None:
    """Return the finite values of an RL run's KL from its reference model."""
    kl = curves.first_of("kl", "objective/kl")
    return kl.finite if kl and curves.reinforcement else None


def is_per_sequence(kl: Series) -> bool:
    """Return whether a KL is summed over each completion, as in PPO. GRPO takes the mean."""
    return kl.name == "objective/kl"


def reward_change(curves: Curves, stretch: Stretch) -> Change | None:
    """Return the change in reward from the logs right before a stretch to its later half."""
    during = between(curves.reward, stretch.first_step, stretch.last_step)
    later = during[len(during) // 2 :]
    before = between(curves.reward, 0, stretch.first_step - 1)[-max(1, len(later)) :]
    if min(len(before), len(later)) < LEAST_REWARDS:
        return None
    return Change.between(before, later)


def is_gain(change: Change | None) -> bool:
    """Return whether the reward rose by more than chance, and by enough to matter."""
    return change is not None and change.rise > _margin(change)


def has_paid(curves: Curves, stretch: Stretch) -> bool:
    """Return whether the reward gained so much in a stretch that an oddity there may be good."""
    change = reward_change(curves, stretch)
    return change is not None and is_gain(change) and change.rise > PAID_SHARE * abs(change.before)


def is_drop(change: Change | None) -> bool:
    """Return whether the reward fell by more than chance, and by enough to matter."""
    return change is not None and -change.rise > _margin(change)


def _margin(change: Change) -> float:
    return max(REWARD_STANDARD_ERRORS * change.error, REWARD_SHARE * abs(change.before))
