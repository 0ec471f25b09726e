from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, run_rule
from tsmon.health.stats import after_last, median
from tsmon.model.history import Floats, Ints
from tsmon.model.run import Run
from tsmon.model.verdict import State, Status
from tsmon.text.numbers import number

# Longer batches and a busy disk slow a healthy run by less than this.
SLOWER = 2
# An evaluation or a save slows one lap, or two if it straddles them. The usual pace needs as many.
SLOW_LAPS = 5
# Long enough for a console's clock, which counts whole seconds. Five of them take two minutes.
LAP_SECONDS = 24
# A long run's laps grow with it, which bounds the work of each tick.
MOST_LAPS = 500

PAGE = f"""
Steps lastingly take far longer than they did.

Fires on: A running run whose last {SLOW_LAPS} laps each took over {SLOWER} times as long a step as
was usual in its first half. A lap is {LAP_SECONDS} seconds, one log or 1/{MOST_LAPS} of the run so
far, whichever is longest, and there must be {SLOW_LAPS} more before those.

Stays quiet on: Evaluations, saves and pauses between resumes.

What to do: Look for another job on the GPU, a throttled card, a slow data source, or memory that
has run into swap.
"""


@run_rule("slowdown", "warning", PAGE)
def slowdown(run: Run, status: Status) -> Iterator[Sign]:
    if status.state is not State.RUNNING or run.timeline is None:
        return
    marks = _lap_marks(run.timeline.seconds)
    steps, seconds = run.timeline.steps[marks], run.timeline.seconds[marks]
    seconds_per_step = np.diff(seconds) / np.diff(steps)
    if len(seconds_per_step) < 2 * SLOW_LAPS:
        return

    laps_in_first_half = int(np.searchsorted(steps, steps[-1] // 2))
    usual = median(seconds_per_step[: max(SLOW_LAPS, laps_in_first_half)])
    onset = after_last(seconds_per_step <= SLOWER * usual)
    slow = seconds_per_step[onset:]
    if len(slow) < SLOW_LAPS:
        return
    first_step = int(steps[onset])
    message = (
        f"A step takes {number(median(slow), 2)} s since step {first_step}, up from "
        f"{number(usual, 2)} s."
    )
    advice = "Look for another job on the GPU, a throttled card, a slow data source, or swapping."
    yield Sign(None, first_step, run.step, message, advice)


def _lap_marks(seconds: Floats) -> Ints:
    """The indices of the logs that part the run into laps, counted back from the latest."""
    lap = max(LAP_SECONDS, (seconds[-1] - seconds[0]) / MOST_LAPS)
    times = np.arange(seconds[-1], seconds[0], -lap)[::-1]
    marks = np.searchsorted(seconds, times)
    is_new = np.diff(marks, prepend=-1) > 0  # Sparse logs can be more than a lap apart.
    return marks[is_new]
