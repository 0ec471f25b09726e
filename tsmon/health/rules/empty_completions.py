from collections.abc import Iterator

from tsmon.health import policy
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import highest_held
from tsmon.health.stretch import Levels
from tsmon.model.curves import Curves
from tsmon.text.numbers import number

# Healthy policies learn to be two or three times as brief.
SHRUNK_SHARE = 0.1
FEW_TOKENS = 20
# With the end-of-sequence token, this holds hardly a word.
NO_ANSWER_TOKENS = 5
# The shrinking began where the length passed this share of what it had been.
ONSET_SHARE = 0.5
# A few easy prompts in a row can fill two blocks.
LASTING_BLOCKS = 3
LONG_BLOCKS = 2
LEAST_LOGS = 20

PAGE = f"""
The completions of an RL run have shrunk to almost nothing.

Why it matters: The policy has found that saying nothing costs least, and no longer tries the task.

Fires on: A mean length in the last {LASTING_BLOCKS} blocks of at most {FEW_TOKENS} tokens, and at
most {SHRUNK_SHARE:.0%} of the longest that {LONG_BLOCKS} blocks in a row held. It needs
{LEAST_LOGS} logs.

As a note: The same with a gain in reward of {policy.PAID_SHARE:.0%}, down to {NO_ANSWER_TOKENS}
tokens.

Stays quiet on: Answers that were always short, and those that only become briefer.

What to do: Read some recent completions, and see what reward an empty one gets. Weaken any penalty
on length, and resume from before the onset.
"""


@curve_rule("empty-completions", "warning", PAGE, spoils=True, follows=("nan-loss", "exploding-kl"))
def empty_completions(curves: Curves) -> Iterator[Detection]:
    """Flag completions that have shrunk to a few tokens. It is a note if that has paid."""
    length = policy.completion_length(curves)
    if length is None or not curves.reinforcement or len(length.finite) < LEAST_LOGS:
        return
    levels = Levels.of(length.finite)
    longest, now = highest_held(levels.medians, LONG_BLOCKS), float(levels.medians[-1])
    is_tiny = levels.medians <= min(FEW_TOKENS, SHRUNK_SHARE * longest)
    if longest <= 0 or not levels.ends_with(is_tiny, LASTING_BLOCKS):
        return

    shrunk = levels.final(levels.medians < ONSET_SHARE * longest)
    message = (
        f"Completions have shrunk {shrunk.when}, from a mean length of {number(longest, 3)} tokens "
        f"to {number(now, 2)}."
    )
    advice = (
        "Read some recent completions, and see what reward an empty one gets. A penalty on length "
        "or on wrong answers may make an empty answer the best choice."
    )
    has_paid = now >= NO_ANSWER_TOKENS and policy.has_paid(curves, shrunk)
    yield Detection.over(shrunk, message, advice, "note" if has_paid else None)
