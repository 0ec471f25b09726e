"""Sums up a run's attempts: from which step each began, and how it ended."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsmon.model.attempt import Attempt
from tsmon.model.evidence import Conclusion, Crash, Pruning, RequestedStop
from tsmon.model.report import State
from tsmon.model.restarts import AttemptSummaries, AttemptSummary
from tsmon.model.run import Run

# So many entries are enough to tell the steps between two logs.
_FIRST_ENTRIES = 20


def with_attempt_summaries(run: Run, attempts: Sequence[Attempt], kept: Sequence[Attempt]) -> Run:
    """Return a run with a summary of each attempt.

    `attempts` are all that its logs hold, whole. `kept` are those that its history is made of.
    """
    if not kept:  # Its logs are all of some other training.
        return run
    summaries: list[AttemptSummary] = []
    for attempt in attempts:
        if _is_only_an_evaluation(attempt, summaries):
            continue
        summary = _summary(run, attempt, summaries[-1] if summaries else None)
        if summaries and summary.first_step == 0 and summaries[-1].ending is State.FINISHED:
            summaries.clear()  # Another training has taken over the folder.
        summaries.append(summary)
        if attempt is kept[-1]:
            break
    if (summaries[-1].last_step or 0) < run.step and _went_on_unrecorded(run, kept[-1]):
        summaries.append(AttemptSummary(None, run.step, None))
    elif summaries[-1].last_step is not None:  # A checkpoint can be ahead of a buffered log.
        summaries[-1] = summaries[-1]._replace(last_step=max(summaries[-1].last_step, run.step))
    return replace(run, evidence=(*run.evidence, AttemptSummaries(tuple(summaries))))


def _went_on_unrecorded(run: Run, last: Attempt) -> bool:
    """Return whether checkpoints show training beyond the crash with which the logs end."""
    return isinstance(last.ending, Crash) and run.find(Crash) is None


def _is_only_an_evaluation(attempt: Attempt, earlier: Sequence[AttemptSummary]) -> bool:
    """Return whether an attempt is just the event file of an `evaluate()` after training."""
    follows_the_end = bool(earlier) and earlier[-1].ending is State.FINISHED
    has_entries = any(recording.history.size for recording in attempt.recordings)
    return follows_the_end and has_entries and attempt.first_trained_step is None


def _summary(run: Run, attempt: Attempt, previous: AttemptSummary | None) -> AttemptSummary:
    """Return an attempt's first and last steps, and how it ended."""
    ending = attempt.ending
    return AttemptSummary(
        first_step=_first_step(run, attempt, previous),
        last_step=attempt.last_step or None,
        ending=_ending(attempt),
        cause=ending.cause if isinstance(ending, Crash) else "",
        began_at=attempt.began_at,
    )


def _ending(attempt: Attempt) -> State:
    """Return how an attempt ended. It has stopped if no log says more."""
    if isinstance(attempt.ending, Crash):
        return State.CRASHED
    if isinstance(attempt.ending, Pruning):
        return State.PRUNED
    if any(recording.ending == RequestedStop() for recording in attempt.recordings):
        return State.STOPPED  # The Trainer sums up then too.
    has_concluded = isinstance(attempt.ending, Conclusion) or any(
        recording.history.summaries.any() or recording.max_steps == attempt.last_step
        for recording in attempt.recordings
    )
    return State.FINISHED if has_concluded else State.STOPPED


def _first_step(run: Run, attempt: Attempt, previous: AttemptSummary | None) -> int | None:
    """Return the step from which an attempt trained on, or None if it shows no step.

    No log states it. It is a step that was saved, shortly before the first one that shows.
    """
    logged, on_the_bar = attempt.first_trained_step, _first_on_the_bar(attempt)
    shown = [step for step in (logged, on_the_bar) if step is not None]
    if not shown:
        return None
    latest = max(0, min(shown) - 1)
    earliest = 0 if logged is None else max(0, logged - _steps_between_logs(run, attempt))
    if previous is None or (earliest == 0 and on_the_bar in (None, logged)):
        return min(earliest, latest)
    latest = min(latest, previous.last_step or latest)
    saves = [checkpoint.step for checkpoint in run.checkpoints]
    if interval := run.interval("save"):  # Rotation may have deleted it since.
        saves.append(latest // interval * interval)
    return max((step for step in saves if earliest <= step <= latest), default=earliest)


def _first_on_the_bar(attempt: Attempt) -> int | None:
    """Return the first step beyond 0 on an attempt's bar. A resumed bar begins at 0 too."""
    bars = [log.clock.steps for log in attempt.recordings if len(log.clock.speeds)]
    moved = [int(steps[np.argmax(steps > 0)]) for steps in bars if steps[-1] > 0]
    return min(moved, default=None)


def _steps_between_logs(run: Run, attempt: Attempt) -> int:
    """Return the number of steps between two training entries of an attempt."""
    for history in (*(log.history for log in attempt.recordings), run.curves.history):
        first = slice(_FIRST_ENTRIES)
        steps = np.unique(history.steps[first][history.training_entries[first]])
        if len(steps) > 1:
            return int(np.diff(steps).max())
    return run.interval("logging") or attempt.last_step
