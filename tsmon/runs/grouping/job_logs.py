"""What each job has printed in its pane and its logs, training by training."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tsmon.model.evidence.job import START_SLACK_SECONDS, Job
from tsmon.model.reading import Reading
from tsmon.model.recording import Recording
from tsmon.runs.grouping.trainings import is_complete, split_trainings

# The end of an earlier training is worked out anew at each update. This keeps it from wavering.
_END_GRAIN_SECONDS = 10

_Printed = tuple[Job, list[Reading]]


@dataclass(frozen=True, eq=False)
class Training:
    """One training of a job, with what it has printed."""

    job: Job
    """The job as of this training."""
    readings: list[Reading]
    """The job's pane and logs, each cut down to this training's attempts."""
    all_of_job: list[Recording]
    """The attempts of all the job's trainings."""

    @property
    def recordings(self) -> list[Recording]:
        """The last attempt, as each reading shows it."""
        return [reading.recordings[-1] for reading in self.readings if reading.recordings]

    @property
    def last_step(self) -> int:
        return max((recording.last_step for recording in self.recordings), default=0)

    @property
    def has_trained(self) -> bool:
        return any(recording.has_trained for recording in self.recordings)

    @property
    def totals(self) -> set[int]:
        """The lengths of its bars."""
        return {recording.max_steps for recording in self.recordings if recording.max_steps}

    @property
    def is_a_run(self) -> bool:
        """Whether there is reason to think that the job trains, and does not only infer."""
        job = self.job
        if self.has_trained or (job.is_troubled and job.ended_at is not None):
            return True
        if job.ended_at is None:
            return job.is_a_trainers or bool(job.new_folders and self.last_step)
        # A job that has gone with no error and no unfinished bar did something else.
        is_cut_short = any(map(_is_cut_short, self.recordings))
        return job.is_a_trainers and (is_cut_short or job.no_console_reason is not None)


@dataclass(frozen=True)
class JobOutput:
    """A job's pane and logs, and the trainings in them."""

    readings: list[Reading]
    """Whole, with what earlier jobs wrote to the same file."""
    trainings: list[Training]
    """The oldest first. There is at least one."""


def job_outputs(readings: Sequence[Reading], slurm_jobs: Iterable[Job]) -> list[JobOutput]:
    """Return the output of each job, the oldest job first."""
    panes = [(reading.job, [reading]) for reading in readings if reading.job]
    printed = sorted(
        [*panes, *((job, []) for job in slurm_jobs)], key=lambda pair: pair[0].started_at
    )
    writers: dict[Path, list[_Printed]] = {}
    for job, outputs in printed:
        for path in job.logs:
            writers.setdefault(path, []).append((job, outputs))
    for log in readings if writers else ():
        if log.is_log and log.place.path in writers:
            _give_to_last_writer(log, writers[log.place.path])
    shared = {path for path, jobs in writers.items() if len(jobs) > 1}
    return [_job_output(job, _with_bar(outputs, job), shared) for job, outputs in printed]


def _give_to_last_writer(log: Reading, writers: Sequence[_Printed]) -> None:
    """Add a log to the readings of the latest job that was there when its last attempt began.

    The jobs of a loop share a log, which ends with the previous job's text while the next loads.
    """
    began_by = _began_by(log.recordings[-1:])
    for job, outputs in reversed(writers):
        if job.started_at <= began_by:
            outputs.append(log)
            return


def _job_output(job: Job, readings: list[Reading], shared_logs: set[Path]) -> JobOutput:
    """Split what a job has printed. Its readings are lined up from their last trainings."""
    split = [split_trainings(_attempts_by(job, reading, shared_logs)) for reading in readings]
    all_of_job = [attempt for found in split for attempts in found for attempt in attempts]
    longest = max(split, key=len, default=[])
    trainings = []
    for done in range(max(1, len(longest))):
        from_end = max(1, len(longest)) - done
        then = _job_at(job, longest, done)
        parts = [
            replace(reading, recordings=_printed_by(then, found[-from_end]))
            for reading, found in zip(readings, split, strict=True)
            if len(found) >= from_end
        ]
        if from_end == 1:  # A job with no pane is still polled for its run.
            parts += [reading for reading in readings if not reading.recordings]
        trainings.append(Training(then, parts, all_of_job))
    return JobOutput(readings, trainings)


def _attempts_by(job: Job, reading: Reading, shared_logs: set[Path]) -> Sequence[Recording]:
    """Return the attempts that a job has printed. A log may begin with those of earlier jobs."""
    attempts = reading.recordings
    if reading.job:
        return attempts
    first = len(attempts) - 1
    while first and reading.place.path not in shared_logs:
        if (
            not is_complete(attempts[first - 1])
            or _began_by(attempts[first - 1 :]) < job.started_at
        ):
            break
        first -= 1
    return attempts[first:]


def _job_at(job: Job, trainings: list[list[Recording]], done: int) -> Job:
    """Return the job as of the training that follows `done` others.

    A console has no times, so the start is the earliest possible one and the end the latest.
    """
    before = [attempt for attempts in trainings[:done] for attempt in attempts]
    after = [attempt for attempts in trainings[done + 1 :] for attempt in attempts]
    job = replace(job, trainings_done=done, started_at=job.started_at + _seconds_of(before))
    if not after:
        return job
    ended_at = math.ceil(_began_by(after) / _END_GRAIN_SECONDS) * _END_GRAIN_SECONDS
    return replace(job, has_moved_on=True, ended_at=ended_at)


def _printed_by(job: Job, attempts: list[Recording]) -> tuple[Recording, ...]:
    """Return a training's attempts, of which the last one names the job."""
    *earlier, last = attempts
    last = replace(last, process=job.process, job_started_at=job.started_at)
    if not (job.has_moved_on and job.ended_at):
        return *earlier, last
    # The time and the last lines of the console are those of a later training.
    origin = replace(last.origin, written_at=job.ended_at, moved_at=job.ended_at, last_bytes=())
    earlier = [replace(attempt, origin=origin) for attempt in earlier]
    return *earlier, replace(last, origin=replace(origin, superseded=False))


def _began_by(attempts: Sequence[Recording]) -> float:
    """Return the latest time at which the last attempts of a console can have begun."""
    seconds = _seconds_of(attempts)
    return attempts[-1].origin.moved_at - seconds + min(seconds, START_SLACK_SECONDS)


def _seconds_of(attempts: Iterable[Recording]) -> float:
    return sum(float(attempt.clock.seconds[-1]) for attempt in attempts if attempt.clock)


def _is_cut_short(recording: Recording) -> bool:
    return bool(recording.ending) or 0 < recording.reported_step < (recording.max_steps or 0)


def _with_bar(readings: list[Reading], job: Job) -> list[Reading]:
    """Return the readings with a log's steps taken from the bar in the pane, as after `> log`."""
    lasts = [reading.recordings[-1] for reading in readings if reading.recordings]
    bar_step = max((last.reported_step for last in lasts), default=0)
    is_prompt = not job.is_buffered or job.ended_at is not None
    placed = []
    for reading in readings:
        if reading.is_log and bar_step:
            from tsmon.formats.steps.infer import placed_by_bar  # Deferred, for the start.

            *earlier, last = reading.recordings
            if last.history.ends_in_a_guess and not last.reported_step:
                steps = job.logging_steps
                history = placed_by_bar(last.history, bar_step, steps, is_prompt=is_prompt)
                reading = replace(reading, recordings=(*earlier, replace(last, history=history)))
        placed.append(reading)
    return placed
