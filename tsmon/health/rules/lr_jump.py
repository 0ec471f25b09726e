from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.model.curves import Curves
from tsmon.model.history import Ints, Series
from tsmon.text.numbers import counted, number

# With fewer logs there is no curve to leave.
LEAST_LOGS = 4
# Smaller changes come from rounding, and would not show in the loss. A real resume moved it by 5%.
LEAST_CHANGE = 0.02
# A smooth schedule's slope changes little from one log to the next.
PLUNGE_FACTOR = 4

_STEPPED = ("reduce_lr_on_plateau", "greedy", "cosine_with_restarts")

PAGE = f"""
The learning rate left its curve.

Why it matters: It explains a change in the loss at that step.

Fires on: A change of over {LEAST_CHANGE:.0%} between two logs that is a rise after a decay, or a
fall {PLUNGE_FACTOR} times as steep as the decay on both sides of it. It needs {LEAST_LOGS} logs.

Stays quiet on: The end of warmup, and schedules that the arguments say move in stairs or restart.

What to do: Nothing, if you resumed with another number of steps or epochs: the schedule is then
laid out afresh.
"""


@curve_rule("lr-jump", "note", PAGE, spoils=False)
def lr_jump(curves: Curves) -> Iterator[Sign]:
    if curves.learning_rate is None or curves.arguments.get("lr_scheduler_type") in _STEPPED:
        return
    rate = curves.learning_rate.finite
    if len(rate) < LEAST_LOGS:
        return
    jumps = _jumps(rate)
    if not len(jumps):
        return

    first = jumps[0]
    first_step, last_step = int(rate.steps[first]), int(rate.steps[jumps[-1]])
    before, after = number(rate.values[first - 1], 3), number(rate.values[first], 3)
    message = f"The learning rate jumped from {before} to {after} at step {first_step}"
    if len(jumps) > 1:
        message += f", and {counted(len(jumps) - 1, 'more time')} after that"
    advice = "A resume with another `max_steps`, or a restart of the schedule, is the likely cause."
    yield Sign(rate.name, first_step, last_step, f"{message}.", advice, active=False)


def _jumps(rate: Series) -> Ints:
    """The indices of the logs that the rate jumped to."""
    changes = np.diff(rate.values)
    slopes = changes / np.maximum(np.diff(rate.steps), 1)
    # From here on, position 0 is the third log: the first that has a slope before its own.
    earlier, own, later = slopes[:-1], slopes[1:], np.append(slopes[2:], 0)
    large = np.abs(changes[1:]) > LEAST_CHANGE * np.maximum(rate.values[1:-1], rate.values[2:])
    rises = (earlier < 0) & (own > 0)
    plunges = (earlier < 0) & (later < 0) & (own < PLUNGE_FACTOR * np.minimum(earlier, later))
    return np.flatnonzero(large & (rises | plunges)) + 2
