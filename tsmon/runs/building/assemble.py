"""Makes a Run of the readings that belong to it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from tsmon.formats.entries import to_number, to_step
from tsmon.model.attempt import Attempt
from tsmon.model.curves import Argument, Arguments, Curves
from tsmon.model.evidence import (
    Conclusion,
    Crash,
    Ending,
    Evidence,
    Life,
    Process,
    RequestedStop,
    Termination,
)
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.recording import ALIKE_SECONDS, SKEW_SECONDS, STATE, Recording
from tsmon.model.run import Problem, Run, Timeline
from tsmon.runs.building.attempts import attempts
from tsmon.runs.building.checkpoints import checkpoints_of, given_up, with_saves_explained
from tsmon.runs.building.merge import Merger
from tsmon.runs.building.ranks import nan_steps, usage_of, with_ranks_joined
from tsmon.runs.building.restarts import with_attempt_summaries
from tsmon.runs.building.timeline import timeline
from tsmon.runs.group import Group

# So many of the last entries are searched for an epoch.
_RECENT_ENTRIES = 100
# More than file times and a bar's clock can be off together.
_A_WHILE_SECONDS = 5 * ALIKE_SECONDS
# A recorder that says nothing for this long, while training goes on, has lost its disk.
_UNHEARD_SECONDS = 2 * SKEW_SECONDS
_FLOAT32_ERROR = 2e-7


def assemble(group: Group, directions: Mapping[str, int], earlier: Run | None = None) -> Run:
    """Return the run that a group makes.

    If its curves equal those of `earlier`, it gets that very object, so that their diagnosis can be
    kept.
    """
    with np.errstate(all="ignore"):
        assembly = _Assembly(group)
        run = with_attempt_summaries(
            assembly.run(directions), assembly.attempts, assembly.kept_attempts
        )
    if earlier and _are_equal(earlier.curves, run.curves):
        return replace(run, curves=earlier.curves)
    return run


def _are_equal(old: Curves, new: Curves) -> bool:
    if (old.arguments, old.max_steps, old.nans) != (new.arguments, new.max_steps, new.nans):
        return False
    return new.history.has_the_entries_of(old.history)


class _Assembly:
    """Merges a group's state and logs, and works out each field of its run."""

    def __init__(self, group: Group) -> None:
        """Merge the histories, which all else is worked out from."""
        self._group = group
        saves = [group.saved, *(extra.saved for extra in group.extras if extra.saved)]
        self._state = max(
            saves, key=lambda saved: (saved.kind == STATE, saved.last_step, saved.history.size)
        )
        logs = with_ranks_joined(self._whole_logs())
        self.attempts = attempts(logs, self._state.history)
        self._merged = Merger(self._state, self.attempts)
        self._history = self._merged.history
        self.kept_attempts = self._merged.attempts
        by_kind = {
            kind: log for attempt in self._merged.attempts for kind, log in attempt.fullest.items()
        }
        self._logs = sorted(by_kind.values(), key=lambda log: log.kind.precision)
        """The latest recording of each kind."""
        self._state_step = 0 if self._merged.left_state else self._state.last_step
        self._step = max(
            self._state_step, self._history.last_step, *(log.last_step for log in self._logs)
        )
        self._changed = any(recording.origin.changed for recording in (group.saved, *self._logs))
        self._job = self._current_job()
        self._copied = self._job is None and self._is_copied()

    def run(self, directions: Mapping[str, int]) -> Run:
        """Return the run that the group's state, logs, checkpoints and job add up to."""
        group, arguments = self._group, self._arguments()
        max_steps = self._max_steps(arguments)
        ending = self._ending(arguments, max_steps)
        has_saved_final = self._has_concluded(max_steps) and not _was_cut_short(ending)
        inner_times = self._inner_times()
        ranks = self._ranks()
        nans = nan_steps(ranks) if ranks else None
        checkpoints = checkpoints_of(group, self._merged)
        run = Run(
            group.place.path,
            group.name,
            Curves(self._history, arguments, max_steps, self._state.best_metric, directions, nans),
            recordings=self._by_news(),
            checkpoints=given_up(checkpoints) if self._copied else checkpoints,
            evidence=self._evidence(ending, ranks),
            problems=self._problems(),
            step=self._step,
            epoch=self._epoch(),
            finished=has_saved_final or self._is_at_the_end(max_steps),
            has_saved_final=has_saved_final,
            starting=any(map(self._is_starting, self._logs)),
            process=self._process(ranks),
            wrote_at=max(inner_times or self._file_times()) or None,
            changed_while_watched=self._changed,
            copied=self._copied and not inner_times,
            timeline=self._timeline(),
            loading=group.loading or any(reading.loading for reading in group.readings),
            kind=group.kind,
            is_job_proven=bool(self._job and self._job.is_proven and not self._job.ended_at),
            is_batch_job=bool(self._job and self._job.slurm),
        )
        run = with_saves_explained(run, self._state)
        if self._job and self._is_starting_job(self._job):
            return self._as_starting(run, self._job)
        return run

    def _problems(self) -> tuple[Problem, ...]:
        read = (problem for reading in self._group.readings for problem in reading.problems)
        return *read, *self._group.problems

    def _as_starting(self, run: Run, job: Job) -> Run:
        """Return the run of a job that has shown no step. How the last attempt ended is past."""
        evidence = self._crash_of(job), job if job.process else None
        return replace(
            run,
            starting=True,
            finished=False,
            has_saved_final=False,
            # The job before it in a chain may have been cut inside a save.
            checkpoints=given_up(run.checkpoints) if job.slurm else run.checkpoints,
            process=job.process,
            evidence=tuple(filter(None, evidence)),
        )

    def _evidence(self, ending: Ending | None, ranks: Ranks | None) -> tuple[Evidence, ...]:
        """Return the run's facts beside its curves: its ending, job, ranks and the like."""
        job: Evidence | None = self._job if self._job and self._job.process else None
        # A probe measures a job on this host, and counts its loader workers too.
        usage = usage_of(ranks) if ranks and not job else None
        if self._group.is_over or (self._job and self._job.has_moved_on):
            job = Life(None, alive=False, seen=True)
        inspection = ranks.first.inspection if ranks else None
        return tuple(filter(None, (ending, job, self._group.trial, ranks, usage, inspection)))

    def _ranks(self) -> Ranks | None:
        """Return what the recorder says of the ranks, unless the run has gone on without it."""
        recording = next((log for log in self._logs if log.ranks), None)
        if recording is None:
            return None
        beat_at = recording.file_time
        beginnings = [log.began_at or 0 for log in self._logs if log.first_trained_step is not None]
        beginnings += [self._job.started_at] if self._job else []
        is_overtaken = self._step > recording.last_step + 1 and (
            recording.ranks[0].has_ended or max(self._file_times()) > beat_at + _UNHEARD_SECONDS
        )
        if is_overtaken or max(beginnings, default=0) > beat_at + SKEW_SECONDS:
            return None
        return Ranks(recording.ranks, beat_at)

    def _timeline(self) -> Timeline | None:
        saves = None if self._copied else self._group.saved.clock
        last_save = int(saves.steps[-1]) if saves and not self._merged.left_state else 0
        return timeline(self._merged.attempts, saves, last_save)

    def _whole_logs(self) -> list[Recording]:
        """Return the recordings of the logs that have been read through, if any has data.

        A log that is only part read would look like a resume from its first step.
        """
        logs = self._group.logs
        whole = [recording for log in logs if not log.loading for recording in log.recordings]
        if any(recording.history.size for recording in (self._state, *whole)):
            return whole
        return [recording for log in logs for recording in log.recordings]

    def _is_unsaved(self, log: Recording) -> bool:
        """Return whether a log's attempt has yet to save, and so has the newer settings."""
        return self._merged.left_state or (log.first_trained_step or 0) > self._state.last_step

    def _arguments(self) -> dict[str, Argument]:
        """Return the arguments of the state and of the logs, of which the newer win."""
        recordings = [
            recording for attempt in self._merged.attempts for recording in attempt.recordings
        ]
        live = next((recording for recording in reversed(recordings) if recording.arguments), None)
        if live is None:
            stated = self._job.arguments if self._job else {}
            return {**stated, **self._state.arguments}
        if (live.first_trained_step or 0) > self._state_step:
            return {**self._state.arguments, **live.arguments}
        return {**live.arguments, **self._state.arguments}

    def _max_steps(self, arguments: Arguments) -> int | None:
        """Return the run's total: that of an attempt which has yet to save, or else the state's."""
        unsaved = [log for log in self._logs if self._state.kind != STATE or self._is_unsaved(log)]
        if stated := _first_max_steps(unsaved):
            return stated
        history, saved = self._history, self._state.max_steps
        is_of_another_run = self._merged.left_state and self._merged.is_fresh_start
        if saved and saved >= history.last_step and not is_of_another_run:
            return saved
        # An event file has the number of epochs only, but each entry tells the steps in one.
        epochs = to_number(arguments.get("num_train_epochs"))
        epochs_done = history.epochs[-1] if history.size else 0.0
        if unsaved and epochs and epochs_done > 0:
            return _planned_steps(history.last_step / epochs_done, epochs)
        return _first_max_steps(self._logs) or saved

    def _has_concluded(self, max_steps: int | None) -> bool:
        """Return whether the Trainer has summed up, or saved its last step."""
        history, state = self._history, self._state
        if (history.steps[history.summaries] >= self._step).any():
            return True
        if state.kind != STATE or state.last_step != self._step or self._merged.left_state:
            return False
        return isinstance(state.ending, Conclusion) or self._step == max_steps

    def _is_at_the_end(self, max_steps: int | None) -> bool:
        """Return whether the run has reached its last step."""
        # A job's first bar can be that of a first evaluation, or of a loop which prepares its data.
        is_only_a_bar = self._job is not None and self._history.first_trained_step is None
        return self._step == max_steps and not is_only_a_bar

    def _current_job(self) -> Job | None:
        """Return the latest job, unless the run has gone on without it."""
        job = self._group.jobs[-1] if self._group.jobs else None
        if job is None or job.ended_at is None:
            return job
        last_write = max(recording.written_at for recording in (self._state, *self._logs))
        return job if last_write <= job.ended_at + _A_WHILE_SECONDS else None

    def _is_starting_job(self, job: Job) -> bool:
        """Return whether a job lives or has crashed with no step, so that all data is older."""
        has_failed = self._crash_of(job) or (job.slurm and job.slurm.has_failed)
        if self._group.saved_at > job.started_at or (job.ended_at and not has_failed):
            return False
        shown = (log for log in self._logs if log.last_step or log.history.size)
        return all(log.origin.moved_at < job.started_at for log in shown)

    def _crash_of(self, job: Job) -> Crash | None:
        """Return the crash that a job has printed, if any."""
        printed = (log.ending for log in self._logs if log.job_started_at == job.started_at)
        return next((ending for ending in printed if isinstance(ending, Crash)), None)

    def _epoch(self) -> float | None:
        """Return the epoch of the latest entry that has one, or else the state's."""
        recent = self._history.epochs[-_RECENT_ENTRIES:]
        known = recent[np.isfinite(recent)]
        return float(known[-1]) if len(known) else self._state.epoch

    def _is_starting(self, log: Recording) -> bool:
        """Return whether a log was opened after the last save, and nothing logged since."""
        has_trained = log.history.size or log.reported_step
        if log.began_at is None or has_trained or log.began_at <= self._state.written_at:
            return False
        since = log.began_at + SKEW_SECONDS
        return not any(
            log_beside.history.size and log_beside.written_at > since for log_beside in self._logs
        )

    def _process(self, ranks: Ranks | None) -> Process | None:
        """Return the process that trains the run now or did so last, if it is known."""
        if self._job and self._job.has_moved_on:
            return None
        if self._job:
            return self._job.process or (ranks.first.process if ranks else None)
        for log in self._logs:
            # A process says nothing of a later attempt, and one that has summed up may go.
            is_current = log.last_step >= self._state_step or self._is_starting(log)
            if log.process and is_current and not log.history.summaries.any():
                return log.process
        return None

    def _ending(self, arguments: Arguments, max_steps: int | None) -> Ending | None:
        """Return how the run ended: as its logs say, or by SIGTERM after a last save."""
        logged = self._logged_ending()
        if not (arguments.get("enable_jit_checkpoint") is True and self._has_saved_and_left()):
            return logged
        if self._step >= (max_steps or 0):
            return logged
        return logged if _was_cut_short(logged) else Termination(saved=True)

    def _has_saved_and_left(self) -> bool:
        """Return whether the Trainer was told to stop, not by early stopping, and saved then.

        It may finish the step that it was in.
        """
        state = self._state
        is_current = not self._merged.left_state and self._step <= state.last_step + 1
        has_restarted = any(map(self._is_starting, self._logs))
        return is_current and not has_restarted and state.ending == Conclusion()

    def _logged_ending(self) -> Ending | None:
        """Return the ending of the latest attempt, unless anything has been written since."""
        ended = next(
            (attempt for attempt in reversed(self._merged.attempts) if attempt.ending), None
        )
        if ended is None:
            return None
        with_ending = (ended.fullest[log.kind] for log in ended.recordings if log.ending)
        if not any(ended_log is log for ended_log in with_ending for log in self._logs):
            return None  # Another attempt has begun in the same kind of log.
        if self._is_stopped_by_request(ended):  # Its script goes on, and may save once more.
            return RequestedStop()
        last_write = max(self._state.written_at, *(log.written_at for log in self._logs))
        is_latest = self._copied or ended.written_at >= last_write - ALIKE_SECONDS
        return ended.ending if is_latest else None

    def _is_stopped_by_request(self, attempt: Attempt) -> bool:
        is_requested = any(recording.ending == RequestedStop() for recording in attempt.recordings)
        return is_requested and self._ranks() is not None

    def _is_copied(self) -> bool:
        """Return whether the run's file times are those of a copy."""
        has_no_saves = not self._group.saved.history.size
        if has_no_saves and self._logs and all(log.origin.copied for log in self._logs):
            return True  # As a pipe that has been closed, even if it was seen to grow.
        if any(log.began_at is not None for log in self._logs):
            return any(log.origin.copied for log in self._logs) and not self._changed
        if self._group.saved.origin.copied:
            return not any(log.origin.changed for log in self._logs)
        return not self._changed and any(map(self._has_impossible_time, self._logs))

    def _has_impossible_time(self, log: Recording) -> bool:
        """Return whether a log went on well after the last save, yet has that save's file time."""
        if not log.clock or abs(log.written_at - self._group.saved.written_at) >= ALIKE_SECONDS:
            return False
        at_save = np.interp(self._state_step, log.clock.steps, log.clock.seconds)
        return bool(log.clock.seconds[-1] - at_save > _A_WHILE_SECONDS)

    def _inner_times(self) -> list[float]:
        """Return the times that a copied run's logs state themselves."""
        if not self._copied:
            return []
        current = (log for log in self._logs if log.last_step >= self._state_step)
        return [log.logged_at for log in current if log.logged_at is not None]

    def _file_times(self) -> list[float]:
        """Return when the run's files were last written, and when its job began."""
        times = [
            self._group.saved_at,
            *(recording.written_at for recording in (self._state, *self._logs)),
        ]
        return [*times, self._job.started_at] if self._job else times

    def _by_news(self) -> tuple[Recording, ...]:
        """Return the recordings, the one with the newest entry first. At a tie a log leads."""
        last_steps = [(log.history.last_step, log) for log in self._logs]
        if self._state.kind == STATE:
            last_steps.insert(0, (self._state_step - 1, self._state))
        return tuple(recording for _, recording in sorted(last_steps, key=lambda pair: -pair[0]))


def _was_cut_short(ending: Ending | None) -> bool:
    """Return whether the Trainer wound up in order only because the job was told to end."""
    if isinstance(ending, Crash):
        return ending.before_summary
    return ending in (Termination(saved=True), RequestedStop())


def _planned_steps(steps_per_epoch: float, epochs: float) -> int | None:
    """Return the total that the Trainer works out from a number of epochs.

    It rounds up twice, since under gradient accumulation an epoch's last step is short.
    """
    whole = np.ceil(steps_per_epoch * (1 - _FLOAT32_ERROR))
    return to_step(np.ceil(whole * epochs)) or None


def _first_max_steps(logs: Iterable[Recording]) -> int | None:
    return next((log.max_steps for log in logs if log.max_steps), None)
