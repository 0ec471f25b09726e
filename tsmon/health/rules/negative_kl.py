from collections.abc import Iterator

from tsmon.health import policy
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Levels
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# The KL is estimated from samples, so a true value near 0 is often logged a little below it.
PER_TOKEN = -0.5
PER_SEQUENCE = -5
LASTING_BLOCKS = 2
LEAST_LOGS = 12

PAGE = f"""
The KL from the reference model stays far below 0.

Why it matters: A true KL is never negative. The policy is rewarded for lowering this estimate, so
it learns that instead of the task.

Fires on: The last {LASTING_BLOCKS} blocks below {PER_SEQUENCE} a completion (`objective/kl`), or
{PER_TOKEN} a token (`kl`). It needs {LEAST_LOGS} logs.

Stays quiet on: A KL that scatters around 0.

What to do: Sample from the policy's own distribution: no `top_k`, `top_p`, `min_length` or forced
tokens. Check that padding is masked alike for the policy and the reference.
"""


@curve_rule("negative-kl", "warning", PAGE, spoils=True, follows=("nan-loss", "nan-grad"))
def negative_kl(curves: Curves) -> Iterator[Detection]:
    """Flag a policy's KL divergence that stays clearly below 0."""
    kl = policy.policy_kl(curves)
    if kl is None or len(kl) < LEAST_LOGS:
        return
    levels = Levels.of(kl)
    floor = PER_SEQUENCE if policy.is_per_sequence(kl) else PER_TOKEN
    if not levels.ends_with(levels.medians < floor, LASTING_BLOCKS):
        return
    below = levels.final(levels.medians < 0)
    message = (
        f"{kl.name} has been below 0 {below.when}, and is now about "
        f"{number(levels.medians[-1], 3)}."
    )
    advice = (
        "The completions are probably not sampled from the policy's own distribution. Turn off "
        "`top_k`, `top_p`, `min_length` and forced tokens, and check that padding is masked."
    )
    yield Detection.over(below, message, advice)
