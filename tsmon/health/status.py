"""The state, pace and ETA of a run at a given time."""

import math

import numpy as np

from tsmon.health.queue import is_queued, log_lag, stepless_seconds
from tsmon.model.evidence import (
    Crash,
    Ending,
    Interruption,
    Life,
    Pruning,
    RequestedStop,
    Termination,
    Trial,
)
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.recording import SKEW_SECONDS
from tsmon.model.report import State, Status
from tsmon.model.run import Run, Timeline
from tsmon.recorder.names import EVALUATING, SAVING, TRAINING

_MINUTE = 60

# A slow disk or data loader can hold up any run for a few minutes, however fast it logs.
LEAST_PATIENCE_SECONDS = 300
# The longest gap so far includes an evaluation and a save, and the next ones may be slower.
PATIENCE_GAPS = 3
# For work that has never been timed. One real evaluation takes 35 minutes.
UNTIMED_SECONDS = 3600
# A process that was never seen may be in a container, so it is gone only once its log pauses too.
UNSEEN_PROCESS_SECONDS = 5
# Without a rhythm to judge by, a change that was seen is evidence of life for a day.
RHYTHMLESS_SECONDS = 86400
# A script that has caught an exception shows it by logging again, within seconds or a few gaps.
RECOVERY_SECONDS = 30
RECOVERY_GAPS = 2

# A run is silent long before it is overdue. A bar is drawn at each step, and evaluations have one.
QUIET_STEPS = 10
BARLESS_QUIET_GAPS = 2
LEAST_QUIET_SECONDS = 30
# An NFS client can take a minute to see a write.
UNCHECKED_QUIET_SECONDS = 120
# Loading a large model, or compiling the first step, prints nothing for minutes.
UNTIMED_QUIET_SECONDS = 900

_PAUSING_ACTIONS = ("eval", "save")


def status(run: Run, now: float) -> Status:
    """Return a run's state, pace and ETA at a time."""
    silence = max(0.0, now - run.wrote_at) if run.wrote_at else 0.0
    state = _state(run, silence, now)
    if _is_pruned(run, state, silence):
        state = State.PRUNED
    if is_queued(run, state):
        state = State.QUEUED
    rate = elapsed = ends_at = None
    if run.timeline:
        rate = _steps_per_second(run, run.timeline)
        elapsed = float(run.timeline.seconds[-1])
    is_silent = state is State.RUNNING and silence > _usual_quiet(run, rate) + log_lag(run)
    if is_silent or state in (State.HUNG, State.STOPPED):
        # In whole minutes, so that the status of a silent run does not change at every tick.
        return Status(state, rate, elapsed, None, silence // _MINUTE * _MINUTE, is_silent)
    if state is State.WAITING:
        return Status(state, rate, elapsed, None, stepless_seconds(run, now) // _MINUTE * _MINUTE)
    if state is State.RUNNING and rate and not is_suspended(run):
        ends_at = _end_time(run, rate, now)
    return Status(state, rate, elapsed, ends_at)


def is_suspended(run: Run) -> bool:
    """Return whether the run's job is there, but has been suspended, as by Ctrl+Z."""
    job = run.find(Job)
    return job is not None and job.is_suspended and job.ended_at is None


def is_wrapping_up(run: Run, now: float) -> bool:
    """Return whether a run at its last step may still be in its last evaluation or save."""
    if run.is_alive is False:
        return False
    if any(checkpoint.saving for checkpoint in run.checkpoints):
        return True
    may_save = run.is_alive or any(checkpoint.numbered for checkpoint in run.checkpoints)
    if run.has_saved_final or not may_save:
        return False
    return now - (run.wrote_at or 0) < _patience(run, LEAST_PATIENCE_SECONDS)


def _state(run: Run, silence: float, now: float) -> State:
    """Return the state that the run's files and process show, apart from a search or a queue."""
    gone = _process_is_gone(run, silence)
    has_ended = run.find(Ending) is not None or gone
    if not _has_trained(run) and not has_ended:
        nothing_readable = run.problems and not run.read_from
        return State.UNREADABLE if nothing_readable else State.WAITING

    # Before `finished`: a crash in the last evaluation or save loses the model.
    crash = None if run.has_saved_final else run.find(Crash)
    if crash and (gone or _time_since(crash, run, silence, now) >= _time_to_recover(run, crash)):
        return State.CRASHED
    if run.finished:
        return State.FINISHED
    if gone:
        return State.UNFINISHED if _may_have_gone_on_unseen(run) else State.STOPPED
    return _state_by_silence(run, silence, now)


def _may_have_gone_on_unseen(run: Run) -> bool:
    """Return whether a run's job outlived its watcher, and nothing else tells how it ended."""
    job = run.find(Job)
    if job is None or job.is_end_seen:
        return False
    return run.find(Ending) is None and run.find(Ranks) is None


def _has_trained(run: Run) -> bool:
    """Return whether a run shows a step. A job with no console to read is taken to train."""
    job = run.find(Job)
    return bool(run.curves.history.size or run.step or (job and job.no_console_reason))


def _is_pruned(run: Run, state: State, silence: float) -> bool:
    """Return whether a hyperparameter search has given this trial up.

    A search does so right after an evaluation, and says so only on the console.
    """
    if run.has_saved_final:
        return False
    if run.find(Pruning):
        return True
    trial, history = run.find(Trial), run.curves.history
    if trial is None or run.find(Ending) or not history.size:
        return False
    if trial.is_over:
        return True
    is_gone = run.is_alive is False and silence > UNSEEN_PROCESS_SECONDS
    if not is_gone and state not in (State.STOPPED, State.UNFINISHED):
        return False
    if run.writes_only_at_saves:
        return trial.is_overtaken
    return history.last_step == run.step and history.ends_in_an_evaluation


def _state_by_silence(run: Run, silence: float, now: float) -> State:
    """Return the state of a run that is not known to have crashed, finished or lost its process."""
    if run.find(RequestedStop):
        return State.STOPPED
    can_be_overdue = _has_rhythm(run) or bool(run.find(Job) or run.find(Ranks))
    if can_be_overdue and silence > _patience(run, LEAST_PATIENCE_SECONDS) + log_lag(run):
        return State.HUNG if run.is_alive else State.STOPPED
    if run.find(Interruption) or (run.find(Termination) and not run.is_alive):
        return State.STOPPED
    return State.RUNNING if _seems_to_go_on(run, silence, now) else State.UNFINISHED


def _seems_to_go_on(run: Run, silence: float, now: float) -> bool:
    """Return whether anything speaks for the life of a run that is not overdue."""
    seen_moving = run.changed_while_watched and not run.copied and silence < RHYTHMLESS_SECONDS
    # A time in the future is that of a wrong clock, and does not say how long ago it wrote.
    is_in_future = any(log.written_at > now + SKEW_SECONDS for log in run.recordings[:1])
    return bool(run.is_alive) or seen_moving or (_has_rhythm(run) and not is_in_future)


def _process_is_gone(run: Run, silence: float) -> bool:
    """Return whether the process has ended, and is not just out of sight in a container."""
    life = run.find(Life)
    if life is None or life.alive:
        return False
    return life.seen or silence > _patience(run, UNSEEN_PROCESS_SECONDS)


def _has_rhythm(run: Run) -> bool:
    """Return whether the times of its past writes tell when the next is due."""
    if run.timeline is None or run.copied:
        return False
    saves_only_when_better = run.arguments.get("save_strategy") == "best"
    return not (run.writes_only_at_saves and saves_only_when_better)


def _time_since(crash: Crash, run: Run, silence: float, now: float) -> float:
    """Return the seconds since a crash.

    What ranks and launchers print as they die does not count as training going on.
    """
    if crash.maybe_caught:
        return silence
    seen_at = (recording.origin.moved_at for recording in run.recordings if recording.ending)
    return max(silence, now - max(seen_at, default=now))


def _time_to_recover(run: Run, crash: Crash) -> float:
    """Return the seconds in which a run can show, by going on, that it caught its exception."""
    gap = run.timeline.longest_gap if run.timeline else 0
    if crash.maybe_caught and run.is_alive is not False and not run.copied:
        return min(max(RECOVERY_SECONDS, PATIENCE_GAPS * gap), LEAST_PATIENCE_SECONDS)
    if run.is_alive:
        return min(RECOVERY_GAPS * gap, RECOVERY_SECONDS)
    return 0


def _patience(run: Run, least: float) -> float:
    """Return the seconds of silence that this run may keep now."""
    # A resume that is starting skips the batches up to its checkpoint, which can take long.
    if run.timeline is None or run.starting:
        return UNTIMED_SECONDS
    patience = max(least, PATIENCE_GAPS * run.timeline.longest_gap)
    if _may_be_in_an_untimed_pause(run, run.timeline):
        return max(patience, UNTIMED_SECONDS)
    return patience


def _usual_quiet(run: Run, steps_per_second: float | None) -> float:
    """Return the seconds of silence that are nothing to remark on."""
    if any(checkpoint.saving for checkpoint in run.checkpoints):
        return math.inf
    if run.timeline is None or run.starting or not _has_rhythm(run):
        return UNTIMED_QUIET_SECONDS if run.find(Job) else math.inf
    if _phase(run) in (EVALUATING, SAVING):
        return UNTIMED_QUIET_SECONDS
    least = LEAST_QUIET_SECONDS if run.is_alive else UNCHECKED_QUIET_SECONDS
    has_a_bar = any(
        len(recording.clock.speeds) and recording.last_step == run.step
        for recording in run.recordings
    )
    if (has_a_bar or _phase(run)) and steps_per_second:
        return max(least, QUIET_STEPS / steps_per_second)
    if _may_be_in_an_untimed_pause(run, run.timeline):
        return math.inf
    return max(least, BARLESS_QUIET_GAPS * run.timeline.longest_gap)


def _phase(run: Run) -> str | None:
    """Return what the recorder says that the job is doing."""
    ranks = run.find(Ranks)
    return ranks.phase if ranks else None


def _may_be_in_an_untimed_pause(run: Run, timeline: Timeline) -> bool:
    """Return whether an evaluation or save of unknown length may be under way."""
    if _phase(run) == TRAINING:
        return False
    return any(_is_due_and_untimed(run, timeline, action) for action in _PAUSING_ACTIONS)


def _is_due_and_untimed(run: Run, timeline: Timeline, action: str) -> bool:
    """Return whether the first evaluation or save to be timed comes before the next log."""
    interval = run.interval(action)
    if not interval or timeline.from_saves:  # The gaps between saves include everything.
        return False
    first, last = int(timeline.steps[0]), int(timeline.steps[-1])
    if _round_up(first, interval) < last:
        return False  # One has been timed already.
    due = _round_up(max(run.step, 1), interval)
    if run.max_steps:
        due = min(due, run.max_steps)
    steps_per_log = max(last - int(timeline.steps[-2]), 1)
    return due <= last + steps_per_log


def _round_up(step: int, interval: int) -> int:
    return (step + interval - 1) // interval * interval


def _steps_per_second(run: Run, timeline: Timeline) -> float | None:
    """Return the pace over the latest half of the run, in whole cycles of evaluating and saving."""
    steps, seconds = timeline.steps, timeline.seconds
    span = int(steps[-1] - steps[0])
    intervals = [run.interval(action) for action in _PAUSING_ACTIONS]
    cycle = max((interval for interval in intervals if interval and interval <= span), default=1)
    cycles = max(1, span // 2 // cycle)
    first = int(np.searchsorted(steps, steps[-1] - cycles * cycle))
    first = min(first, len(steps) - 2)  # A pace needs two points.
    taken = float(seconds[-1] - seconds[first])
    return int(steps[-1] - steps[first]) / taken if taken > 0 else None


def _end_time(run: Run, steps_per_second: float, now: float) -> float | None:
    """Return the time at which the run will reach its last step."""
    if not run.wrote_at or not run.max_steps or run.max_steps <= run.step:
        return None
    return min(run.wrote_at, now) + (run.max_steps - run.step) / steps_per_second
