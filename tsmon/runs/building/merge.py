"""Makes one history of a run's state and its attempts."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tsmon.model.attempt import Attempt
from tsmon.model.history import Column, Floats, History, Ints, concatenate
from tsmon.model.recording import ALIKE_SECONDS, CONSOLE, Kind, Recording
from tsmon.runs.compare import agree

_SETTLED_BAR_SECONDS = 60


class Merger:
    """Lays attempts over a state, the oldest first, and keeps those that are part of the result."""

    def __init__(self, state: Recording, attempts: Sequence[Attempt]) -> None:
        """Merge the attempts into the state's history.

        Those that led to the state add to it. A newer one takes over from where it began.
        """
        self.history = state.history
        self.attempts: list[Attempt] = []
        self.restart: int | None = None
        """The step from which the latest resume abandoned points."""
        self.left_state = False
        """A resume has gone back behind the state's end."""
        self._cuts: list[int] = []
        """For each of the first attempts, the step at which it has been cut. They never fall."""
        self._state = state.history
        self._saved = state
        self._written_at = state.written_at
        """When the end of the history was written."""
        self._current_kinds: set[Kind] = set()
        """The kinds of log that record the end of the history."""

        saved = self._count_saved(attempts)
        for attempt in self._leading_to_state(attempts[:saved]):
            self._add(attempt)
        if saved:
            self._current_kinds = set(attempts[saved - 1].fullest)
        for attempt in attempts[saved:]:
            if self._is_newer(attempt):
                self._take_over(attempt)
            elif self._fits(attempt):
                self._add(attempt)

    @property
    def is_fresh_start(self) -> bool:
        """Whether the latest attempt began again from step 0."""
        if self.restart == 0:
            return True
        return bool(self.history.size) and self.restart == int(self.history.steps[0])

    def _count_saved(self, attempts: Sequence[Attempt]) -> int:
        """Return the number of attempts up to the one that wrote the state's end, or 0."""
        for count in range(len(attempts), 0, -1):
            attempt = attempts[count - 1]
            if attempt.last_step >= self._state.last_step and self._has_saved(attempt):
                return count
        return 0

    def _has_saved(self, attempt: Attempt) -> bool:
        """Return whether an attempt wrote the state: by its losses, or with none by its time."""
        if self._state.size or not self._saved.last_step:
            return bool(_agrees(self._state, attempt))
        began_before = attempt.began_at is not None and attempt.began_at < self._saved.written_at
        return began_before and attempt.last_step >= self._saved.last_step

    def _leading_to_state(self, attempts: Sequence[Attempt]) -> Iterator[Attempt]:
        """Yield the last attempt, and before it the part of each that the state has kept."""
        first_steps = [attempt.first_trained_step for attempt in attempts]
        for count, attempt in enumerate(attempts[:-1], 1):
            starts = first_steps[count:]
            end = min((step for step in starts if step is not None), default=None)
            kept = attempt if end is None else attempt.until(end)
            has_entries = any(recording.history.size for recording in kept.recordings)
            if has_entries and _agrees(self._state, kept) is not False:
                yield kept
        yield from attempts[-1:]

    def _is_newer(self, attempt: Attempt) -> bool:
        """Return whether an attempt began after the end of the history was written."""
        # Logs of one kind are in order among themselves, whatever a copy has done to their times.
        if not self.history.size or not self._current_kinds.isdisjoint(attempt.fullest):
            return True
        later = self._written_at + ALIKE_SECONDS
        if attempt.began_at is not None:
            return attempt.began_at > later
        finest = next(iter(attempt.fullest.values()))
        if finest.origin.superseded:
            return False
        # A log with no bar is buffered, so it is written late and lags behind.
        has_no_bar = finest.kind == CONSOLE and not finest.clock
        if (has_no_bar or finest.history.has_guessed_steps) and _agrees(self.history, attempt):
            return False
        return attempt.written_at > later

    def _fits(self, attempt: Attempt) -> bool:
        """Return whether an attempt that is not newer is of this training and no earlier one."""
        verdict = _agrees(self.history, attempt)
        if verdict is None:
            return attempt.written_at >= self._written_at - ALIKE_SECONDS
        return verdict

    def _take_over(self, attempt: Attempt) -> None:
        """Add an attempt in place of all that is known from its first step on."""
        first_step = attempt.first_trained_step
        stated = [log.resumed_at for log in attempt.recordings if log.resumed_at is not None]
        if stated:
            first_step = stated[0] + 1 if stated[0] else 0
        elif first_step is None:
            first_step = self._first_step_by_bar(attempt)
        if first_step is not None:
            if first_step <= self.history.last_step:
                self.left_state |= first_step <= self._state.last_step
                self.history, self.restart = self.history.before(first_step), first_step
            self._cut_attempts(first_step)
        self._current_kinds |= attempt.fullest.keys()
        self._add(attempt)

    def _cut_attempts(self, step: int) -> None:
        """Drop what the attempts hold from a step on. Those cut earlier are not gone over again."""
        done = bisect_right(self._cuts, step)
        cut = [old.until(step) for old in self.attempts[done:] if _began_before(old, step)]
        self.attempts[done:], self._cuts[done:] = cut, [step] * len(cut)

    def _first_step_by_bar(self, attempt: Attempt) -> int | None:
        """Return the first step of a job that has logged nothing yet, as far as its bar tells.

        In a folder that was used before, the first entry can be 500 steps away.
        """
        clock = max((recording.clock for recording in attempt.recordings), key=len)
        if (attempt.job_started_at or 0) <= self._written_at or not len(clock.speeds):
            return None
        step, seconds = int(clock.steps[-1]), float(clock.seconds[-1])
        is_behind = 0 < step < self.history.last_step
        # A resumed bar jumps to its checkpoint, and shows far too high a speed for a while.
        can_tell = is_behind or seconds > _SETTLED_BAR_SECONDS
        began_about = step - clock.speeds[-1] * seconds
        if can_tell and began_about < min(step, self.history.last_step) / 2:
            return 0
        return step + 1 if is_behind else None

    def _add(self, attempt: Attempt) -> None:
        """Add an attempt's entries beyond the end of the history."""
        if attempt.last_step >= self.history.last_step:
            self._written_at = max(self._written_at, attempt.written_at)
        for recording in attempt.recordings:
            self.history = _extended(self.history, recording.history)
        self.attempts.append(attempt)


def _agrees(history: History, attempt: Attempt) -> bool | None:
    """Return whether an attempt has a history's losses, or None if they share no step."""
    verdicts = (agree(history, recording.history) for recording in attempt.recordings)
    return next((verdict for verdict in verdicts if verdict is not None), None)


def _began_before(attempt: Attempt, step: int) -> bool:
    return attempt.first_trained_step is not None and attempt.first_trained_step < step


def _extended(base: History, log: History) -> History:
    """Return a history with a log's points beyond its end, and with the times that it lacks."""
    if not log.size:
        return base
    if not base.size:
        return log
    columns = _columns_beyond(base, log)
    base = _with_times_of(base, log)
    if not columns:
        return base
    added = replace(log, columns=columns)
    added = added.take(np.flatnonzero(added.holds(*columns)))
    both = concatenate([base, added])
    if added.steps[0] >= base.last_step:
        return both
    return both.take(np.argsort(both.steps, kind="stable"))


def _columns_beyond(base: History, log: History) -> dict[str, Column]:
    """Return, for each metric of a log, its points after a history's last."""
    columns = {}
    for name, column in log.columns.items():
        known_until = base.steps[base.columns[name].rows[-1]] if name in base.columns else -1
        first_row = np.searchsorted(log.steps, known_until, "right")
        first = int(np.searchsorted(column.rows, np.int32(first_row)))  # Else all rows are cast.
        if first < len(column.rows):
            columns[name] = Column(column.rows[first:], column.values[first:])
    return columns


def _with_times_of(base: History, log: History) -> History:
    """Return a history with a log's times at the entries that have none."""
    if np.isnan(log.times[-1]):
        return base
    times = _times_at(base.steps, log)
    if base.may_have_times:
        times = np.where(np.isnan(base.times), times, base.times)
    return replace(base, times=times)


def _times_at(steps: Ints, history: History) -> Floats:
    """Return the time of a history's first entry at each of some steps, or NaN."""
    if not np.array_equal(steps, history.steps[: len(steps)]):
        rows = np.minimum(np.searchsorted(history.steps, steps), history.size - 1)
        return np.where(history.steps[rows] == steps, history.times[rows], np.nan)
    # As a rule a state and a log hold the same entries, which spares a search for each.
    times = history.times[: len(steps)].copy()
    repeats = np.flatnonzero(steps[1:] == steps[:-1]) + 1
    times[repeats] = times[np.searchsorted(steps, steps[repeats])]
    return times
