"""Which recordings are those of each job: its pane's, and the last start in each of its logs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tsmon.formats.steps.step_grid import placed_by_bar
from tsmon.model.job import START_SLACK_SECONDS, Job
from tsmon.model.reading import Reading
from tsmon.model.recording import Recording


@dataclass
class Console:
    """A job with what it has printed."""

    job: Job
    readings: list[Reading] = field(default_factory=list)
    """The last recording of each is the job's, and names its process."""

    @property
    def recordings(self) -> list[Recording]:
        return [reading.recordings[-1] for reading in self.readings if reading.recordings]

    @property
    def last_step(self) -> int:
        return max((recording.last_step for recording in self.recordings), default=0)

    @property
    def has_trained(self) -> bool:
        """Whether it has printed a training entry or the summary."""
        histories = (recording.history for recording in self.recordings)
        return any(h.first_trained_step is not None or h.summaries.any() for h in histories)

    @property
    def totals(self) -> set[int]:
        """The lengths of its bars."""
        return {recording.max_steps for recording in self.recordings if recording.max_steps}

    @property
    def trains(self) -> bool:
        """Whether there is reason to take it for a training run."""
        job = self.job
        if self.has_trained:
            return True
        if job.ended_at is None:
            return job.is_a_trainers or bool(job.new_folders and self.last_step)
        # One that has gone without a word and with no bar left unfinished did something else.
        is_cut_short = any(
            r.ending or 0 < r.reported_step < (r.max_steps or 0) for r in self.recordings
        )
        return job.is_a_trainers and (is_cut_short or job.no_console_reason is not None)


def consoles(readings: Sequence[Reading], slurm_jobs: Iterable[Job]) -> list[Console]:
    """One for each job, the oldest first."""
    found = [Console(one.job, [_owned(one, one.job)]) for one in readings if one.job]
    found += map(Console, slurm_jobs)
    found.sort(key=lambda console: console.job.started_at)
    writers: dict[Path, list[Console]] = {}
    for console in found:
        for path in console.job.logs:
            writers.setdefault(path, []).append(console)
    for log in readings if writers else ():
        if log.is_log and (writer := _last_writer(log, writers.get(log.place.path, ()))):
            writer.readings.append(_owned(log, writer.job))
    for console in found:
        console.readings = [_with_bar(reading, console) for reading in console.readings]
    return found


def _last_writer(log: Reading, writers: Sequence[Console]) -> Console | None:
    """The latest job that was there when the log's last start began.

    A loop's jobs share a log, whose last start is the previous job's while the next one loads.
    """
    last = log.recordings[-1]
    took = float(last.clock.seconds[-1]) if last.clock else 0.0
    began_by = last.origin.moved_at - took + min(took, START_SLACK_SECONDS)
    return next((one for one in reversed(writers) if one.job.started_at <= began_by), None)


def _owned(reading: Reading, job: Job) -> Reading:
    own = [
        replace(last, process=job.process, job_started_at=job.started_at)
        for last in reading.recordings[-1:]
    ]
    return replace(reading, recordings=(*reading.recordings[:-1], *own))


def _with_bar(reading: Reading, console: Console) -> Reading:
    """After `> log` the entries are in the file and the bar in the pane."""
    if not reading.recordings or reading.job:
        return reading
    *earlier, last = reading.recordings
    bar_step = max(recording.reported_step for recording in console.recordings)
    if last.reported_step or not bar_step or not last.history.ends_in_a_guess:
        return reading
    job = console.job
    is_prompt = not job.is_buffered or job.ended_at is not None
    history = placed_by_bar(last.history, bar_step, job.logging_steps, is_prompt=is_prompt)
    return replace(reading, recordings=(*earlier, replace(last, history=history)))
