"""Makes a run's timeline from the best clock at hand."""

from collections.abc import Sequence

import numpy as np

from tsmon.model.attempt import Attempt
from tsmon.model.history import Floats, Ints, highest_so_far
from tsmon.model.recording import Clock
from tsmon.model.run import Timeline

# A stretch between two saves that is this much slower than the usual one held a pause.
_PAUSE_FACTOR = 3
# A bar's clock shows whole seconds, so a shorter time gives no pace.
_LEAST_TIMED_SECONDS = 10
# A timeline of so many entries is cheap to send again whole.
_FEW_ENTRIES = 256


def timeline(attempts: Sequence[Attempt], saves: Clock | None, last_save: int) -> Timeline | None:
    """Return the timeline of the most precise log that reaches `last_save`, else the saves'."""
    kinds = {kind for attempt in attempts for kind in attempt.fullest}
    outdated = None
    for kind in sorted(kinds, key=lambda kind: kind.precision):
        found = _from_logs(
            [attempt.fullest[kind].clock for attempt in attempts if kind in attempt.fullest]
        )
        # A log that the latest attempt did not write knows nothing of today's pace.
        if found and _goes_on_to(found.steps, last_save):
            return found
        outdated = outdated or found
    return (_from_saves(saves) if saves else None) or outdated


def _goes_on_to(steps: Ints, step: int) -> bool:
    """Return whether a log reaches a step, or lacks no more than lies between two entries."""
    return bool(steps[-1] >= step or steps[-1] + np.diff(steps).max() >= step)


def _from_logs(clocks: Sequence[Clock]) -> Timeline | None:
    """Return the clocks of successive attempts, laid end to end."""
    clocks = [clock for clock in map(_with_a_pace, clocks) if len(clock) > 1]
    all_steps: list[Ints] = []
    all_seconds: list[Floats] = []
    reached, elapsed = 0, 0.0
    for clock in map(_once_per_step, clocks):
        steps, seconds = clock.steps, clock.seconds - clock.seconds[0]
        overlaps = bool(all_steps) and steps[0] <= reached
        if len(steps) < 2 or overlaps:
            continue
        # The steps before its first entry are taken to have gone at its own pace.
        lead_in = (steps[0] - reached) * _steady_pace(steps, seconds)
        all_steps.append(steps)
        all_seconds.append(seconds + (elapsed + lead_in))
        reached, elapsed = steps[-1], all_seconds[-1][-1]
    if not all_steps or elapsed <= all_seconds[0][0]:
        return None
    return Timeline(
        np.concatenate(all_steps),
        np.concatenate(all_seconds),
        from_saves=False,
        longest_gap=max(0.0, *(float(np.diff(clock.seconds).max()) for clock in clocks)),
    )


def _steady_pace(steps: Ints, seconds: Floats) -> float:
    """Return the seconds that a step takes, a figure that changes only when a log has doubled.

    A change shifts the whole timeline, which a host must then send again.
    """
    count = len(steps)
    if count > _FEW_ENTRIES:
        count = 2 ** (count.bit_length() - 1)
    return float(seconds[count - 1] / (steps[count - 1] - steps[0]))


def _with_a_pace(clock: Clock) -> Clock:
    """Return a clock that gives a pace. For a bar just seen, that is the bar's own speed."""
    if not len(clock.speeds) or not clock.speeds[-1] or not clock.steps[-1]:
        return clock
    if clock.seconds[-1] - clock.seconds[0] >= _LEAST_TIMED_SECONDS:
        return clock
    step, seconds = clock.steps[-1], clock.seconds[-1]
    return Clock(np.array([step - 1, step]), np.array([seconds - 1 / clock.speeds[-1], seconds]))


def _once_per_step(clock: Clock) -> Clock:
    """Return a clock with each step's first tick only, which is that of its training entry."""
    if (clock.steps[1:] > clock.steps[:-1]).all():
        return Clock(clock.steps, highest_so_far(clock.seconds))
    highest = highest_so_far(clock.steps)
    is_first = np.append([True], highest[1:] > highest[:-1])
    return Clock(clock.steps[is_first], highest_so_far(clock.seconds[is_first]))


def _from_saves(saves: Clock) -> Timeline | None:
    """Return the timeline that the times of the checkpoints give, less the pauses."""
    gaps, lengths = np.diff(saves.seconds), np.diff(saves.steps)
    if not len(gaps) or (gaps <= 0).any():  # Only a copy writes them out of order.
        return None
    per_step = gaps / lengths
    usual = np.sort(per_step)[(len(per_step) - 1) // 2]
    slow = per_step > _PAUSE_FACTOR * usual
    # One slow stretch is a pause; several in a row are a slower run.
    has_slow_neighbour = np.append([False], slow[:-1]) | np.append(slow[1:], [False])
    gaps = np.where(slow & ~has_slow_neighbour, usual * lengths, gaps)
    seconds = saves.steps[0] * usual + np.append(0.0, np.cumsum(gaps))
    return Timeline(saves.steps, seconds, from_saves=True, longest_gap=float(gaps.max()))
