import math
from collections.abc import Iterator
from dataclasses import replace

from tsmon.health import policy
from tsmon.health.advice import argument
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import Change, median, turning_point
from tsmon.health.stretch import Levels, Stretch, between
from tsmon.health.training import lacks_its_start
from tsmon.model.curves import Curves
from tsmon.model.history import Series

# Healthy runs cut a fifth of their completions or more, and still learn from the rest.
NEARLY_ALL = 0.9
# A share that began below the first of these and has passed the second is on its way to all.
FEW = 0.3
MOST = 0.7
# A few hard prompts in a row can fill two blocks.
LASTING_BLOCKS = 3
LEAST_LOGS = 20
START_BLOCKS = 2
# Where no share is logged, a mean length this near the limit means that nearly all were cut.
FULL_LENGTH = 0.98
# Some tasks are learnt from cut completions, slowly. So the reward must be proved flat, or this
# share of the groups must lack a spread to learn from.
SPREADLESS_SHARE = 0.75
FLAT = 0.1
STANDARD_ERRORS = 2
# A real run with every completion cut began to gain only after 200 steps.
PATIENT_STEPS = 300
PATIENT_SHARE = 0.8

PAGE = f"""
The completions of an RL run are cut off at the length limit.

Why it matters: A cut completion rarely holds its answer, so the reward cannot tell good from bad.
Each one also takes the longest time to generate.

Fires on: A run of {LEAST_LOGS} logs or more in which {MOST:.0%} of the completions are cut off in
each of the last {LASTING_BLOCKS} blocks. That share must have grown, or have been high all along.
It has grown if at most {FEW:.0%} were cut off in the first {START_BLOCKS} blocks. Where most logs
have {NEARLY_ALL:.0%} cut off, the first {policy.OPENING_LOGS} logs can show that too. If
{NEARLY_ALL:.0%} were cut off all along, the rule waits for {PATIENT_STEPS} steps or
{PATIENT_SHARE:.0%} of the run, and fires only if the run does not learn. That means that
{SPREADLESS_SHARE:.0%} of the groups have equal rewards, or that the reward rose by under {FLAT:.0%}
from the first half to the second, even allowing for {STANDARD_ERRORS} standard errors. If the share
is not logged, a log counts as cut off when its mean length is {FULL_LENGTH:.0%} of
`max_completion_length`.

As a note: Nearly all completions are cut off, but it is too early or the run is too noisy to tell
whether that does harm. It is also a note if more completions are cut off than before, but the
reward rose by {policy.PAID_SHARE:.0%}.

Stays quiet on: A reward that gains although completions were cut off all along.

What to do: Read some completions. If they are cut in mid-answer, raise `max_completion_length`. If
they ramble or repeat, check the end-of-sequence token and penalise length.
"""


@curve_rule("cut-completions", "warning", PAGE, spoils=True, follows=("nan-loss",))
def cut_completions(curves: Curves) -> Iterator[Detection]:
    """Flag a run whose completions mostly hit the length limit, lately or all along."""
    cut = _cut_share(curves)
    if cut is None or len(cut) < LEAST_LOGS:
        return
    levels = Levels.of(cut)
    if not levels.ends_with(levels.medians >= MOST, LASTING_BLOCKS):
        return
    is_nearly_all = median(cut.values) >= NEARLY_ALL
    opening = cut.values[: policy.OPENING_LOGS]
    if levels.medians[:START_BLOCKS].max() <= FEW:
        yield _swollen(curves, levels, float(levels.medians[:START_BLOCKS].mean()))
    elif is_nearly_all and opening.max() <= FEW:
        yield _swollen(curves, levels, float(opening.mean()))
    elif is_nearly_all and (detection := _cut_all_along(curves, levels)):
        yield detection


def _cut_share(curves: Curves) -> Series | None:
    """Return the share of cut completions in each log: as logged, or 0 or 1 by their length."""
    if not curves.reinforcement:
        return None
    if logged := policy.clipped_share(curves):
        return logged.finite
    length, limit = policy.completion_length(curves), curves.number("max_completion_length")
    if length is None or not limit:
        return None
    return replace(length, values=(length.values >= FULL_LENGTH * limit).astype(float))


def _swollen(curves: Curves, levels: Levels, start: float) -> Detection:
    """Return the detection for a share of cut completions that has grown from `start`."""
    earliest = max(0, levels.final(levels.medians > FEW).start - levels.size)
    onset = earliest + turning_point(levels.series.values[earliest:] > FEW)
    swollen = Stretch.to_the_end(levels.series, onset)
    message = f"Completions have grown into the length limit {swollen.when}"
    if policy.clipped_share(curves):
        message += f": {levels.medians[-1]:.0%} are cut off, up from {start:.0%}"
    advice = (
        "Read some recent completions. If they ramble or repeat, penalise length; if they need the "
        f"room, raise {argument(curves, 'max_completion_length')}."
    )
    has_paid = policy.has_paid(curves, swollen)
    return Detection.over(swollen, f"{message}.", advice, "note" if has_paid else None)


def _cut_all_along(curves: Curves, levels: Levels) -> Detection | None:
    """Return a detection for completions that were always cut, unless the reward gains."""
    whole = Stretch.to_the_end(levels.series)
    if curves.reward is None or len(curves.reward.finite) < LEAST_LOGS:
        return None
    rewards = curves.reward.finite.values
    change = Change.between(rewards[: len(rewards) // 2], rewards[len(rewards) // 2 :])
    opening = Change.cautiously(rewards[: LEAST_LOGS // 2], rewards[len(rewards) // 2 :])
    if policy.is_gain(change) or policy.is_gain(opening):
        return None

    is_flat = change.rise + STANDARD_ERRORS * change.error <= FLAT * abs(change.before)
    message = f"Nearly all completions are cut off at the length limit {whole.when}"
    if is_flat:
        message += ", and the reward has not risen"
    advice = (
        "Read some completions. If they are cut in mid-answer, raise "
        f"{argument(curves, 'max_completion_length')}; if they run on after it, check the "
        "end-of-sequence token."
    )
    due = min(PATIENT_STEPS, PATIENT_SHARE * (curves.max_steps or math.inf))
    spreadless = between(policy.spreadless_share(curves), whole.first_step, whole.last_step)
    is_starved = len(spreadless) > 0 and spreadless.mean() >= SPREADLESS_SHARE
    is_sure = (is_flat or is_starved) and whole.last_step >= due and not lacks_its_start(curves)
    return Detection.over(whole, f"{message}.", advice, None if is_sure else "note")
