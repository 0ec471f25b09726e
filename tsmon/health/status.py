"""The state, pace and ETA of a run at a given time."""

import numpy as np

from tsmon.model.run import Run, Timeline
from tsmon.model.verdict import State, Status

_LEAST_SILENCE = 300
_GAP_FACTOR = 3
_RECOVERY_SECONDS = 30
# One real evaluation takes 35 minutes.
_UNTIMED_SECONDS = 3600
# A process that was never seen may be in a container, so its absence counts only once its log has paused too.
_LEAST_UNSEEN_SILENCE = 5
# Without a rhythm to judge by, a change that was seen is evidence of life for this long.
_RHYTHMLESS_SECONDS = 86400


def status(run: Run, now: float) -> Status:
    silence = max(0.0, now - run.wrote_at) if run.wrote_at else 0.0
    state = _state(run, silence)
    rate = _rate(run, run.timeline) if run.timeline else None
    ends_at = None
    if (
        state is State.RUNNING
        and rate
        and run.wrote_at
        and run.max_steps
        and run.max_steps > run.step
    ):
        ends_at = min(run.wrote_at, now) + (run.max_steps - run.step) / rate
    elapsed = float(run.timeline.seconds[-1]) if run.timeline else None
    return Status(
        state,
        rate,
        elapsed,
        ends_at,
        silence // 60 * 60 if state in (State.HUNG, State.STOPPED) else 0.0,
    )


def _state(run: Run, silence: float) -> State:
    gone = run.process_alive is False and (
        run.process_seen or silence > _patience(run, _LEAST_UNSEEN_SILENCE)
    )
    if not (run.curves.history.size or run.step or run.crash or run.interrupted or gone):
        return State.UNREADABLE if run.problems and not run.read_from else State.WAITING
    # A crash in the last evaluation or save loses the model, although the last step was reached.
    crashed = run.crash is not None and not run.concluded and (gone or silence >= _recovery(run))
    if crashed:
        return State.CRASHED
    if run.finished:
        return State.FINISHED
    # With `save_strategy="best"` the saves have no rhythm.
    paced = run.timeline is not None and not run.copied
    paced &= not run.writes_only_at_saves or run.arguments.get("save_strategy") != "best"
    overdue = paced and silence > _patience(run, _LEAST_SILENCE)
    if overdue and run.process_alive:
        return State.HUNG
    if gone or overdue or run.interrupted:
        return State.STOPPED
    seen_moving = run.changed_while_watched and not run.copied and silence < _RHYTHMLESS_SECONDS
    return State.RUNNING if run.process_alive or paced or seen_moving else State.UNFINISHED


def is_wrapping_up(run: Run, now: float) -> bool:
    """Whether a run that has reached its last step may still be in its last evaluation or save."""
    if run.process_alive is False:
        return False
    if any(checkpoint.saving for checkpoint in run.checkpoints):
        return True
    saves = bool(run.process_alive) or any(checkpoint.numbered for checkpoint in run.checkpoints)
    return (
        saves and not run.concluded and now - (run.wrote_at or 0) < _patience(run, _LEAST_SILENCE)
    )


def _recovery(run: Run) -> float:
    """The seconds in which a run that may be alive can show, by going on, that it has caught the exception."""
    gap = run.timeline.longest_gap if run.timeline else 0
    if run.maybe_caught and run.process_alive is not False and not run.copied:
        return min(max(_RECOVERY_SECONDS, _GAP_FACTOR * gap), _LEAST_SILENCE)
    return min(2 * gap, _RECOVERY_SECONDS) if run.process_alive else 0


def _patience(run: Run, least: float) -> float:
    """The seconds of silence that this run may keep now."""
    if (
        run.timeline is None or run.starting
    ):  # Skipping the batches up to a checkpoint can take long.
        return _UNTIMED_SECONDS
    untimed = any(_due_and_untimed(run, run.timeline, action) for action in ("eval", "save"))
    return max(least, _GAP_FACTOR * run.timeline.longest_gap, _UNTIMED_SECONDS if untimed else 0)


def _due_and_untimed(run: Run, timeline: Timeline, action: str) -> bool:
    interval = run.interval(action)
    if not interval or timeline.from_saves:  # Those gaps include everything.
        return False
    first, last = int(timeline.steps[0]), int(timeline.steps[-1])
    timed = -(-first // interval) * interval < last
    upcoming = min(-(-max(run.step, 1) // interval) * interval, run.max_steps or 2**62)
    return not timed and upcoming < last + max(last - int(timeline.steps[-2]), 1) + 1


def _rate(run: Run, timeline: Timeline) -> float | None:
    """Steps per second over the latest half of the run, in whole rounds of evaluating and saving."""
    steps, seconds = timeline.steps, timeline.seconds
    span = int(steps[-1] - steps[0])
    cycle = max(
        (n for action in ("eval", "save") if (n := run.interval(action)) and n <= span), default=1
    )
    window = max(cycle, span // 2 // cycle * cycle)
    first = min(int(np.searchsorted(steps, steps[-1] - window)), len(steps) - 2)
    taken = float(seconds[-1] - seconds[first])
    return int(steps[-1] - steps[first]) / taken if taken > 0 else None
