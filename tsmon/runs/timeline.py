"""A run's timeline, from the best clock at hand."""

from collections.abc import Sequence

import numpy as np

from tsmon.model.history import Floats, Ints
from tsmon.model.run import Timeline
from tsmon.runs.merge import Logged, Merged

# A stretch between two saves that is this much slower than the usual one held a pause.
_PAUSE_FACTOR = 3


def timeline(merged: Merged, save_times: Sequence[tuple[int, float]]) -> Timeline | None:
    from_logs = [found for parts in merged.parts.values() if (found := _from_attempts(parts))]
    last_save = save_times[-1][0] if save_times and not merged.left_state else 0
    # A log that was not written by the latest attempt ends before the last save, and knows nothing of today's pace.
    current = (
        found for found in from_logs if found.steps[-1] + np.diff(found.steps).max() >= last_save
    )
    return next(current, None) or _from_saves(save_times) or next(iter(from_logs), None)


def _from_attempts(parts: Sequence[Logged]) -> Timeline | None:
    all_steps: list[Ints] = []
    all_seconds: list[Floats] = []
    longest_gap = 0.0
    for attempt, _ in parts:
        if attempt.clock is None or len(attempt.clock[0]) < 2:
            continue
        steps, seconds = attempt.clock
        longest_gap = max(longest_gap, float(np.diff(seconds).max()))
        # A step's first entry is its training log. The evaluation and the save after it fall to the next stretch.
        first = np.append(True, np.diff(np.maximum.accumulate(steps)) > 0)
        steps, seconds = steps[first], np.maximum.accumulate(seconds[first])
        reached, elapsed = (all_steps[-1][-1], all_seconds[-1][-1]) if all_steps else (0, 0.0)
        if len(steps) < 2 or (all_steps and steps[0] <= reached):
            continue
        # The steps before its first entry are taken to have gone at its own pace.
        lead_in = (steps[0] - reached) * (seconds[-1] - seconds[0]) / (steps[-1] - steps[0])
        all_steps.append(steps)
        all_seconds.append(seconds - seconds[0] + elapsed + lead_in)
    if not all_steps or all_seconds[-1][-1] <= all_seconds[0][0]:
        return None
    return Timeline(np.concatenate(all_steps), np.concatenate(all_seconds), False, longest_gap)


def _from_saves(save_times: Sequence[tuple[int, float]]) -> Timeline | None:
    if len(save_times) < 2:
        return None
    steps = np.array([step for step, _ in save_times], dtype=np.int64)
    gaps = np.diff([time for _, time in save_times])
    if (gaps <= 0).any():  # Only a copy writes them out of order.
        return None
    per_step = gaps / np.diff(steps)
    usual = np.sort(per_step)[(len(per_step) - 1) // 2]
    slow = per_step > _PAUSE_FACTOR * usual
    # One slow stretch is a pause; several in a row are a slower run.
    paused = slow & ~np.append(False, slow[:-1]) & ~np.append(slow[1:], False)
    gaps = np.where(paused, usual * np.diff(steps), gaps)
    seconds = steps[0] * usual + np.append(0.0, np.cumsum(gaps))
    return Timeline(steps, seconds, True, float(gaps.max()))
