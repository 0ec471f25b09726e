from collections.abc import Iterator

from tsmon.health.learning_rate import LEAST_CHANGE, LEAST_LOGS, PLUNGE_FACTOR, jump_at, jumps
from tsmon.health.rule import Detection, curve_rule
from tsmon.model.curves import Curves
from tsmon.text.numbers import counted

_STEPPED = ("reduce_lr_on_plateau", "greedy", "cosine_with_restarts")

PAGE = f"""
The learning rate jumped away from its schedule.

Why it matters: It explains a change in the loss at that step.

Fires on: A change of over {LEAST_CHANGE:.0%} between two logs that is a rise after a decay, or a
fall {PLUNGE_FACTOR} times as steep as the decay on both sides of it. It needs {LEAST_LOGS} logs.

Stays quiet on: The end of warmup, and schedules that the arguments say move in stairs or restart.

What to do: Nothing, if you resumed with another number of steps or epochs: the schedule is then
computed again.
"""


@curve_rule("lr-jump", "note", PAGE, spoils=False, is_momentary=True)
def lr_jump(curves: Curves) -> Iterator[Detection]:
    """Report jumps of the learning rate as past events, unless its scheduler moves in steps."""
    if curves.learning_rate is None or curves.arguments.get("lr_scheduler_type") in _STEPPED:
        return
    rate = curves.learning_rate.finite
    found = jumps(rate)
    if not len(found):
        return

    first = jump_at(rate, int(found[0]))
    message = f"The learning rate jumped {first}"
    if len(found) > 1:
        message += f", and {counted(len(found) - 1, 'more time')} after that"
    advice = "A resume with another `max_steps`, or a restart of the schedule, is the likely cause."
    yield Detection(
        rate.name, first.step, int(rate.steps[found[-1]]), f"{message}.", advice, active=False
    )
