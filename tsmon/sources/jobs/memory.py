"""What watchers have seen of this host's jobs. It outlives both the pane and the watcher."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tsmon import limits
from tsmon.formats.recent_job import RememberedJob, attempts_in, job_file, job_in
from tsmon.machine import processes
from tsmon.model.evidence import Crash, Process
from tsmon.model.evidence.job import START_SLACK_SECONDS, Job
from tsmon.model.history import EMPTY, History, concatenate
from tsmon.model.reading import Place
from tsmon.model.recording import Recording
from tsmon.model.run import Problem
from tsmon.recorder import recent
from tsmon.sources.jobs.leads import leads_of, writes_in_a_path
from tsmon.sources.recent import damage_in, first_line_of, is_same_folder
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.atomic import write_atomically
from tsmon.storage.errors import FormatError, check_size

MOST_ENDED = 100
"""So many jobs that have ended are shown, of this watch and again of earlier ones."""
# A live job's file is written again after this long, and after so many times the cost of a write.
_LEAST_REST_SECONDS = 5.0
_REST_FACTOR = 1000
# Two watchers work out the start of one bar from a terminal's time, which is this rough.
_SAME_START_SECONDS = 15.0


def place_of(process: Process) -> Place:
    """Return the place of a job's source, be the job live or remembered."""
    in_proc = processes.PROC / str(process.pid)
    return Place(in_proc, in_proc, via_job=True)


class JobMemory:
    """The file of one live job. A full or missing state folder costs only the memory."""

    def __init__(self, process: Process, context: Context) -> None:
        self._context = context
        self._name = f"{process.host}-{process.pid}.jsonl"
        self._kept: tuple[Job, Sequence[Recording]] | None = None
        self._write_at = 0.0
        self._shown_at_first: int | None = None
        """The number of attempts that the pane showed at the first look."""
        self._earlier: Sequence[Recording] = ()
        """What an earlier watcher saw, if its last attempt was still under way at that look."""
        self._joined: tuple[History | None, History] = None, EMPTY

    def completed(self, attempts: Sequence[Recording]) -> Sequence[Recording]:
        """Return a pane's attempts, with what an earlier watcher saw before it left the pane."""
        if self._shown_at_first is None:
            self._shown_at_first, self._earlier = len(attempts), self._leading_to(attempts[-1])
        if not self._earlier:
            return attempts
        at = self._shown_at_first - 1
        shown = attempts[at].history
        if shown is not self._joined[0]:  # A history must stay the same object until it grows.
            seen = self._earlier[-1].history
            lost = seen.before(int(shown.steps[0])) if shown.size else seen
            self._joined = shown, concatenate([lost, shown])
        before = max(attempts[:at], self._earlier[:-1], key=len)
        return [*before, replace(attempts[at], history=self._joined[1]), *attempts[at + 1 :]]

    def keep(self, job: Job, attempts: Sequence[Recording]) -> None:
        """Write the job's file if there is news: at once for an end, and otherwise sparingly."""
        is_a_trainers = job.is_a_trainers or any(attempt.has_trained for attempt in attempts)
        if self._context.is_single_look or not is_a_trainers or (job, attempts) == self._kept:
            return
        is_urgent = self._kept is None or _outline(job, attempts) != _outline(*self._kept)
        if not is_urgent and time.monotonic() < self._write_at:
            return
        began = time.thread_time()
        with contextlib.suppress(OSError):
            self._write(job, attempts)
        rest = max(_LEAST_REST_SECONDS, _REST_FACTOR * (time.thread_time() - began))
        self._kept, self._write_at = (job, attempts), time.monotonic() + rest

    def _write(self, job: Job, attempts: Sequence[Recording]) -> None:
        """Store a job and its attempts in tsmon's state folder. The first write also prunes."""
        shelf, store = recent.shelf_path(recent.JOBS), self._context.store
        recent.make_shelf(shelf)
        if self._kept is None:
            recent.prune(shelf, time.time())
        folders = filter(store.exists, [job.output_dir] if job.output_dir else job.new_folders)
        remembered = RememberedJob(job, self._context.clock(), tuple(folders))
        write_atomically(Path(shelf, self._name), job_file(remembered, attempts))
        Path(shelf, self._name).chmod(recent.FILE_MODE)

    def _leading_to(self, attempt: Recording) -> Sequence[Recording]:
        """Return the remembered attempts, if the last has the bar of the one under way."""
        try:
            earlier = _read_attempts(
                self._context, Path(recent.shelf_path(recent.JOBS), self._name)
            )
        except (OSError, FormatError):  # The next write puts a sound file in its place.
            return ()
        if not earlier or earlier[-1].max_steps != attempt.max_steps:
            return ()
        then, now = earlier[-1].started_about, attempt.started_about
        return earlier if then and now and abs(then - now) < _SAME_START_SECONDS else ()


def _outline(job: Job, attempts: Sequence[Recording]) -> object:
    """Return what changes when a training first logs, and when it ends."""
    stages = [(one.has_trained, one.history.summaries.any(), one.ending) for one in attempts]
    return job.ended_at, stages


def _read_attempts(context: Context, path: Path) -> list[Recording]:
    check_size(context.store.stat(path).size, limits.REFORMATTED_STATE_BYTES)
    with context.store.open(path) as file:
        return attempts_in(file.read(), path)


class RememberedJobs:
    """The jobs that were over before this watch began. Their shelf is read once."""

    def __init__(self, context: Context) -> None:
        self.problems: list[Problem] = []
        self._context = context
        self._all: list[RememberedJobSource] | None = None
        self._roots: set[Path] | None = None
        self._wanted: list[Source] = []

    def sources(self) -> list[Source]:
        """Return a source for each of the latest jobs that concern this watch."""
        if self._all is None:
            self._all = list(self._read_shelf())
        if self._roots != self._context.roots:  # A PATH on a slow mount comes late.
            self._roots = self._context.roots.copy()
            self._wanted = list(islice((job for job in self._all if job.is_of_concern), MOST_ENDED))
        return self._wanted

    def _read_shelf(self) -> Iterator["RememberedJobSource"]:
        """Yield the jobs of this host that are gone, the latest first."""
        store, host = self._context.store, os.uname().nodename
        try:
            files = recent.prune(recent.shelf_path(recent.JOBS), time.time())
        except OSError:
            return
        for path in (Path(file.path) for file in files if file.path.endswith(".jsonl")):
            try:
                remembered = job_in(first_line_of(store, path))
            except (OSError, FormatError) as error:
                self.problems.append(damage_in(store, path, error))
                continue
            process = remembered.job.process
            if process and process.host == host and not processes.exists(process):
                yield RememberedJobSource(place_of(process), path, remembered, self._context)


class RememberedJobSource(Source):
    """Gives what the source of a job gave last, so that the job is linked as a live one is."""

    def __init__(
        self, place: Place, path: Path, remembered: RememberedJob, context: Context
    ) -> None:
        super().__init__(place, context)
        self._path = path
        self._remembered = remembered
        self._attempts: list[Recording] | None = None

    @property
    def is_of_concern(self) -> bool:
        """Whether it may have a row, or belong to a run below a PATH."""
        job, context = self._remembered.job, self.context
        is_above = job.working_folder and context.roots_below(job.working_folder)
        may_write_below = job.output_dir is None and bool(is_above)
        return (context.mine and self._is_new_enough) or may_write_below or self._is_watched

    @property
    def _is_new_enough(self) -> bool:
        return self.context.clock() - self._remembered.seen_at < recent.SHOWN_SECONDS

    @property
    def _is_watched(self) -> bool:
        return writes_in_a_path(self._remembered.job, self.context)

    def _look(self, *, thorough: bool) -> Poll:
        """Return the stored job as an ended one, unless all of its folders are gone."""
        store, (_, seen_at, folders) = self.context.store, self._remembered
        if folders and not any(is_same_folder(store, folder, seen_at) for folder in folders):
            return Poll(self.place)
        if self._attempts is None:
            try:
                self._attempts = _read_attempts(self.context, self._path)
            except (OSError, FormatError) as error:
                problem = damage_in(store, self._path, error)
                return Poll(Place(self._path, self._path), problems=(problem,))
        job = self._as_ended(self._attempts)
        self.context.job_logs.update(job.logs)
        leads = self._children(leads_of(job, self.context))
        return Poll(self.place, tuple(self._attempts), job=job, children=leads)

    def _as_ended(self, attempts: Sequence[Recording]) -> Job:
        """Return the stored job, ended when it was last seen at the latest."""
        job, seen_at, _ = self._remembered
        return replace(
            job,
            ended_at=job.ended_at or seen_at,
            is_end_seen=job.ended_at is not None or any(map(_shows_its_end, attempts[-1:])),
            is_wanted=self._is_new_enough and (self.context.mine or self._is_watched),
            logs=tuple(filter(self._is_as_it_was, job.logs)),
        )

    def _is_as_it_was(self, log: Path) -> bool:
        """Return whether a log still ends with this job's text.

        Any later job may have written to it.
        """
        try:
            return (
                self.context.store.stat(log).mtime <= self._remembered.seen_at + START_SLACK_SECONDS
            )
        except OSError:
            return False


def _shows_its_end(attempt: Recording) -> bool:
    if isinstance(attempt.ending, Crash):
        return not attempt.ending.maybe_caught
    return attempt.ending is not None or bool(attempt.history.summaries.any())
