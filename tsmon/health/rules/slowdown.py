from collections.abc import Iterator

import numpy as np

from tsmon.health import policy
from tsmon.health.rule import Detection, run_rule
from tsmon.health.stats import after_last, median
from tsmon.model.history import Floats, Ints
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import number

# Longer batches and a busy disk slow a healthy run by less than this.
SLOWER = 2
# An evaluation or a save slows one lap, or two if it straddles them. The usual pace needs as many.
SLOW_LAPS = 5
# Long enough for a console's clock, which counts whole seconds. Five of them take two minutes.
LAP_SECONDS = 24
# A long run's laps grow with it, which bounds the work of each tick.
MOST_LAPS = 500
# A creeping slowdown raises the usual pace with it, so it is set against the first of some parts.
PARTS = 8
# Each quarter of the run must be slower than the last, which a fast start alone does not give.
QUARTERS = 4
CREEP = 1.1
# Generation takes most of an RL step, and longer completions take longer.
LONGER_COMPLETIONS = 1.5

PAGE = f"""
Steps keep taking far longer than they did.

Fires on: A running run whose steps take over {SLOWER} times as long as they did in its first half,
for {SLOW_LAPS} laps in a row. A lap is {LAP_SECONDS} seconds, one log or 1/{MOST_LAPS} of the run
so far, whichever is longest. There must be {SLOW_LAPS} earlier laps. If each quarter of the run was
{CREEP - 1:.0%} slower than the one before, the latest laps are compared with the first 1/{PARTS} of
the run instead.

As a note: A slowdown in RL while the completions have grown {LONGER_COMPLETIONS} times as long.

Stays quiet on: Evaluations, saves and pauses between resumes.

What to do: Look for another job on the GPU, thermal throttling, a slow data source, or memory that
has run into swap. If it came gradually, look for something that grows with each step, such as a
list of tensors.
"""


@run_rule("slowdown", "warning", PAGE)
def slowdown(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a running job whose steps take clearly longer than before, suddenly or gradually."""
    if status.state is not State.RUNNING or run.timeline is None:
        return
    marks = _lap_marks(run.timeline.seconds)
    steps, seconds = run.timeline.steps[marks], run.timeline.seconds[marks]
    seconds_per_step = np.diff(seconds) / np.diff(steps)
    if len(seconds_per_step) < 2 * SLOW_LAPS:
        return

    creeps = _creeps(seconds_per_step)
    usual = _pace_until(steps[-1] // 2, steps, seconds_per_step)
    if creeps:
        opening_end = steps[0] + (steps[-1] - steps[0]) // PARTS
        usual = min(usual, _pace_until(opening_end, steps, seconds_per_step))
    onset = after_last(seconds_per_step <= SLOWER * usual)
    slow, first_step = seconds_per_step[onset:], int(steps[onset])
    if len(slow) < SLOW_LAPS:
        return

    detection = _gradual(slow, usual, first_step) if creeps else _sudden(slow, usual, first_step)
    if _completions_grew(run):
        advice = "The completions have grown too, which probably explains it."
        detection = detection._replace(advice=advice, severity="note")
    yield detection._replace(last_step=run.step)


def _sudden(slow: Floats, usual: float, step: int) -> Detection:
    """Return the detection for steps that became slow at once. Times are seconds per step."""
    message = (
        f"A step takes {number(median(slow), 2)} s since step {step}, up from {number(usual, 2)} s."
    )
    advice = "Look for another job on the GPU, thermal throttling, a slow data source, or swapping."
    return Detection.at(step, message, advice)


def _gradual(slow: Floats, usual: float, step: int) -> Detection:
    """Return the detection for steps that became slow little by little."""
    message = (
        f"Steps have slowed down gradually, from {number(usual, 2)} s at first to "
        f"{number(median(slow[-SLOW_LAPS:]), 2)} s."
    )
    advice = (
        "Look for something that grows with each step: a list of tensors, a cache, memory in swap, "
        "or inputs that are sorted by length."
    )
    return Detection.at(step, message, advice)


def _pace_until(step: int, steps: Ints, seconds_per_step: Floats) -> float:
    """Return the usual seconds for a step, in the laps up to a step."""
    laps = max(SLOW_LAPS, int(np.searchsorted(steps, step)))
    return median(seconds_per_step[:laps])


def _creeps(seconds_per_step: Floats) -> bool:
    """Return whether each quarter of the run was slower than the one before."""
    paces = np.array([median(part) for part in np.array_split(seconds_per_step, QUARTERS)])
    return bool((paces[1:] > CREEP * paces[:-1]).all())


def _completions_grew(run: Run) -> bool:
    """Return whether an RL run's completions have become much longer."""
    length = policy.completion_length(run.curves)
    if length is None:
        return False
    lengths = length.finite.values
    part = max(1, len(lengths) // PARTS)
    return median(lengths[-part:]) > LONGER_COMPLETIONS * median(lengths[:part])


def _lap_marks(seconds: Floats) -> Ints:
    """Return the indexes of the logs that part the run into laps, counted back from the latest."""
    lap = max(LAP_SECONDS, (seconds[-1] - seconds[0]) / MOST_LAPS)
    times = np.arange(seconds[-1], seconds[0], -lap)[::-1]
    marks = np.searchsorted(seconds, times)
    is_new = np.diff(marks, prepend=-1) > 0  # Sparse logs can be more than a lap apart.
    return marks[is_new]
